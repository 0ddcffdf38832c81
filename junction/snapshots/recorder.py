"""Keeping one repository's log: what changes between two snapshots is the run's or the user's."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from junction.git import GitError
from junction.process import system
from junction.snapshots.log import Author, Entry, SnapshotLog, UsersVersion
from junction.snapshots.scanner import Scanner
from junction.snapshots.snapshot import Changes, Snapshot

LARGEST_FILE_BYTES = 64 * 2**20
"""A larger one is covered only if git has its very bytes, or it was covered before it grew."""

Keys = tuple[str, ...]


class Recorder:
    def __init__(self, log: SnapshotLog) -> None:
        self.log = log
        self.latest = log.latest() if log.about else Snapshot()
        """As far as the log goes."""
        self._scanner = Scanner(log.repository, log.store, self.latest, size_limit=LARGEST_FILE_BYTES)

    async def begin(self, place: str) -> None:
        self.latest, head = await asyncio.gather(self._first_look(), self.log.repository.head())
        self.log.begin(place, self.latest, head)

    async def resume(self) -> None:
        await self._note(await self._first_look(), lambda path: ())
        self.log.save(self.latest)

    async def record(self, keys_of: Callable[[str], Keys]) -> None:
        """`keys_of` names the steps that may have changed a file. With none, it was the user."""
        await self._note(await self._scanner.scan(), keys_of)

    async def record_after_death(self, keys: Keys, died_at_ns: int) -> None:
        """There was no snapshot at that moment, so the files' times must tell."""
        await self._note(await self._first_look(), lambda path: keys if self._changed_at_ns(path) <= died_at_ns else ())

    async def peek(self) -> Changes:
        """What a live run has changed since its last snapshot."""
        return self.latest.changes_to(await self._first_look())

    def users_version(self, path: str) -> UsersVersion | None:
        return self.log.users_version(path, self.latest)

    async def _first_look(self) -> Snapshot:
        with suppress(GitError):  # A broken filter or index is no reason to go without.
            snapshot, _ = await self._scanner.scan_with_git()
            return snapshot
        return await self._scanner.scan()

    async def _note(self, now: Snapshot, keys_of: Callable[[str], Keys]) -> None:
        by_keys: dict[Keys, Changes] = {}
        for path, change in self.latest.changes_to(now).items():
            by_keys.setdefault(keys_of(path), {})[path] = change
        for keys, changes in by_keys.items():
            author: Author = "run" if keys else "user"
            head = None if keys else await self.log.repository.head()
            self.log.append(Entry(author, changes, self.latest.folders_around(changes), keys, head))
            _apply(changes, self.latest)  # In case the next entry does not fit on the disk.
        self.latest = now

    def _changed_at_ns(self, path: str) -> int:
        with suppress(OSError):
            return system.changed_at_ns(self.log.repository.root / path)
        return 0  # A deleted file has no time. As the run's, it can at least be brought back.


def _apply(changes: Changes, snapshot: Snapshot) -> None:
    for path, change in changes.items():
        snapshot.set(path, change.after)
