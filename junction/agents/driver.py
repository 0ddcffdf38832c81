"""What an agent is given, and what comes back. Errors are reported raw: it is for `failover` to classify them."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from junction.config.settings import Agent
from junction.hub.connection import HubConnection
from junction.process import clock

_MOST = 10**15


@dataclass(frozen=True)
class Seat:
    """An agent's place on the hub."""

    token: str
    alias: str
    role: str
    post: HubConnection
    """The runner's side of the hub."""
    coordinator: str | None = None
    """The alias that answers a worker's queries."""


@dataclass(frozen=True)
class Usage:
    """None is unknown, which is not the same as nothing."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None
    """What is billed."""
    estimated_cost_usd: float | None = None
    """What it would have cost without a subscription."""

    def __post_init__(self) -> None:
        amounts = (self.input_tokens, self.output_tokens, self.cost_usd, self.estimated_cost_usd)
        if not all(amount is None or 0 <= amount < _MOST for amount in amounts):
            raise ValueError("not an amount")


@dataclass(frozen=True)
class Conversation:
    """What a CLI needs to go on where it stopped."""

    id: str
    totals: Usage = Usage()
    """As it last reported them. Some figures count from the start of the conversation."""


@dataclass(frozen=True)
class Assignment:
    agent: Agent
    prompt: str
    cwd: Path
    env: Mapping[str, str]
    access: str
    seat: Seat | None = None
    """None for a probe, which needs no hub."""
    conversation: Conversation | None = None
    in_worktree: bool = False
    is_probe: bool = False
    """Then its conversation is not worth keeping."""
    is_access_required: bool = False
    """The task asks for it, so a remote worker must not make do with less."""


@dataclass(frozen=True)
class Denial:
    """A tool that the model wanted, and that the CLI did not let it have."""

    tool: str
    subject: str
    """The command or the file."""
    setting: str
    """What the user would do to allow it."""


class Report:
    """What is known of an attempt so far. It outlasts a cancellation, so that a handover can be made from it."""

    def __init__(self) -> None:
        self.heard_at: float | None = None
        """None while nobody has the task who could be silent."""
        self.last_words: Callable[[], str] = str
        self.output: Callable[[], str] = str
        """What a program has printed on standard output."""
        self.usage = Usage()
        self.conversation: Conversation | None = None
        """Set once the model has done something that is worth going on from."""
        self.on_activity: Callable[[str], None] = lambda activity: None
        self.on_message: Callable[[str], None] = lambda message: None
        """For what a peer tells the runner, which does not come from the seat."""
        self.on_assigned: Callable[[str], None] = lambda peer: None
        self.on_warning: Callable[[str], None] = lambda warning: None
        self.on_denied: Callable[[Denial], None] = lambda denial: None
        self.on_retry: Callable[[str], None] = lambda error: None
        """Told when the agent is about to try again by itself. It may raise, which stops the agent."""

    def heard(self) -> None:
        self.heard_at = clock.now()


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


Work = Callable[[Assignment, Report], Awaitable[str]]
"""Returns the answer, or raises AgentError, TaskError or process.StartError."""
