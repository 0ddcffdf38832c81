"""Putting things in order after a runner has died. Its guardian does this at once, or else a later junction."""

import asyncio
import json
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from junction import files, process, scratch
from junction.errors import JunctionError
from junction.guardian import ENDED_SUFFIX
from junction.journal import disk_space
from junction.journal.history import History
from junction.journal.runs import Runs, StoredRun, digest
from junction.process import system
from junction.process.family import Family
from junction.runner.request import Request, saved_recipe
from junction.runner.safeguards import config_changes, recipe_changes

_PATIENCE_SECONDS = 600
"""For another process that is doing the same. A snapshot of a large workspace can take long."""
_COLLECTING_SECONDS = 2.5
"""In a container, the first process may never collect orphans."""
_NOTIFY = "--notify"


@contextmanager
def guarded(stored: StoredRun, family: Family, *, notifies: bool) -> Iterator[None]:
    """While a runner works. Its heartbeat stays behind until somebody has done all that its stop calls for."""
    about = {"family": family.mark, "pid": os.getpid(), "time": time.time()}
    stored.heartbeat.with_suffix(ENDED_SUFFIX).unlink(missing_ok=True)
    files.replace(stored.heartbeat, json.dumps(about), sync=False)
    afterwards = [sys.executable, "-P", "-m", __spec__.name, str(stored.workspace), str(stored.folder)]
    if notifies:
        afterwards.append(_NOTIFY)
    with family.guarded(stored.heartbeat, afterwards):
        yield


def tidy(stored: StoredRun) -> None:
    """Nothing happens if its runner lives, or has stopped in good order."""
    if not stored.heartbeat.exists():
        return
    with files.locked(stored.heartbeat, _PATIENCE_SECONDS), suppress(FileNotFoundError):
        about = _about_the_runner(stored)
        # Also in a copy of the workspace, whose run must not end the processes of the original.
        if about and system.still_running(about["pid"], about["time"]):
            return
        had_orphans = bool(about) and asyncio.run(process.end_family(about["family"]))
        died_at_ns = stored.heartbeat.stat().st_mtime_ns
        if had_orphans:
            died_at_ns = time.time_ns()
        # Otherwise an orphan may have gone on for a while after the last heartbeat.
        was_seen = had_orphans or stored.heartbeat.with_suffix(ENDED_SUFFIX).exists()
        (stored.folder / disk_space.FILE_NAME).unlink(missing_ok=True)
        for changes in (config_changes, recipe_changes):
            changes.check_after_death(stored, died_at_ns if was_seen else time.time_ns())
        if stored.snapshots.exists():
            from junction.runner.safeguards.snapshots import record_death

            asyncio.run(record_death(stored, died_at_ns, was_seen=was_seen))
        files.remove_folder(stored.spares)
        scratch.sweep()
        if about:
            process.wait_until_collected(about["family"], until=died_at_ns / 1e9 + _COLLECTING_SECONDS)
        stored.heartbeat.unlink()


def _about_the_runner(stored: StoredRun) -> dict[str, Any]:
    """Empty if a power cut has emptied the file."""
    with suppress(ValueError):
        return dict(json.loads(stored.heartbeat.read_bytes()))
    return {}


def tidy_all(runs: Runs) -> None:
    """So that no orphan of another run works beside the one that is about to begin."""
    for stored in runs.with_a_heartbeat():
        with suppress(JunctionError, OSError):  # That run's own commands will say what is wrong with it.
            tidy(stored)


async def _notify(stored: StoredRun) -> None:
    """Send `failed` in the runner's place, unless the run has ended, been cancelled or been resumed."""
    from junction.failover.candidates import Candidates
    from junction.notifications.notifier import Notifier

    is_live = stored.is_live()
    history = History(stored.entries())
    if is_live or stored.cancel_request.exists() or history.runner is None or not history.close_if_running():
        return
    recipe, settings, sources = saved_recipe(history, stored.workspace, None)
    # Nobody is there to accept a config that has changed, and an agent may have put a command into it.
    if digest(Request(recipe, settings, sources, {}, stored.workspace).config_text) != history.runner.config_digest:
        return
    notifier = Notifier(settings, stored.workspace, history, Candidates(settings, lambda warning: None))
    notifier.tell(notifier.notices.failure())
    await notifier.close()


def main() -> None:
    workspace, folder, *options = sys.argv[1:]
    stored = StoredRun(Path(workspace), Path(folder))
    try:
        tidy(stored)
    finally:
        if _NOTIFY in options:
            asyncio.run(_notify(stored))


if __name__ == "__main__":
    main()
