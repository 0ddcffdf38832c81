"""What a CLI is told of its seat. It pays for each word, and for each tool that it is listed, in every request."""

from junction.agents.cli.stream import SERVER_NAME
from junction.agents.driver import Seat
from junction.hub import TOOL_NAMES, address_listing

_FOR_MAIL = ("send_message", "read_messages", "list_peers")


def hub_address(seat: Seat, task: str) -> str:
    """At which the CLI is listed the tools for mail, and any other that its task names."""
    return address_listing(seat.hub.url, [name for name in TOOL_NAMES if name in _FOR_MAIL or name in task])


def briefing(seat: Seat) -> str:
    text = (
        f"You are {seat.alias}, working unattended in the role {seat.role}. On the MCP server `{SERVER_NAME}`, the "
        f"runner has the target_alias {seat.hub.alias}. Your last message is your answer, so make it complete."
    )
    if seat.coordinator:
        text += (
            f' If the task is unclear, send {{"type": "query", "question": "..."}} to {seat.coordinator}, who planned '
            "it, and wait for the response with read_messages."
        )
    return text + "\n\n"
