"""Noticing that the config changed while a task was working. By editing it, an agent could give itself any command."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from junction import files
from junction.config.lookup import find_config
from junction.config.read.document import Sources
from junction.errors import UsageError
from junction.journal import places
from junction.journal.history import History
from junction.journal.runs import Runs, StoredRun, digest
from junction.process import system
from junction.runner.request import Request, config_of

_MARKER = "config-changed"
"""Its time says when. It is the repository's, since one run's task can change the config of another that is parked."""


@contextmanager
def watching(workspace: Path, own_config: Path | None, warn: Callable[[str], None]) -> Iterator[None]:
    """Around an attempt or a landing."""

    def texts() -> list[str | None]:
        # The workspace's own is that of other runs, and a run without a config would find it when it is resumed.
        return [_text(path) for path in dict.fromkeys([own_config, find_config(None, workspace)])]

    before = texts()
    try:
        yield
    finally:
        if texts() != before:
            _mark(workspace)
            warn("the config changed while this task was working. Read it before you use it")


def check_after_death(stored: StoredRun, died_at_ns: int) -> None:
    history = History(stored.entries())
    if not history.has_open_attempts:
        return
    path = config_of(history, stored.workspace)
    if digest(_text(path)) == _last_digest(history):
        return
    with suppress(OSError):
        # Both times must be later, since a copy renews the one and anybody can set the other.
        if path and min(system.changed_at_ns(path), path.stat().st_mtime_ns) > died_at_ns:
            return
    _mark(stored.workspace)


def suspicious_change(stored: StoredRun, history: History, request: Request) -> str | None:
    """As a diff: how the config differs from the one that the run last had, if a task may have done that."""
    path = request.settings.config_path
    if history.runner is None or _last_digest(history) in (None, digest(request.config_text)):
        return None
    if path != config_of(history, stored.workspace):  # The user has named another.
        return None
    if not (_was_marked_since(stored.workspace, history.runner_began) or _is_exposed_to_a_live_task(stored, request)):
        return None
    from difflib import unified_diff

    before = history.runner.config_text or ""
    now = request.redactor().text(request.config_text or "")
    lines = unified_diff(before.split("\n"), now.split("\n"), "before", str(path), lineterm="")
    return "\n".join(lines) or f"A secret in {path} has changed."


def _last_digest(history: History) -> str | None:
    if history.runner is None:
        return None
    return history.runner.config_digest


def _is_exposed_to_a_live_task(stored: StoredRun, request: Request) -> bool:
    for other in Runs(stored.workspace).with_a_heartbeat():
        history = History(other.entries())
        has_another_config = _last_digest(history) != digest(request.config_text)
        if other != stored and history.has_open_attempts and has_another_config:
            return True
    return False


def _mark(workspace: Path) -> None:
    marker = files.make_folder(places.home_for_new_runs(_top(workspace))) / _MARKER
    # An empty file with a time needs no room on a disk that the agent may have filled.
    marker.touch()
    os.utime(marker, (time.time(), time.time()))


def _was_marked_since(workspace: Path, moment: float) -> bool:
    markers = (home / _MARKER for home in places.homes(_top(workspace)))
    return any(marker.exists() and marker.stat().st_mtime >= moment for marker in markers)


def _top(workspace: Path) -> Path:
    """All workspaces in a repository share its config."""
    return files.repository_root(workspace) or workspace


def _text(path: Path | None) -> str | None:
    if path is None:
        return None
    try:
        return Sources().read(path)
    except UsageError as error:
        return str(error)
