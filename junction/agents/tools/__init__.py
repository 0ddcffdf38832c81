"""What the CLIs' tool calls come to, in a stream and in a stored conversation alike.

It is apart from the drivers, which take far longer to import.
"""

from collections.abc import Mapping
from typing import Any

from junction.agents.events import PlanItem, Planned, ToolCalled

Json = dict[str, Any]
WRONG_SHAPE = (LookupError, TypeError, AttributeError, ValueError, OverflowError)
_SUBJECT_KEYS = (
    "command",
    "cmd",
    "file_path",
    "filePath",
    "notebook_path",
    "pattern",
    "query",
    "url",
    "path",
    "description",
)
_STATUSES = {
    "pending": "open",
    "in_progress": "doing",
    "completed": "done",
    "cancelled": "dropped",
    "deleted": "dropped",
}


def text(value: object) -> str:
    """For a field that must be a text."""
    if not isinstance(value, str):
        raise TypeError("not a text")
    return value


def tool_call(call_id: object, tool: object, arguments: object, actions: Mapping[str, str]) -> ToolCalled:
    """`actions` says what each of a CLI's tools comes to."""
    if not isinstance(arguments, dict):
        arguments = {}
    return ToolCalled(text(call_id), text(tool), actions.get(text(tool), "other"), subject_of(arguments), arguments)


def plan_item(item_id: object, words: object, status: object) -> PlanItem:
    """From any CLI's word for a status."""
    return {"id": str(item_id), "text": text(words), "status": _STATUSES.get(text(status), text(status))}


def whole_plan(todos: list[Json], text_key: str) -> Planned:
    items = [plan_item(number, todo[text_key], todo["status"]) for number, todo in enumerate(todos)]
    return Planned(items, is_whole=True)


def text_of(content: object) -> str:
    """Of a tool's result, which is a text or a list of blocks."""
    if not isinstance(content, list):
        return text(content or "")
    return "\n".join(text(block.get("text", f"[{block['type']}]")) for block in content)


def subject_of(arguments: object) -> str:
    """The command, the file or the address in a tool's arguments. Empty if there is none."""
    if isinstance(arguments, str):
        return arguments
    if isinstance(arguments, dict):
        for key in _SUBJECT_KEYS:
            if key in arguments:
                return str(arguments[key])
    return ""
