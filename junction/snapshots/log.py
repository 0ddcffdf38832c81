"""All that has happened to one repository's files since a run began: a snapshot, and the entries that follow it."""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import field
from pathlib import Path
from typing import Any, Literal

from junction import files
from junction.errors import JunctionError
from junction.git.repository import Repository
from junction.snapshots.snapshot import Changes, File, Snapshot, decode_changes, is_inside
from junction.snapshots.store import Store
from junction.values import frozen

FORMAT_VERSION = 1
Author = Literal["run", "user", "undo", "redo"]


@frozen
class Entry:
    author: Author
    changes: Changes
    folders: Mapping[str, int] = field(default_factory=dict)
    """The folders around those files that existed before, with their permissions."""
    keys: tuple[str, ...] = ()
    """The keys of the steps that were at work."""
    head: str | None = None
    """For the user's changes: the commit that was checked out afterwards."""
    is_guessed: bool = False
    """Nobody saw the run's processes end, so only the files' times say that these changes are the user's."""
    sparse: Sequence[str] = ()
    """Those of the files that were absent only because of a sparse checkout."""


@frozen
class UsersVersion:
    """A file as it would be without the run, and the commit against which it may be uncommitted."""

    file: File | None
    head: str | None


class SnapshotLog:
    def __init__(self, folder: Path, repository: Repository) -> None:
        self.folder = folder
        self.repository = repository
        self.store = Store.borrowing(folder / "store", repository)
        self.about = read_about(folder)
        self.entries = [_read_entry(path) for path in sorted(folder.glob("entry-*.json"))]

    def begin(self, place: str, snapshot: Snapshot, head: str | None, began_ns: int) -> None:
        """`place` says where the repository is, as seen from the workspace."""
        self.save(snapshot)
        about = {
            "version": FORMAT_VERSION,
            "place": place,
            "object_format": self.repository.object_format,
            "head": head,
            "began_ns": began_ns,
            "kept": 0,
        }
        self._write_about(about)

    def save(self, snapshot: Snapshot) -> None:
        """Save the snapshot as the state after the entries so far."""
        name = f"snapshot-{len(self.entries):06}"
        files.replace(self.folder / name, snapshot.encode(), sync=False)
        for earlier in self.folder.glob("snapshot-*"):
            if earlier.name != name:
                earlier.unlink()

    def latest(self) -> Snapshot | None:
        """The saved snapshot, with the later entries applied.

        None if the run has succeeded, or a power cut has cost the file, which is too large to wait for the disk.
        """
        with suppress(ValueError):
            saved = max(self.folder.glob("snapshot-*"))
            snapshot = Snapshot.decode(saved.read_bytes())
            entries_included = int(saved.name.removeprefix("snapshot-"))
            for entry in self.entries[entries_included:]:
                snapshot.apply(entry.changes)
            return snapshot
        return None

    def append(self, entry: Entry) -> None:
        files.replace(self.folder / f"entry-{len(self.entries):06}.json", json.dumps(vars(entry)))
        self.entries.append(entry)

    def users_version(self, path: str, latest: Snapshot) -> UsersVersion | None:
        """None for a file that the snapshots do not cover."""
        if path not in latest.blobs and is_inside(path, latest.left_out):
            return None
        version = None
        for entry in self.entries:
            change = entry.changes.get(path)
            if change and entry.author == "user":
                version = UsersVersion(change.after, entry.head)
            elif change and version is None:
                version = UsersVersion(change.before, self.about["head"])
        return version or UsersVersion(latest.get(path), self.about["head"])

    async def seal(self, latest: Snapshot | None = None) -> None:
        """Make the entries so far independent of the user's repository, and note what they leave out."""
        new_entries = self.entries[self.about["kept"] :]
        await self.store.keep(_blobs_needed(new_entries))
        about = self.about | {"kept": len(self.entries)}
        if latest:
            about["left_out"] = latest.left_out
        self._write_about(about)

    def shrink(self, *, may_resume: bool) -> None:
        """After `seal`: give back the room of all that `diff` and `undo` do not need."""
        self.store.prune()
        if not may_resume:
            for saved in self.folder.glob("snapshot-*"):
                saved.unlink()

    def _write_about(self, about: dict[str, Any]) -> None:
        if about != self.about:
            files.replace(self.folder / "about.json", json.dumps(about))
            self.about = about


def read_about(folder: Path) -> dict[str, Any]:
    """What the log says about itself. That is empty until its first snapshot is whole."""
    with suppress(FileNotFoundError):
        about: dict[str, Any] = _read(folder / "about.json")
        if about["version"] > FORMAT_VERSION:
            raise JunctionError(f"{folder} was written by a newer junction; upgrade this one")
        return about
    return {}


def _read_entry(path: Path) -> Entry:
    stored = _read(path)
    stored["changes"] = decode_changes(stored["changes"])
    stored["keys"] = tuple(stored["keys"])
    return Entry(**stored)


def _read(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise JunctionError(f"the snapshot {path} is damaged: {error}") from error


def _blobs_needed(entries: Iterable[Entry]) -> set[str]:
    """What a file held before the user changed it is nobody's concern, and may be gone."""
    needed: set[str] = set()
    for entry in entries:
        for change in entry.changes.values():
            if change.before and entry.author != "user":
                needed.add(change.before.blob)
            if change.after:
                needed.add(change.after.blob)
    return needed
