"""The connection to Valkey or Redis: one script for all operations, and one channel for all wake-ups."""

import asyncio
import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from redis import exceptions
from redis.asyncio import Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from junction.errors import UsageError
from junction.hub.errors import StoreDown

_SCRIPT = Path(__file__).with_name("store.lua").read_bytes()
_SCRIPT_ID = hashlib.sha1(_SCRIPT).hexdigest()
_CHANNEL = "junction:events"
_TIMEOUT_SECONDS = 5
_RECONNECT_SECONDS = 0.2

_Waiting = tuple[tuple[Any, ...], asyncio.Future[Any]]


class Link:
    def __init__(self, url: str) -> None:
        self.name = re.sub(r"(?<=//).*@|\?.*", "", url)
        try:
            # No retries: a push that is sent again after a lost reply would deliver twice.
            self._redis = Redis.from_url(
                url, socket_connect_timeout=_TIMEOUT_SECONDS, socket_timeout=None, retry=Retry(NoBackoff(), 0)
            )
            self.database = str(self._redis.connection_pool.make_connection().db)  # type: ignore[no-untyped-call]
        except ValueError as error:
            raise UsageError(f"hub.store must be a redis:// or rediss:// URL, but is {self.name}") from error
        except TypeError as error:
            raise UsageError(f"hub.store has an option that {self.name} does not take: {error}") from error
        self._queue: list[_Waiting] = []
        self._sending: asyncio.Task[None] | None = None

    def run(self, *arguments: Any) -> asyncio.Future[Any]:
        """Operations run, and are answered, in the order of these calls. Those that wait together go in one trip."""
        outcome = asyncio.get_running_loop().create_future()
        self._queue.append((arguments, outcome))
        if self._sending is None or self._sending.done():
            self._sending = asyncio.create_task(self._send_all())
        return outcome

    async def listen(self, hear: Callable[[bytes], None], on_subscribed: Callable[[], None]) -> None:
        while True:
            with suppress(exceptions.RedisError, OSError):
                async with self._redis.pubsub() as channel:
                    await channel.subscribe(_CHANNEL)
                    async for message in channel.listen():
                        if message["type"] == "message":
                            hear(message["data"])
                        else:
                            on_subscribed()
            await asyncio.sleep(_RECONNECT_SECONDS)

    async def close(self) -> None:
        await self._redis.aclose()

    async def _send_all(self) -> None:
        while self._queue:
            batch = self._queue
            self._queue = []
            replies = await self._replies_or_errors(batch)
            for (_, outcome), reply in zip(batch, replies, strict=True):
                if outcome.done():
                    continue
                if isinstance(reply, Exception):
                    cause = str(reply) or "it timed out, and may still act on this call"
                    outcome.set_exception(
                        StoreDown(f"The hub's store, {self.name}, is not usable ({cause}). Try again later.")
                    )
                else:
                    outcome.set_result(reply)

    async def _replies_or_errors(self, batch: list[_Waiting]) -> list[Any]:
        try:
            async with asyncio.timeout(_TIMEOUT_SECONDS):
                replies = await self._send(batch)
                if all(isinstance(reply, exceptions.NoScriptError) for reply in replies):
                    await self._redis.script_load(_SCRIPT)
                    replies = await self._send(batch)
        except (exceptions.RedisError, OSError) as error:
            return [error] * len(batch)
        return replies

    async def _send(self, batch: list[_Waiting]) -> list[Any]:
        pipeline = self._redis.pipeline(transaction=False)
        for arguments, _ in batch:
            pipeline.execute_command("EVALSHA", _SCRIPT_ID, 0, *arguments)
        replies: list[Any] = await pipeline.execute(raise_on_error=False)
        return replies
