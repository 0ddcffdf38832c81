"""An event loop whose clock stands still while the process does, as after Ctrl-Z or in a laptop's sleep.

All timeouts go by that clock. So after a pause, what has arrived meanwhile is read before anything times out.
"""

import asyncio
import sys
import time
from collections.abc import Coroutine
from typing import Any, TypeVar

T = TypeVar("T")

_TICK_SECONDS = 0.25
_SHORTEST_PAUSE_SECONDS = 0.75

if sys.platform == "win32":
    _Loop = asyncio.ProactorEventLoop
else:
    _Loop = asyncio.SelectorEventLoop


class _LoopWithoutPauses(_Loop):
    def __init__(self) -> None:
        self._read_at = time.monotonic()
        self._paused = 0.0
        super().__init__()
        self._tick()

    def time(self) -> float:
        moment = time.monotonic()
        gap = moment - self._read_at
        self._read_at = moment
        if gap > _SHORTEST_PAUSE_SECONDS:
            self._paused += gap - _TICK_SECONDS
        return moment - self._paused

    def _tick(self) -> None:
        """Keep the loop reading its clock, so that a longer gap between two readings cannot be mere idleness."""
        self.call_later(_TICK_SECONDS, self._tick)


def run(work: Coroutine[Any, Any, T]) -> T:
    with asyncio.Runner(loop_factory=_LoopWithoutPauses) as runner:
        return runner.run(work)


def now() -> float:
    return asyncio.get_running_loop().time()
