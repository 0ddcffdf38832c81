"""Reaching a lasting hub. One on another machine gets a loopback address here, so that any MCP client can use it."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from junction.config.addresses import base_url, is_loopback, url_of
from junction.config.invite import parse_invite
from junction.hub.errors import HubUnreachable
from junction.hub.owner import check_port
from junction.hub.tls import pinned_context
from junction.hub.token import HUB_TOKEN_VARIABLE, hub_token

_CHUNK_BYTES = 2**16


@dataclass(frozen=True)
class HubAddress:
    url: str
    token: str | None
    name: str
    """For messages."""
    is_token_given: bool = True
    """By the user, and not read from the state folder."""


@asynccontextmanager
async def reach(address: str) -> AsyncIterator[HubAddress]:
    """The tunnel only passes bytes on. It adds no token, so it admits nobody whom the hub would refuse."""
    if (invite := parse_invite(address)) is None:
        url = base_url(address)
        # Any project's config can name an address, and this machine's own token commands its workers.
        is_given = bool(os.environ.get(HUB_TOKEN_VARIABLE))
        is_sent = is_given or is_loopback(urlsplit(url).hostname or "")
        yield HubAddress(url, hub_token() if is_sent else None, url, is_given)
        return
    context = await asyncio.to_thread(pinned_context, invite)
    connections: set[asyncio.Task[None]] = set()

    async def forward(near_in: asyncio.StreamReader, near_out: asyncio.StreamWriter) -> None:
        try:
            with suppress(OSError, HubUnreachable):
                far_in, far_out = await asyncio.open_connection(invite.host, invite.port, ssl=context)
                if context is None:
                    _check_port(far_out)
                await asyncio.gather(_copy(near_in, far_out), _copy(far_in, near_out))
        finally:
            near_out.close()

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connections.add(task := asyncio.create_task(forward(reader, writer)))
        task.add_done_callback(connections.discard)

    server = await asyncio.start_server(accept, "127.0.0.1", 0)
    try:
        yield HubAddress(url_of(*server.sockets[0].getsockname()[:2]), invite.token, invite.address)
    finally:
        server.close()
        for task in connections:
            task.cancel()


def _check_port(writer: asyncio.StreamWriter) -> None:
    try:
        check_port(writer.get_extra_info("sockname"), writer.get_extra_info("peername"), has_given_token=True)
    except HubUnreachable:
        writer.close()
        raise


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        with suppress(OSError):
            while chunk := await reader.read(_CHUNK_BYTES):
                writer.write(chunk)
                await writer.drain()
    finally:
        writer.close()  # So that the hub sees a hang-up, and the caller's mail stays.
