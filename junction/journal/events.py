"""Everything that a journal can say. `entries.py` stores these as JSON.

An event is stored under its class's name in snake case, so neither a class nor a field can be renamed. A field with a
default is left out while it has that value. A field that an older journal lacks is read as its default, or as None.

These are named tuples, because so many dataclasses would slow the start of every command that reads a journal.
"""

from typing import Any, NamedTuple

from junction.agents.usage import Usage
from junction.journal.results import Result

NO_ITEM: Any = object()
"""Stands for the item of work that has none, since an item can itself be null."""

Messages = list[dict[str, str]]
"""Each with `from` and `message`."""


# The run.


class RunStarted(NamedTuple):
    """It holds all that a resume needs. Texts are redacted, so digests tell which of them are still whole."""

    run: str
    pid: int
    family: str
    """The mark of the processes that this runner starts."""
    config_text: str | None
    config_digest: str | None
    name: str
    steps: list[str]
    workspace: str | None
    recipe: str
    config: str | None
    used: dict[str, str]
    """The file that each `uses` has led to."""
    files: dict[str, str]
    inputs: dict[str, Any]
    file_digests: dict[str, str]
    input_digests: dict[str, str]


class RunResumed(NamedTuple):
    run: str
    pid: int
    family: str
    config_text: str | None
    config_digest: str | None


class Reloaded(NamedTuple):
    """The run goes on with an edited recipe. All fields but the last replace those of `RunStarted`."""

    name: str
    steps: list[str]
    workspace: str | None
    recipe: str
    config: str | None
    used: dict[str, str]
    files: dict[str, str]
    inputs: dict[str, Any]
    file_digests: dict[str, str]
    input_digests: dict[str, str]
    renamed: dict[str, str | None]
    """By its old label, the new id of each step that has another, or None for one whose past is forgotten."""


class Retried(NamedTuple):
    """`resume --retry-failed`. The work that holds any of these keys is no longer finished."""

    afresh: list[str]
    """Failed work that is forgotten, with all inside it."""
    reopened: list[str]
    """Failed steps that keep what has succeeded inside them."""
    outdated: list[str]
    """Work that is forgotten because it followed from the failures."""


class RunFinished(NamedTuple):
    status: str
    output: Any
    error: str | None
    position: str | None
    """The workspace's branch and HEAD, if the run has parked."""
    is_final: bool | None

    @classmethod
    def without_result(cls, status: str, error: str | None = None) -> "RunFinished":
        return cls(status, output=None, error=error, position=None, is_final=None)


class TimeUsed(NamedTuple):
    """Time that counts against a recipe's `limits.timeout`."""

    seconds: float


class LimitReached(NamedTuple):
    text: str


class Warning(NamedTuple):
    text: str
    about_work: bool = False
    """Then it is repeated among the run's remarks."""


class Steered(NamedTuple):
    """The user has said something to the agents. With neither tasks nor a step, it is for the next step with a task."""

    text: str
    tasks: list[str]
    step: str | None


# A step.


class StepStarted(NamedTuple):
    step: str


class StepFinished(NamedTuple):
    step: str
    result: Result
    tolerated: bool


class Retrying(NamedTuple):
    reason: str


class StartedOver(NamedTuple):
    """Nothing that was done under this key counts any longer. It is done again when its turn comes."""


class Listed(NamedTuple):
    """The items of a step, so that each can be found again if a reload or a retry changes the list."""

    digests: list[str]


class FanOut(NamedTuple):
    step: str
    total: int
    done: int


class PieceFinished(NamedTuple):
    """An item, a round, or one of a step's several tasks has ended."""

    result: Result
    item: Any = NO_ITEM


class ApprovalAsked(NamedTuple):
    text: str
    choices: list[str] | None = None

    def describe(self) -> str:
        numbered = [f"  {number}. {choice}" for number, choice in enumerate(self.choices or [], 1)]
        return "\n".join([self.text.rstrip("\n"), *numbered])


class Approval(NamedTuple):
    approved: bool
    text: str
    choice: str | None = None


# A task.


class TaskQueued(NamedTuple):
    item: Any = NO_ITEM


class Worktree(NamedTuple):
    """A worktree is about to be made."""

    path: str


class TaskStarted(NamedTuple):
    since_ns: int
    commit: str | None
    root: str | None = None
    worktree: str | None = None
    base: str | None = None
    """The commit that its worktree began with."""


class Accepted(NamedTuple):
    """An answer has passed its checks."""

    result: Result


class Merged(NamedTuple):
    """A worktree's changes have landed, unless there are conflicts."""

    conflicts: list[str]
    changes: list[str] | None = None


class Committed(NamedTuple):
    """A commit is in the user's repository, and its branch is about to be made."""

    branch: str
    commit: str
    paths: list[str]
    added: int
    removed: int


class TaskParked(NamedTuple):
    agents: list[str]
    """The return of any of these lets it go on."""
    mail: Messages


# An attempt, which is one agent's turn in a task's seat.


class AttemptStarted(NamedTuple):
    step: str
    prompt: str
    agent: str
    cli: str | None
    seat: str
    transcript: str | None = None
    """The name of its file, which exists once the agent has done anything."""


class InConversation(NamedTuple):
    """The agent's CLI has a conversation that is worth going on in."""

    id: str
    account: str
    """A digest that tells whether the agent still signs in as it did."""
    folder: str
    usage: Usage
    """The figures that the CLI counts from the start of the conversation."""


class AttemptFinished(NamedTuple):
    agent: str
    outcome: str
    reason: str
    last_words: str
    usage: Usage
    is_idle: bool | None
    """Whether the agent failed before it showed any work."""

    @classmethod
    def cut_short(cls, agent: str) -> "AttemptFinished":
        """What a runner that was killed could not record."""
        return cls(agent, "interrupted", reason="", last_words="", usage=Usage(), is_idle=False)


class Assigned(NamedTuple):
    peer: str


class Activity(NamedTuple):
    """What the agent is saying or doing now."""

    text: str
    is_in_the_transcript: bool = False


class Action(NamedTuple):
    """What the agent has just done, such as `ran pytest -q: failed`."""

    text: str


class Unreadable(NamedTuple):
    """A CLI has printed a line that its driver cannot parse."""

    agent: str
    text: str


class Denied(NamedTuple):
    agent: str
    tool: str
    text: str
    """The command or the file."""
    setting: str
    """What the user would do to allow it."""

    def describe(self) -> str:
        what = self.tool
        if self.text:
            what += f" ({self.text})"
        return f"{self.agent} was denied {what}. To allow that, {self.setting}"


class Note(NamedTuple):
    text: str


class Mail(NamedTuple):
    senders: dict[str, int]
    """How many messages each of them has sent to the seat."""


# Failover.


class AgentResting(NamedTuple):
    agent: str
    source: str
    """`task` or `probe`."""
    until: float | None
    switch: bool
    kind: str
    reason: str
    retry_after: float | None
    is_doubtful: bool | None


class QuotaKnown(NamedTuple):
    agent: str
    quota: dict[str, Any] | None
    """As `junction status --json` has it."""


class Waiting(NamedTuple):
    agent: str
    kind: str
    until: float


class Handover(NamedTuple):
    agent: str | None
    path: str
    text: str | None = None


class Unknown(NamedTuple):
    """An event that a later junction has written."""

    type: str


Event = (
    RunStarted
    | RunResumed
    | Reloaded
    | Retried
    | RunFinished
    | TimeUsed
    | LimitReached
    | Warning
    | Steered
    | StepStarted
    | StepFinished
    | Retrying
    | StartedOver
    | Listed
    | FanOut
    | PieceFinished
    | ApprovalAsked
    | Approval
    | TaskQueued
    | Worktree
    | TaskStarted
    | Accepted
    | Merged
    | Committed
    | TaskParked
    | AttemptStarted
    | AttemptFinished
    | Assigned
    | InConversation
    | Activity
    | Action
    | Unreadable
    | Denied
    | Note
    | Mail
    | AgentResting
    | QuotaKnown
    | Waiting
    | Handover
    | Unknown
)
Keyed = tuple[Event, str | None]
"""An event that is still to be recorded, and its key."""
