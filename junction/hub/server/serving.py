"""Serving the hub's app on a socket, inside the caller's event loop."""

import asyncio
import logging
import socket
import ssl
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import cache

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from junction import sockets
from junction.config.settings import HubSettings
from junction.hub.core import Hub
from junction.hub.seats import LocalSeats, Seats
from junction.hub.server.app import IS_OWN_USERS, HubApp

_BACKLOG = 2048
_KEEP_ALIVE_SECONDS = 3600
"""A model thinks for minutes between calls, and a connection closed just as it is used again fails that call."""
_SHUTDOWN_SECONDS = 1.0
_NOTICING_SILENCE = {"TCP_KEEPIDLE": 15, "TCP_KEEPINTVL": 5, "TCP_KEEPCNT": 3}
"""With these, it takes 30 s to notice that a machine has vanished."""


class _KnownConnection(HttpToolsProtocol):
    """A connection that can tell the app whether it comes from a process of this user's."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        client = transport.get_extra_info("peername")
        server = transport.get_extra_info("sockname")

        # Once for each connection and never for an address, which another user may have a moment later.
        @cache
        def is_own_users() -> bool:
            if not client:
                return False
            return sockets.client_user(client[:2], server[:2]) == sockets.this_user()

        self.app_state = {IS_OWN_USERS: is_own_users}


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    # asyncio turns off Nagle's delay only on a socket that names its protocol.
    listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    try:
        if sys.platform != "win32":
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        # Connections inherit these. Without them, a machine that vanishes stays connected for ever.
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name, value in _NOTICING_SILENCE.items():
            if hasattr(socket, name):
                listener.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
        listener.bind((host, port))
        listener.listen(_BACKLOG)
    except (OSError, OverflowError):
        listener.close()
        raise
    return listener


@asynccontextmanager
async def serving_hub(hub: Hub, app: HubApp, listener: socket.socket) -> AsyncIterator[None]:
    async with app.running(), serving(app, listener):
        try:
            yield
        finally:
            await hub.close()


@asynccontextmanager
async def serving(app: ASGIApp, listener: socket.socket, tls: ssl.SSLContext | None = None) -> AsyncIterator[None]:
    config = uvicorn.Config(
        app,
        http=_KnownConnection,
        interface="asgi3",
        lifespan="off",
        ws="none",
        log_config=None,
        log_level="error",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        backlog=_BACKLOG,
        ssl_context_factory=_context_factory(tls),
    )
    config.load()
    logging.getLogger("uvicorn.error").addFilter(_is_a_fault)
    # `Server.serve` would take over the signals, and sleeps for a tenth of a second on its way out.
    server = uvicorn.Server(config)
    server.lifespan = config.lifespan_class(config)
    await server.startup([listener])
    try:
        yield
    finally:
        server.servers[0].close()
        for connection in list(server.server_state.connections):
            connection.transport.close()
        requests = server.server_state.tasks
        if requests:
            await asyncio.wait(requests, timeout=_SHUTDOWN_SECONDS)


@asynccontextmanager
async def open_hub(settings: HubSettings) -> AsyncIterator[tuple[str, Seats]]:
    """A run's own hub, on a free loopback port: its MCP address and its seats."""
    hub = Hub(settings)
    listener = listen("127.0.0.1", 0)
    async with serving_hub(hub, HubApp(hub, lasting=False), listener):
        port = listener.getsockname()[1]
        yield f"http://127.0.0.1:{port}/mcp", LocalSeats(hub)


def _context_factory(tls: ssl.SSLContext | None) -> Callable[..., ssl.SSLContext] | None:
    """Uvicorn takes a function that returns the context, and serves plain HTTP without one."""
    if tls is None:
        return None
    return lambda config, default_factory: tls


def _is_a_fault(record: logging.LogRecord) -> bool:
    """A slow reader of /events is cut off without a complete response, and a shutdown cancels what is left."""
    if record.exc_info and record.exc_info[0] is asyncio.CancelledError:
        return False
    return "without completing response" not in str(record.msg)
