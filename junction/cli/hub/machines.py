"""`invite`, `bridge` and `worker`."""

import asyncio
import os
from dataclasses import replace
from pathlib import Path

import click

from junction.cli.common import config_option, config_path, say, warn, workspace_option
from junction.cli.hub.options import hub_url, port_option
from junction.config.addresses import is_loopback, lan_addresses
from junction.config.invite import Invite
from junction.config.loading import load_config
from junction.errors import UsageError
from junction.hub import token

_hub_argument = click.argument("address", metavar="[INVITE]", envvar="JUNCTION_URL", required=False)


@click.command("invite")
@click.option("--address", metavar="HOST", help="How others reach this machine. Default: its first network address.")
@click.option("--rotate", is_flag=True, help="Make a new token first. Earlier invites stop working at once.")
@click.option("--lan-port", type=click.IntRange(1, 65535), envvar="JUNCTION_LAN_PORT", show_envvar=True)
@port_option
@config_option
def invite_command(address: str | None, rotate: bool, lan_port: int | None, port: int | None) -> None:
    """Print what another machine needs to join this one's LAN hub. It is a secret.

    \b
    Example:
      JUNCTION_HOST=0.0.0.0 junction serve
      junction invite
    """
    from junction.hub import tls

    hub = load_config(config_path(Path.cwd()), Path.cwd()).hub
    host = os.environ.get("JUNCTION_HOST") or hub.host
    address = address or _first_network_address(host)
    if rotate:
        token.rotate()
    if not lan_port:
        lan_port = replace(hub, port=port or hub.port).port_for_lan
    hub_token = token.hub_token()
    fingerprint = tls.fingerprint(hub) if hub.tls else None
    say(str(Invite(address, lan_port, hub_token, fingerprint)))


def _first_network_address(host: str) -> str:
    if is_loopback(host):
        host = "0.0.0.0"
    addresses = lan_addresses(host)
    if not addresses:
        raise UsageError("this machine has no network address; give one with --address")
    return addresses[0]


@click.command("bridge")
@_hub_argument
@config_option
def bridge_command(address: str | None) -> None:
    """Be a stdio MCP server that forwards to the hub of an invite. Default: $JUNCTION_URL.

    \b
    Example:
      claude mcp add junction --env JUNCTION_URL="$INVITE" -- junction bridge
    """
    from junction.hub.remote.bridge import bridge

    asyncio.run(bridge(hub_url(address, None)))


@click.command("worker")
@_hub_argument
@click.option("--role", required=True, help="The role whose tasks it takes.")
@click.option("--parallel", type=click.IntRange(1, 256), default=1, help="How many at once. Default: 1.")
@port_option
@config_option
@workspace_option
def worker_command(address: str | None, role: str, parallel: int, port: int | None, workspace: Path) -> None:
    """Do a role's tasks from a hub, with this machine's agents and keys.

    The hub is the invite's, $JUNCTION_URL, or the one on this machine.

    \b
    Example:
      JUNCTION_URL="$INVITE" junction worker --role worker --parallel 2
    """
    from junction import agents, process
    from junction.process import clock
    from junction.worker import Worker
    from junction.worker.task import clear_leftovers

    settings = load_config(config_path(workspace), workspace)
    if not settings.agents:
        raise UsageError(agents.NONE_INSTALLED)
    if role == "runner" or not any(agent.takes(role) and not agent.peer_role for agent in settings.agents):
        raise UsageError(f"no `cli` or `run` agent here takes the role `{role}`; -c FILE names the worker's own config")
    clear_leftovers(workspace)
    process.adopt_orphans()
    os.environ.pop("JUNCTION_URL", None)  # It may be an invite, which no probe, gate or hook should inherit.
    worker = Worker(hub_url(address, port), role, settings, workspace, warn)
    clock.run(worker.serve(parallel))
