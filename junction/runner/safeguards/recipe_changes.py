"""Noticing that a recipe's files changed while a task was working. A reload would run what an agent wrote there."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from time import time

from junction.errors import JunctionError
from junction.journal import database, events
from junction.journal.history import History
from junction.journal.runs import Runs, StoredRun
from junction.process import system
from junction.runner.request import Request, edited_files, saved_sources

_MARKER = "recipe-changed"


@contextmanager
def watching(stored: StoredRun, history: History) -> Iterator[None]:
    """Around an attempt or a landing. A file's time would not tell, once the user has edited it too."""
    before = edited_files(history, stored.workspace)
    try:
        yield
    finally:
        if edited_files(history, stored.workspace) != before:
            _mark(stored)


def check_after_death(stored: StoredRun, died_at_ns: int) -> None:
    history = History(stored.entries())
    if history.has_open_attempts:
        times = map(_changed_at, edited_files(history, stored.workspace))
        if any(history.runner_began <= moment <= died_at_ns / 1e9 for moment in times):
            _mark(stored)


def suspicious_change(stored: StoredRun, history: History, edited: Request) -> str | None:
    """As a diff: how the edited recipe differs from the saved one, if a task may have done that."""
    from difflib import unified_diff

    saved = saved_sources(history, stored.workspace).texts
    redactor = edited.redactor()
    texts = {path: redactor.text(text) for path, text in edited.recipe_texts.items()}
    changed = {path: text for path, text in texts.items() if text != saved.get(path)}
    if not changed or not ((stored.folder / _MARKER).exists() or _was_a_task_at_work(stored, list(changed))):
        return None
    lines: list[str] = []
    for path, text in changed.items():
        lines += unified_diff(saved.get(path, "").split("\n"), text.split("\n"), "before", str(path), lineterm="")
    return "\n".join(lines)


def accept(stored: StoredRun) -> None:
    (stored.folder / _MARKER).unlink(missing_ok=True)


def _mark(stored: StoredRun) -> None:
    with suppress(FileNotFoundError):  # The task may have deleted the run's folder.
        (stored.folder / _MARKER).touch()


def _was_a_task_at_work(stored: StoredRun, changed: list[Path]) -> bool:
    """At the last change to one of the files. This covers the tasks of other runs, and files that were not watched."""
    moments = list(map(_changed_at, changed))
    for run in Runs(stored.workspace).all():
        with suppress(JunctionError, OSError):
            is_live = run.heartbeat.exists()
            journals = run.folder.glob(f"{database.FILE_NAME}*")
            if not is_live and all(path.stat().st_mtime < min(moments) for path in journals):
                continue
            if any(began <= moment <= ended for began, ended in _attempts(run, is_live) for moment in moments):
                return True
    return False


def _attempts(run: StoredRun, is_live: bool) -> Iterator[tuple[float, float]]:
    """When each began and ended."""
    began: dict[str, float] = {}
    for entry in run.entries():
        match entry.event:
            case events.RunResumed():
                began.clear()
            case events.AttemptStarted():
                began[entry.key] = entry.time
            case events.AttemptFinished():
                yield began.pop(entry.key), entry.time
    if is_live:
        yield from ((moment, time()) for moment in began.values())


def _changed_at(path: Path) -> float:
    with suppress(OSError):
        return system.changed_at_ns(path) / 1e9
    return 0
