"""What a run acts on: agents, commands, paths, and the person who approves."""

import asyncio
from pathlib import Path
from typing import NamedTuple, Protocol

from junction.config.settings import Agent, Command
from junction.errors import UsageError
from junction.process import awake, terminal
from junction.text import printable

_AWAKE_AFTER_SECONDS = 1.0
"""Asking the system starts a program, which would hold up the first step. A short run need not ask at all."""


class Work(NamedTuple):
    """The piece of work that asks."""

    key: str
    label: str
    """Of its step."""


class Answer(NamedTuple):
    approved: bool
    note: str
    choice: str | None = None

    def check(self, choices: list[str]) -> None:
        """Raises UsageError unless it answers a question with these choices, or with none."""
        listed = ", ".join(choices)
        if self.choice is None:
            if self.approved and choices:
                raise UsageError(f"this approval needs a choice; give one of these with --choice: {listed}")
        elif not self.approved:
            raise UsageError("a rejection takes no choice")
        elif not choices:
            raise UsageError("this approval has no choices; leave out --choice")
        elif self.choice not in choices:
            raise UsageError(f"`{self.choice}` is not among the choices: {listed}")


class World(Protocol):
    """The runner asks it before each thing that it does, and goes on with what it is given back."""

    def agent(self, agent: Agent, idle_timeout: float | None, prompt: str, work: Work) -> tuple[Agent, float | None]:
        """The agent to start, and how long it may be silent."""

    def command(self, command: Command, work: Work) -> Command: ...

    def path(self, path: Path, *, is_folder: bool) -> Path:
        """For a path that a recipe names."""

    async def stay_awake(self) -> None:
        """Keep the machine from sleeping until this is cancelled."""

    async def approval(self, question: str, choices: list[str], work: Work) -> Answer | None:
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

    async def stay_awake(self) -> None:
        await asyncio.sleep(_AWAKE_AFTER_SECONDS)
        await awake.stay_awake()

    async def approval(self, question: str, choices: list[str], work: Work) -> Answer | None:
        """The person has seen the question among the run's progress."""
        if not terminal.is_in_foreground():
            return None
        offer = "yes, no or later, and then any note"
        if choices:
            offer = "a choice's name or number, or else reject or later"
        async with self._one_question_at_a_time:
            while True:
                line = await terminal.ask(printable(f"{work.key}: {offer}: "))
                choice = _choice_meant(line.strip(), choices)
                if choice:
                    return Answer(True, "", choice)
                word, _, note = (line or "later").strip().partition(" ")
                match word.lower().rstrip(",.:"):
                    case "y" | "yes" if not choices:
                        return Answer(True, note.strip())
                    case "n" | "no" | "reject":
                        return Answer(False, note.strip())
                    case "l" | "later":
                        return None


def _choice_meant(typed: str, choices: list[str]) -> str | None:
    """A name goes before a number, since a choice may itself be one."""
    if typed in choices:
        return typed
    by_number = {str(number): choice for number, choice in enumerate(choices, 1)}
    by_name = {choice.lower(): choice for choice in choices}
    return (by_number | by_name).get(typed.lower())
