"""What a run acts on: agents, commands, paths, and the person who approves."""

import asyncio
from pathlib import Path
from typing import NamedTuple, Protocol

from junction.config.settings import Agent, Command
from junction.process import terminal
from junction.text import printable


class Work(NamedTuple):
    """The piece of work that asks."""

    key: str
    label: str
    """Of its step."""


class Answer(NamedTuple):
    approved: bool
    note: str


class World(Protocol):
    """The runner asks it before each thing that it does, and goes on with what it is given back."""

    def agent(self, agent: Agent, idle_timeout: float | None, prompt: str, work: Work) -> tuple[Agent, float | None]:
        """The agent to start, and how long it may be silent."""

    def command(self, command: Command, work: Work) -> Command: ...

    def path(self, path: Path, *, is_folder: bool) -> Path:
        """For a path that a recipe names."""

    async def approval(self, question: str, work: Work) -> Answer | None:
        """None if there is no answer yet."""


class RealWorld:
    def __init__(self) -> None:
        self._one_question_at_a_time = asyncio.Lock()

    def agent(self, agent: Agent, idle_timeout: float | None, prompt: str, work: Work) -> tuple[Agent, float | None]:
        return agent, idle_timeout

    def command(self, command: Command, work: Work) -> Command:
        return command

    def path(self, path: Path, *, is_folder: bool) -> Path:
        return path

    async def approval(self, question: str, work: Work) -> Answer | None:
        """The person has seen the question among the run's progress."""
        if not terminal.is_in_foreground():
            return None
        async with self._one_question_at_a_time:
            while True:
                line = await terminal.ask(printable(f"{work.key}: yes, no or later, and then any note: "))
                word, _, note = (line or "later").strip().partition(" ")
                match word.lower().rstrip(",.:"):
                    case "y" | "yes":
                        return Answer(True, note.strip())
                    case "n" | "no":
                        return Answer(False, note.strip())
                    case "l" | "later":
                        return None
