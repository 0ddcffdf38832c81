"""Ending a stored run for good: cancelling it, and deleting it."""

import shutil
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress

from junction import files, scratch
from junction.errors import JunctionError, UsageError
from junction.journal.events import RunFinished
from junction.journal.history import History
from junction.journal.runs import Glance, Runs, StoredRun
from junction.process import system
from junction.runner.safeguards import death

_CANCEL_SECONDS = 30
_LOOK_AGAIN_SECONDS = 1
_ENDED = ("succeeded", "failed", "cancelled")


def cancel(stored: StoredRun, warn: Callable[[str], None] = lambda text: None) -> None:
    with _stop(stored) as lock:
        history = History(stored.entries())
        if history.status == "succeeded":
            raise UsageError(f"run {stored.id} has already succeeded")
        death.tidy(stored)
        if _may_have_to_clean_up(history):
            from junction.runner.stored.resuming import clean_up

            clean_up(stored, lock, history, warn)
        if history.status != "cancelled":
            stored.append(RunFinished.without_result("cancelled"))


def _may_have_to_clean_up(history: History) -> bool:
    """At any stop but a parking or a kill, its runner has done that. Most recipes need not be loaded to tell."""
    if not history.has_begun or history.status not in ("parked", "running"):
        return False
    return any("always" in text for text in history.start.files.values())


def _stop(stored: StoredRun) -> ExitStack:
    """Returns the run's lock. A resume may hold that before the journal names its process."""
    deadline = time.monotonic() + _CANCEL_SECONDS
    lock = files.try_lock(stored.folder / "run")
    told = None
    while lock is None:
        if time.monotonic() > deadline:
            raise JunctionError(f"run {stored.id} has not stopped within {_CANCEL_SECONDS} s")
        history = History(stored.entries())
        if history.runner and history.runner != told:
            stored.cancel_request.touch()
            told = history.runner
            if history.status == "running":
                system.ask_to_stop(told.pid, history.runner_began)
        lock = files.try_lock(stored.folder / "run", _LOOK_AGAIN_SECONDS)
    return lock


def clean(runs: Runs, name: str | None, *, before: float, everything: bool) -> tuple[int, int]:
    """How many runs were deleted, and how many were spared because something in them is still of use."""
    removed = 0
    spared = 0
    chosen = [runs.find(name)] if name else runs.all()
    for stored in chosen:
        glance = stored.glance() or _before_its_first_event(stored)
        if glance.began > before or (not name and glance.status == "running"):
            continue
        if name or everything or (glance.status in _ENDED and not stored.unmerged_work()):
            _remove(stored)
            removed += 1
        else:
            spared += 1
    runs.forget_claims()
    scratch.sweep()
    return removed, spared


def _before_its_first_event(stored: StoredRun) -> Glance:
    status = "running" if stored.is_live() else "failed"
    return Glance(status, name="", began=0, first=None)


def _remove(stored: StoredRun) -> None:
    with stored.lock():
        with suppress(JunctionError):  # Its journal or its snapshots may be damaged.
            death.tidy(stored)
        for path in stored.kept_worktrees():
            from junction.worktrees import worktree

            worktree.remove(path, stored.worktree_records(path.name), stored.workspace)
        files.remove_folder(stored.address)
        files.remove_folder(stored.folder)
    if stored.folder.exists():  # Windows does not delete a lock that is held.
        shutil.rmtree(stored.folder)
