"""Reaching a lasting hub. One on another machine gets a loopback address here, so that any MCP client can use it."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from junction.config.addresses import base_url, is_loopback, url_of
from junction.config.invite import Invite, parse_invite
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
    """What error messages call the hub."""
    is_token_given: bool = True
    """Whether the user gave the token. Otherwise it was read from the state folder."""


@asynccontextmanager
async def reach(url_or_invite: str) -> AsyncIterator[HubAddress]:
    invite = parse_invite(url_or_invite)
    if invite is None:
        yield _direct_address(base_url(url_or_invite))
    else:
        async with _tunnel(invite) as url:
            yield HubAddress(url, invite.token, name=invite.address)


def _direct_address(url: str) -> HubAddress:
    is_given = bool(os.environ.get(HUB_TOKEN_VARIABLE))
    token = None
    # Any project's config can name an address, and this machine's own token commands its workers.
    if is_given or is_loopback(urlsplit(url).hostname or ""):
        token = hub_token()
    return HubAddress(url, token, name=url, is_token_given=is_given)


@asynccontextmanager
async def _tunnel(invite: Invite) -> AsyncIterator[str]:
    """Yield a loopback URL that leads to the invite's hub.

    The tunnel only passes bytes on. It adds no token, so it admits nobody whom the hub would refuse.
    """
    context = await asyncio.to_thread(pinned_context, invite)
    connections: set[asyncio.Task[None]] = set()

    async def forward(from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        try:
            with suppress(OSError, HubUnreachable):
                from_hub, to_hub = await asyncio.open_connection(invite.host, invite.port, ssl=context)
                if context is None:
                    _check_port(to_hub)
                await asyncio.gather(_copy(from_client, to_hub), _copy(from_hub, to_client))
        finally:
            to_client.close()

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.create_task(forward(reader, writer))
        connections.add(task)
        task.add_done_callback(connections.discard)

    server = await asyncio.start_server(accept, "127.0.0.1", 0)
    try:
        host, port = server.sockets[0].getsockname()[:2]
        yield url_of(host, port)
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
