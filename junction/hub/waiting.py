"""Waiting for something to happen on the hub, at no cost meanwhile."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from typing import NamedTuple, TypeVar

from junction.hub.store import Peer

T = TypeVar("T")


class Mail(NamedTuple):
    reader: Peer
    message_ids: list[str]


class Call:
    """One caller's one request: who it claims to be, and whether it is still there for the reply."""

    def __init__(self, token: str | None = None, connection: str | None = None) -> None:
        self.token = token
        self.connection = connection
        """The `Mcp-Session-Id`."""
        self.session_id: str | None = None
        self.hung_up = False
        self.mail: Mail | None = None
        """The mail that the reply holds, until it is known whether the reply went out."""
        self._sleep: asyncio.Future[None] | None = None

    def hang_up(self) -> None:
        self.hung_up = True
        if self._sleep:
            _rouse(self._sleep)

    def sleeps_on(self, sleep: asyncio.Future[None]) -> None:
        self._sleep = sleep


class Waiters:
    def __init__(self) -> None:
        self._sleeping: dict[Hashable, set[asyncio.Future[None]]] = {}
        self._closed = False

    def close(self) -> None:
        self._closed = True
        self.wake_all()

    def wake_all(self) -> None:
        for topic in self._sleeping:
            self.wake(topic)

    def __contains__(self, topic: Hashable) -> bool:
        return topic in self._sleeping

    def wake(self, topic: Hashable) -> None:
        for sleep in self._sleeping.get(topic, ()):
            _rouse(sleep)

    async def until(
        self, check: Callable[[], Awaitable[T]], call: Call, seconds: float, topics: tuple[Hashable, ...]
    ) -> T:
        """Check again whenever a topic is woken, until the result is true, the time is up or the caller is gone."""
        result = await check()
        if result or seconds <= 0:
            return result
        loop = asyncio.get_running_loop()
        deadline = loop.time() + seconds
        while True:
            sleep: asyncio.Future[None] = loop.create_future()
            for topic in topics:
                self._sleeping.setdefault(topic, set()).add(sleep)
            alarm = loop.call_at(deadline, _rouse, sleep)
            try:
                # Checked only now that it is listening, so that nothing can happen unseen in between.
                result = await check()
                if result or call.hung_up or self._closed or loop.time() >= deadline:
                    return result
                call.sleeps_on(sleep)
                await sleep
            finally:
                alarm.cancel()
                for topic in topics:
                    self._sleeping[topic].discard(sleep)
                    if not self._sleeping[topic]:
                        del self._sleeping[topic]


def _rouse(sleep: asyncio.Future[None]) -> None:
    if not sleep.done():
        sleep.set_result(None)
