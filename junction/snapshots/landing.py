"""The one way in which junction changes the user's files: as a transaction.

Every new file is first written in full, out of sight. Then the plan is saved, and only then are the files put in place,
each by a rename. So after a kill or on a full disk every file is whole, and landing the saved plan completes the work.
"""

import asyncio
import errno
import json
import math
import os
import shutil
import stat
import sys
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from junction import files, process
from junction.git.repository import Repository
from junction.snapshots.merging import Collision, merge
from junction.snapshots.snapshot import Change, Changes, File, decode_changes, mode_of, parents, parents_of_all
from junction.snapshots.store import Store

_turns: dict[Path, asyncio.Lock] = defaultdict(asyncio.Lock)


class Collisions(Exception):
    """Nothing was changed, because these files were changed in the same place by somebody else."""

    def __init__(self, paths: list[str]) -> None:
        super().__init__(paths)
        self.paths = paths


@dataclass(frozen=True)
class Plan:
    changes: Changes
    folders: Mapping[str, int]
    """The folders around those files that are to exist afterwards, with the permissions for one that is made."""

    def save(self, path: Path) -> None:
        files.replace(path, json.dumps(vars(self)))

    @classmethod
    def load(cls, path: Path) -> "Plan":
        stored = json.loads(path.read_bytes())
        return cls(decode_changes(stored["changes"]), stored["folders"])


@asynccontextmanager
async def alone(repository: Repository) -> AsyncIterator[None]:
    """Keep every other landing out of this checkout, whether it is of this run or of another."""
    async with _turns[repository.git_folder]:
        with await files.locked_in_turn(_staging_folder(repository), math.inf):
            yield


async def land(repository: Repository, store: Store, wanted: Plan, saved_at: Path) -> None:
    """Merge the changes into the files as they are now. Raises Collisions.

    The caller holds `alone`. The plan stays at `saved_at` until the caller has recorded the landing.
    """
    staging = _staging_folder(repository)
    try:
        while True:
            workspace = _Workspace(repository.root, store)
            due = await _merge_all(store, workspace, [wanted.changes])
            workspace.check_that_it_can_change(due)
            drafts = await _stage(store, due, staging)
            # Staging can take seconds, in which the user may have saved one of the files.
            if await asyncio.to_thread(workspace.is_as_it_was_read):
                break
        if not saved_at.exists():
            Plan(due, wanted.folders).save(saved_at)
        await process.uninterrupted(asyncio.to_thread(_put_in_place, repository.root, due, drafts, wanted.folders))
    finally:
        files.remove_folder(staging)


async def foresee(repository: Repository, store: Store, rounds: list[Changes]) -> Changes:
    """What these changes, one after the other, would make of the files as they are now. Raises Collisions."""
    return await _merge_all(store, _Workspace(repository.root, store), rounds)


def folders_on_disk(root: Path, paths: Iterable[str]) -> dict[str, int]:
    """The folders around these files that exist, with their permissions."""
    found = {}
    for folder in parents_of_all(paths):
        with suppress(OSError):
            mode = (root / folder).lstat().st_mode
            if stat.S_ISDIR(mode):
                found[folder] = stat.S_IMODE(mode)
    return found


class _Workspace:
    """The user's files, as a landing finds them."""

    def __init__(self, root: Path, store: Store) -> None:
        self._root = root
        self._store = store
        self._seen: dict[str, os.stat_result | None] = {}

    def read(self, path: str, likely: File | None) -> File | None:
        """`likely` is what the file probably holds, which the store then need not copy."""
        found = self._look(path)
        if found is None or not _is_file_or_link(found):
            return None
        borrowable = likely.blob if likely else None
        blob = self._store.add_file(self._root / path, found.st_mode, borrowable)
        return File(mode_of(found.st_mode), blob)

    def has_room_for(self, path: str, deleted: set[str]) -> bool:
        """Whether a file can be put there, without touching anything but what is deleted anyway."""
        for folder in parents(path):
            found = self._look(folder)
            if found and not stat.S_ISDIR(found.st_mode):
                return folder in deleted
        found = self._look(path)
        if found is None or _is_file_or_link(found):
            return True
        return stat.S_ISDIR(found.st_mode) and all(name in deleted for name in self._files_in(path))

    def check_that_it_can_change(self, paths: Iterable[str]) -> None:
        """So that a read-only folder stops a landing before its first file, and not half-way."""
        for path in paths:
            folder = self._nearest_existing_parent(path)
            if folder.is_dir() and not os.access(folder, os.W_OK):
                raise OSError(errno.EACCES, "this folder is read-only", str(folder))

    def is_as_it_was_read(self) -> bool:
        now = _Workspace(self._root, self._store)
        return all(_identity(found) == _identity(now._look(path)) for path, found in self._seen.items())

    def _nearest_existing_parent(self, path: str) -> Path:
        for folder in parents(path):
            if self._look(folder):
                return self._root / folder
        return self._root

    def _look(self, path: str) -> os.stat_result | None:
        """None if nothing is there, or if the way there leads through a link, which could lead out of the workspace."""
        if path not in self._seen:
            folder = path.rpartition("/")[0]
            is_reachable = not folder or self._is_folder(folder)
            self._seen[path] = None
            if is_reachable:
                with suppress(FileNotFoundError):
                    self._seen[path] = (self._root / path).lstat()
        return self._seen[path]

    def _is_folder(self, path: str) -> bool:
        found = self._look(path)
        return found is not None and stat.S_ISDIR(found.st_mode)

    def _files_in(self, folder: str) -> list[str]:
        found = []
        for entry in os.scandir(self._root / folder):
            inner = f"{folder}/{entry.name}"
            if entry.is_dir(follow_symlinks=False):
                found += self._files_in(inner)
            else:
                found.append(inner)
        return found


def _is_file_or_link(found: os.stat_result) -> bool:
    return stat.S_ISREG(found.st_mode) or stat.S_ISLNK(found.st_mode)


def _identity(found: os.stat_result | None) -> object:
    """A value that changes when the file does. For a folder, it only matters that it is there."""
    if found is None:
        return "nothing"
    if stat.S_ISDIR(found.st_mode):
        return "folder"
    return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns


async def _merge_all(store: Store, workspace: _Workspace, rounds: list[Changes]) -> Changes:
    """Merge the changes in memory, and return only those files that come out other than they are."""
    current = await asyncio.to_thread(_read_all, workspace, rounds)
    merged = dict(current)
    collisions = set()
    for changes in rounds:
        for path, change in changes.items():
            try:
                merged[path] = await merge(store, change, merged[path])
            except Collision:
                collisions.add(path)
    deleted = {path for path, file in merged.items() if file is None}
    for path in merged.keys() - deleted:
        if not workspace.has_room_for(path, deleted):
            collisions.add(path)
    if collisions:
        raise Collisions(sorted(collisions))
    return {path: Change(current[path], file) for path, file in merged.items() if file != current[path]}


def _read_all(workspace: _Workspace, rounds: list[Changes]) -> dict[str, File | None]:
    current = {}
    for changes in rounds:
        for path, change in changes.items():
            current[path] = workspace.read(path, change.before)
    return current


async def _stage(store: Store, changes: Changes, staging: Path) -> dict[str, Path]:
    """Write a draft of each file that is to be written, and return where each draft is."""
    files.remove_folder(staging)
    written = {path: change.after for path, change in changes.items() if change.after}
    if not written:
        return {}
    files.make_folder(staging)
    folder = files.make_folder(staging / "files")
    drafts = {path: folder / str(number) for number, path in enumerate(written)}
    by_draft_name = {drafts[path].name: file for path, file in written.items()}
    await store.check_out(by_draft_name, folder, staging / "index")
    await asyncio.to_thread(_sync, [draft for path, draft in drafts.items() if not written[path].is_link])
    return drafts


def _sync(drafts: list[Path]) -> None:
    """Wait for the disk, or a power cut could leave the new name with none of the new bytes."""
    for draft in drafts:
        with suppress(PermissionError), draft.open("rb+") as file:
            os.fsync(file.fileno())


def _put_in_place(root: Path, changes: Changes, drafts: dict[str, Path], folders: Mapping[str, int]) -> None:
    deleted = [path for path, change in changes.items() if change.after is None]
    for path in deleted:
        (root / path).unlink(missing_ok=True)
    for path, draft in drafts.items():
        root.mkdir(parents=True, exist_ok=True)  # An undo may bring back a whole repository inside the workspace.
        for folder in reversed(list(parents(path))):
            _make_folder(root / folder, folders.get(folder))
        place = root / path
        if place.is_dir() and not place.is_symlink():
            for empty, _, _ in os.walk(place, topdown=False):
                Path(empty).rmdir()
        _take_on_owner(draft, place)
        _move(draft, place)
    emptied = parents_of_all(deleted) - folders.keys()
    for folder in sorted(emptied, reverse=True):
        with suppress(OSError):
            (root / folder).rmdir()


def _make_folder(folder: Path, permissions: int | None) -> None:
    with suppress(FileExistsError):
        if permissions:
            folder.mkdir(mode=0o700)
            folder.chmod(permissions | stat.S_IRWXU)
        else:
            folder.mkdir()
        _take_on_owner(folder, folder.parent)


def _take_on_owner(made: Path, place: Path) -> None:
    """Root in a container often works on the files of another user, who must still be able to change them."""
    if sys.platform != "win32" and os.geteuid() == 0:
        with suppress(OSError):
            model = place.lstat() if os.path.lexists(place) else place.parent.stat()
            if (model.st_uid, model.st_gid) != (0, 0):
                os.lchown(made, model.st_uid, model.st_gid)


def _move(draft: Path, place: Path) -> None:
    try:
        draft.replace(place)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        # The git folder is on another disk, and a rename cannot leave its own.
        beside = place.with_name(".junction-draft")
        beside.unlink(missing_ok=True)
        try:
            shutil.copy(draft, beside, follow_symlinks=False)
            beside.replace(place)
        finally:
            beside.unlink(missing_ok=True)


def _staging_folder(repository: Repository) -> Path:
    return repository.git_folder / files.OWN_FOLDER / "landing"
