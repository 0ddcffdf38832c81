"""Keeping one repository's log: what changes between two snapshots is the run's or the user's."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from junction.git import GitError
from junction.process import system
from junction.snapshots.facts import Facts
from junction.snapshots.log import Entry, SnapshotLog, UsersVersion
from junction.snapshots.scanner import Scanner
from junction.snapshots.snapshot import Changes, Snapshot

LARGEST_FILE_BYTES = 64 * 2**20
"""A larger one is covered only if git has its very bytes, or it was covered before it grew."""

Keys = tuple[str, ...]


@dataclass(frozen=True)
class Written:
    """What junction has just put into a folder, which it therefore need not look at."""

    snapshot: Snapshot
    facts: dict[str, Facts]
    head: str
    skipped: frozenset[str]


class Recorder:
    def __init__(self, log: SnapshotLog) -> None:
        self.log = log
        saved = log.latest()
        self.has_a_snapshot = saved is not None
        self.latest = saved or Snapshot()
        """The files as they were after the log's last entry."""
        self._scanner = self._scanner_from(self.latest)
        self._skipped: frozenset[str] = frozenset()
        self.for_worktrees = Scanner(log.repository, log.store)
        """A worktree gets files of any size, and none that the user has ignored meanwhile."""

    async def begin(self, place: str) -> None:
        began_ns = system.file_clock_ns()
        self.latest, head = await asyncio.gather(self._look_afresh(), self.log.repository.head())
        self.log.begin(place, self.latest, head, began_ns)

    async def begin_with(self, place: str, written: Written) -> None:
        """In place of `begin`, for a worktree in which nothing has run."""
        self.latest = written.snapshot
        self._skipped = written.skipped
        self._scanner = self._scanner_from(self.latest)
        await self._scanner.trust(written.facts)
        self.log.begin(place, self.latest, written.head, system.file_clock_ns())

    async def resume(self) -> None:
        now = await self._look_afresh()
        if self.has_a_snapshot:
            await self._note(now, lambda path: ())
        self.latest = now
        self.log.save(now)

    async def record(self, keys_of: Callable[[str], Keys]) -> None:
        """`keys_of` names the steps that may have changed a file. With none, it was the user."""
        await self._note(await self._scanner.scan(), keys_of)

    async def record_after_death(self, keys: Keys, died_at_ns: int, *, was_seen: bool) -> None:
        """There was no snapshot at that moment, so the files' times must tell."""

        def keys_of(path: str) -> Keys:
            if self._changed_at_ns(path) <= died_at_ns:
                return keys
            return ()

        now = await self._first_look()
        await self._note(now, keys_of, is_guessed=bool(keys) and not was_seen)

    async def peek(self) -> Changes:
        """What a live run has changed since its last snapshot."""
        if not self.has_a_snapshot:
            return {}
        return self.latest.changes_to(await self._first_look())

    def users_version(self, path: str) -> UsersVersion | None:
        return self.log.users_version(path, self.latest)

    def _scanner_from(self, latest: Snapshot) -> Scanner:
        return Scanner(self.log.repository, self.log.store, latest, size_limit=LARGEST_FILE_BYTES)

    async def _look_afresh(self) -> Snapshot:
        """The user decides anew what is left out, as a run must not."""
        self._scanner = self._scanner_from(replace(self.latest, left_out={}))
        return await self._first_look(lists_ignored=True)

    async def _first_look(self, *, lists_ignored: bool = False) -> Snapshot:
        with suppress(GitError):  # A broken filter or index is no reason to go without.
            snapshot, index = await self._scanner.scan_with_git()
            self._skipped = index.skipped
            return snapshot
        if lists_ignored:
            self._scanner.latest.left_out = dict.fromkeys(await self._scanner.list_ignored(), "ignored")
        return await self._scanner.scan()

    async def _note(self, now: Snapshot, keys_of: Callable[[str], Keys], *, is_guessed: bool = False) -> None:
        """Log what has changed since the latest snapshot, with one entry for each author."""
        by_keys: dict[Keys, Changes] = {}
        for path, change in self.latest.changes_to(now).items():
            by_keys.setdefault(keys_of(path), {})[path] = change
        for keys, changes in by_keys.items():
            folders = self.latest.folders_around(changes)
            if keys:
                sparse = [path for path in self._skipped & changes.keys() if changes[path].before is None]
                self.log.append(Entry("run", changes, folders, keys, sparse=sparse))
            else:
                head = await self.log.repository.head()
                self.log.append(Entry("user", changes, folders, head=head, is_guessed=is_guessed))
            self.latest.apply(changes)  # In case the next entry does not fit on the disk.
        self.latest = now

    def _changed_at_ns(self, path: str) -> int:
        with suppress(OSError):
            return system.changed_at_ns(self.log.repository.root / path)
        return 0  # A deleted file has no time. As the run's, it can at least be brought back.
