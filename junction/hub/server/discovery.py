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
    own_name = _new_name()
    tasks: set[asyncio.Task[object]] = set()

    async def look_up(name: str) -> None:
        info = AsyncServiceInfo(SERVICE, name)
        await info.async_request(network.zeroconf, _LOOK_UP_MILLISECONDS)
        addresses = info.parsed_addresses(IPVersion.V4Only)
        if not addresses or not info.port or len(found) >= MAX_FOUND:
            return
        url = url_of(max(addresses, key=_is_a_neighbour), info.port)
        if info.properties.get(b"tls") != b"off":
            url = url.replace("http", "https", 1)
        found[_plain(name)] = url

    def changed(zeroconf: Zeroconf, service_type: str, name: str, state_change: ServiceStateChange) -> None:
        if state_change is ServiceStateChange.Removed:
            found.pop(_plain(name), None)
        elif _plain(name) != own_name:
            task = asyncio.create_task(look_up(name))
            tasks.add(task)
            task.add_done_callback(tasks.discard)

    async with AsyncZeroconf() as network, AsyncServiceBrowser(network.zeroconf, SERVICE, handlers=[changed]):
        announcement = _announcement(own_name, settings, lan_port)
        if announcement is not None:
            # It first asks the network whether the name is taken, which the hub need not wait for.
            tasks.add(asyncio.create_task(network.async_register_service(announcement, allow_name_change=True)))
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()


def _new_name() -> str:
    machine = socket.gethostname().partition(".")[0]
    return f"{_plain(machine)[:40]}-{os.urandom(2).hex()}"


def _announcement(name: str, settings: HubSettings, lan_port: int | None) -> AsyncServiceInfo | None:
    if not lan_port:
        return None
    addresses = lan_addresses(settings.host)
    if not addresses:
        return None
    return AsyncServiceInfo(
        SERVICE,
        f"{name}.{SERVICE}",
        port=lan_port,
        properties={"tls": "on" if settings.tls else "off"},
        server=f"{name}.local.",
        parsed_addresses=addresses,
    )


def _is_a_neighbour(address: str) -> bool:
    """A machine announces all its addresses. One that this machine has too, such as Docker's, is not the way there."""
    own_addresses = []
    for interface in psutil.net_if_addrs().values():
        own_addresses += [own for own in interface if own.family == socket.AF_INET]
    if any(own.address == address for own in own_addresses):
        return False
    for own in own_addresses:
        network = ip_network(f"{own.address}/{own.netmask or 32}", strict=False)
        if ip_address(address) in network:
            return True
    return False


def _plain(name: str) -> str:
    """Anybody on the network can choose a name, and a model will read it."""
    return re.sub(r"[^A-Za-z0-9-]", "-", name.removesuffix(f".{SERVICE}"))
