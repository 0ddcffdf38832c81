"""What the hub does, whichever way a call reached it."""

import asyncio
import json
import os
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from itertools import count

from junction.config.settings import HubSettings
from junction.hub import aliases
from junction.hub.errors import NOT_REGISTERED, TOO_LARGE, Refusal, StoreDown
from junction.hub.store import Event, Message, Peer, Store
from junction.hub.store.memory import MemoryStore
from junction.hub.token import is_watch_key, new_secret
from junction.hub.waiting import Call, Mail, Waiters
from junction.text import one_line

HUB_ALIAS = "junction"
"""The sender of the hub's own notices. It is one word, so no peer can have it."""
RECLAIM_SECONDS = 15.0
"""How long an inbox is kept for a peer whose client has closed its session."""
WORKER_SECONDS = 120.0
"""A live worker is always in a waiting call, so one that is idle this long has died."""
_ALIASES_COMPARED = 200
_TIMESTAMPS_KEPT = 4096
"""Every listing spells the same peers' times."""


@lru_cache(_TIMESTAMPS_KEPT)
def timestamp(moment: float) -> str:
    text = datetime.fromtimestamp(moment, UTC).isoformat(timespec="milliseconds")
    return text.removesuffix("+00:00") + "Z"


class Hub:
    def __init__(self, settings: HubSettings, store: Store | None = None) -> None:
        self.settings = settings
        self.store = store or MemoryStore(settings)
        self.store.hear = self._hear
        self.clock = self.store.clock
        self.found_hosts: dict[str, str] = {}
        """The names and base URLs of the hubs that zeroconf has found."""
        self.waiters = Waiters()
        """A topic is an alias, for all that happens to it, ("gone", ALIAS) for all but mail, or ("role", ROLE)."""
        self.listeners: set[Callable[[Event], None]] = set()
        self.on_void: Callable[[str], None] = lambda alias: None
        """Called when a peer's credentials stop being valid."""
        self._deliveries: dict[str, Call] = {}
        """For each alias, the call whose reply is under way with its mail."""
        self._owed: dict[str, tuple[list[str], bool]] = {}
        """Acknowledgements that the store did not confirm. Repeating one does no harm."""
        self._idle_from = self.clock()

    async def find(self, call: Call) -> Peer | None:
        credential = call.token or call.session_id
        if not credential and call.connection:
            credential = _connection_key(call.connection)
        if not credential:
            return None
        peer = await self.store.identify(credential, touch=True)
        if peer and peer.away:
            peer.away = False
            await self.store.save(peer)
            await self._announce("peer_joined", peer)
        return peer

    async def caller(self, call: Call) -> Peer:
        peer = await self.find(call)
        if peer:
            return peer
        if call.token:
            raise Refusal(
                f"{NOT_REGISTERED}: this token is void, because its seat was closed or handed over. Stop here."
            )
        if call.session_id:
            raise Refusal(f"{NOT_REGISTERED}: this session_id is unknown or has expired. Call register without it.")
        if call.connection:
            raise Refusal(f"{NOT_REGISTERED}. Call register first.")
        raise Refusal(
            f"{NOT_REGISTERED}. Call register first, and pass the sessionId that it returns as session_id in every "
            "later call."
        )

    async def note_seat_call(self, token: str) -> Peer | None:
        """Record that the occupant of a seat has reached the hub, and return the seat."""
        seat = await self.store.identify(token)
        if seat and not seat.has_called:
            seat.has_called = True
            await self.store.save(seat)
        return seat

    async def reclaim(self, session_id: str, connection: str) -> None:
        """Move a peer to a new connection, unless that one already speaks for somebody."""
        peer = await self.store.identify(session_id)
        if peer is None or peer.runner:
            return
        connection_key = _connection_key(connection)
        if await self.store.identify(connection_key) is not None:
            return
        await self.store.unbind_all(peer.alias)
        await self.store.bind(peer.secret, peer.alias)
        await self.store.bind(connection_key, peer.alias)
        self.waiters.wake(peer.alias)

    async def register(self, call: Call, context: dict[str, str]) -> Peer:
        peer: Peer | None
        if call.token:
            peer = await self.caller(call)
        else:
            peer = await self.find(call)
        if peer is None and call.session_id:
            call.session_id = None
            peer = await self.find(call)
        if peer is None:
            peer = await self.admit(context)
        else:
            await self._update_context(peer, context)
        if call.connection and not call.token:
            await self.store.bind(_connection_key(call.connection), peer.alias)
        return peer

    async def _update_context(self, peer: Peer, changes: dict[str, str]) -> None:
        context = peer.context | changes
        if peer.runner:
            context["role"] = peer.context.get("role", "")
        peer.context = _without_empty_values(context)
        await self.store.save(peer)
        await self._announce("peer_changed", peer)

    async def admit(self, context: dict[str, str], runner: str | None = None, *, owns_itself: bool = False) -> Peer:
        peer = Peer(
            alias="",
            secret=new_secret(),
            context=_without_empty_values(context),
            connected_at=time.time(),
            active_at=self.clock(),
            runner=runner,
        )
        for attempt in count():
            peer.alias = aliases.draw(attempt)
            if owns_itself:
                peer.runner = peer.alias
            if await self.store.add(peer):
                break
        await self.store.bind(peer.secret, peer.alias)
        await self._announce("peer_joined", peer)
        return peer

    async def present(self, role: str | None = None, but: str | None = None) -> list[Peer]:
        """Return the peers that are not away, apart from the alias `but`. With a role, only those in it."""
        peers = [peer for peer in await self.store.peers() if not peer.away and peer.alias != but]
        if role:
            return [peer for peer in peers if peer.context.get("role") == role]
        return peers

    async def agents(self, role: str | None, but: str) -> list[Peer]:
        """Like `present`, but a run's runner is no agent to wait for or to tell news, unless its role is named."""
        peers = await self.present(role, but)
        if role:
            return peers
        return [peer for peer in peers if peer.runner != peer.alias]

    async def send(self, sender: str, target: str, text: str, *, beyond_limits: bool = False) -> str:
        message_id = await self._push(sender, target, text, beyond_limits=beyond_limits)
        if message_id is None:
            raise Refusal(await self._no_such_peer(sender, target))
        return message_id

    async def _push(self, sender: str, target: str, text: str, *, beyond_limits: bool) -> str | None:
        body = self.encode(text, beyond_limits=beyond_limits)
        message = Message(os.urandom(8).hex(), sender, time.time(), body)
        event = {"type": "message_sent", "time": message.sent_at, "fromAlias": sender, "toAlias": target}
        if await self.store.push(target, message, event, beyond_limits=beyond_limits):
            return message.id
        return None

    def encode(self, text: str, *, beyond_limits: bool = False) -> bytes:
        body = text.encode(errors="replace")
        limit = self.settings.max_message_bytes
        if len(body) > limit and not beyond_limits:
            raise Refusal(
                f"{TOO_LARGE}: {len(body):,} bytes, and the limit is {limit:,}. Write it to a file and send the path."
            )
        return body

    async def read(self, call: Call, seconds: float, limit: int | None) -> list[Message]:
        """Return the caller's oldest mail, which stays in its inbox until `settle` says that the reply went out."""
        topics: tuple[str, ...] = ()
        if seconds:
            caller = await self.caller(call)
            topics = (caller.alias,)
        return await self.waiters.until(lambda: self._begin_delivery(call, limit), call, seconds, topics)

    async def _begin_delivery(self, call: Call, limit: int | None) -> list[Message]:
        if call.hung_up:
            return []
        caller = await self.caller(call)
        alias = caller.alias
        if alias in self._owed:
            ids, keep = self._owed[alias]
            await self._acknowledge(alias, ids, keep)
        # While one reply is under way, a second read could overtake mail that is about to be put back.
        if alias in self._deliveries:
            return []
        messages = await self.store.peek(alias, limit)
        if not messages or alias in self._deliveries or call.hung_up:
            return []
        self._deliveries[alias] = call
        call.mail = Mail(caller, [message.id for message in messages])
        return messages

    async def settle(self, call: Call, *, delivered: bool) -> None:
        """End the delivery that `read` began. The mail leaves the inbox only if it was delivered."""
        if call.mail is None:
            return
        peer, ids = call.mail
        call.mail = None
        if self._deliveries.get(peer.alias) is not call:
            return
        try:
            if delivered:
                # The store may yet act on this, so the reply must go out whatever it answers.
                with suppress(StoreDown):
                    await self._acknowledge(peer.alias, ids, peer.holds_task)
        finally:
            if self._deliveries.get(peer.alias) is call:
                del self._deliveries[peer.alias]
            self.waiters.wake(peer.alias)

    async def watch(self, alias: str, key: str, known: str, seconds: float) -> str:
        """Wait until the inbox's mark is not the `known` one, and return it. This takes no mail, and shows none."""

        async def other_mark() -> list[str]:
            mark = await self._inbox_mark(alias, key)
            if mark == known:
                return []
            return [mark]

        marks = await self.waiters.until(other_mark, Call(), seconds, (alias,))
        await self.store.touch(alias)
        return next(iter(marks), known)

    async def _inbox_mark(self, alias: str, key: str) -> str:
        """It changes whenever mail comes or is read, and is empty if the inbox is."""
        peer = await self.store.get(alias)
        if peer is None or peer.away or not is_watch_key(key, peer.secret):
            raise Refusal("No peer on this hub has that alias and that key.")
        oldest = await self.store.peek(alias, 1)
        if not oldest:
            return ""
        return f"{oldest[0].id}+{await self.store.inbox_size(alias)}"

    async def _acknowledge(self, alias: str, ids: list[str], keep: bool) -> None:
        self._owed[alias] = ids, keep
        await self.store.acknowledge(alias, ids, keep=keep)
        self._owed.pop(alias, None)

    async def void(self, alias: str) -> None:
        """End a peer's credentials and, with them, its waiting calls."""
        await self.store.unbind_all(alias)
        self._deliveries.pop(alias, None)
        self._owed.pop(alias, None)
        self.waiters.wake(alias)
        self.on_void(alias)

    async def leave(self, peer: Peer) -> None:
        if peer.runner == peer.alias:
            for seat in await self.store.peers():
                if seat.holds_task and seat.runner == peer.alias:
                    await self.leave(seat)
        await self.void(peer.alias)
        # Of several hubs that expire a peer at once, one gets to remove it.
        unread = await self.store.remove(peer.alias)
        if unread is None:
            return
        if not peer.away:
            await self._announce("peer_left", peer)
        await self._report_undelivered(peer.alias, unread)

    async def _report_undelivered(self, addressee: str, unread: list[Message]) -> None:
        ids_by_sender: dict[str, list[str]] = {}
        for message in unread:
            ids_by_sender.setdefault(message.sender, []).append(message.id)
        for sender, ids in ids_by_sender.items():
            notice = json.dumps({"type": "undelivered", "to": addressee, "ids": ids})
            await self._push(HUB_ALIAS, sender, notice, beyond_limits=True)

    async def close_connection(self, connection: str) -> None:
        """A client has ended its MCP session, as some do when they exit and others when they reconnect."""
        peer = await self.store.identify(_connection_key(connection))
        if peer and not peer.runner:
            await self.step_away(peer)

    async def step_away(self, peer: Peer) -> None:
        if not peer.away:
            peer.away = True
            peer.active_at = self.clock()
            await self.store.save(peer)
            await self._announce("peer_left", peer)

    async def sweep(self) -> None:
        """Expire the peers that have been idle too long. A seat goes only with its runner."""
        async for page in self.store.pages():
            for peer in page:
                if peer.alias in self.waiters:
                    await self.store.touch(peer.alias)  # For the other hubs on this store.
                elif self._has_expired(peer):
                    await self._expire(peer.alias)
            await asyncio.sleep(0)  # Callers get their turn, however many peers there are.

    async def _expire(self, alias: str) -> None:
        """It may have called since its page was read."""
        peer = await self.store.get(alias)
        if peer and self._has_expired(peer):
            await self.leave(peer)

    def _has_expired(self, peer: Peer) -> bool:
        idle = min(self.idle_seconds(peer), self.clock() - self._idle_from)
        return not peer.holds_task and idle > self._longest_idle(peer)

    def _longest_idle(self, peer: Peer) -> float:
        timeout = self.settings.session_timeout
        if peer.away:
            return min(timeout, RECLAIM_SECONDS)
        # A runner that is killed hangs up, and so is away. One that is only silent may have been paused.
        if peer.runner and peer.context.get("role") != "runner":
            return min(timeout, WORKER_SECONDS)
        return timeout

    def after_outage(self) -> None:
        """Nobody could call meanwhile, so that time makes nobody idle. And events may have been missed."""
        self._idle_from = self.clock()
        self.waiters.wake_all()

    async def close(self) -> None:
        self.waiters.close()
        await self.store.close()

    def idle_seconds(self, peer: Peer) -> float:
        if peer.alias in self.waiters:
            return 0.0
        return self.clock() - peer.active_at

    def last_activity(self, peer: Peer) -> float:
        return time.time() - self.idle_seconds(peer)

    async def _no_such_peer(self, sender: str, target: str) -> str:
        from difflib import get_close_matches

        target = one_line(target, 60)
        others = [peer.alias for peer in await self.present(but=sender)]
        # Comparing with every alias of a full hub would stall all other callers.
        alike = [alias for alias in others if alias[:2] == target[:2] or alias[-3:] == target[-3:]]
        candidates = alike or others
        nearest = get_close_matches(target, candidates[:_ALIASES_COMPARED], n=1, cutoff=0)
        hint = ""
        if nearest:
            hint = f' The nearest alias is "{nearest[0]}".'
        return f'Peer "{target}" not found.{hint} Call list_peers to see who is here.'

    async def _announce(self, kind: str, peer: Peer) -> None:
        await self.store.publish({"type": kind, "time": time.time(), "alias": peer.alias, "context": peer.context})

    def _hear(self, event: Event) -> None:
        """Act on an event of this hub, or of another that shares its store."""
        if event["type"] == "message_sent":
            self.waiters.wake(event["toAlias"])
        else:
            self.waiters.wake(event["alias"])
            self.waiters.wake(("gone", event["alias"]))
            self.waiters.wake(("role", None))
            self.waiters.wake(("role", event["context"].get("role")))
        if self.listeners and event["type"] != "peer_changed":
            public = dict(event)
            public["timestamp"] = timestamp(public.pop("time"))
            for listener in tuple(self.listeners):
                listener(public)


def _without_empty_values(context: dict[str, str]) -> dict[str, str]:
    return {key: value for key, value in context.items() if value}


def _connection_key(connection: str) -> str:
    return f"connection {connection}"
