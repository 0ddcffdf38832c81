"""The MCP hub, on which agents find and message each other."""

from collections.abc import Iterable

MAX_WAIT_SECONDS = 120
"""Of one call."""

TOOL_NAMES: tuple[str, ...] = (
    "register",
    "list_peers",
    "send_message",
    "read_messages",
    "wait_for_peer",
    "broadcast",
    "known_hosts",
    "disconnect",
)
"""The names in `tools.TOOLS`, for code that must not load the hub."""


def address_listing(url: str, tools: Iterable[str]) -> str:
    """The MCP address at which a client is listed only these tools, and is given no instructions."""
    separator = "&" if "?" in url else "?"
    names = ",".join(tools)
    return f"{url}{separator}tools={names}"
