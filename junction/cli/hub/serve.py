"""`serve`."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from junction.cli.common import config_option, config_path, say
from junction.cli.hub.options import port_option
from junction.config.addresses import base_url
from junction.errors import UsageError

_MILLISECONDS = click.IntRange(1, 10**12)


@click.command("serve")
@click.option(
    "--host", envvar="JUNCTION_HOST", show_envvar=True, help="0.0.0.0 also opens a port to the LAN. Default: 127.0.0.1."
)
@port_option
@click.option(
    "--lan-port",
    type=click.IntRange(0, 65535),
    envvar="JUNCTION_LAN_PORT",
    show_envvar=True,
    help="Default: the next port.",
)
@click.option(
    "--store", metavar="URL", envvar="JUNCTION_STORE", show_envvar=True, help="A Valkey or Redis server to share."
)
@click.option(
    "--session-timeout-ms",
    type=_MILLISECONDS,
    metavar="MS",
    envvar="JUNCTION_SESSION_TIMEOUT_MS",
    show_envvar=True,
    help="When an idle peer expires. Default: 30 minutes.",
)
@click.option(
    "--sweep-interval-ms",
    type=_MILLISECONDS,
    metavar="MS",
    envvar="JUNCTION_SWEEP_INTERVAL_MS",
    show_envvar=True,
    help="How often idle peers are looked for. Default: 1 minute.",
)
@click.option(
    "--known-hosts",
    metavar="NAME=HOST[:PORT],...",
    envvar="JUNCTION_KNOWN_HOSTS",
    show_envvar=True,
    help="Other hubs, for the known_hosts tool.",
)
@config_option
def serve_command(
    host: str | None,
    port: int | None,
    lan_port: int | None,
    store: str | None,
    session_timeout_ms: int | None,
    sweep_interval_ms: int | None,
    known_hosts: str | None,
) -> None:
    """Run a lasting hub, on which your open agents find and message each other.

    \b
    Example:
      junction serve
      junction setup claude
    """
    from junction.config.loading import load_config
    from junction.hub.server import lasting
    from junction.monitor.web.routes import hub_routes

    given: dict[str, Any] = {
        "host": host,
        "port": port,
        "lan_port": lan_port,
        "store": store,
        "store_key": os.environ.get("JUNCTION_STORE_KEY") or None,
        "session_timeout": _seconds(session_timeout_ms),
        "sweep_interval": _seconds(sweep_interval_ms),
        "known_hosts": _parse_known_hosts(known_hosts),
    }
    overrides = {key: value for key, value in given.items() if value is not None}
    settings = load_config(config_path(Path.cwd()), Path.cwd())
    lasting.serve(replace(settings.hub, **overrides), hub_routes(settings), say)


def _seconds(milliseconds: int | None) -> float | None:
    if milliseconds is None:
        return None
    return milliseconds / 1000


def _parse_known_hosts(text: str | None) -> tuple[tuple[str, str], ...] | None:
    if text is None:
        return None
    return tuple(_parse_known_host(entry) for entry in text.split(",") if entry.strip())


def _parse_known_host(entry: str) -> tuple[str, str]:
    name, _, address = entry.partition("=")
    if not name.strip() or not address.strip():
        raise UsageError(f"a known host is NAME=HOST[:PORT] or NAME=URL, but got `{entry.strip()}`")
    return name.strip(), base_url(address)
