"""Making sure, before anything is sent, that a port on loopback is not another user's."""

from junction import sockets
from junction.hub.errors import ForeignPort, HubUnreachable
from junction.sockets import Address

_ROOT = 0


def check_port(client: Address | None, server: Address | None, *, has_given_token: bool) -> None:
    """Raise ForeignPort if a new connection without TLS has reached a port of another user of this machine.

    A token that the user has given may go to root's port, as of a service or a container. Root can read it anyway.
    """
    if client is None or server is None:
        raise HubUnreachable("the hub closed a connection as soon as it was made")
    if not sockets.plain_address(server[0]).is_loopback:
        return
    user = sockets.server_user(client[:2], server[:2])
    if user == sockets.this_user():
        return
    if user == _ROOT and has_given_token:
        return
    raise ForeignPort(
        f"port {server[1]} belongs to another user of this machine, so nothing was sent to it. Run a hub of your "
        "own with `junction serve --port N`, or get an invite to theirs"
    )
