"""The addresses of hubs, as people write them."""

import ipaddress
from contextlib import suppress
from urllib.parse import urlsplit

from junction.errors import UsageError

DEFAULT_PORT = 4200


def base_url(address: str) -> str:
    """`HOST`, `HOST:PORT` or a URL, as the URL to which `/mcp` and `/health` are added."""
    address = address.strip()
    is_url = "://" in address
    try:
        parts = urlsplit(address if is_url else f"http://{address}")
        port = parts.port
        if not parts.hostname or parts.scheme not in ("http", "https") or " " in address:
            raise ValueError
    except ValueError:
        without_password = address.rpartition("@")[2]
        raise UsageError(f"`{without_password}` is not a hub's address, such as HOST:PORT or a URL") from None
    origin = f"{parts.scheme}://{parts.netloc}"
    if not is_url and port is None:
        origin += f":{DEFAULT_PORT}"
    path = parts.path.rstrip("/").removesuffix("/mcp")
    return origin + path


def url_of(host: str, port: int) -> str:
    is_ipv6 = ":" in host
    if is_ipv6:
        return f"http://[{host}]:{port}"
    return f"http://{host}:{port}"


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def lan_addresses(host: str) -> list[str]:
    """Where others reach a hub that listens on this host."""
    import socket

    import psutil

    if host not in ("0.0.0.0", "::"):
        *_, socket_address = socket.getaddrinfo(host, None)[0]
        return [str(socket_address[0])]
    reachable = []
    for interface, entries in psutil.net_if_addrs().items():
        if not psutil.net_if_stats()[interface].isup:
            continue
        for entry in entries:
            if entry.family == socket.AF_INET and not is_loopback(entry.address):
                reachable.append(entry.address)
    return reachable
