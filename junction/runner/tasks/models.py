"""A task's `model`: which of its candidates get which."""

import re
from collections.abc import Mapping

from junction.config.recipe import Task
from junction.config.settings import Agent
from junction.errors import JunctionError
from junction.failover.policy import Failure
from junction.runner.scope import Scope
from junction.text import one_line

_NAME = re.compile(r"[^-\x00-\x1f][^\x00-\x1f]*")
"""After a dash, a CLI would read it as a flag."""


def models_for(task: Task, able: list[Agent], scope: Scope) -> dict[str, str]:
    """By the agent's name, for those that do not keep their own."""
    if task.model is None:
        return {}
    first_cli = _first_cli(task, able, scope)
    models = {}
    for agent in able:
        model = scope.render(_template_for(agent, task.model, first_cli)).strip()
        if not model or model == agent.model:
            continue
        if not _NAME.fullmatch(model):
            raise JunctionError(f"`model` must be a model's name, but is `{one_line(model)}`")
        models[agent.name] = model
    return models


def is_refused(model: str, failure: Failure) -> bool:
    """Whether the failure is about this model, and so says nothing of the agent."""
    reason = failure.reason.lower()
    if failure.kind == "config":
        return "model" in reason or model.lower() in reason
    return failure.kind in ("auth", "crash") and "model" in reason and model.lower() in reason


def _template_for(agent: Agent, model: str | Mapping[str, str], first_cli: str | None) -> str:
    cli = _cli_of(agent)
    if cli is None:
        return ""
    if not isinstance(model, str):
        return model.get(agent.name) or model.get(cli, "")
    if cli == first_cli:
        return model
    return ""


def _first_cli(task: Task, able: list[Agent], scope: Scope) -> str | None:
    """A model's name belongs to one vendor. Which that is must not depend on who is active, resting or installed."""
    if not task.agents:
        first = next(agent for agent in scope.settings.agents if agent in able)
        return _cli_of(first)
    named = scope.settings.agent(task.agents[0])
    if named is None:  # It is the name of a CLI that is not installed.
        return task.agents[0]
    return _cli_of(named)


def _cli_of(agent: Agent) -> str | None:
    """None for an agent that has no `model`."""
    if agent.acp and not agent.vendor:
        return " ".join(agent.acp)
    return agent.vendor
