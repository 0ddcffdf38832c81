"""The files that `worktrees: {copy, setup}` has put into a worktree. They are no part of the work done there."""

import hashlib
import json
import os
import re
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from junction import files
from junction.snapshots.facts import MODIFIED, SIZE, facts_of_all

Stamps = dict[str, list[int]]
"""By a file's path in the tree, its size and time. Whoever writes the file changes these."""

_SECOND_NS = 10**9
_RECORD = "prepared.json"
_NEVER_COPIED = frozenset({".git", files.OWN_FOLDER})
_INSTALLED = re.compile(r"(?:^|/)(?:node_modules|site-packages|target|__pycache__)/")
_DIGEST_OF_NOTHING = hashlib.sha256().hexdigest()


@dataclass
class Prepared:
    tree: Path
    copied: set[str] = field(default_factory=set)
    stamps: Stamps = field(default_factory=dict)
    """That of a file which `setup` has deleted is empty."""
    digests: dict[str, str] = field(default_factory=dict)
    """Of those files' bytes, since `git stash` and its like write a file anew without changing it."""

    @classmethod
    def load(cls, tree: Path, records: Path) -> "Prepared":
        if not (records / _RECORD).exists():
            return cls(tree)
        stored = json.loads((records / _RECORD).read_bytes())
        return cls(tree, set(stored["copied"]), stored["stamps"], stored["digests"])

    def save(self, records: Path) -> None:
        stored = {"copied": sorted(self.copied), "stamps": self.stamps, "digests": self.digests}
        files.replace(records / _RECORD, json.dumps(stored))

    def is_untouched(self, path: str) -> bool:
        """Whether the file is as the preparation made it."""
        if path not in self.stamps:
            return False
        if self.stamps[path] == _stamp(self.tree / path):
            return True
        return path in self.digests and self.digests[path] == _digest(self.tree / path)

    def stays_behind(self, path: str) -> bool:
        """A copied file may hold secrets, so it is not delivered even if the work has changed or renamed it."""
        if path in self.copied or self.is_untouched(path):
            return True
        return bool(self._copied_digests) and _digest(self.tree / path) in self._copied_digests

    @cached_property
    def _copied_digests(self) -> set[str]:
        return {self.digests[path] for path in self.copied & self.digests.keys()} - {_DIGEST_OF_NOTHING}

    def copy(self, patterns: Iterable[str], source: Path, root: Path, present: Stamps) -> None:
        """The patterns start at `source`, in the repository at `root`. What the tree has already stays as it is."""
        oldest_ns = min((modified_ns for _, modified_ns in present.values()), default=time.time_ns())
        for original in _matching_files(patterns, source):
            path = original.relative_to(root).as_posix()
            copy = self.tree / path
            if os.path.lexists(copy) or not copy.parent.resolve().is_relative_to(self.tree.resolve()):
                continue
            copy.parent.mkdir(parents=True, exist_ok=True)
            # Through a link to a file, the work could change the user's.
            shutil.copy2(original, copy, follow_symlinks=original.is_file())
            # It was built from other files than the tree's, so a tool such as make must not take it for current.
            if copy.lstat().st_mtime_ns >= oldest_ns and not copy.is_symlink():
                os.utime(copy, ns=(oldest_ns - _SECOND_NS, oldest_ns - _SECOND_NS))
            self.copied.add(path)

    def note_changes_since(self, before: Stamps) -> None:
        now = stamps_of(self.tree)
        for path in before.keys() | now.keys():
            if now.get(path) != before.get(path):
                self.stamps[path] = now.get(path, [])
        # Installed dependencies are too many to read, and git leaves them alone.
        for path in self.stamps:
            digest = None if _INSTALLED.search(path) else _digest(self.tree / path)
            if digest:
                self.digests[path] = digest


def stamps_of(tree: Path) -> Stamps:
    found = facts_of_all(tree, list(_names_in(tree, "")))
    return {path: [facts[SIZE], facts[MODIFIED]] for path, facts in found.items()}


def _stamp(path: Path) -> list[int]:
    with suppress(OSError):
        status = path.lstat()
        return [status.st_size, status.st_mtime_ns]
    return []


def _digest(path: Path) -> str | None:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return None


def _matching_files(patterns: Iterable[str], source: Path) -> Iterator[Path]:
    for pattern in patterns:
        for found in source.glob(pattern):
            if not _NEVER_COPIED.isdisjoint(found.relative_to(source).parts):
                continue
            if found.is_dir():
                yield from map(found.joinpath, _names_in(found, ""))
            elif found.is_file():
                yield found


def _names_in(top: Path, prefix: str) -> Iterator[str]:
    """The paths of the files, from the top. Links count as files, and are not followed."""
    for entry in os.scandir(f"{top}/{prefix}"):
        if entry.name in _NEVER_COPIED:
            continue
        if entry.is_dir(follow_symlinks=False):
            yield from _names_in(top, f"{prefix}{entry.name}/")
        elif entry.is_symlink() or entry.is_file():
            yield prefix + entry.name
