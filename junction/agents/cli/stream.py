"""Turning the lines that a CLI prints into events. No process or file is touched here."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator

from junction.agents.events import AgentEvent, Unreadable
from junction.agents.tools import WRONG_SHAPE
from junction.agents.tools import Json as Json
from junction.agents.tools import plan_item as plan_item
from junction.agents.tools import subject_of as subject_of
from junction.agents.tools import text as text
from junction.agents.tools import text_of as text_of
from junction.agents.tools import tool_call as tool_call
from junction.agents.tools import whole_plan as whole_plan
from junction.agents.usage import Usage

SERVER_NAME = "runhub"
"""What the CLIs call a run's hub. No server of the user's own will have this name."""
CUT_OFF = "the answer exceeded the output token maximum"
"""For a CLI that has no words of its own for that."""

Events = Iterator[AgentEvent]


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
        except WRONG_SHAPE:
            yield Unreadable(line, is_json=True)

    def read_error(self, line: str) -> Events:
        """A line of standard error. Some CLIs tell of their retries only there."""
        yield from ()
