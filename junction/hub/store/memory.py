"""The default store, in this process's memory. It gives out its own `Peer` objects."""

import os
import time
from collections import deque
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field
from itertools import islice

from junction.config.settings import HubSettings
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

_KEY_BYTES = 32
_ENVELOPE_BYTES = 256
"""What a message costs beyond its text, so that empty ones cannot fill the memory uncounted."""


@dataclass(slots=True)
class _Record:
    peer: Peer
    key: bytearray = field(default_factory=lambda: bytearray(os.urandom(_KEY_BYTES)))
    credentials: set[str] = field(default_factory=set)
    unread: deque[Message] = field(default_factory=deque)
    unread_bytes: int = 0
    kept: list[Message] = field(default_factory=list)
    """What a seat's occupant has read, for the next one."""

    def open(self, sealed: Message) -> Message:
        return sealed.with_body(unseal(self.key, sealed.body, sealed.id))


class MemoryStore(Store):
    def __init__(self, limits: HubSettings) -> None:
        self._limits = limits
        self._records: dict[str, _Record] = {}
        self._by_credential: dict[str, _Record] = {}
        self._away: set[str] = set()
        self._total_bytes = 0

    def clock(self) -> float:
        return time.monotonic()

    async def start(self, on_gap: Callable[[], None]) -> None:
        pass

    async def close(self) -> None:
        for alias in list(self._records):
            await self.remove(alias)

    async def publish(self, event: Event) -> None:
        self.hear(event)

    async def add(self, peer: Peer) -> bool:
        if len(self._records) >= self._limits.max_peers:
            raise too_many_peers(self._limits)
        if peer.alias in self._records:
            return False
        self._records[peer.alias] = _Record(peer)
        return True

    async def save(self, peer: Peer) -> None:
        record = self._records.get(peer.alias)
        if record is None:
            return
        record.peer = peer
        if peer.away:
            self._away.add(peer.alias)
        else:
            self._away.discard(peer.alias)

    async def touch(self, alias: str) -> None:
        record = self._records.get(alias)
        if record:
            record.peer.active_at = self.clock()

    async def remove(self, alias: str) -> list[Message] | None:
        await self.unbind_all(alias)
        record = self._records.pop(alias, None)
        if record is None:
            return None
        self._away.discard(alias)
        record.key[:] = bytes(_KEY_BYTES)
        for sealed in (*record.unread, *record.kept):
            self._total_bytes -= len(sealed.body) + _ENVELOPE_BYTES
        return [sealed.with_body(b"") for sealed in record.unread]

    async def get(self, alias: str) -> Peer | None:
        record = self._records.get(alias)
        if record is None:
            return None
        return record.peer

    async def pages(self) -> AsyncIterator[list[Peer]]:
        peers = await self.peers()
        for first in range(0, len(peers), PEERS_A_PAGE):
            yield peers[first : first + PEERS_A_PAGE]

    async def peers(self) -> list[Peer]:
        return [record.peer for record in self._records.values()]

    async def count_present(self) -> int:
        return len(self._records) - len(self._away)

    async def identify(self, credential: str, *, touch: bool = False) -> Peer | None:
        record = self._by_credential.get(credential)
        if record is None:
            return None
        if touch:
            record.peer.active_at = self.clock()
        return record.peer

    async def bind(self, credential: str, alias: str) -> None:
        record = self._records.get(alias)
        if record is None:
            return
        earlier = self._by_credential.get(credential)
        if earlier:
            earlier.credentials.remove(credential)
        self._by_credential[credential] = record
        record.credentials.add(credential)

    async def unbind_all(self, alias: str) -> None:
        record = self._records.get(alias)
        if record is None:
            return
        for credential in record.credentials:
            del self._by_credential[credential]
        record.credentials.clear()

    async def push(self, alias: str, message: Message, event: Event, *, beyond_limits: bool = False) -> bool:
        record = self._records.get(alias)
        if record is None:
            return False
        body = seal(record.key, message.body, message.id)
        if not beyond_limits:
            if len(record.unread) >= self._limits.max_inbox_messages:
                raise inbox_full(alias)
            if record.unread_bytes + len(body) > self._limits.max_inbox_bytes:
                raise inbox_full(alias)
            if self._total_bytes + len(body) > self._limits.max_total_bytes:
                raise hub_full()
        record.unread.append(message.with_body(body))
        record.unread_bytes += len(body)
        self._total_bytes += len(body) + _ENVELOPE_BYTES
        self.hear(event)
        return True

    async def peek(self, alias: str, limit: int | None) -> list[Message]:
        record = self._records.get(alias)
        if record is None:
            return []
        return [record.open(sealed) for sealed in islice(record.unread, limit)]

    async def acknowledge(self, alias: str, ids: list[str], *, keep: bool) -> None:
        record = self._records.get(alias)
        if record is None:
            return
        for message_id in ids:
            if record.unread and record.unread[0].id == message_id:
                self._forget(record, record.unread.popleft(), keep=keep)

    async def take(self, alias: str, message_id: str) -> Message | None:
        record = self._records.get(alias)
        if record is None:
            return None
        for sealed in reversed(record.unread):
            if sealed.id == message_id:
                record.unread.remove(sealed)
                self._forget(record, sealed, keep=False)
                return record.open(sealed)
        return None

    async def restore(self, alias: str) -> None:
        record = self._records.get(alias)
        if record:
            record.unread.extendleft(reversed(record.kept))
            record.unread_bytes += sum(len(sealed.body) for sealed in record.kept)
            record.kept.clear()

    async def inbox_size(self, alias: str) -> int:
        record = self._records.get(alias)
        if record is None:
            return 0
        return len(record.unread)

    def _forget(self, record: _Record, sealed: Message, *, keep: bool) -> None:
        record.unread_bytes -= len(sealed.body)
        if keep:
            record.kept.append(sealed)
        else:
            self._total_bytes -= len(sealed.body) + _ENVELOPE_BYTES
