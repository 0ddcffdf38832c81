"""Where a command finds the lasting hub: by its flags first, then the environment, then the config."""

import os
from pathlib import Path

import click

from junction.cli.common import config_path
from junction.config.addresses import DEFAULT_PORT, is_loopback, url_of

port_option = click.option(
    "--port", type=click.IntRange(0, 65535), envvar="JUNCTION_PORT", show_envvar=True, help="Default: 4200."
)


def hub_url(url: str | None, port: int | None) -> str:
    if url:
        return url
    host = os.environ.get("JUNCTION_HOST")
    if port is None:
        path = config_path(Path.cwd())
        if path:
            # Only now, since scripts call the shell commands in loops.
            from junction.config.loading import load_config

            hub = load_config(path, Path.cwd()).hub
            if hub.url:
                return hub.url
            host = host or hub.host
            port = hub.port
    # A LAN hub keeps its plain address on loopback.
    if not host or not is_loopback(host):
        host = "127.0.0.1"
    return url_of(host, port or DEFAULT_PORT)
