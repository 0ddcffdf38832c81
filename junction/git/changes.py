"""What has changed in a folder since a task began."""

import asyncio
import os
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from junction import files
from junction.files import repository_root
from junction.git import GitError, git
from junction.process import system

MAX_FILES_OUTSIDE_GIT = 20_000
MAX_LISTED = 200
_NOT_WORK = {files.OWN_FOLDER, ".git", "node_modules", "__pycache__", ".venv"}
_LISTING_LASTS = 20
"""Times as long as it took to make. So thousands of short tasks in a large folder do not spend their time listing."""


@dataclass(frozen=True)
class Listing:
    """All files or, in a repository, those that differ from the commit."""

    present: frozenset[str] = frozenset()
    missing: frozenset[str] = frozenset()
    new: frozenset[str] = frozenset()
    commit: str | None = None


@dataclass(frozen=True)
class Baseline:
    folder: Path
    since_ns: int
    commit: str | None
    listing: Listing | None = None
    """None after a resume. The files' times then say what has changed, but not which were there before."""

    async def changes(self) -> list[str]:
        """One line for each commit and each file."""
        now = await _list(self.folder)
        before = self.listing or replace(now, missing=frozenset())
        commits, committed = await self._commits_until(now.commit)
        lines = []
        for path in sorted(before.present | before.missing | now.present | now.missing | committed):
            try:
                if system.changed_at_ns(self.folder / path) >= self.since_ns:
                    is_new = path in now.new and (self.listing is None or path not in before.present)
                    how = "modified" if not is_new else "added" if self.listing else "added or modified"
                    lines.append(f"{how} {path}")
            except OSError:
                lines += [] if path in before.missing else [f"deleted {path}"]
        more = [f"and {len(lines) - MAX_LISTED:,} more files"] if len(lines) > MAX_LISTED else []
        return commits + lines[:MAX_LISTED] + more

    async def _commits_until(self, commit: str | None) -> tuple[list[str], set[str]]:
        if not commit or commit == self.commit:
            return [], set()
        span = f"{self.commit}..{commit}" if self.commit else commit
        try:
            log = await git(self.folder, "log", f"-{MAX_LISTED}", "--format=committed %h %s", span)
            names = await git(self.folder, "log", "--format=", "--name-only", "--no-renames", "--relative", "-z", span)
        except GitError:
            return [f"moved HEAD to {commit}"], set()
        return log.decode(errors="replace").splitlines()[::-1], set(filter(None, os.fsdecode(names).split("\0")))


class Baselines:
    def __init__(self) -> None:
        self._latest: tuple[Path, Listing, float] | None = None
        self._turns: dict[Path, asyncio.Lock] = defaultdict(asyncio.Lock)
        """Tasks that start together share one listing."""

    async def take(self, folder: Path) -> Baseline:
        async with self._turns[folder]:
            began = time.monotonic()
            if self._latest is None or self._latest[0] != folder or began > self._latest[2]:
                listing = await _list(folder)
                self._latest = folder, listing, began + (time.monotonic() - began) * _LISTING_LASTS
            return Baseline(folder, system.file_clock_ns(), self._latest[1].commit, self._latest[1])


async def _list(folder: Path) -> Listing:
    if root := repository_root(folder):
        with suppress(GitError):
            return await _ask_git(root, folder)
    paths = frozenset(islice(_walk(folder), MAX_FILES_OUTSIDE_GIT))
    return Listing(present=paths, new=paths)


async def _ask_git(root: Path, folder: Path) -> Listing:
    status = await git(
        folder, "status", "--porcelain=v2", "--branch", "--no-ahead-behind", "--no-renames", "-uall", "-z"
    )
    present, missing, new, commit = set[str](), set[str](), set[str](), None
    for entry in os.fsdecode(status).split("\0"):
        if entry.startswith("# branch.oid ") and "(initial)" not in entry:
            commit = entry.split()[-1]
        elif fields := {"1": 8, "u": 10, "?": 1}.get(entry[:1]):
            path = entry.split(" ", fields)[-1]
            path = path if folder == root else os.path.relpath(root / path, folder)
            (missing if entry[0] == "1" and "D" in entry[2:4] else present).add(path)
            if entry.startswith(("?", "1 A")):
                new.add(path)
    return Listing(frozenset(present), frozenset(missing), frozenset(new), commit)


def _walk(folder: Path) -> Iterator[str]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if name not in _NOT_WORK)
        prefix = os.path.relpath(parent, folder)
        yield from (name if prefix == "." else f"{prefix}{os.sep}{name}" for name in names)
