"""Telling work from waiting for agents, so that a timeout counts only the work.

Stopwatches nest as timeouts do: one covers all that runs inside its `with`, and the asyncio tasks started there.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager
from contextvars import ContextVar

from junction.process import clock

_around: ContextVar[tuple["Stopwatch", ...]] = ContextVar("stopwatches", default=())


class Stopwatch:
    """It stands still while a task under it waits, and nothing else under it works."""

    def __init__(self) -> None:
        self.has_ended_the_waiting = False
        self.on_work: Callable[[], object] = object
        self._at_work = 0
        self._waits: set[asyncio.Event] = set()
        self._seconds = 0.0
        self._running_since: float | None = None
        self._deadline: asyncio.Timeout | None = None
        self._limit: float | None = None

    @property
    def stands_still(self) -> bool:
        return bool(self._waits) and not self._at_work

    @property
    def seconds(self) -> float:
        if self._running_since is None:
            return self._seconds
        return self._seconds + clock.now() - self._running_since

    @contextmanager
    def running(self) -> Iterator[None]:
        self._update()
        token = _around.set((*_around.get(), self))
        try:
            yield
        finally:
            _around.reset(token)

    @asynccontextmanager
    async def keeping(self, deadline: asyncio.Timeout) -> AsyncIterator[None]:
        """Run, and move the deadline by the time that is spent waiting. `allow` sets it."""
        async with deadline:
            self._deadline = deadline
            try:
                with self.running():
                    yield
            finally:
                self._deadline = None

    def allow(self, seconds: float | None) -> None:
        """So much more work from now on. Only the first limit counts."""
        if self._limit is None and seconds is not None:
            self._limit = self.seconds + seconds
            self._update()

    def end_the_waiting(self) -> None:
        """The tasks under it that wait, now or later, park instead."""
        self.has_ended_the_waiting = True
        for ended in self._waits:
            ended.set()

    def _update(self) -> None:
        self._seconds = self.seconds
        self._running_since = None
        due = None
        if not self.stands_still:
            self._running_since = clock.now()
            if self._limit is not None:
                due = self._running_since + self._limit - self._seconds
        if self._deadline and not self._deadline.expired():
            self._deadline.reschedule(due)

    @contextmanager
    def _with_work(self) -> Iterator[None]:
        self._at_work += 1
        self._update()
        self.on_work()
        try:
            yield
        finally:
            self._at_work -= 1
            self._update()

    @contextmanager
    def _with_a_wait(self, ended: asyncio.Event) -> Iterator[None]:
        if self.has_ended_the_waiting:
            ended.set()
        self._waits.add(ended)
        self._update()
        try:
            yield
        finally:
            self._waits.remove(ended)
            self._update()


@asynccontextmanager
async def timeout(seconds: float | None, stopwatch: Stopwatch | None = None) -> AsyncIterator[None]:
    """Like `asyncio.timeout`, by a stopwatch."""
    stopwatch = stopwatch or Stopwatch()
    async with stopwatch.keeping(asyncio.timeout(None)):
        stopwatch.allow(seconds)
        yield


@contextmanager
def at_work() -> Iterator[None]:
    """Around a command, an agent's turn, or anything else whose time counts although a task beside it waits."""
    with ExitStack() as stack:
        for stopwatch in _around.get():
            stack.enter_context(stopwatch._with_work())
        yield


@contextmanager
def for_agents(ended: asyncio.Event) -> Iterator[None]:
    """Around a task's wait. The event is set when the task is to park instead."""
    with ExitStack() as stack:
        for stopwatch in _around.get():
            stack.enter_context(stopwatch._with_a_wait(ended))
        yield
