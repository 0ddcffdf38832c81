"""What a driver is given, and what it must do."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import field
from pathlib import Path

from junction.agents.events import Emit
from junction.agents.quota import Quota
from junction.agents.usage import Usage
from junction.config.settings import Agent
from junction.hub.connection import HubConnection
from junction.values import frozen


@frozen
class Seat:
    """An agent's place on the hub."""

    token: str
    alias: str
    role: str
    hub: HubConnection
    """The runner's side of it."""
    coordinator: str | None = None
    """The alias that answers a worker's queries."""


@frozen
class Conversation:
    """What a CLI needs to go on where it stopped."""

    id: str
    totals: Usage = field(default_factory=Usage)
    """As it last reported them. Some figures count from the start of the conversation."""


@frozen
class TranscriptCopy:
    """The file that a handover names. It lies alone in its folder."""

    path: Path
    text: Callable[[], str]
    """For an agent on another machine. It does not come from that file, which an agent may have changed."""


@frozen
class Assignment:
    agent: Agent
    prompt: str
    cwd: Path
    env: Mapping[str, str]
    access: str
    task: str = ""
    """As the recipe words it. The prompt may hold a handover too, or only go on from an earlier prompt."""
    verify: str = ""
    """The script that will check its work. Empty if it is not to be told one."""
    is_verify_allowed: bool = False
    """Not on a worker, where only that machine's own config says what an agent may run."""
    seat: Seat | None = None
    """None for a probe, which needs no hub."""
    conversation: Conversation | None = None
    """The one to go on in."""
    inbox: AsyncIterator[str] | None = None
    """What the user says to the agent while it works."""
    steering: Sequence[str] = ()
    """What the user has said before, and the seat's inbox does not hold yet. The prompt has all of it."""
    transcripts: tuple[TranscriptCopy, ...] = ()
    """The agent must be able to read these, whatever its access."""
    run_folder: Path | None = None
    """`run.dir`, if there is one. The agent may do there what it may do in `cwd`."""
    in_worktree: bool = False
    is_probe: bool = False
    """Then its conversation is not worth keeping."""
    is_access_required: bool = False
    """The task asks for it, so a remote worker must not make do with less."""


class Driver(ABC):
    """It has one agent do one assignment, and tells what happens through `emit`."""

    REPORTS_COST = False

    def __init__(self, assignment: Assignment, emit: Emit) -> None:
        self.assignment = assignment
        self.emit = emit

    @abstractmethod
    async def work(self) -> str:
        """Returns the answer, or raises AgentError, TaskError or process.StartError."""

    async def look_up_quota(self) -> Quota | None:
        """It spends no tokens, and gives None if that way it cannot tell. Raises SecretError if it is signed out."""
        return None

    @contextmanager
    def reading_the_inbox(self, pass_on: Callable[[str], Awaitable[None]]) -> Iterator[None]:
        async def read(inbox: AsyncIterator[str]) -> None:
            async for text in inbox:
                await pass_on(text)

        if self.assignment.inbox is None:
            yield
            return
        reading = asyncio.create_task(read(self.assignment.inbox))
        try:
            yield
        finally:
            reading.cancel()


class AgentError(Exception):
    """The agent failed. `evidence` holds what it said about that, the most trustworthy first."""

    def __init__(self, ending: str, *evidence: str, output: str = "", is_a_cli: bool = False) -> None:
        super().__init__(ending)
        self.ending = ending
        self.output = output
        """What else it printed. That is its work, which may well speak of errors."""
        self.is_a_cli = is_a_cli
        """A CLI keeps its work out of its errors. Any other program may not."""
        self.evidence = [text for text in evidence if text.strip()]


class TaskError(Exception):
    """The agent is well, but cannot be given this task, or did not do it."""
