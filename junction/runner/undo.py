"""What a stored run has changed in the user's files, and taking that back."""

import asyncio
import os
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from pathlib import Path

from junction import files
from junction.errors import JunctionError, UsageError
from junction.runner import death, keys
from junction.runner.archive import StoredRun
from junction.runner.snapshots import steps_at_work, stored_logs
from junction.snapshots import landing
from junction.snapshots.diff import as_patch, in_rounds
from junction.snapshots.landing import Collisions, Plan
from junction.snapshots.log import Author, Entry, SnapshotLog
from junction.snapshots.recorder import Recorder
from junction.snapshots.snapshot import Changes
from junction.text import listing, suggestion


@dataclass
class Undone:
    is_redo: bool
    """An earlier undo was taken back."""
    changes: Changes = field(default_factory=dict)
    """With paths from the workspace."""
    left_out: list[str] = field(default_factory=list)
    """Files that were too large, or could not be read."""
    has_head_moved: bool = False


def diff(stored: StoredRun, step: str | None, *, summary: bool, binary: bool) -> bytes:
    death.tidy(stored)
    return asyncio.run(_diff(stored, _keys_of(stored, step) if step else None, summary, binary))


def undo(stored: StoredRun) -> Undone:
    with stored.lock():
        death.tidy(stored)
        return asyncio.run(_undo(stored))


async def _diff(stored: StoredRun, wanted: set[str] | None, summary: bool, binary: bool) -> bytes:
    patch = b""
    logs = await _logs(stored)
    top = Path(os.path.commonpath([log.repository.root for log in logs]))
    for log in logs:
        entries = [entry for entry in log.entries if entry.author == "run"]
        if at_work := stored.heartbeat.exists() and steps_at_work(stored):
            entries.append(Entry("run", await Recorder(log).peek(), keys=at_work))
        chosen = (entry.changes for entry in entries if wanted is None or _is_by(entry, wanted))
        prefix = "".join(f"{part}/" for part in log.repository.root.relative_to(top).parts)
        for changes in in_rounds(chosen):
            patch += await as_patch(log.store, changes, prefix, summary=summary, binary=binary)
    return patch


def _keys_of(stored: StoredRun, step: str) -> set[str]:
    started = [event for event in stored.events() if event["type"] == "step_started"]
    known = stored.history().steps
    if step not in known:
        raise UsageError(f"run {stored.id} has no step `{step}`{suggestion(step, known)}")
    return {event["key"] for event in started if event["step"] == step}


def _is_by(entry: Entry, wanted: set[str]) -> bool:
    return any(not wanted.isdisjoint(keys.all_around(key)) for key in entry.keys)


async def _logs(stored: StoredRun) -> list[SnapshotLog]:
    if logs := await stored_logs(stored):
        return logs
    if files.repository_root(stored.workspace) is None:
        raise JunctionError(f"{stored.workspace} is not in a git repository, and snapshots are taken only there")
    raise JunctionError(
        f"run {stored.id} has no snapshots. Only a run in a git repository takes them, for a task that may write"
    )


async def _undo(stored: StoredRun) -> Undone:
    logs = await _logs(stored)
    saved = stored.snapshots / "undo"
    is_redo = not any(map(_standing, logs))
    if saved.exists():  # An undo was cut short, and this completes it.
        is_redo = saved.read_text(encoding="utf-8") == "redo"
        logs = [log for log in logs if _plan_file(log).exists()]
    author: Author = "redo" if is_redo else "undo"
    async with AsyncExitStack() as held:
        for log in logs:
            await held.enter_async_context(landing.alone(log.repository))
        try:
            if not saved.exists():
                await _save_plans(logs, is_redo, stored.workspace)
                files.replace(saved, author)
            undone = Undone(is_redo)
            for log in logs:
                await _carry_out(log, author, undone, stored.workspace)
        except Collisions as collisions:
            saved.unlink(missing_ok=True)
            raise JunctionError(
                f"nothing was changed, because the same parts of these files have changed again since: "
                f"{listing(collisions.paths)}. `junction diff {stored.id}` shows what the run did"
            ) from None
    saved.unlink()
    return undone


async def _save_plans(logs: list[SnapshotLog], is_redo: bool, workspace: Path) -> None:
    """For all repositories before any is changed."""
    collisions = []
    for log in logs:
        entries = _last_undo(log) if is_redo else _standing(log)
        folders = {folder: mode for entry in reversed(entries) for folder, mode in entry.folders.items()}
        rounds = in_rounds(entry.changes for entry in entries)
        backwards = [{path: change.reversed() for path, change in changes.items()} for changes in reversed(rounds)]
        try:
            changes = await landing.foresee(log.repository, log.store, backwards)
        except Collisions as found:
            collisions += [_shown(log, path, workspace) for path in found.paths]
            continue
        Plan(changes, folders).save(_plan_file(log))
    if collisions:
        raise Collisions(collisions)


async def _carry_out(log: SnapshotLog, author: Author, undone: Undone, workspace: Path) -> None:
    plan, root = Plan.load(_plan_file(log)), log.repository.root
    folders = landing.folders_around(root, plan.changes)
    await landing.land(log.repository, log.store, plan, _plan_file(log))
    entry = Entry(author, plan.changes, folders)
    has_work = log.entries and (log.entries[-1].author, log.entries[-1].changes) != (author, plan.changes)
    if has_work:
        log.append(entry)
    await log.seal()
    _plan_file(log).unlink()
    undone.changes |= {_shown(log, path, workspace): change for path, change in plan.changes.items()}
    undone.left_out += [_shown(log, path, workspace) for path in log.about.get("left_out", ())]
    undone.has_head_moved |= await log.repository.head() != log.about["head"]


def _standing(log: SnapshotLog) -> list[Entry]:
    """The run's changes that have not been taken back."""
    standing: list[Entry] = []
    for entry in log.entries:
        if entry.author == "undo":
            standing = []
        elif entry.author != "user":
            standing.append(entry)
    return standing


def _last_undo(log: SnapshotLog) -> list[Entry]:
    return [entry for entry in log.entries if entry.author == "undo"][-1:]


def _plan_file(log: SnapshotLog) -> Path:
    return log.folder / "undo.json"


def _shown(log: SnapshotLog, path: str, workspace: Path) -> str:
    return os.path.relpath(log.repository.root / path, workspace)
