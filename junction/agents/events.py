"""What a driver tells of an agent at work. The events are the same for every kind of agent."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypedDict

from junction.agents.quota import Quota
from junction.agents.usage import Usage


class Heard(NamedTuple):
    """The agent has given a sign of life."""


class AwaitingPeer(NamedTuple):
    """Nobody has the task, so nobody is silent until the next `Heard`."""


class Printed(NamedTuple):
    """Lines that a `run` agent has printed."""

    text: str
    is_error_output: bool


class InConversation(NamedTuple):
    id: str


class Saying(NamedTuple):
    """A message so far. A secret may be cut in two at its end, so it must not be shown."""

    text: str


class Said(NamedTuple):
    text: str


class Thought(NamedTuple):
    text: str


class ToolCalled(NamedTuple):
    id: str
    tool: str
    """The CLI's own name for it."""
    action: str
    """What the call comes to: `run`, `read`, `edit`, `search`, `fetch`, `delegate`, `plan` or `other`."""
    subject: str
    """The command, the file, the pattern or the address."""
    arguments: dict[str, Any]


class ToolReturned(NamedTuple):
    id: str
    output: str
    has_failed: bool | None
    """None if the CLI does not say."""
    exit_code: int | None = None


class PlanItem(TypedDict):
    id: str
    text: str
    status: str
    """`open`, `doing`, `done` or `dropped`."""


class Planned(NamedTuple):
    items: list[PlanItem]
    is_whole: bool
    """Otherwise these are changes to the plan, in which an empty text or status stays as it was."""


class Steered(NamedTuple):
    """A text from the assignment's inbox has been passed to the agent."""

    text: str


class Progressed(NamedTuple):
    """Any other sign of work, in words."""

    text: str
    is_in_the_transcript: bool = False


class Denied(NamedTuple):
    """The model wanted a tool, and the CLI did not let it have that."""

    tool: str
    subject: str
    """The command or the file."""
    needs: str = "full"
    """The access level that allows it."""
    can_be_listed: bool = False
    """It is a command that the agent's `allow` would let it run."""


class SandboxFailed(NamedTuple):
    """The CLI goes on, although its sandbox is off or can start no command."""

    cause: str


class Retrying(NamedTuple):
    """The CLI has met an error, and is about to try again by itself."""

    error: str


class Erred(NamedTuple):
    """The CLI has reported an error. Only `Ended` says whether that is final."""

    error: str


class Spent(NamedTuple):
    usage: Usage
    """Of this attempt so far."""
    totals: Usage
    """The figures that this CLI counts from the start of a conversation."""


class QuotaRead(NamedTuple):
    quota: Quota


class Ended(NamedTuple):
    """A turn is over. If another follows, the last one counts."""

    answer: str | None
    """None if it ended badly."""


class Unreadable(NamedTuple):
    """A line that is not JSON, or a known event in a shape that the driver does not know. It fails no attempt."""

    line: str
    is_json: bool


class Assigned(NamedTuple):
    peer: str


class Noted(NamedTuple):
    """What a peer tells the runner while it works."""

    message: str


class Warned(NamedTuple):
    text: str


AgentEvent = (
    Heard
    | AwaitingPeer
    | Printed
    | InConversation
    | Saying
    | Said
    | Thought
    | ToolCalled
    | ToolReturned
    | Planned
    | Steered
    | Progressed
    | Denied
    | SandboxFailed
    | Retrying
    | Erred
    | Spent
    | QuotaRead
    | Ended
    | Unreadable
    | Assigned
    | Noted
    | Warned
)
Progress = Said | Thought | ToolCalled | Planned | Progressed
"""The events that show the model at work."""

Emit = Callable[[AgentEvent], None]
"""A callback and not an iterator, so that what was told outlasts a cancellation."""
