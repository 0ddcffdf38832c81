"""A task made ready to run: its templates rendered, and its candidates chosen."""

import asyncio
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from junction import shell, templates
from junction.agents.driver import TranscriptCopy
from junction.config.recipe import Task
from junction.config.settings import Agent, Command
from junction.errors import JunctionError
from junction.failover.policy import Failure
from junction.journal.events import Messages
from junction.runner.scope import Scope
from junction.runner.tasks.independence import Independence, independence_of
from junction.runner.tasks.models import models_for

DEFAULT_ROLE = "agent"
_ALWAYS_PASSING = ("true", ":")


@dataclass(frozen=True)
class PreparedTask:
    scope: Scope
    declared: Task
    """As the recipe has it."""
    prompt: str
    verify: str
    """As a person would type it."""
    candidates: list[Agent]
    retries: int
    timeout: float | None
    idle_timeout: float | None
    models: Mapping[str, str]
    """By name, for the agents that do not keep their own."""
    independence: Mapping[str, Independence]
    """By name. Empty without `prefer_unlike`."""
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

    def access_of(self, agent: Agent) -> str:
        return self.declared.access or agent.access

    def verify_told_to(self, agent: Agent) -> str:
        """Empty if there is none that the agent should know of."""
        holds_a_secret = self.scope.redact(self.verify) != self.verify
        if holds_a_secret or self.verify in _ALWAYS_PASSING or self.access_of(agent) == "read":
            return ""
        return self.verify

    def may_have_caused(self, failure: Failure, agent: Agent) -> bool:
        """By a setting that the agent does not have at other tasks. Then it must stay ready for those."""
        has_added_a_sandbox = self.access_of(agent) == "shell" and agent.access == "full"
        relies_on_its_asking = bool(agent.acp) and self.access_of(agent) == "read" and agent.access != "read"
        return failure.kind == "config" and (has_added_a_sandbox or relies_on_its_asking or agent.name in self.models)


def prepare(task: Task, scope: Scope) -> PreparedTask:
    scope = scope.inside(task.cwd)
    if not scope.cwd.is_dir():
        raise JunctionError(f"the folder {scope.cwd} does not exist")
    able = _able(task, scope)
    candidates = _unlike(task, able, scope)
    independence = _independence(task, candidates, scope)
    if independence:
        candidates.sort(key=lambda agent: independence[agent.name].rank)
    models = models_for(task, able, scope)
    return PreparedTask(
        scope=scope,
        declared=task,
        prompt=scope.render(task.prompt),
        verify=task.runners_verify or _as_written(task.verify, scope).strip(),
        candidates=[_at_this_task(agent, models, scope) for agent in candidates],
        models=models,
        independence=independence,
        transcripts=scope.transcripts,
        retries=scope.whole_number("retries", task.retries, least=0),
        timeout=scope.seconds("timeout", task.timeout),
        idle_timeout=scope.seconds("idle_timeout", task.idle_timeout),
    )


def _at_this_task(agent: Agent, models: Mapping[str, str], scope: Scope) -> Agent:
    """The model and the variables say which account a CLI works on, and which of its limits count."""
    agent = replace(agent, model=models.get(agent.name, agent.model))
    if agent.cli is None:
        return agent
    return replace(agent, env={**scope.recipe_variables, **agent.env})


def _able(task: Task, scope: Scope) -> list[Agent]:
    able = scope.agents.able(task.agents, task.role, task.access)
    if not able and scope.agents.able(task.agents, task.role, access=None):
        raise JunctionError(f"it needs `access: {task.access}`, which none of its agents has")
    if not able:
        raise JunctionError(f"none of these is installed: {', '.join(task.agents)}")
    return able


def _unlike(task: Task, able: list[Agent], scope: Scope) -> list[Agent]:
    authors = set()
    vendors = set()
    for step_id in task.unlike:
        for name, cli in scope.history.workers(step_id, scope.key):
            authors.add(name)
            if cli:
                vendors.add(cli)
    unlike = [agent for agent in able if agent.name not in authors and agent.vendor not in vendors]
    if not unlike:
        raise JunctionError(
            f"no agent is left that is unlike those that worked on `{'`, `'.join(task.unlike)}` "
            f"({', '.join(sorted(authors))}); add an agent on another CLI"
        )
    return unlike


def _independence(task: Task, candidates: list[Agent], scope: Scope) -> dict[str, Independence]:
    if not task.prefer_unlike:
        return {}
    attempts = []
    for step_id in task.prefer_unlike:
        attempts += scope.history.attempts_at_step(step_id, scope.key)
    return {agent.name: independence_of(agent, attempts) for agent in candidates}


def _as_written(command: Command, scope: Scope) -> str:
    """A command as a person would type it into a shell."""
    if isinstance(command, str):
        return command
    words = [scope.render(word, **{templates.WITHOUT_STRICT: True}) for word in command]
    match words:
        case [program, "-c", script, *name_and_arguments] if program in (shell.program(), "bash", "sh"):
            arguments = name_and_arguments[1:]
            if arguments and "$" in script:
                return f"set -- {shlex.join(arguments)}\n{script}"
            return script
    return shlex.join(words)
