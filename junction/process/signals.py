"""Being told to stop."""

import asyncio
import signal
from collections.abc import Callable

_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGQUIT", "SIGHUP") if hasattr(signal, name)]


def on_stop(stop: Callable[[str], object]) -> None:
    """From now on, Ctrl-C, SIGTERM and their like call this in the running loop, with the signal's name."""
    loop = asyncio.get_running_loop()

    def handle(number: int, frame: object) -> None:
        if not loop.is_closed():
            loop.call_soon_threadsafe(stop, signal.Signals(number).name)

    for number in _STOP_SIGNALS:
        # Under nohup, a hang-up is not meant to stop anything.
        if number.name == "SIGHUP" and signal.getsignal(number) is signal.SIG_IGN:
            continue
        signal.signal(number, handle)
