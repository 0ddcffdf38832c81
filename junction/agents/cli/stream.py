"""Turning the lines that a CLI prints into events. No process or file is touched here."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any

from junction.agents.events import AgentEvent, PlanItem, Planned, ToolCalled, Unreadable
from junction.agents.usage import Usage

SERVER_NAME = "runhub"
"""What the CLIs call a run's hub. No server of the user's own will have this name."""
CUT_OFF = "the answer exceeded the output token maximum"
"""For a CLI that has no words of its own for that."""

Json = dict[str, Any]
Events = Iterator[AgentEvent]

_WRONG_SHAPE = (LookupError, TypeError, AttributeError, ValueError, OverflowError)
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


class Stream(ABC):
    """Each line of standard output is one JSON object with a `type`."""

    def __init__(self, totals: Usage | None = None) -> None:
        self.totals = totals or Usage()
        """What the CLI last reported for a conversation that it resumes."""

    @abstractmethod
    def events_of(self, line: Json) -> Events:
        """It passes over a type that it does not know, and takes the shape of a known one for granted."""

    def read(self, line: str) -> Events:
        try:
            fields = json.loads(line)
        except (ValueError, RecursionError):
            yield Unreadable(line, is_json=False)
            return
        try:
            yield from self.events_of(fields)
        except _WRONG_SHAPE:
            yield Unreadable(line, is_json=True)

    def read_error(self, line: str) -> Events:
        """A line of standard error. Some CLIs tell of their retries only there."""
        yield from ()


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
