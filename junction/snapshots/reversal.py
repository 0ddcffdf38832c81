"""The changes that would take back a log's entries."""

from contextlib import suppress

from junction.git import GitError
from junction.snapshots import landing
from junction.snapshots.diff import in_rounds
from junction.snapshots.index import Index
from junction.snapshots.landing import Plan
from junction.snapshots.log import Entry, SnapshotLog
from junction.snapshots.snapshot import Change, Changes, File


def standing(log: SnapshotLog) -> list[Entry]:
    """The run's changes that have not been taken back."""
    entries: list[Entry] = []
    for entry in log.entries:
        if entry.author == "undo":
            entries = []
        elif entry.author != "user":
            entries.append(entry)
    return entries


def last_undo(log: SnapshotLog) -> list[Entry]:
    return [entry for entry in log.entries if entry.author == "undo"][-1:]


async def plan(log: SnapshotLog, entries: list[Entry]) -> tuple[Plan, list[str]]:
    """For the files as they are now, and the new files that it does not delete. Raises Collisions."""
    folders = {folder: mode for entry in reversed(entries) for folder, mode in entry.folders.items()}
    rounds = in_rounds(entry.changes for entry in entries)
    backwards = [{path: change.reversed() for path, change in changes.items()} for changes in reversed(rounds)]
    changes = await landing.foresee(log.repository, log.store, backwards)
    spared = _may_be_only_copies(log, changes)
    for path in spared:
        del changes[path]
    changes |= await _as_committed(log, changes, {path for entry in entries for path in entry.sparse})
    return Plan(changes, folders), spared


def _may_be_only_copies(log: SnapshotLog, changes: Changes) -> list[str]:
    """A file that is older than the run looks new if the run has moved it out of an ignored place."""
    root, began_ns = log.repository.root, log.about["began_ns"]

    def has_lost_something(left_out: str) -> bool:
        place = root / left_out
        return not place.exists() or (place.is_dir() and place.stat().st_mtime_ns >= began_ns)

    if not any(map(has_lost_something, log.about.get("left_out", ()))):
        return []
    covered = {change.before.blob for entry in log.entries for change in entry.changes.values() if change.before}
    deleted = {path: old for path, (old, new) in changes.items() if old and not new}
    return [
        path
        for path, file in deleted.items()
        if file.blob not in covered and (root / path).lstat().st_mtime_ns < began_ns
    ]


async def _as_committed(log: SnapshotLog, changes: Changes, sparse: set[str]) -> Changes:
    """Once git has seen a file outside a sparse checkout, it would take its absence for a deletion, to be committed."""
    restored = {}
    if sparse:
        with suppress(GitError):
            watched = (await Index.read(log.repository)).checked_out
            for path in sparse & changes.keys() & watched.keys():
                current, after = changes[path]
                if current and after is None:
                    restored[path] = Change(current, File(current.mode, watched[path]))
    return restored
