"""The store in Valkey or Redis, through which any number of hubs act as one. It holds no text, key or usable token."""

import asyncio
import hashlib
import hmac
import json
import time
from collections.abc import AsyncIterator, Callable
from typing import Any

from cryptography.exceptions import InvalidTag

from junction.config.settings import HubSettings
from junction.errors import UsageError
from junction.hub.errors import StoreDown
from junction.hub.store import (
    PEERS_A_PAGE,
    Event,
    Message,
    Peer,
    Store,
    hub_full,
    inbox_full,
    seal,
    too_many_peers,
    unseal,
)
from junction.hub.store.redis_link import Link

_SUBSCRIBE_SECONDS = 5
_START_AND_END = b"0"
"""The cursor with which a scan begins and ends."""


class RedisStore(Store):
    def __init__(self, limits: HubSettings, url: str, store_keys: list[str]) -> None:
        """An empty store gets the first of the keys. One in use may have any of them."""
        self._limits = limits
        self._link = Link(url)
        self._store_keys = store_keys
        self._master_key = b""
        self._proof = ""
        self._event_key = b""
        self._listening: asyncio.Task[None] | None = None

    def clock(self) -> float:
        return time.time()

    async def start(self, on_gap: Callable[[], None]) -> None:
        await self._choose_key()
        await self._refuse_eviction()
        subscribed = asyncio.Event()

        def on_subscribed() -> None:
            subscribed.set()
            on_gap()

        self._listening = asyncio.create_task(self._link.listen(self._hear_sealed, on_subscribed))
        try:
            await asyncio.wait_for(subscribed.wait(), _SUBSCRIBE_SECONDS)
        except TimeoutError:
            raise StoreDown(f"the store {self._link.name} does not let the hub subscribe to its channel") from None

    async def close(self) -> None:
        if self._listening:
            self._listening.cancel()
            await asyncio.wait([self._listening])
        await self._link.close()

    async def publish(self, event: Event) -> None:
        await self._link.run("publish", self._sealed(event))

    async def add(self, peer: Peer) -> bool:
        outcome = await self._link.run(
            "add", peer.alias, self._pack(peer), peer.active_at, self._limits.max_peers, self._proof
        )
        if outcome == b"foreign":
            raise StoreDown(f"The store {self._link.name} is now in use with another key.")
        if outcome == b"full":
            raise too_many_peers(self._limits)
        return bool(outcome == b"added")

    async def save(self, peer: Peer) -> None:
        await self._link.run("save", peer.alias, self._pack(peer), peer.active_at, int(peer.away))

    async def touch(self, alias: str) -> None:
        await self._link.run("touch", alias, self.clock())

    async def remove(self, alias: str) -> list[Message] | None:
        heads = await self._link.run("remove", alias)
        if heads is None:
            return None
        return [_parse_message(head) for head in heads]

    async def get(self, alias: str) -> Peer | None:
        found = await self._link.run("get", alias.encode(errors="replace"))
        if not found:
            return None
        return self._unpack(*found)

    async def pages(self) -> AsyncIterator[list[Peer]]:
        cursor = _START_AND_END
        while True:
            cursor, page = await self._link.run("page", cursor, PEERS_A_PAGE)
            yield [self._unpack(*found) for found in page]
            if cursor == _START_AND_END:
                return

    async def peers(self) -> list[Peer]:
        by_alias = {}
        async for page in self.pages():
            by_alias.update({peer.alias: peer for peer in page})
        return sorted(by_alias.values(), key=lambda peer: peer.connected_at)

    async def count_present(self) -> int:
        return int(await self._link.run("count_present"))

    async def identify(self, credential: str, *, touch: bool = False) -> Peer | None:
        active_at = self.clock() if touch else ""
        found = await self._link.run("identify", _digest(credential), active_at)
        if not found:
            return None
        return self._unpack(*found)

    async def bind(self, credential: str, alias: str) -> None:
        await self._link.run("bind", _digest(credential), alias)

    async def unbind_all(self, alias: str) -> None:
        await self._link.run("unbind_all", alias)

    async def push(self, alias: str, message: Message, event: Event, *, beyond_limits: bool = False) -> bool:
        bounds: tuple[int, ...] = ()
        if not beyond_limits:
            bounds = (self._limits.max_inbox_messages, self._limits.max_inbox_bytes, self._limits.max_total_bytes)
        head = f"{message.id} {message.sender} {message.sent_at}\n".encode()
        stored = head + seal(self._key(alias), message.body, message.id)
        outcome = await self._link.run("push", alias.encode(errors="replace"), stored, self._sealed(event), *bounds)
        if outcome == b"inbox":
            raise inbox_full(alias)
        if outcome == b"hub":
            raise hub_full()
        return bool(outcome == b"pushed")

    async def peek(self, alias: str, limit: int | None) -> list[Message]:
        last_index = limit - 1 if limit else -1
        return [self._open(alias, stored) for stored in await self._link.run("peek", alias, last_index)]

    async def acknowledge(self, alias: str, ids: list[str], *, keep: bool) -> None:
        await self._link.run("acknowledge", alias, "".join(ids), int(keep))

    async def take(self, alias: str, message_id: str) -> Message | None:
        stored = await self._link.run("take", alias, message_id)
        if not stored:
            return None
        return self._open(alias, stored)

    async def restore(self, alias: str) -> None:
        await self._link.run("restore", alias)

    async def inbox_size(self, alias: str) -> int:
        return int(await self._link.run("inbox_size", alias))

    async def _choose_key(self) -> None:
        for key in self._store_keys:
            # The key may be a phrase that a person chose.
            self._master_key = hashlib.scrypt(key.encode(), salt=b"junction store", n=2**14, r=8, p=1, dklen=32)
            self._proof = self._key("the proof").hex()
            # The one channel is heard in all of the server's databases.
            self._event_key = self._key(f"events in {self._link.database}")
            stored_proof = await self._link.run("check_key", self._proof)
            if stored_proof.decode() == self._proof:
                return
        raise UsageError(
            f"the store {self._link.name} is in use with another key. Give all hubs the same JUNCTION_STORE_KEY "
            "or JUNCTION_HUB_TOKEN, or delete its `junction:*` keys to start afresh"
        )

    async def _refuse_eviction(self) -> None:
        memory = await self._link.run("memory") or b""
        evicts_any_key = b"maxmemory_policy:allkeys" in memory
        has_limit = b"\nmaxmemory:0\r" not in memory
        if evicts_any_key and has_limit:
            raise UsageError(
                f"the store {self._link.name} drops keys when it is full, which would lose mail. "
                "Set its maxmemory-policy to noeviction"
            )

    def _sealed(self, event: Event) -> bytes:
        return seal(self._event_key, json.dumps(event).encode(), "event")

    def _hear_sealed(self, sealed: bytes) -> None:
        try:
            event = json.loads(unseal(self._event_key, sealed, "event"))
        except (InvalidTag, ValueError):
            return  # It is another team's.
        self.hear(event)

    def _key(self, alias: str) -> bytes:
        return hmac.digest(self._master_key, alias.encode(errors="replace"), "sha256")

    def _pack(self, peer: Peer) -> bytes:
        # The 0 holds the place of `active_at`, which is stored apart so that the script can update it.
        fields = [peer.secret, peer.context, peer.connected_at, 0, peer.runner, peer.has_called, peer.away]
        return seal(self._key(peer.alias), json.dumps(fields).encode(), "peer")

    def _unpack(self, alias: bytes, sealed: bytes, active_at: bytes) -> Peer:
        fields: list[Any] = json.loads(self._unseal(alias.decode(), sealed, "peer"))
        peer = Peer(alias.decode(), *fields)
        peer.active_at = float(active_at)
        return peer

    def _open(self, alias: str, stored: bytes) -> Message:
        message = _parse_message(stored)
        return message.with_body(self._unseal(alias, message.body, message.id))

    def _unseal(self, alias: str, sealed: bytes, label: str) -> bytes:
        try:
            return unseal(self._key(alias), sealed, label)
        except InvalidTag:
            raise StoreDown(f"The store {self._link.name} holds data under another hub's key.") from None


def _parse_message(stored: bytes) -> Message:
    head, _, body = stored.partition(b"\n")
    message_id, sender, sent_at = head.decode().split()
    return Message(message_id, sender, float(sent_at), body)


def _digest(credential: str) -> bytes:
    return hashlib.sha256(credential.encode(errors="replace")).digest()
