"""A recipe as typed values. Text that is a template is kept as written, to be rendered when its step runs."""

from collections.abc import Iterator, Mapping
from dataclasses import field
from pathlib import Path
from typing import Any

from junction.config.settings import Command
from junction.values import frozen

Number = float | str
"""A number, or the one `{{ }}` that gives it."""
Returns = str | dict[str, Any]
"""`text`, `lines`, `json`, or a JSON Schema."""


DIGEST_PARTS = ("doing", "plan", "findings", "failures", "commands", "files_read", "diff", "left_out")
DIGEST_NAMES = (*DIGEST_PARTS, "digest", "transcript")
"""What the template of any handover sees of the transcripts."""


@frozen
class Input:
    name: str
    type: str
    description: str
    required: bool
    default: Any
    choices: tuple[Any, ...]


@frozen
class Task:
    prompt: str
    agents: tuple[str, ...] = ()
    role: str | None = None
    unlike: tuple[str, ...] = ()
    prefer_unlike: tuple[str, ...] = ()
    model: str | Mapping[str, str] | None = None
    cwd: str | None = None
    returns: Returns = "text"
    verify: Command = ()
    runners_verify: str = ""
    """Of a worker's task: the script with which its runner will check the work."""
    worktree: bool = False
    remember: bool = False
    retries: Number = 2
    timeout: Number | None = None
    idle_timeout: Number | None = None
    access: str | None = None
    """None means the access that its agent has."""


@frozen
class Run:
    command: Command
    env: Mapping[str, str | None]
    stdin: str
    returns: Returns
    timeout: Number | None


@frozen
class Coordinate:
    coordinator: Task | None
    tasks: str | list[Any] | None
    workers: Task
    count: Number | None
    summary: Task | None


@frozen
class Handoff:
    sender: Task | str
    receiver: Task
    template: str | None
    path: str | None


@frozen
class BroadcastPrompt:
    """A broadcast with a prompt."""

    task: Task
    quorum: Number


@frozen
class BroadcastMessage:
    """A broadcast with a message."""

    message: str
    role: str | None


@frozen
class Group:
    steps: tuple["Step", ...]


@frozen
class Approve:
    question: str
    choices: tuple[str, ...] = ()


@frozen
class Diff:
    step: str


@frozen
class Fail:
    message: str


@frozen
class Stop:
    message: str


@frozen
class Uses:
    recipe: "Recipe | None"
    """None only in a validation, which does not fetch."""
    inputs: dict[str, Any]


SingleAction = Run | Task | Coordinate | Handoff | BroadcastPrompt | BroadcastMessage | Approve | Diff | Fail | Stop
"""Those that hold no steps."""
Action = SingleAction | Group | Uses


@frozen
class Branch:
    name: str
    commit: str | None
    base: str | None


@frozen
class Preparation:
    """The key `worktrees`."""

    setup: Command
    copy: tuple[str, ...]
    folder: Path
    """That of the file which has the key."""


@frozen
class Step:
    id: str
    """The id as written, or else one made from the step's position, which no template can spell."""
    action: Action
    waits_for: tuple[int, ...] = ()
    """The steps that it waits for, by their positions among its siblings."""
    condition: str | None = None
    continue_on_error: bool = False
    for_each: str | list[Any] | None = None
    parallel: Number = 1
    until: str | None = None
    max_rounds: Number = 1
    cwd: str | None = None
    timeout: Number | None = None
    """None for a command or a task, which keep their own time so as to save what they had printed."""
    retries: Number = 0
    """How often the whole step is tried again. Tasks have retries of their own."""
    always: bool = False
    branch: Branch | None = None
    worktree: bool = False
    """Of a group or a used recipe. A task has its own."""

    def walk(self) -> Iterator["Step"]:
        """This step and all within it."""
        yield self
        if isinstance(self.action, Group):
            for step in self.action.steps:
                yield from step.walk()


@frozen
class Cue:
    """One item of a drill's script: what happens when a step runs."""

    step: str
    part: str | None = None
    agent: str | None = None
    when: str = ""
    times: int | None = None
    answer: Any = None
    exit_code: int = 0
    fail: str | None = None
    note: str | None = None
    files: Mapping[str, str] | None = None


@frozen
class Drill:
    name: str
    inputs: dict[str, Any]
    agents: tuple[str, ...]
    files: Mapping[str, str]
    script: tuple[Cue, ...]
    expect: tuple[str, ...]


@frozen
class Recipe:
    path: Path
    name: str
    description: str
    inputs: Mapping[str, Input]
    steps: tuple[Step, ...]
    output: str | None
    error: str | None = None
    """If this renders to any text, the recipe has failed with that, after its output."""
    limits: tuple[Mapping[str, Number], ...] = ()
    """One set from each file that has some. The strictest of each kind holds."""
    env: Mapping[str, str | None] = field(default_factory=dict)
    worktrees: Preparation | None = None
    handover_template: str | None = None
    needs_agents: bool = False
    agents_named: tuple[str, ...] = ()
    """The agents that its tasks name, or that it declares itself."""
    drills: tuple[Drill, ...] = ()

    def walk(self) -> Iterator[Step]:
        """All its steps, with those inside groups."""
        for step in self.steps:
            yield from step.walk()
