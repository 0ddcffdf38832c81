"""A task made ready to run: its templates rendered, and its candidates chosen."""

import asyncio
from dataclasses import dataclass, field

from junction.agents.driver import TranscriptCopy
from junction.config.recipe import Task
from junction.config.settings import Agent
from junction.errors import JunctionError
from junction.journal.events import Messages
from junction.runner.scope import Scope

DEFAULT_ROLE = "agent"


@dataclass(frozen=True)
class PreparedTask:
    scope: Scope
    declared: Task
    """As the recipe has it."""
    prompt: str
    candidates: list[Agent]
    retries: int
    timeout: float | None
    idle_timeout: float | None
    mail: Messages = field(default_factory=list)
    """In the seat's inbox from the start."""
    transcripts: tuple[TranscriptCopy, ...] = ()
    """Those that its prompt names."""
    coordinator: str | None = None
    """The alias that answers its queries."""
    stands_in_line: bool = True
    """For `max_parallel`."""
    deadline: asyncio.Timeout = field(init=False, default_factory=lambda: asyncio.timeout(None))
    """Set when its first attempt begins."""
    may_wait: bool = True
    """For resting agents."""

    @property
    def role(self) -> str:
        return self.declared.role or DEFAULT_ROLE


def prepare(task: Task, scope: Scope) -> PreparedTask:
    scope = scope.inside(task.cwd)
    if not scope.cwd.is_dir():
        raise JunctionError(f"the folder {scope.cwd} does not exist")
    return PreparedTask(
        scope=scope,
        declared=task,
        prompt=scope.render(task.prompt),
        candidates=_candidates(task, scope),
        transcripts=scope.transcripts,
        retries=scope.whole_number("retries", task.retries, least=0),
        timeout=scope.seconds("timeout", task.timeout),
        idle_timeout=scope.seconds("idle_timeout", task.idle_timeout),
    )


def _candidates(task: Task, scope: Scope) -> list[Agent]:
    able = scope.agents.able(task.agents, task.role, task.access)
    if not able and scope.agents.able(task.agents, task.role, access=None):
        raise JunctionError(f"it needs `access: {task.access}`, which none of its agents has")
    if not able:
        raise JunctionError(f"none of these is installed: {', '.join(task.agents)}")
    authors = set()
    vendors = set()
    for step_id in task.unlike:
        for name, cli in scope.history.workers(step_id, scope.key):
            authors.add(name)
            if cli:
                vendors.add(cli)
    unlike = [agent for agent in able if agent.name not in authors and agent.cli not in vendors]
    if not unlike:
        raise JunctionError(
            f"no agent is left that is unlike those that worked on `{'`, `'.join(task.unlike)}` "
            f"({', '.join(sorted(authors))}); add an agent on another CLI"
        )
    return unlike
