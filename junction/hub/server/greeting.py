"""The start of an MCP conversation on a run's own hub, answered without the SDK, which takes half a second to import.

Every agent CLI connects and lists the tools before it begins, and most never call one. So only a request in
its usual form is answered here, exactly as the SDK would. Any other loads the SDK, which answers from then on.
"""

import asyncio
import json
import os
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import TYPE_CHECKING, Any

from starlette.types import Message, Receive, Scope, Send

from junction import __version__
from junction.hub.core import Hub
from junction.hub.server import listing

if TYPE_CHECKING:
    from junction.hub.server.endpoint import Endpoint

_HANDSHAKE_REVISIONS = ("2025-03-26", "2025-06-18", "2025-11-25")
_MODERN_REVISION = "2026-07-28"
_META = "io.modelcontextprotocol/"
_SESSION_HEADER = b"mcp-session-id"
_REVISION_HEADER = b"mcp-protocol-version"
_LARGEST_GREETING_BYTES = 2**14
_MOST_SESSIONS = 1000
_SERVER = {"name": listing.SERVER_NAME, "version": __version__}
_CAPABILITIES = {"tools": {"listChanged": False}}
_MODERN_FIELDS = {
    "cacheScope": "private",
    "resultType": "complete",
    "ttlMs": 0,
    "_meta": {f"{_META}serverInfo": _SERVER},
}
_INITIALIZED = b'{"jsonrpc": "2.0", "method": "notifications/initialized"}'

Headers = dict[bytes, bytes]


@dataclass
class _Session:
    """One that was opened here. The SDK is told its opening when it first has to answer in it."""

    scope: Scope
    opening: bytes
    id_in_sdk: str | None = None
    handing_over: asyncio.Lock = field(default_factory=asyncio.Lock)


class Greeter:
    def __init__(self, hub: Hub, load_mcp: Callable[[], Awaitable["Endpoint"]]) -> None:
        self._hub = hub
        self._load_mcp = load_mcp
        self._sessions: dict[str | None, _Session] = {}
        self._is_greeting = True

    async def handle(self, token: str, connection: str | None, scope: Scope, receive: Receive, send: Send) -> None:
        if self._is_greeting:
            await self._hub.note_seat_call(token)
            received = await _short_body(scope, receive)
            if await self._greet(connection, scope, received, send):
                return
            self._is_greeting = False
            receive = _giving_first(received, receive)
        session = self._sessions.get(connection)
        endpoint = await self._load_mcp()
        if session:
            async with session.handing_over:
                session.id_in_sdk = session.id_in_sdk or await _open_in_sdk(endpoint, token, session)
            connection = session.id_in_sdk
            scope = _in_session(scope, connection)
            send = _without_session_header(send)
        await endpoint.handle(token, connection, scope, receive, send)

    async def _greet(self, connection: str | None, scope: Scope, received: list[Message], send: Send) -> bool:
        """False if the request is the SDK's to answer."""
        headers = dict(scope["headers"])
        body = b"".join(message.get("body", b"") for message in received)
        request = _request_in(headers, body)
        query = scope["query_string"]
        revision = headers.get(_REVISION_HEADER, b"").decode("latin-1")
        if not self._is_greeting:  # Another request has called for the SDK meanwhile.
            return False
        if revision == _MODERN_REVISION:
            return await _answer(send, request, _modern_result(request, headers, query))
        if revision and revision not in _HANDSHAKE_REVISIONS:
            return False
        if connection in self._sessions:
            return await self._greet_in_session(connection, scope, request, send)
        result = _handshake_result(request, query)
        if connection or not result or len(self._sessions) >= _MOST_SESSIONS:
            return False
        connection = os.urandom(16).hex()
        self._sessions[connection] = _Session(scope, body)
        return await _answer(send, request, result, {_SESSION_HEADER: connection.encode()})

    async def _greet_in_session(self, connection: str | None, scope: Scope, request: Any, send: Send) -> bool:
        match scope["method"], request:
            case "GET", _:
                # The hub sends nothing unasked, and this is MCP's way to say so.
                await _reply(send, HTTPStatus.METHOD_NOT_ALLOWED, headers={b"allow": b"POST, DELETE"})
            case "DELETE", _:
                del self._sessions[connection]
                await _reply(send, HTTPStatus.OK)
            case _, {"method": "notifications/initialized"} if "id" not in request:
                await _reply(send, HTTPStatus.ACCEPTED)
            case _, {"method": "tools/list"} if _has_no_arguments(request):
                return await _answer(send, request, {"tools": listing.listed_tools(scope["query_string"])})
            case _:
                return False
        return True


def _request_in(headers: Headers, body: bytes) -> Any:
    """None unless it is a JSON-RPC message from a client that takes JSON."""
    if headers.get(b"content-type") != b"application/json" or b"application/json" not in headers.get(b"accept", b""):
        return None
    try:
        request = json.loads(body.decode())
    except (ValueError, RecursionError):
        return None
    if isinstance(request, dict) and request.get("jsonrpc") == "2.0":
        return request
    return None


def _has_no_arguments(request: dict[str, Any]) -> bool:
    params = request.get("params", {})
    return isinstance(params, dict) and params.keys() <= {"_meta"}


def _handshake_result(request: Any, query: bytes) -> dict[str, Any] | None:
    match request:
        case {
            "method": "initialize",
            "params": {
                "protocolVersion": revision,
                "capabilities": {},
                "clientInfo": {"name": str(), "version": str()},
            },
        } if revision in _HANDSHAKE_REVISIONS:
            return _introduction(query) | {"protocolVersion": revision, "serverInfo": _SERVER}
    return None


def _modern_result(request: Any, headers: Headers, query: bytes) -> dict[str, Any] | None:
    if not (request and _has_no_arguments(request)):
        return None
    meta = request.get("params", {}).get("_meta")
    if not isinstance(meta, dict) or meta.get(f"{_META}protocolVersion") != _MODERN_REVISION:
        return None
    if not isinstance(meta.get(f"{_META}clientCapabilities"), dict):
        return None
    match request.get("method"), headers.get(b"mcp-method"):
        case "server/discover", b"server/discover":
            return _MODERN_FIELDS | _introduction(query) | {"supportedVersions": [_MODERN_REVISION]}
        case "tools/list", b"tools/list":
            return _MODERN_FIELDS | {"tools": listing.listed_tools(query)}
    return None


def _introduction(query: bytes) -> dict[str, Any]:
    introduction: dict[str, Any] = {"capabilities": _CAPABILITIES}
    instructions = listing.instructions(query)
    if instructions:
        introduction["instructions"] = instructions
    return introduction


async def _answer(send: Send, request: Any, result: dict[str, Any] | None, headers: Headers | None = None) -> bool:
    """False if there is no result, or nothing to address it to."""
    if result is None or type(request.get("id")) not in (int, str):
        return False
    body = json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result})
    await _reply(send, HTTPStatus.OK, body.encode(), headers)
    return True


async def _reply(send: Send, status: int, body: bytes = b"", headers: Headers | None = None) -> None:
    all_headers = {b"content-type": b"application/json", b"content-length": b"%d" % len(body)} | (headers or {})
    await send({"type": "http.response.start", "status": status, "headers": list(all_headers.items())})
    await send({"type": "http.response.body", "body": body})


async def _short_body(scope: Scope, receive: Receive) -> list[Message]:
    """The messages that hold the body of a POST, or none if it may be long."""
    length = dict(scope["headers"]).get(b"content-length")
    if scope["method"] != "POST" or length is None or int(length) > _LARGEST_GREETING_BYTES:
        return []
    received = [await receive()]
    while received[-1].get("more_body"):
        received.append(await receive())
    return received


def _giving_first(received: list[Message], receive: Receive) -> Receive:
    async def give() -> Message:
        if received:
            return received.pop(0)
        return await receive()

    return give


async def _open_in_sdk(endpoint: "Endpoint", token: str, session: _Session) -> str | None:
    """Say to the SDK what the client has said here, and return the SDK's id for that session."""
    connection: str | None = None

    async def note_the_id(message: Message) -> None:
        nonlocal connection
        for name, value in message.get("headers", ()):
            if name == _SESSION_HEADER:
                connection = value.decode()

    for body in (session.opening, _INITIALIZED):
        receive = _giving_first([{"type": "http.request", "body": body}], asyncio.Future)
        await endpoint.handle(token, connection, _in_session(session.scope, connection), receive, note_the_id)
    return connection


def _in_session(scope: Scope, connection: str | None) -> Scope:
    headers = [header for header in scope["headers"] if header[0] != _SESSION_HEADER]
    if connection:
        headers.append((_SESSION_HEADER, connection.encode()))
    return {**scope, "headers": headers}


def _without_session_header(send: Send) -> Send:
    """The client must go on with the id that it has."""

    async def send_without(message: Message) -> None:
        if "headers" in message:
            message = _in_session(message, None)
        await send(message)

    return send_without
