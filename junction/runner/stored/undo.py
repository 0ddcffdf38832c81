"""What a stored run has changed in the user's files, and taking that back."""

import asyncio
import os
from collections.abc import Iterable
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from pathlib import Path

from junction import files
from junction.errors import JunctionError, UsageError
from junction.journal import keys
from junction.journal.events import StepStarted
from junction.journal.runs import StoredRun
from junction.runner.safeguards import death
from junction.runner.safeguards.snapshots import steps_at_work, stored_logs
from junction.snapshots import landing, reversal
from junction.snapshots.diff import patch_of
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
    left_out: dict[str, list[str]] = field(default_factory=dict)
    """What no snapshot covered, as `large`, `unreadable` or `repository`."""
    spared: list[str] = field(default_factory=list)
    """New files that may be ignored ones, which the run has moved."""
    guessed: list[str] = field(default_factory=list)
    """Files that changed after a kill that nobody saw."""
    has_head_moved: bool = False


def diff(stored: StoredRun, step: str | None, *, summary: bool, binary: bool) -> bytes:
    death.tidy(stored)
    wanted = None
    if step:
        wanted = _keys_of(stored, step)
    return asyncio.run(diff_of_work(stored, wanted, summary=summary, binary=binary))


def undo(stored: StoredRun) -> Undone:
    with stored.lock():
        death.tidy(stored)
        return asyncio.run(_undo(stored))


async def diff_of_work(stored: StoredRun, wanted: set[str] | None, *, summary: bool, binary: bool) -> bytes:
    """What the work with these keys has changed, or with None the whole run."""
    chosen = {}
    for log in await _logs(stored):
        entries = [entry for entry in log.entries if entry.author == "run"]
        at_work = steps_at_work(stored)
        if at_work and stored.heartbeat.exists():
            entries.append(Entry("run", await Recorder(log).peek(), keys=at_work))
        chosen[log] = [entry.changes for entry in entries if wanted is None or _is_by(entry, wanted)]
    return await patch_of(chosen, summary=summary, binary=binary)


def _keys_of(stored: StoredRun, step: str) -> set[str]:
    known = stored.history().steps
    if step not in known:
        raise UsageError(f"run {stored.id} has no step `{step}`{suggestion(step, known)}")
    started = (entry for entry in stored.entries() if isinstance(entry.event, StepStarted) and entry.event.step == step)
    return {entry.key for entry in started}


def _is_by(entry: Entry, wanted: set[str]) -> bool:
    return any(not wanted.isdisjoint(keys.all_around(key)) for key in entry.keys)


async def _logs(stored: StoredRun) -> list[SnapshotLog]:
    logs = await stored_logs(stored)
    if logs:
        return logs
    if files.repository_root(stored.workspace) is None:
        raise JunctionError(f"{stored.workspace} is not in a git repository, and snapshots are taken only there")
    raise JunctionError(
        f"run {stored.id} has no snapshots. Only a run in a git repository takes them, for a task that may write"
    )


async def _undo(stored: StoredRun) -> Undone:
    logs = await _logs(stored)
    saved = stored.snapshots / "undo"
    was_cut_short = saved.exists()
    if was_cut_short:
        undone = Undone(is_redo=saved.read_text(encoding="utf-8") == "redo")
    else:
        undone = Undone(is_redo=not any(map(reversal.standing, logs)))
    author: Author = "redo" if undone.is_redo else "undo"
    async with AsyncExitStack() as held:
        for log in logs:
            await held.enter_async_context(landing.alone(log.repository))
        try:
            if not was_cut_short:
                await _save_plans(logs, undone, stored.workspace)
                files.replace(saved, author)
            for log in logs:
                if _plan_file(log).exists():
                    await _carry_out(log, author, undone, stored.workspace)
        except Collisions as collisions:
            saved.unlink(missing_ok=True)
            outcome = "the undo that was cut short cannot be completed" if was_cut_short else "nothing was changed"
            raise JunctionError(
                f"{outcome}, because the same parts of these files have changed again since: "
                f"{listing(collisions.paths)}. `junction diff {stored.id}` shows what the run did"
            ) from None
    saved.unlink()
    for log in logs:
        await _note_what_stays(log, undone, {other.repository.root for other in logs}, stored.workspace)
    return undone


async def _save_plans(logs: list[SnapshotLog], undone: Undone, workspace: Path) -> None:
    """For all repositories before any is changed."""
    collisions = []
    for log in logs:
        entries = reversal.last_undo(log) if undone.is_redo else reversal.standing(log)
        try:
            plan, spared = await reversal.plan(log, entries)
        except Collisions as found:
            collisions += _shown(log, found.paths, workspace)
            continue
        plan.save(_plan_file(log))
        undone.spared += _shown(log, spared, workspace)
    if collisions:
        raise Collisions(collisions)


async def _carry_out(log: SnapshotLog, author: Author, undone: Undone, workspace: Path) -> None:
    plan = Plan.load(_plan_file(log))
    folders = landing.folders_on_disk(log.repository.root, plan.changes)
    await landing.land(log.repository, log.store, plan, _plan_file(log))
    is_recorded = any((last.author, last.changes) == (author, plan.changes) for last in log.entries[-1:])
    if log.entries and not is_recorded:
        log.append(Entry(author, plan.changes, folders))
    await log.seal()
    _plan_file(log).unlink()
    undone.changes.update(zip(_shown(log, plan.changes, workspace), plan.changes.values(), strict=True))


async def _note_what_stays(log: SnapshotLog, undone: Undone, covered: set[Path], workspace: Path) -> None:
    for path, reason in log.about.get("left_out", {}).items():
        if reason != "ignored" and log.repository.root / path not in covered:
            undone.left_out.setdefault(reason, []).extend(_shown(log, [path], workspace))
    for entry in log.entries:
        if entry.is_guessed:
            undone.guessed += _shown(log, entry.changes, workspace)
    undone.has_head_moved |= await log.repository.head() not in (None, log.about["head"])


def _plan_file(log: SnapshotLog) -> Path:
    return log.folder / "undo.json"


def _shown(log: SnapshotLog, paths: Iterable[str], workspace: Path) -> list[str]:
    return [os.path.relpath(log.repository.root / path, workspace) for path in paths]
