"""One HTTP connection. Uvicorn writes a reply's head and body apart, and the second write costs a tenth of a call."""

import asyncio
from typing import Any, cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol


class Connection(HttpToolsProtocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.transport = cast(asyncio.Transport, _JoinedWrites(transport, self))


class _JoinedWrites:
    def __init__(self, transport: asyncio.Transport, connection: Connection) -> None:
        self._transport, self._connection = transport, connection
        self._head = b""

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        # The reply to a POST is JSON, which follows its head at once.
        if data.startswith(b"HTTP/1.1 200 ") and not self._head and self._connection.scope["method"] == "POST":
            self._head = data
        else:
            head, self._head = self._head, b""
            self._transport.write(head + data)
