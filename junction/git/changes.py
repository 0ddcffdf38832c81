"""What has changed in a folder since a task began."""

import asyncio
import os
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import field, replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from junction import files
from junction.files import repository_root
from junction.git import GitError, git
from junction.process import system
from junction.values import frozen

MAX_FILES_OUTSIDE_GIT = 20_000
MAX_LISTED = 200
_NOT_WORK = {files.OWN_FOLDER, ".git", "node_modules", "__pycache__", ".venv"}
_LISTING_LASTS = 20
"""A listing is reused for this many times as long as it took to make.

So thousands of short tasks in a large folder do not spend their time listing.
"""
_SECONDS_TO_LIST_A_FILE = 1e-6
_FIELDS_BEFORE_THE_PATH = {"1": 8, "u": 10, "?": 1}
"""For each kind of entry in git's status: a changed file, one in conflict, and an untracked one."""


@frozen
class Listing:
    """All files or, in a repository, those that differ from the commit."""

    present: frozenset[str] = frozenset()
    missing: frozenset[str] = frozenset()
    new: frozenset[str] = frozenset()
    commit: str | None = None


@frozen
class Changed:
    commits: list[str] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)
    """How each has changed, such as `added`."""

    def lines(self) -> list[str]:
        lines = [f"{how} {path}" for path, how in islice(self.files.items(), MAX_LISTED)]
        if len(self.files) > MAX_LISTED:
            lines.append(f"and {len(self.files) - MAX_LISTED:,} more files")
        return self.commits + lines


@frozen
class Baseline:
    folder: Path
    since_ns: int
    commit: str | None
    listing: Listing | None = None
    """None after a resume. The files' times then say what has changed, but not which were there before."""

    async def changes(self) -> Changed:
        now = await _list(self.folder)
        before = self.listing or replace(now, missing=frozenset())
        commits, committed = await self._commits_until(now.commit)
        changed = Changed(commits)
        for path in sorted(before.present | before.missing | now.present | now.missing | committed):
            try:
                if system.changed_at_ns(self.folder / path) >= self.since_ns:
                    changed.files[path] = self._how_it_changed(path, now)
            except OSError:
                if path not in before.missing:
                    changed.files[path] = "deleted"
        return changed

    def _how_it_changed(self, path: str, now: Listing) -> str:
        if path not in now.new:
            return "modified"
        if self.listing is None:
            return "added or modified"
        if path in self.listing.present:
            return "modified"
        return "added"

    async def _commits_until(self, commit: str | None) -> tuple[list[str], set[str]]:
        """A line for each new commit, oldest first, and the paths that those commits have changed."""
        if not commit or commit == self.commit:
            return [], set()
        span = commit
        if self.commit:
            span = f"{self.commit}..{commit}"
        try:
            log = await git(self.folder, "log", f"-{MAX_LISTED}", "--format=committed %h %s", span)
            names = await git(self.folder, "log", "--format=", "--name-only", "--no-renames", "--relative", "-z", span)
        except GitError:
            return [f"moved HEAD to {commit}"], set()
        lines = log.decode(errors="replace").splitlines()
        lines.reverse()
        paths = {path for path in os.fsdecode(names).split("\0") if path}
        return lines, paths


class _RecentListing(NamedTuple):
    listing: Listing
    good_until: float


class Baselines:
    def __init__(self) -> None:
        self._recent: dict[Path, _RecentListing] = {}
        self._turns: dict[Path, asyncio.Lock] = defaultdict(asyncio.Lock)
        """Tasks that start together share one listing."""

    async def take(self, folder: Path) -> Baseline:
        async with self._turns[folder]:
            began = time.monotonic()
            recent = self._recent.get(folder)
            if recent and began <= recent.good_until:
                listing = recent.listing
            else:
                listing = await _list(folder)
                self._remember(folder, listing, began, took=time.monotonic() - began)
            return Baseline(folder, system.file_clock_ns(), listing.commit, listing)

    def note_as_clean(self, folder: Path, commit: str, file_count: int) -> None:
        """For a new checkout. This lasts about as long as a listing of it would."""
        self._remember(folder, Listing(commit=commit), time.monotonic(), took=file_count * _SECONDS_TO_LIST_A_FILE)

    def _remember(self, folder: Path, listing: Listing, began: float, took: float) -> None:
        self._recent = {other: recent for other, recent in self._recent.items() if began <= recent.good_until}
        self._recent[folder] = _RecentListing(listing, good_until=began + took * _LISTING_LASTS)


async def _list(folder: Path) -> Listing:
    root = repository_root(folder)
    if root:
        with suppress(GitError):
            return await _ask_git(root, folder)
    paths = frozenset(islice(_walk(folder), MAX_FILES_OUTSIDE_GIT))
    return Listing(present=paths, new=paths)


async def _ask_git(root: Path, folder: Path) -> Listing:
    status = await git(
        folder, "status", "--porcelain=v2", "--branch", "--no-ahead-behind", "--no-renames", "-uall", "-z"
    )
    present: set[str] = set()
    missing: set[str] = set()
    new: set[str] = set()
    commit = None
    for entry in os.fsdecode(status).split("\0"):
        kind = entry[:1]
        if entry.startswith("# branch.oid ") and "(initial)" not in entry:
            commit = entry.split()[-1]
        elif kind in _FIELDS_BEFORE_THE_PATH:
            path = entry.split(" ", _FIELDS_BEFORE_THE_PATH[kind])[-1]
            if folder != root:
                path = os.path.relpath(root / path, folder)
            if kind == "1" and "D" in entry[2:4]:
                missing.add(path)
            else:
                present.add(path)
            if entry.startswith(("?", "1 A")):
                new.add(path)
    return Listing(frozenset(present), frozenset(missing), frozenset(new), commit)


def _walk(folder: Path) -> Iterator[str]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if name not in _NOT_WORK)
        prefix = os.path.relpath(parent, folder)
        if prefix == ".":
            yield from names
        else:
            for name in names:
                yield f"{prefix}{os.sep}{name}"
