"""Asking the person at the terminal, while the event loop goes on."""

import asyncio
import os
import sys
from contextlib import suppress


def is_in_foreground() -> bool:
    """Whether this process has the terminal. It never has on Windows, whose event loop cannot watch the console."""
    if sys.platform != "win32":
        with suppress(OSError):
            return sys.stderr.isatty() and os.tcgetpgrp(0) == os.getpgrp()
    return False


async def ask(question: str) -> str:
    """Print the question and return one line, which is empty at the end of input."""
    if sys.platform != "win32":
        import termios

        termios.tcflush(0, termios.TCIFLUSH)  # What was typed before the question is no answer to it.
    print(question, end="", file=sys.stderr, flush=True)
    loop = asyncio.get_running_loop()
    readable = asyncio.Event()
    loop.add_reader(0, readable.set)
    try:
        await readable.wait()
    finally:
        loop.remove_reader(0)
    return os.read(0, 2**16).decode(errors="replace")
