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
    """The entry of the last undo as a list of one, or an empty list."""
    undos = [entry for entry in log.entries if entry.author == "undo"]
    return undos[-1:]


async def plan(log: SnapshotLog, entries: list[Entry]) -> tuple[Plan, list[str]]:
    """Plan how to take the entries back from the files as they are now. Raises Collisions.

    Returns the plan, and the new files that it does not delete.
    """
    folders: dict[str, int] = {}
    sparse: set[str] = set()
    for entry in reversed(entries):
        folders.update(entry.folders)
        sparse.update(entry.sparse)
    backwards = []
    for forwards in reversed(in_rounds(entry.changes for entry in entries)):
        backwards.append({path: change.reversed() for path, change in forwards.items()})
    changes = await landing.foresee(log.repository, log.store, backwards)
    spared = _may_be_only_copies(log, changes)
    for path in spared:
        del changes[path]
    changes |= await _as_committed(log, changes, sparse)
    return Plan(changes, folders), spared


def _may_be_only_copies(log: SnapshotLog, changes: Changes) -> list[str]:
    """A file that is older than the run looks new if the run has moved it out of an ignored place."""
    root = log.repository.root
    began_ns = log.about["began_ns"]

    def has_lost_something(left_out: str) -> bool:
        place = root / left_out
        return not place.exists() or (place.is_dir() and place.stat().st_mtime_ns >= began_ns)

    if not any(map(has_lost_something, log.about.get("left_out", ()))):
        return []
    covered: set[str] = set()
    for entry in log.entries:
        covered.update(change.before.blob for change in entry.changes.values() if change.before)
    deleted = {path: old for path, (old, new) in changes.items() if old and not new}
    only_copies = []
    for path, file in deleted.items():
        if file.blob not in covered and (root / path).lstat().st_mtime_ns < began_ns:
            only_copies.append(path)
    return only_copies


async def _as_committed(log: SnapshotLog, changes: Changes, sparse: set[str]) -> Changes:
    """Once git has seen a file outside a sparse checkout, it would take its absence for a deletion, to be committed."""
    restored = {}
    if sparse:
        with suppress(GitError):
            index = await Index.read(log.repository)
            watched = index.checked_out
            for path in sparse & changes.keys() & watched.keys():
                current, after = changes[path]
                if current and after is None:
                    restored[path] = Change(current, File(current.mode, watched[path]))
    return restored
