"""What a worktree held before anybody worked in it, and taking out all that is not exactly that.

It goes by the time of the last change to each inode, which the kernel sets and no program can set back.
"""

import os
import stat
import time
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from junction import files
from junction.snapshots.facts import CHANGED, MODE, Facts, facts_of, facts_of_all
from junction.snapshots.snapshot import parents_of_all

_TOP = ""
_TICK_SECONDS = 0.05
"""A file system whose clock has not moved by then is too coarse to go by."""
_POLL_SECONDS = 0.001
_MOST_NEIGHBOURS = 200
"""Git cannot write a larger folder in one tick of the clock, so nothing relies on the times in it being alike."""
_GET_INODE_FLAGS = 0x80086601
_INDEXED_FOLDER_FLAG = 0x1000
"""Ext4 sets it by itself on a folder that has grown."""


class _Folder(NamedTuple):
    facts: Facts
    traits: object
    """All that can be set on the folder itself. Its times also change with what it holds."""


@dataclass(frozen=True)
class Inventory:
    files: dict[str, Facts] = field(default_factory=dict)
    folders: Mapping[str, _Folder] = field(default_factory=dict)

    @property
    def permissions(self) -> dict[str, int]:
        return {path: stat.S_IMODE(folder.facts[MODE]) for path, folder in self.folders.items() if path != _TOP}

    def completed(self, tree: Path, paths: Collection[str]) -> "Inventory":
        """After a checkout has added what was missing of these files, which are all that the tree now has."""
        found = self.files | facts_of_all(tree, [path for path in paths if path not in self.files])
        if len(found) > len(paths):
            found = {path: found[path] for path in paths if path in found}
        folders = {}
        for folder in (_TOP, *parents_of_all(found)):
            place = f"{tree}/{folder}"
            facts = facts_of(os.lstat(place))
            known = self.folders.get(folder)
            if known is None or known.facts != facts:
                known = _Folder(facts, _traits(place))
            folders[folder] = known
        return Inventory(found, folders)

    def will_show_changes(self, tree: Path) -> bool:
        """Wait until a change would get a later time than anything here has. False if the file system gives none."""
        everything = [*self.files.values(), *(folder.facts for folder in self.folders.values())]
        latest_ns = max(facts[CHANGED] for facts in everything)
        probe = tree / ".git/config"
        before = probe.stat()
        latest_ns = max(latest_ns, before.st_ctime_ns)
        give_up_at = time.monotonic() + _TICK_SECONDS
        while True:
            is_the_last_try = time.monotonic() > give_up_at
            os.utime(probe, ns=(before.st_atime_ns, before.st_mtime_ns))
            if probe.stat().st_ctime_ns > latest_ns:
                return True
            if is_the_last_try:
                return False
            time.sleep(_POLL_SECONDS)

    def strip(self, tree: Path, outdated: Iterable[str]) -> "Inventory":
        """Leave only the untouched files that are not outdated, and return what is left. Raises OSError."""
        wanted = dict(self.files)
        for path in outdated:
            wanted.pop(path, None)
        left: dict[str, Facts] = {}
        self._strip_folder(str(tree), _TOP, wanted, left)
        for path in _neighbours(self.files.keys() - left.keys(), left):
            (tree / path).unlink()
            del left[path]
        return Inventory(left, self.folders)

    def _strip_folder(self, place: str, folder: str, wanted: dict[str, Facts], left: dict[str, Facts]) -> None:
        """What stays is added to `left`. A folder in which nothing stays is removed too."""
        count_before = len(left)
        if self._is_itself_untouched(place, self.folders[folder]):
            prefix = f"{folder}/".removeprefix("/")
            for name, facts in _listing(place):
                path = prefix + name
                if wanted.get(path) == facts:
                    left[path] = facts
                elif path in self.folders:
                    self._strip_folder(f"{place}/{name}", path, wanted, left)
                else:
                    _remove(Path(place, name))
        if len(left) == count_before:
            _remove(Path(place))

    @staticmethod
    def _is_itself_untouched(place: str, known: _Folder) -> bool:
        found = os.lstat(place)
        if facts_of(found) == known.facts:
            return True
        if found.st_mode != known.facts[MODE] or _traits(place) != known.traits:
            return False
        os.utime(place)  # The task may have given it any time.
        return True


def _neighbours(rewritten: Iterable[str], kept: Iterable[str]) -> list[str]:
    """The kept files that are to be written again too, so that those of a folder have one time, as in a new checkout.

    Otherwise make would build a committed `parser.c` again, because an earlier task had edited `grammar.y`.
    """
    by_folder: dict[str, list[str]] = {path.rpartition("/")[0]: [] for path in rewritten}
    for path in kept:
        folder = path.rpartition("/")[0]
        if folder in by_folder:
            by_folder[folder].append(path)
    return [path for paths in by_folder.values() if len(paths) <= _MOST_NEIGHBOURS for path in paths]


def _listing(folder: str) -> list[tuple[str, Facts]]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        return [(entry.name, facts_of(entry.stat(follow_symlinks=False))) for entry in os.scandir(descriptor)]
    finally:
        os.close(descriptor)


def _traits(folder: str) -> object:
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        found = os.fstat(descriptor)
        attributes = {}
        flags = 0
        # Not every file system has these. Access lists are among the attributes.
        with suppress(OSError):
            for name in os.listxattr(descriptor):
                attributes[name] = os.getxattr(descriptor, name)
        with suppress(OSError):
            answer = fcntl.ioctl(descriptor, _GET_INODE_FLAGS, bytes(8))
            flags = int.from_bytes(answer[:4], "little") & ~_INDEXED_FOLDER_FLAG
        return found.st_dev, found.st_ino, found.st_uid, found.st_gid, attributes, flags
    finally:
        os.close(descriptor)


def _remove(path: Path) -> None:
    """It follows no link, and changes no file, which may be a hard link to one of the user's."""
    with suppress(FileNotFoundError):
        if not stat.S_ISDIR(path.lstat().st_mode):
            path.unlink()
            return
        files.remove_folder(path)
        path.rmdir()  # It says why, if the folder is still there.
