"""What a recipe will need, as far as that can be told before its first step."""

from collections.abc import Iterator
from typing import assert_never

from junction import agents, files, git
from junction.config import recipe
from junction.config.recipe import Recipe, Step, Task
from junction.config.settings import Settings
from junction.errors import UsageError
from junction.runner.request import Request

_GIT_FOR_SNAPSHOTS = (2, 25)
_GIT_FOR_WORKTREES = (2, 38)


def check(request: Request) -> None:
    if request.recipe.needs_agents and not request.settings.agents:
        raise UsageError(agents.NONE_INSTALLED)
    if any(step.branch for step in all_steps(request.recipe)):
        _check_git(git.version(), _GIT_FOR_WORKTREES, "`branch` needs")
    elif _has_worktrees(request.recipe):
        _check_git(git.version(), _GIT_FOR_WORKTREES, "`worktree` needs")
    elif takes_snapshots(request) and files.repository_root(request.workspace):
        found = git.version()
        if found:
            _check_git(found, _GIT_FOR_SNAPSHOTS, "the snapshots that protect your files need")


def takes_snapshots(request: Request) -> bool:
    shows_changes = any(isinstance(step.action, recipe.Diff) for step in all_steps(request.recipe))
    if shows_changes or _has_worktrees(request.recipe):
        return True
    return any(task_may_write(task, request.settings) for task in all_tasks(request.recipe))


def all_steps(whole: Recipe) -> Iterator[Step]:
    for step in whole.walk():
        yield step
        if isinstance(step.action, recipe.Uses) and step.action.recipe:
            yield from all_steps(step.action.recipe)


def all_tasks(whole: Recipe) -> Iterator[Task]:
    for step in all_steps(whole):
        yield from _own_tasks(step.action)


def may_write(step: Step, settings: Settings) -> bool:
    """In the folder around it. The steps inside a group or a used recipe answer for themselves."""
    action = step.action
    if step.branch:
        return False
    if step.worktree or isinstance(action, recipe.Run) or (isinstance(action, recipe.Handoff) and action.path):
        return True
    return any(task_may_write(task, settings) for task in _own_tasks(action))


def task_may_write(task: Task, settings: Settings) -> bool:
    """Only a CLI is held to `read`. An `acp` agent is so only if it asks."""
    if task.worktree or task.verify:
        return True
    if task.agents:
        able = [agent for agent in settings.agents if agent.name in task.agents]
    else:
        able = [agent for agent in settings.agents if agent.takes(task.role)]
    return any(agent.cli is None or "read" not in (agent.access, task.access) for agent in able)


def _has_worktrees(whole: Recipe) -> bool:
    return any(step.worktree for step in all_steps(whole)) or any(task.worktree for task in all_tasks(whole))


def _own_tasks(action: recipe.Action) -> list[Task]:
    parts: list[object]
    match action:
        case Task():
            parts = [action]
        case recipe.Coordinate():
            parts = [action.coordinator, action.workers, action.summary]
        case recipe.Handoff():
            parts = [action.sender, action.receiver]
        case recipe.BroadcastPrompt():
            parts = [action.task]
        case recipe.Run() | recipe.BroadcastMessage() | recipe.Approve() | recipe.Fail() | recipe.Stop():
            parts = []
        case recipe.Diff() | recipe.Group() | recipe.Uses():
            parts = []
        case _:
            assert_never(action)
    return [part for part in parts if isinstance(part, Task)]


def _check_git(found: tuple[int, int] | None, least: tuple[int, int], who_needs: str) -> None:
    needed = f"{who_needs} git {least[0]}.{least[1]} or later"
    if found is None:
        raise UsageError(f"{needed}, and there is no git on PATH")
    if found < least:
        raise UsageError(f"{needed}, and the one on PATH is {found[0]}.{found[1]}")
