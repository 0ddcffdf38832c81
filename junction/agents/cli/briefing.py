"""What a CLI is told of its seat. It pays for each word, and for each tool that it is listed, in every request."""

from junction.agents.cli.stream import SERVER_NAME
from junction.agents.driver import Seat
from junction.hub import TOOL_NAMES, address_listing

_FOR_MAIL = ("send_message", "read_messages", "list_peers")


def hub_address(seat: Seat, task: str) -> str:
    """At which the CLI is listed the tools for mail, and any other that its task names."""
    return address_listing(seat.hub.url, [name for name in TOOL_NAMES if name in _FOR_MAIL or name in task])


def briefing(seat: Seat) -> str:
    # With some models, Codex's own tools for MCP leave just this much of 2,000 bytes.
    text = f"You are {seat.alias}, unattended: end with your whole answer. Runner: target_alias {seat.hub.alias}."
    if seat.coordinator:
        text += (
            f' If the task is unclear, send {{"type": "query", "question": "..."}} to {seat.coordinator}, who planned '
            f"it, with send_message of the MCP server `{SERVER_NAME}`, and wait for the response with read_messages."
        )
    return text + "\n\n"
