"""`junction open`: a stopped task's own conversation, in its CLI and in its tree."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from junction import files, process
from junction.agents.secrets import Secrets
from junction.conversations import stores
from junction.errors import UsageError
from junction.interactive import launching
from junction.journal import keys
from junction.journal.history import History
from junction.journal.records import AttemptRecord
from junction.journal.runs import StoredRun
from junction.runner.request import Request, saved_recipe
from junction.runner.safeguards import config_changes, death
from junction.runner.stored import opened
from junction.text import listing, suggestion


def open_task(
    stored: StoredRun, step: str | None, config: Path | None, *, accepts_config: bool, tell: Callable[[str], None]
) -> int:
    """Returns the CLI's exit code. The run's lock is held until then."""
    opened.refuse_if_open(stored)
    with stored.lock():
        death.tidy(stored)
        history = History(stored.entries())
        history.close_if_running()
        attempt = _attempt_to_open(history, step)
        assert attempt.conversation is not None
        folder = _folder_of(attempt, stored, history)
        request = Request(*saved_recipe(history, stored.workspace, config), {}, stored.workspace)
        change = config_changes.suspicious_change(stored, history, request)
        if change and not accepts_config:
            raise UsageError(
                f"The config changed while a task was working:\n{change}\nIf that change is yours, add --accept-config"
            )
        agent = request.settings.agent(attempt.agent)
        if agent is None or agent.cli != attempt.cli:
            raise UsageError(f"the config no longer has the agent {attempt.agent}, whose conversation that is")
        env = asyncio.run(Secrets(request.settings.agents, request.settings.notify).environment(agent))
        store = stores.store_of(agent.cli, env, folder)
        if store is None or store.get(attempt.conversation.id, folder) is None:
            raise UsageError(f"{agent.name} no longer has the conversation {attempt.conversation.id}")
        if not launching.has_a_terminal():
            raise UsageError("`junction open` needs a terminal; `junction logs --full` prints what the agents did")
        tell(f"Opening {agent.name}'s conversation on {keys.shown(attempt.key)}, in {folder}")
        with _kept_to_its_tree(stored, folder, env) as env:
            child = launching.Launch(agent, env, folder, attempt.conversation.id).start()
            try:
                opened.note(stored, attempt, store.home, child.pid)
            finally:
                code = launching.wait_for(child)
    if history.status not in ("succeeded", "cancelled"):
        tell(f"To go on: junction resume {stored.id}")
    return code


def _attempt_to_open(history: History, step: str | None) -> AttemptRecord:
    """The last one with a conversation, at the task that is named, or else at the only one that has not succeeded."""
    run = history.start.run
    latest: dict[str, AttemptRecord] = {}
    for attempt in history.attempts_at(list(history.tasks)):
        if attempt.conversation and attempt.cli in stores.CLIS:
            latest[attempt.key] = attempt
    if not latest:
        raise UsageError(f"no task of run {run} has a conversation in Claude Code, Codex, Gemini CLI or OpenCode")
    fitting = list(latest)
    if step:
        fitting = [key for key in latest if keys.is_named_by(key, step) or keys.shown(keys.without_rounds(key)) == step]
    if step and not fitting:
        known = suggestion(step, map(keys.shown, latest))
        raise UsageError(f"run {run} has no task `{step}` with a conversation{known}")
    last_rounds = list({keys.without_rounds(key): key for key in fitting}.values())
    stopped = [key for key in last_rounds if history.tasks[key].accepted is None] or last_rounds
    if len(stopped) > 1:
        raise UsageError(f"name the task with --step: {listing([keys.shown(key) for key in stopped])}")
    return latest[stopped[0]]


def _folder_of(attempt: AttemptRecord, stored: StoredRun, history: History) -> Path:
    assert attempt.conversation is not None
    folder = Path(attempt.conversation.folder)
    task = keys.shown(attempt.key)
    has_moved = history.first_workspace not in (None, stored.workspace)
    if has_moved and not folder.is_relative_to(stored.workspace):
        raise UsageError(f"the workspace has moved since {task} worked in {folder}; `junction resume` hands it over")
    if not folder.is_dir():
        raise UsageError(f"{task} worked in {folder}, which is gone. A tree is kept only while it holds unmerged work")
    return folder


@contextmanager
def _kept_to_its_tree(stored: StoredRun, folder: Path, env: dict[str, str]) -> Iterator[dict[str, str]]:
    """In a worktree, git and the project's own packages must lead to that tree, as they did for the task."""
    if not folder.is_relative_to(stored.worktrees):
        yield env
        return
    from junction.worktrees import own_repository
    from junction.worktrees.redirection import redirecting

    name = folder.relative_to(stored.worktrees).parts[0]
    tree = stored.worktrees / name
    root = files.repository_root(stored.workspace) or stored.workspace
    with redirecting(root, tree, (), env) as redirection:
        git_variables = own_repository.variables(tree, stored.worktree_records(name))
        yield process.environment(env, redirection.variables, git_variables)
