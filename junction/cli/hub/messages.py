"""`peers`, `send`, `read` and `relay`: the hub from a shell or a script."""

import os
import sys
import time
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from junction import files
from junction.cli.common import config_option, json_option, say, say_json, say_table
from junction.cli.hub.options import hub_url, port_option
from junction.hub import MAX_WAIT_SECONDS
from junction.hub.client import Client
from junction.hub.errors import HubUnreachable
from junction.hub.shell import ShellClient
from junction.text import one_line


def _with_hub(command: Callable[..., None]) -> Callable[..., None]:
    @click.option("--url", envvar="JUNCTION_URL", show_envvar=True, help="The hub. Default: the one on this machine.")
    @port_option
    @config_option
    @wraps(command)
    def connected(url: str | None, port: int | None, **options: Any) -> None:
        token = os.environ.get("JUNCTION_TOKEN")
        url = hub_url(url, port)
        hub = Client(url, token) if token else ShellClient(url)
        command(hub, **options)

    return connected


@click.command("peers")
@click.option("--role", help="Only the peers in this role.")
@json_option
@_with_hub
def peers_command(hub: Client, role: str | None, as_json: bool) -> None:
    """List the agents on the hub: alias, role, repository and task.

    \b
    Example:
      junction peers --role reviewer
    """
    peers = hub.call("list_peers", role=role)
    if as_json:
        say_json(peers)
    else:
        say_table([_peer_row(peer) for peer in peers])


def _peer_row(peer: dict[str, Any]) -> list[str]:
    row = [peer["alias"]]
    for key in ("role", "repo", "task"):
        row.append(one_line(peer["context"].get(key, "-")))
    return row


@click.command("send")
@click.argument("alias")
@click.argument("text")
@json_option
@_with_hub
def send_command(hub: Client, alias: str, text: str, as_json: bool) -> None:
    """Send a peer a message. With - as TEXT, it is read from standard input.

    \b
    Example:
      git diff | junction send crimson-falcon -
    """
    sent = hub.call("send_message", target_alias=alias, message=_text(text))
    if as_json:
        say_json(sent)


@click.command("read")
@click.option("--wait", type=click.FloatRange(0), default=0, metavar="SECONDS", help="Wait this long for a message.")
@json_option
@_with_hub
def read_command(hub: Client, wait: float, as_json: bool) -> None:
    """Print your messages, which are then gone from the hub.

    \b
    Example:
      junction read --wait 60
    """
    messages = _wait_for_messages(hub, wait)
    if as_json:
        say_json(messages)
    elif messages:
        say("\n".join(f"{message['from']}: {message['message']}" for message in messages))


def _wait_for_messages(hub: Client, seconds: float) -> Any:
    """The hub limits the wait of one call, so a longer wait takes several."""
    deadline = time.monotonic() + seconds
    while True:
        messages = hub.call("read_messages", wait_seconds=min(seconds, MAX_WAIT_SECONDS))
        seconds = deadline - time.monotonic()
        if messages or seconds <= 0:
            return messages


@click.command("relay")
@click.argument("alias")
@click.argument("text")
@click.option("--action", default="FYI only", metavar="TEXT", help="What you need the peer to do.")
@_with_hub
def relay_command(hub: Client, alias: str, text: str, action: str) -> None:
    """Send a peer a message in the relay form. With no hub running, write a handover file.

    \b
    Example:
      junction relay crimson-falcon "The API now returns ISO dates." --action "Update the client"
    """
    from junction.git import Checkout

    repo = Checkout(Path.cwd()).repo
    body = f"---\n{_text(text)}\n---\nACTION NEEDED: {action}"
    try:
        sender = hub.call("register")["alias"]
    except HubUnreachable:
        path = _write_handover(f"RELAY FROM shell @ {repo}\n{body}\n")
        say(f"No hub is running at {hub.url}, so nothing was sent. Point {alias} to this handover file:\n{path}")
    else:
        hub.call("send_message", target_alias=alias, message=f"RELAY FROM {sender} @ {repo}\n{body}")
        say(f"Relayed from {sender} to {alias}. `junction read --wait 60` shows a reply.")


def _write_handover(text: str) -> Path:
    folder = files.make_folder(Path.cwd() / files.OWN_FOLDER / "handovers")
    path = folder / f"relay-{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(3).hex()}.md"
    path.write_bytes(text.encode(errors="replace"))
    return path


def _text(argument: str) -> str:
    if argument == "-":
        return sys.stdin.buffer.read().decode(errors="replace")
    return argument
