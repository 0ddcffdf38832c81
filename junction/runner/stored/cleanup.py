"""Ending a stored run for good: cancelling it, and deleting it."""

import shutil
import time
from contextlib import ExitStack, suppress

from junction import files, scratch
from junction.errors import JunctionError, UsageError
from junction.journal.history import History
from junction.journal.runs import Runs, StoredRun
from junction.process import system
from junction.runner.safeguards import death

_CANCEL_SECONDS = 30
_LOOK_AGAIN_SECONDS = 1
_ENDED = ("succeeded", "failed", "cancelled")


def cancel(stored: StoredRun) -> None:
    with _stop(stored):
        history = History(stored.events())
        if history.end["status"] == "succeeded":
            raise UsageError(f"run {stored.id} has already succeeded")
        death.tidy(stored)
        if history.end["status"] != "cancelled":
            stored.append([], "run_finished", status="cancelled", output=None, error=None)


def _stop(stored: StoredRun) -> ExitStack:
    """Returns the run's lock. A resume may hold that before the journal names it."""
    deadline, told = time.monotonic() + _CANCEL_SECONDS, None
    while not (lock := files.try_lock(stored.folder / "run", _LOOK_AGAIN_SECONDS if told else 0)):
        if time.monotonic() > deadline:
            raise JunctionError(f"run {stored.id} has not stopped within {_CANCEL_SECONDS} s")
        if (history := History(stored.events())).runner != told:
            stored.cancel_request.touch()
            told = history.runner
            if history.end["status"] == "running":
                system.ask_to_stop(told["pid"], told["time"])
    return lock


def clean(archive: Runs, name: str | None, *, before: float, everything: bool) -> tuple[int, int]:
    """How many runs were deleted, and how many were spared because something in them is still of use."""
    removed = spared = 0
    for stored in [archive.find(name)] if name else archive.runs():
        start, status = stored.glance() or ({"time": 0}, "running" if stored.is_live() else "failed")
        if start["time"] > before or (not name and status == "running"):
            continue
        if name or everything or (status in _ENDED and not stored.unmerged_work()):
            _remove(stored)
            removed += 1
        else:
            spared += 1
    archive.forget_claims()
    scratch.sweep()
    return removed, spared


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
