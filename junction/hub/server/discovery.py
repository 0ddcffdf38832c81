"""Hubs finding each other by zeroconf. What is found is listed, and never trusted or joined."""

import asyncio
import os
import re
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from ipaddress import ip_address, ip_network

import psutil
from zeroconf import IPVersion, ServiceStateChange, Zeroconf
from zeroconf.asyncio import AsyncServiceBrowser, AsyncServiceInfo, AsyncZeroconf

from junction.config.addresses import lan_addresses, url_of
from junction.config.settings import HubSettings

SERVICE = "_junction._tcp.local."
MAX_FOUND = 100
_LOOK_UP_MILLISECONDS = 3000


@asynccontextmanager
async def discovering(found: dict[str, str], settings: HubSettings, lan_port: int | None) -> AsyncIterator[None]:
    """Keep `found` up to date with names and base URLs. With a LAN port, also announce this hub."""
    own_name = f"{_plain(socket.gethostname().partition('.')[0])[:40]}-{os.urandom(2).hex()}"
    looking: set[asyncio.Task[object]] = set()

    async def look_up(name: str) -> None:
        info = AsyncServiceInfo(SERVICE, name)
        await info.async_request(network.zeroconf, _LOOK_UP_MILLISECONDS)
        if (addresses := info.parsed_addresses(IPVersion.V4Only)) and info.port and len(found) < MAX_FOUND:
            url = url_of(max(addresses, key=_is_a_neighbour), info.port)
            found[_plain(name)] = url if info.properties.get(b"tls") == b"off" else url.replace("http", "https", 1)

    def changed(zeroconf: Zeroconf, service_type: str, name: str, state_change: ServiceStateChange) -> None:
        if state_change is ServiceStateChange.Removed:
            found.pop(_plain(name), None)
        elif _plain(name) != own_name:
            looking.add(task := asyncio.create_task(look_up(name)))
            task.add_done_callback(looking.discard)

    async with AsyncZeroconf() as network, AsyncServiceBrowser(network.zeroconf, SERVICE, handlers=[changed]):
        if lan_port and (addresses := lan_addresses(settings.host)):
            info = AsyncServiceInfo(
                SERVICE,
                f"{own_name}.{SERVICE}",
                port=lan_port,
                properties={"tls": "on" if settings.tls else "off"},
                server=f"{own_name}.local.",
                parsed_addresses=addresses,
            )
            # It first asks the network whether the name is taken, which the hub need not wait for.
            looking.add(asyncio.create_task(network.async_register_service(info, allow_name_change=True)))
        try:
            yield
        finally:
            for task in looking:
                task.cancel()


def _is_a_neighbour(address: str) -> bool:
    """A machine announces all its addresses. One that this machine has too, such as Docker's, is not the way there."""
    own = [a for addresses in psutil.net_if_addrs().values() for a in addresses if a.family == socket.AF_INET]
    is_near = any(ip_address(address) in ip_network(f"{a.address}/{a.netmask or 32}", strict=False) for a in own)
    return is_near and address not in [a.address for a in own]


def _plain(name: str) -> str:
    """Anybody on the network can choose a name, and a model will read it."""
    return re.sub(r"[^A-Za-z0-9-]", "-", name.removesuffix(f".{SERVICE}"))
