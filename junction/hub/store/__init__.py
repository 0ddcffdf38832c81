"""Where peers and their encrypted inboxes are kept: what any store must do."""

import os
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from junction.config.settings import HubSettings
from junction.hub.errors import Refusal

PEERS_A_PAGE = 200
_NONCE_BYTES = 12

Event = dict[str, Any]


@dataclass(slots=True)
class Peer:
    alias: str
    secret: str
    context: dict[str, str]
    connected_at: float
    active_at: float
    """When it last called, by the store's clock."""
    runner: str | None = None
    """For a seat, the alias of the runner that owns it. A runner, or a worker, owns itself."""
    has_called: bool = False
    """For a seat: whether its occupant has reached the hub."""
    away: bool = False
    """Its client has closed the session, and may yet come back for the inbox."""

    @property
    def holds_task(self) -> bool:
        return self.runner not in (None, self.alias)


class Message(NamedTuple):
    id: str
    sender: str
    sent_at: float
    body: bytes

    def with_body(self, body: bytes) -> "Message":
        return Message(self.id, self.sender, self.sent_at, body)


class Store(ABC):
    """A peer may have gone by the time of any call about it, which then does nothing."""

    hear: Callable[[Event], None]
    """Set by the hub. It gets the events of every hub on this store."""

    @abstractmethod
    def clock(self) -> float: ...

    @abstractmethod
    async def start(self, on_gap: Callable[[], None]) -> None:
        """`on_gap` is called when events may have been missed."""

    @abstractmethod
    async def close(self) -> None: ...

    @abstractmethod
    async def publish(self, event: Event) -> None: ...

    @abstractmethod
    async def add(self, peer: Peer) -> bool:
        """Add a peer. Returns False if the alias is taken."""

    @abstractmethod
    async def save(self, peer: Peer) -> None: ...

    @abstractmethod
    async def touch(self, alias: str) -> None: ...

    @abstractmethod
    async def remove(self, alias: str) -> list[Message] | None:
        """Purge a peer. Returns its unread messages without their text, or None if it was gone."""

    @abstractmethod
    async def get(self, alias: str) -> Peer | None: ...

    @abstractmethod
    def pages(self) -> AsyncIterator[list[Peer]]:
        """All peers, a few hundred at a time. One may come twice, and one that joins meanwhile may be left out."""

    @abstractmethod
    async def peers(self) -> list[Peer]:
        """In the order in which they joined."""

    @abstractmethod
    async def count_present(self) -> int:
        """How many peers are not away."""

    @abstractmethod
    async def identify(self, credential: str, *, touch: bool = False) -> Peer | None: ...

    @abstractmethod
    async def bind(self, credential: str, alias: str) -> None: ...

    @abstractmethod
    async def unbind_all(self, alias: str) -> None: ...

    @abstractmethod
    async def push(self, alias: str, message: Message, event: Event, *, beyond_limits: bool = False) -> bool:
        """Store it and publish the event, as one. False if there is no such peer."""

    @abstractmethod
    async def peek(self, alias: str, limit: int | None) -> list[Message]:
        """The oldest messages, which stay in the inbox until they are acknowledged."""

    @abstractmethod
    async def acknowledge(self, alias: str, ids: list[str], *, keep: bool) -> None: ...

    @abstractmethod
    async def take(self, alias: str, message_id: str) -> Message | None: ...

    @abstractmethod
    async def restore(self, alias: str) -> None:
        """Make the kept messages unread again."""

    @abstractmethod
    async def inbox_size(self, alias: str) -> int: ...


def seal(key: bytes | bytearray, plain: bytes, label: str) -> bytes:
    nonce = os.urandom(_NONCE_BYTES)
    return nonce + AESGCM(key).encrypt(nonce, plain, label.encode())


def unseal(key: bytes | bytearray, sealed: bytes, label: str) -> bytes:
    nonce = sealed[:_NONCE_BYTES]
    return AESGCM(key).decrypt(nonce, sealed[_NONCE_BYTES:], label.encode())


def too_many_peers(limits: HubSettings) -> Refusal:
    return Refusal(f"The hub is full: it has its limit of {limits.max_peers:,} peers. Try again later.")


def inbox_full(alias: str) -> Refusal:
    return Refusal(f"The inbox of {alias} is full, so nothing was sent. Try again once it has read its mail.")


def hub_full() -> Refusal:
    return Refusal("The hub is full, so nothing was sent. Try again once peers have read their mail.")
