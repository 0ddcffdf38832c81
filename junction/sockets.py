"""Whose process is at the other end of a connection on loopback."""

import ipaddress
import os
import socket
import struct
import sys
from contextlib import suppress
from typing import NamedTuple

Address = tuple[str, int]
SOMEBODY_ELSE = -1
"""Where the system tells only whether a socket is this user's."""

_NETLINK_SOCK_DIAG = 4
_SOCK_DIAG_BY_FAMILY = 20
_NLM_F_REQUEST = 1
_HEADER = struct.Struct("=IHHII")
_QUERY = struct.Struct("=BBxxI")
_ENDS = struct.Struct("!HH16s16s")
_NO_INTERFACE_OR_COOKIE = struct.pack("=III", 0, 2**32 - 1, 2**32 - 1)
_ALL_STATES = 2**32 - 1
_ANSWER = struct.Struct("=xB2x48x12xII")
_LISTENING = 10


class _Socket(NamedTuple):
    state: int
    user: int
    inode: int
    """0 if no process holds it: it is not accepted yet, or already closed. Then `user` says nothing."""


def this_user() -> int:
    if sys.platform == "win32":
        return 0
    return os.geteuid()


def client_user(client: Address, server: Address) -> int:
    """For a server: the user whose process has made this connection."""
    if _ask_linux(server, client) is None:  # If not even this end is found, there is no such lookup here.
        return _search_own_processes(client, server)
    found = _ask_linux(client, server)
    if found and found.inode and found.state != _LISTENING:
        return found.user
    return SOMEBODY_ELSE


def server_user(client: Address, server: Address) -> int:
    """For a client: the user whose process has taken this connection, or is about to."""
    found = _ask_linux(server, client)
    if found and not found.inode:
        found = _ask_linux(server, (client[0], 0))  # No connection has that port, so this finds the listener.
    if found:
        return found.user
    return _search_own_processes(server, None)


def _ask_linux(local: Address, remote: Address) -> _Socket | None:
    """One lookup in the kernel's table, however many connections there are. None on any other system."""
    if sys.platform != "linux":
        return None
    request = _lookup_request(local, remote)
    with suppress(OSError), socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _NETLINK_SOCK_DIAG) as kernel:
        kernel.send(request)
        reply = kernel.recv(8192)
        reply_type = _HEADER.unpack_from(reply)[1]
        if reply_type == _SOCK_DIAG_BY_FAMILY:
            return _Socket(*_ANSWER.unpack_from(reply, _HEADER.size))
    return None


def _lookup_request(local: Address, remote: Address) -> bytes:
    """The netlink message that asks Linux for the TCP socket with these two ends."""
    local_ip = plain_address(local[0])
    remote_ip = plain_address(remote[0])
    family = socket.AF_INET if local_ip.version == 4 else socket.AF_INET6
    query = _QUERY.pack(family, socket.IPPROTO_TCP, _ALL_STATES)
    query += _ENDS.pack(local[1], remote[1], local_ip.packed, remote_ip.packed)
    query += _NO_INTERFACE_OR_COOKIE
    header = _HEADER.pack(_HEADER.size + len(query), _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST, 0, 0)
    return header + query


def _search_own_processes(local: Address, remote: Address | None) -> int:
    """This user, if one of their processes holds the socket. Without `remote`, it looks for a listener."""
    import psutil

    own_name = psutil.Process().username()
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.username() != own_name:
                continue
            for held in process.net_connections("tcp"):
                if held.laddr and _is_at(held.laddr, local) and _leads_to(held.raddr, remote, held.status):
                    return this_user()
    return SOMEBODY_ELSE


def _is_at(bound: Address, wanted: Address) -> bool:
    if bound[1] != wanted[1]:
        return False
    bound_ip = plain_address(bound[0])
    return bound_ip.is_unspecified or bound_ip == plain_address(wanted[0])


def _leads_to(peer: Address | tuple[()], wanted: Address | None, status: str) -> bool:
    if wanted is None:
        return status == "LISTEN"
    return len(peer) == 2 and _is_at(peer, wanted)


def plain_address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    """The IP address, with an IPv4 address that is written as IPv6 turned back into IPv4."""
    address = ipaddress.ip_address(host)
    return getattr(address, "ipv4_mapped", None) or address
