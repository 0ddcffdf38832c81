"""What a folder held at one moment, and how two such moments differ. Paths start at the root, with `/`."""

import json
import os
import stat
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

USUAL_MODE = stat.S_IFREG | 0o644
_LINK_MODE = stat.S_IFLNK | 0o777


class File(NamedTuple):
    mode: int
    blob: str
    """The id of its bytes in a store. A symbolic link's bytes are its target."""

    @property
    def is_link(self) -> bool:
        return stat.S_ISLNK(self.mode)

    @property
    def is_executable(self) -> bool:
        return not self.is_link and bool(self.mode & stat.S_IXUSR)

    @property
    def git_mode(self) -> str:
        if self.is_link:
            return "120000"
        if self.is_executable:
            return "100755"
        return "100644"


class Change(NamedTuple):
    """None is a file that does not exist."""

    before: File | None
    after: File | None

    def reversed(self) -> "Change":
        return Change(self.after, self.before)


Changes = dict[str, Change]


@dataclass
class Snapshot:
    # Two mappings and no `File` for each path, because making 50,000 of those takes as long as `git status`.
    blobs: dict[str, str] = field(default_factory=dict)
    modes: dict[str, int] = field(default_factory=dict)
    """The modes of those files whose mode is not the usual one."""
    folders: dict[str, int] = field(default_factory=dict)
    """The permissions of the folders that hold its files."""
    left_out: dict[str, str] = field(default_factory=dict)
    """Files and folders that it does not cover, each as `ignored`, `large`, `unreadable` or `repository`."""

    def get(self, path: str) -> File | None:
        blob = self.blobs.get(path)
        if blob is None:
            return None
        return File(self.modes.get(path, USUAL_MODE), blob)

    def set(self, path: str, file: File | None) -> None:
        self.modes.pop(path, None)
        if file is None:
            self.blobs.pop(path, None)
            return
        self.blobs[path] = file.blob
        if file.mode != USUAL_MODE:
            self.modes[path] = file.mode

    def apply(self, changes: Changes) -> None:
        for path, change in changes.items():
            self.set(path, change.after)

    def files(self, paths: Iterable[str]) -> dict[str, File]:
        return {path: File(self.modes.get(path, USUAL_MODE), self.blobs[path]) for path in paths}

    def left_out_as(self, reason: str) -> list[str]:
        return [path for path, own in self.left_out.items() if own == reason]

    def changes_to(self, later: "Snapshot") -> Changes:
        differing = _differing(self.blobs, later.blobs) | _differing(self.modes, later.modes)
        unknown = frozenset(later.left_out_as("unreadable"))
        known = (path for path in sorted(differing) if not is_inside(path, unknown))
        return {path: Change(self.get(path), later.get(path)) for path in known}

    def folders_around(self, paths: Iterable[str]) -> dict[str, int]:
        return {folder: self.folders[folder] for folder in parents_of_all(paths) if folder in self.folders}

    def encode(self) -> bytes:
        """A line of JSON, a line of ids, and the paths. JSON for those two would take several times as long."""
        rest = json.dumps({"modes": self.modes, "folders": self.folders, "left_out": self.left_out})
        ids = " ".join(self.blobs.values())
        paths = "\0".join(self.blobs)
        return os.fsencode(f"{rest}\n{ids}\n{paths}")

    @classmethod
    def decode(cls, content: bytes) -> "Snapshot":
        rest, ids, paths = os.fsdecode(content).split("\n", 2)
        blobs = dict(zip(paths.split("\0"), ids.split(), strict=False))
        return cls(blobs, **json.loads(rest))


def mode_of(st_mode: int) -> int:
    """A link's permissions differ between systems, and mean nothing."""
    if stat.S_ISLNK(st_mode):
        return _LINK_MODE
    return st_mode


def parents(path: str) -> Iterator[str]:
    """The folders around a path, innermost first, without the root."""
    folder = path.rpartition("/")[0]
    while folder:
        yield folder
        folder = folder.rpartition("/")[0]


def parents_of_all(paths: Iterable[str]) -> set[str]:
    innermost = {path.rpartition("/")[0] for path in paths} - {""}
    return innermost.union(*map(parents, innermost))


def is_inside(path: str, places: Container[str]) -> bool:
    """Whether the path is one of the places, or lies in one."""
    return path in places or any(folder in places for folder in parents(path))


def decode_changes(stored: dict[str, Any]) -> Changes:
    """Read changes back from JSON, which has made a list of each tuple."""
    return {path: Change(_decode_file(before), _decode_file(after)) for path, (before, after) in stored.items()}


def _decode_file(stored: list[Any] | None) -> File | None:
    if stored is None:
        return None
    return File(*stored)


def _differing(one: dict[str, Any], other: dict[str, Any]) -> frozenset[str]:
    if one == other:
        return frozenset()
    changed = frozenset(path for path, value in one.items() if other.get(path) != value)
    return changed | (other.keys() - one.keys())
