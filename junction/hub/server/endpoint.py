"""`/mcp`: the hub's tools on the MCP SDK. Importing this takes half a second, so a run puts it off: see `greeting`."""

import asyncio
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from http import HTTPStatus
from typing import Any

import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.models import InitializationOptions
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.shared.exceptions import MCPError
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS, MODERN_PROTOCOL_VERSIONS
from pydantic_core import to_json
from starlette.types import Message, Receive, Scope, Send

from junction import __version__
from junction.errors import JunctionError
from junction.hub import tools
from junction.hub.core import Hub
from junction.hub.errors import Refusal, UnknownTool
from junction.hub.server import listing
from junction.hub.server.exchange import Exchange, let_others_catch_up

_JSON_ESCAPE_FACTOR = 6
"""A control character becomes \\u0001, so a legal message can be this much larger on the wire."""
_REQUEST_OVERHEAD_BYTES = 2**20
_GEMINI_CLIENT_NAME = "gemini-cli-mcp-client"
_EXCHANGE = "junction.exchange"
_OPENING_QUERY: ContextVar[bytes] = ContextVar("opening_query", default=b"")
"""Of the request that opened a session. The session's task inherits it."""

Context = ServerRequestContext[Any]


class _Server(Server[Any]):
    """The SDK takes no handler for `initialize`, and a middleware would cost time on every call."""

    def create_initialization_options(self, *arguments: Any, **keywords: Any) -> InitializationOptions:
        options = super().create_initialization_options(*arguments, **keywords)
        options.instructions = listing.instructions(_OPENING_QUERY.get())
        return options


class Endpoint:
    def __init__(self, hub: Hub, *, lasting: bool) -> None:
        self._hub = hub
        self._server = _Server(
            listing.SERVER_NAME,
            version=__version__,
            on_list_tools=list_tools,
            get_tool_input_schema=lambda name: None,  # No tool mirrors an argument in a header.
        )
        self._server.middleware.clear()  # The SDK's tracing costs time on every call, and nothing reads it.
        self._server.add_request_handler("tools/call", types.CallToolRequestParams, self._call_tool)
        self._server.add_request_handler("server/discover", types.RequestParams, self._discover)
        idle_timeout = None
        if lasting:
            # The SDK's 404 must not come before the hub's own expiry.
            idle_timeout = 2 * (hub.settings.session_timeout + hub.settings.sweep_interval)
        self.sessions = StreamableHTTPSessionManager(
            self._server,
            json_response=True,  # Event-stream replies take nearly four times as long.
            session_idle_timeout=idle_timeout,
            max_sessions=4 * hub.settings.max_peers,
            max_request_body_size=hub.settings.max_message_bytes * _JSON_ESCAPE_FACTOR + _REQUEST_OVERHEAD_BYTES,
        )
        # Made once: the SDK would copy its stamp for every reply.
        stamp = {types.SERVER_INFO_META_KEY: self._server.server_info_stamp}
        self._modern_fields = {"resultType": "complete", "_meta": stamp}
        self._seat_connections: dict[str, set[str]] = {}
        self._closing: set[asyncio.Task[None]] = set()
        hub.on_void = self._close_connections

    async def handle(
        self, token: str | None, connection: str | None, scope: Scope, receive: Receive, send: Send
    ) -> None:
        if token:
            await self._note_seat_call(token, connection)
        if connection is None:
            _OPENING_QUERY.set(scope["query_string"])
        exchange = Exchange(self._hub, token, connection, receive, send)
        scope[_EXCHANGE] = exchange
        try:
            await self.sessions.asgi_app(scope, receive, exchange.send)
        finally:
            del scope[_EXCHANGE]  # The two hold each other, and would wait for the cycle collector.
            await exchange.finish()
        if connection and scope["method"] == "DELETE" and exchange.status == HTTPStatus.OK:
            await self._hub.close_connection(connection)

    async def _note_seat_call(self, token: str, connection: str | None) -> None:
        seat = await self._hub.note_seat_call(token)
        if seat and connection:
            self._seat_connections.setdefault(seat.alias, set()).add(connection)

    async def _call_tool(self, context: Context, params: types.CallToolRequestParams) -> dict[str, Any]:
        await let_others_catch_up()
        arguments = params.arguments or {}
        reply = await tool_reply(
            context, lambda: tools.call_tool(self._hub, _exchange(context), params.name, arguments)
        )
        if context.protocol_version in MODERN_PROTOCOL_VERSIONS:
            reply.update(self._modern_fields)
        return reply

    async def _discover(self, context: Context, params: types.RequestParams) -> types.DiscoverResult:
        # Without a token, a caller on the 2026 revision could not be told from the next. Offered only the
        # handshake, it falls back to that and gets a session header.
        versions = MODERN_PROTOCOL_VERSIONS if _exchange(context).token else HANDSHAKE_PROTOCOL_VERSIONS
        return types.DiscoverResult(
            supported_versions=list(versions),
            capabilities=self._server.get_capabilities(protocol_version=context.protocol_version),
            instructions=listing.instructions(_query(context)),
        )

    def _close_connections(self, alias: str) -> None:
        for connection in self._seat_connections.pop(alias, ()):
            task = asyncio.create_task(self._delete(connection))
            self._closing.add(task)
            task.add_done_callback(self._closing.discard)

    async def _delete(self, connection: str) -> None:
        """End a session as its client would have. The SDK has no other public way."""

        async def receive() -> Message:
            return {"type": "http.request"}

        async def discard(message: Message) -> None:
            pass

        scope = {"type": "http", "method": "DELETE", "headers": [(b"mcp-session-id", connection.encode("latin-1"))]}
        await self.sessions.asgi_app(scope, receive, discard)


async def tool_reply(context: Context, call: Callable[[], Awaitable[Any]]) -> dict[str, Any]:
    """MCP makes an unknown tool an error of the protocol, and any other refusal one of the tool."""
    try:
        result = await call()
    except UnknownTool as unknown:
        raise MCPError(types.INVALID_PARAMS, str(unknown)) from None
    except JunctionError as refusal:
        return {"content": [{"type": "text", "text": str(refusal)}], "isError": True}
    reply = {"content": [{"type": "text", "text": to_json(result).decode()}], "isError": False}
    # Gemini CLI fills a missing `structuredContent` from the text, and then rejects it unless it is an object.
    # No other client may get one: Claude Code and Codex would show it to the model in place of the text.
    if isinstance(result, list) and _is_gemini(context):
        reply["structuredContent"] = {"result": result}
    return reply


def _is_gemini(context: Context) -> bool:
    client = context.session.client_params
    return client is not None and client.client_info.name == _GEMINI_CLIENT_NAME


async def list_tools(context: Context, params: types.PaginatedRequestParams | None) -> types.ListToolsResult:
    return types.ListToolsResult(tools=[types.Tool(**tool) for tool in listing.listed_tools(_query(context))])


def _query(context: Context) -> bytes:
    if context.request is None:  # The bridge serves standard input, which has no address.
        return b""
    query: bytes = context.request.scope["query_string"]
    return query


def _exchange(context: Context) -> Exchange:
    assert context.request is not None
    exchange: Exchange | None = context.request.scope.get(_EXCHANGE)
    if exchange is None:
        raise Refusal("The request has already ended.")
    return exchange
