"""What a runner does on a hub. A seat is an alias, a role and an inbox, and it outlives the agents that sit in it.

Arguments and results are JSON values, so that the same calls can travel over HTTP.
"""

from typing import Any, Protocol

from junction.hub import tools
from junction.hub.core import Hub
from junction.hub.errors import Refusal
from junction.hub.store import Peer
from junction.hub.token import new_secret
from junction.hub.waiting import Call

_RECONNECT_SECONDS = 2.0


class Seats(Protocol):
    async def open(self, *, context: dict[str, str], runner: str | None) -> str:
        """Open a runner's seat, or with no runner the runner's own peer. Returns the alias."""

    async def assign(self, *, alias: str, assignment: str) -> dict[str, str]:
        """Send the seat its runner's assignment, and take it out for a new occupant: {token, assignment}."""

    async def vacate(self, *, alias: str) -> list[dict[str, str]]:
        """Void the occupant's token and calls. Returns all mail that the seat was sent, which is unread again."""

    async def deliver(self, *, alias: str, mail: list[dict[str, str]]) -> None:
        """Put mail into a seat's inbox, each {from, message}, such as what it held before its run parked."""

    async def close(self, *, alias: str) -> None: ...

    async def has_called(self, *, alias: str) -> bool:
        """Whether the seat's latest occupant has reached the hub."""

    async def idle_seconds(self, *, alias: str) -> float: ...

    async def find_peers(self, *, role: str, seconds: float) -> dict[str, bool]:
        """The live agents in a role, the most attentive first, and whether each is a worker. Waits for one."""

    async def wait_until_gone(self, *, alias: str, seconds: float) -> bool:
        """Whether a peer has left, or leaves within the time."""

    async def call(self, *, alias: str, tool: str, arguments: dict[str, Any]) -> Any:
        """Use a tool as the runner, or as one of its seats."""


class LocalSeats:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub

    async def open(self, *, context: dict[str, str], runner: str | None) -> str:
        if runner:
            await self._seat(runner)
        peer = await self._hub.admit(context, runner, owns_itself=not runner)
        return peer.alias

    async def assign(self, *, alias: str, assignment: str) -> dict[str, str]:
        seat = await self._seat(alias)
        token = new_secret()
        message_id = await self._hub.send(seat.runner or alias, alias, assignment, beyond_limits=True)
        received = await self._hub.store.take(alias, message_id)
        if received is None:
            raise Refusal(f"the seat `{alias}` was closed meanwhile")
        await self._hub.store.bind(token, alias)
        seat.active_at = self._hub.clock()
        seat.has_called = False
        await self._hub.store.save(seat)
        return {"token": token, "assignment": received.body.decode()}

    async def vacate(self, *, alias: str) -> list[dict[str, str]]:
        seat = await self._seat(alias)
        await self._hub.void(alias)
        # The occupant may have learnt the secret from `register`.
        seat.secret = new_secret()
        await self._hub.store.save(seat)
        await self._hub.store.bind(seat.secret, alias)
        await self._hub.store.restore(alias)
        mail = await self._hub.store.peek(alias, None)
        return [tools.describe_message(message) for message in mail]

    async def deliver(self, *, alias: str, mail: list[dict[str, str]]) -> None:
        await self._seat(alias)
        for message in mail:
            await self._hub.send(message["from"], alias, message["message"], beyond_limits=True)

    async def close(self, *, alias: str) -> None:
        seat = await self._hub.store.get(alias)
        if seat and seat.runner:
            await self._hub.leave(seat)

    async def has_called(self, *, alias: str) -> bool:
        seat = await self._seat(alias)
        return seat.has_called

    async def idle_seconds(self, *, alias: str) -> float:
        seat = await self._seat(alias)
        return self._hub.idle_seconds(seat)

    async def find_peers(self, *, role: str, seconds: float) -> dict[str, bool]:
        async def matching() -> dict[str, bool]:
            peers = [peer for peer in await self._hub.present(role) if not peer.holds_task]
            peers.sort(key=self._hub.idle_seconds)
            return {peer.alias: bool(peer.runner) for peer in peers}

        return await self._hub.waiters.until(matching, Call(), seconds, (("role", role),))

    async def wait_until_gone(self, *, alias: str, seconds: float) -> bool:
        async def is_gone() -> bool:
            peer = await self._hub.store.get(alias)
            return peer is None or peer.away

        async def is_settled() -> bool:
            peer = await self._hub.store.get(alias)
            return peer is None or not peer.away

        await self._hub.waiters.until(is_gone, Call(), seconds, (("gone", alias),))
        # A client that has closed its session may be about to open another.
        await self._hub.waiters.until(is_settled, Call(), _RECONNECT_SECONDS, (("role", None),))
        return await is_gone()

    async def call(self, *, alias: str, tool: str, arguments: dict[str, Any]) -> Any:
        seat = await self._seat(alias)
        call = Call(seat.secret)
        try:
            result = await tools.call_tool(self._hub, call, tool, arguments)
            await self._hub.settle(call, delivered=True)
        finally:
            await self._hub.settle(call, delivered=False)
        return result

    async def _seat(self, alias: str) -> Peer:
        seat = await self._hub.store.get(alias)
        if seat is None or not seat.runner:
            raise Refusal(f"the hub has no seat `{alias}`; it may have been restarted")
        return seat
