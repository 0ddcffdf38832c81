"""What a client is told of the hub. It pays for that in every model request, so `/mcp?tools=a,b` asks for less."""

from typing import Any
from urllib.parse import parse_qs

from junction.hub import tools

SERVER_NAME = "junction"


def instructions(query: bytes) -> str | None:
    if _asked_for(query) is None:
        return tools.INSTRUCTIONS
    # They speak of tools that this client may not have.
    return None


def listed_tools(query: bytes) -> list[dict[str, Any]]:
    asked_for = _asked_for(query)
    listed = []
    for name, tool in tools.TOOLS.items():
        if asked_for is None:
            schema = tool.input_schema
        elif name in asked_for:
            schema = _without_session_id(tool.input_schema)
        else:
            continue
        listed.append({"name": name, "description": tool.description, "inputSchema": schema})
    return listed


def _asked_for(query: bytes) -> list[str] | None:
    """The names in the query's `tools`, or None if it has no such key."""
    fields = parse_qs(query.decode("latin-1"), keep_blank_values=True)
    if "tools" not in fields:
        return None
    return ",".join(fields["tools"]).split(",")


def _without_session_id(schema: dict[str, Any]) -> dict[str, Any]:
    """A seat is known by its token."""
    properties = dict(schema["properties"])
    del properties["session_id"]
    return schema | {"properties": properties}
