"""A lasting hub's plain HTTP routes. None of them carries a message's text or a token to a caller without one."""

import asyncio
import json
from collections.abc import Awaitable
from contextlib import suppress
from typing import Any

from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route, Router
from starlette.types import Receive, Scope, Send

from junction.config.addresses import is_loopback
from junction.hub import MAX_WAIT_SECONDS
from junction.hub.core import Hub, timestamp
from junction.hub.errors import Refusal, StoreDown
from junction.hub.seats import LocalSeats
from junction.hub.server.app import bearer_token, error_response
from junction.hub.server.flows import Flows
from junction.hub.store import Event
from junction.hub.token import is_hub_token
from junction.hub.tools import describe_peer

MAX_BACKLOG_BYTES = 4 * 2**20
"""A reader of /events that falls this far behind is cut off."""
_HEARTBEAT_SECONDS = 15


class Routes:
    def __init__(self, hub: Hub, page: list[Route]) -> None:
        self._hub = hub
        self._seats = LocalSeats(hub)
        self._started = hub.clock()
        self._flows = Flows()
        hub.listeners.add(self._flows.note)
        self.app = Router(
            [
                Route("/health", self._health),
                Route("/status", self._status),
                Route("/events", self._events),
                Route("/watch", self._watch, methods=["POST"]),
                Route("/flows", self._flows_so_far),
                Route("/seats/{operation}", self._seat_operation, methods=["POST"]),
                *page,
            ]
        )

    async def _health(self, request: Request) -> Response:
        return JSONResponse(await self._summary())

    async def _status(self, request: Request) -> Response:
        return Response(json.dumps(await self._snapshot()), media_type="application/json")

    async def _events(self, request: Request) -> Response:
        snapshot = await self._snapshot()
        return _EventStream(self._hub, snapshot, _hub_token_in(request))

    async def _watch(self, request: Request) -> Response:
        body = None
        with suppress(ValueError, RecursionError, ClientDisconnect):
            body = await request.json()
        match body:
            case {"alias": str(alias), "key": str(key), "known": str(known), "wait_seconds": int(seconds)}:
                try:
                    mark = await self._hub.watch(alias, key, known, min(seconds, MAX_WAIT_SECONDS))
                except StoreDown:
                    raise
                except Refusal as refusal:
                    return JSONResponse({"error": str(refusal), "gone": True}, 404)
                return JSONResponse({"mark": mark})
        return error_response(400, "The body must be a JSON object with alias, key, known and wait_seconds.")

    async def _flows_so_far(self, request: Request) -> Response:
        return JSONResponse(self._flows.rows())

    async def _seat_operation(self, request: Request) -> Response:
        if _hub_token_in(request) is None:
            return error_response(401, "Seats need the hub's token.")
        name = request.path_params["operation"]
        if name.startswith("_") or not hasattr(self._seats, name):
            return error_response(404, "There is no such operation on seats.")
        try:
            arguments = await request.json()
            operation = getattr(self._seats, name)(**arguments)
        except (ValueError, TypeError, ClientDisconnect):
            return error_response(400, "The body must be a JSON object of the operation's arguments.")
        if arguments.get("tool") == "read_messages":
            operation = self._unless_hung_up(operation, arguments["alias"], request)
        try:
            result = await operation
        except StoreDown:
            raise
        except Refusal as refusal:
            return error_response(409, str(refusal))
        return Response(json.dumps({"result": result}), media_type="application/json")

    async def _unless_hung_up(self, read: Awaitable[Any], alias: str, request: Request) -> Any:
        """A runner or a worker that has died must take no mail, and be given no task."""
        reading = asyncio.ensure_future(read)
        hang_up = asyncio.create_task(_until_disconnect(request.receive))
        await asyncio.wait([reading, hang_up], return_when=asyncio.FIRST_COMPLETED)
        hang_up.cancel()
        if reading.done():
            return reading.result()
        reading.cancel()
        peer = await self._hub.store.get(alias)
        if peer and peer.runner == alias:
            await self._hub.step_away(peer)
        return []

    async def _summary(self) -> dict[str, Any]:
        uptime = int(self._hub.clock() - self._started)
        peers = await self._hub.store.count_present()
        mode = "localhost" if is_loopback(self._hub.settings.host) else "lan"
        return {"status": "ok", "mode": mode, "activePeers": peers, "uptime": uptime, "server": "junction"}

    async def _snapshot(self) -> dict[str, Any]:
        peers = []
        for peer in await self._hub.present():
            described = describe_peer(peer)
            described["lastActivity"] = timestamp(self._hub.last_activity(peer))
            described["inboxSize"] = await self._hub.store.inbox_size(peer.alias)
            peers.append(described)
        summary = await self._summary()
        return summary | {"peers": peers}


class _EventStream(Response):
    def __init__(self, hub: Hub, snapshot: dict[str, Any], token: str | None) -> None:
        self._hub = hub
        self._token = token
        self._backlog = bytearray(_frame("snapshot", snapshot))
        self._limit = len(self._backlog) + MAX_BACKLOG_BYTES
        self._news = asyncio.Event()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._hub.listeners.add(self._note)
        self._writing = asyncio.create_task(self._write(send))
        hang_up = asyncio.create_task(_until_disconnect(receive))
        try:
            await asyncio.wait([self._writing, hang_up], return_when=asyncio.FIRST_COMPLETED)
        finally:
            self._hub.listeners.discard(self._note)
            self._writing.cancel()
            hang_up.cancel()

    def _note(self, event: Event) -> None:
        self._backlog += _frame(event["type"], event)
        self._news.set()
        if len(self._backlog) > self._limit:
            self._writing.cancel()

    async def _write(self, send: Send) -> None:
        headers = [(b"content-type", b"text/event-stream"), (b"cache-control", b"no-cache")]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        loop = asyncio.get_running_loop()
        while self._token is None or is_hub_token(self._token):  # A rotation ends it.
            body = bytes(self._backlog) or b": heartbeat\n\n"
            self._backlog = bytearray()
            self._news.clear()
            await send({"type": "http.response.body", "body": body, "more_body": True})
            heartbeat = loop.call_later(_HEARTBEAT_SECONDS, self._news.set)
            await self._news.wait()
            heartbeat.cancel()


def _hub_token_in(request: Request) -> str | None:
    """Return the request's bearer token if it is the hub's own."""
    token = bearer_token(dict(request.headers.raw))
    if is_hub_token(token):
        return token
    return None


def _frame(kind: str, data: dict[str, Any]) -> bytes:
    return f"event: {kind}\ndata: {json.dumps(data)}\n\n".encode()


async def _until_disconnect(receive: Receive) -> None:
    while True:
        message = await receive()
        if message["type"] == "http.disconnect":
            return
