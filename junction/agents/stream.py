"""Turning the lines that a CLI prints into events. No process, file or clock is touched here."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

from junction.agents.events import AgentEvent, Unreadable
from junction.agents.usage import Usage

SERVER_NAME = "runhub"
"""What the CLIs call a run's hub. No server of the user's own will have this name."""
CUT_OFF = "the answer exceeded the output token maximum"
"""For a CLI that has no words of its own for that."""

Json = dict[str, Any]
Events = Iterator[AgentEvent]

_WRONG_SHAPE = (LookupError, TypeError, AttributeError, ValueError, OverflowError)
_SUBJECT_KEYS = ("command", "cmd", "file_path", "filePath", "notebook_path", "path", "url")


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


def subject_of(arguments: object) -> str:
    """The command, the file or the address in a tool's arguments. Empty if there is none."""
    if isinstance(arguments, str):
        return arguments
    if isinstance(arguments, dict):
        for key in _SUBJECT_KEYS:
            if key in arguments:
                return str(arguments[key])
    return ""
