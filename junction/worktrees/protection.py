"""Keeping a task from taking back what the user had not committed, which is all that `git checkout main` does to it."""

import os
import re
import stat
from collections.abc import Collection, Container, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from junction import scratch
from junction.git import GitError, as_input, names
from junction.git.repository import Repository
from junction.snapshots.log import UsersVersion
from junction.snapshots.merging import Collision, is_binary, line_end, with_line_end
from junction.snapshots.snapshot import Change, File
from junction.snapshots.store import Store
from junction.worktrees.checkouts import Checkouts
from junction.worktrees.edits import Versions, builds_on, keep_users_edits, with_users_line_ends

_CONFLICT_MARKERS = re.compile(rb"(?m)^<{7} [^\0]*^>{7} ")
_MOST_CHARACTERS_OF_PATHS = 8000
"""So many fit on any command line. For more, the whole commit is listed."""
_READ_BITS = 0o444
_EXECUTE_BITS = 0o111
_UMASK = os.umask(0o077)
os.umask(_UMASK)


@dataclass(frozen=True)
class Committed:
    file: File
    """The file as git would check it out."""
    blob: str
    """Its bytes as the commit has them, before any filter."""

    def has_the_bytes_of(self, other: File) -> bool:
        return other.blob in (self.file.blob, self.blob)


async def read_committed(
    repository: Repository, store: Store, versions: Mapping[str, UsersVersion]
) -> dict[str, Committed]:
    """The committed version of each of the files that its commit has."""
    committed: dict[str, Committed] = {}
    for head in {version.head for version in versions.values() if version.head}:
        paths = {path for path, version in versions.items() if version.head == head}
        # If the commit has gone since, all these files count as never committed.
        asking = ["--literal-pathspecs", "ls-tree", "-r", "-z", head]
        if sum(map(len, paths)) <= _MOST_CHARACTERS_OF_PATHS:
            asking += ["--", *paths]
        listing = names(await repository.git(*asking, fine=[128]))
        entries = []
        for entry in listing:
            facts, _, path = entry.partition("\t")
            if path in paths and " blob " in facts:
                entries.append(entry)
        committed |= await _check_out(repository, store, entries)
    return committed


@dataclass
class Protection:
    """Protects the user's uncommitted work in one file that a task has changed."""

    store: Store
    users: File | None
    committed: Committed | None
    started_over: bool
    """The task worked from the committed text, and not from what it was given."""
    by_git: Checkouts
    was_written: bool
    """Somebody has written the file since the worktree was made. If not, only its mode has changed."""
    moved: Container[str]
    """The blobs of the files that the task has made."""
    has_left_alone: bool = field(default=False, init=False)
    has_replaced: bool = field(default=False, init=False)
    """The task has replaced lines of the user's with others of its own."""

    async def apply(self, change: Change) -> File | None:
        """What may land in place of the task's result. Raises Collision."""
        given, result = change
        if result is None:
            if given and await self._would_lose_work(given):
                self.has_left_alone = True
                return given
            return None
        if given is None and self.committed and self.committed.has_the_bytes_of(result):
            # The user has deleted it, or an earlier task has moved it away with their edits.
            if self.users and self.committed.has_the_bytes_of(self.users):
                return result
            self.has_left_alone = True
            return self.users
        if given is None and self.started_over and self.committed:
            given = self.users
        if given is None:
            return result
        if given.is_link or result.is_link:
            if self._is_taken_back(result):
                self.has_left_alone = True
                return given
            return result
        return File(self._mode(given, result), await self._blob(given, result))

    def _is_taken_back(self, result: File) -> bool:
        if self.users is None or self.committed is None:
            return False
        return self.committed.has_the_bytes_of(result) and self.users.blob != result.blob

    async def _would_lose_work(self, given: File) -> bool:
        if self.users is None:
            return False
        if self.committed is None:
            return True
        if self.committed.has_the_bytes_of(self.users) or given.blob in self.moved:
            return False
        users = await self.store.read(self.users.blob)
        committed = await self.store.read(self.committed.file.blob)
        return with_line_end(users, b"\n") != with_line_end(committed, b"\n")

    def _mode(self, given: File, result: File) -> int:
        """Git and some editors write a file anew, with the default permissions. That is no change of the task's."""
        has_the_default = stat.S_IMODE(result.mode) in (0o666 & ~_UMASK, 0o777 & ~_UMASK)
        if result.is_executable != given.is_executable and self._is_the_committed_mode(result):
            self.has_left_alone = True
            return given.mode
        if not (has_the_default and self.was_written):
            return result.mode
        if result.is_executable == given.is_executable:
            return given.mode
        if result.is_executable:
            execute_bits_of_readers = (given.mode & _READ_BITS) >> 2
            return given.mode | execute_bits_of_readers
        return given.mode & ~_EXECUTE_BITS

    def _is_the_committed_mode(self, result: File) -> bool:
        """Whether the result has the commit's executable bit, where the user has changed that."""
        if self.users is None or self.committed is None:
            return False
        is_committed = result.is_executable == self.committed.file.is_executable
        return is_committed and result.is_executable != self.users.is_executable

    async def _blob(self, given: File, result: File) -> str:
        if self.users is None or self.users.is_link or given.blob == result.blob:
            return result.blob
        if self.committed is None:
            self.has_replaced = not builds_on(await self.store.read(given.blob), await self.store.read(result.blob))
            if self.has_replaced and self.started_over:
                raise Collision
            return result.blob
        if self.users.blob == self.committed.file.blob:
            return result.blob
        versions = Versions(
            committed=await self.store.read(self.committed.file.blob),
            users=await self.store.read(self.users.blob),
            given=await self.store.read(given.blob),
            result=await self.store.read(result.blob),
        )
        if not any(map(is_binary, versions)):
            return self.store.add_bytes(await self._text(versions))
        if self._is_taken_back(result):
            self.has_left_alone = True
            return given.blob
        if self.started_over:
            raise Collision
        return result.blob

    async def _text(self, versions: Versions) -> bytes:
        # What a merge has left is not the user's work, and resolving it takes lines out.
        if _CONFLICT_MARKERS.search(versions.given) and not self.started_over:
            return versions.result
        versions = self._with_one_line_end(versions)
        kept = await keep_users_edits(self.store, versions, started_over=self.started_over)
        if kept.has_replaced and not self.by_git.are_known:
            kept = await keep_users_edits(self.store, versions, started_over=True)
        self.has_replaced = kept.has_replaced
        if kept.content != versions.result:
            self.has_left_alone = True
        return kept.content

    def _with_one_line_end(self, versions: Versions) -> Versions:
        """Give the versions the same line ends, so that their lines can be compared.

        The file keeps the user's, unless it was surely the task that changed them.
        """
        users_end = line_end(versions.users)
        if line_end(versions.given) != users_end:
            return versions
        if users_end is None:
            return with_users_line_ends(versions, in_the_result=self.by_git.were_made)
        # The first line tells, since a program may have appended others with line ends of its own.
        first_line = versions.result[: versions.result.find(b"\n") + 1]
        results_end = line_end(first_line)
        if results_end and results_end != users_end:
            ending = users_end if self.by_git.were_made else results_end
            return Versions(*(with_line_end(version, ending) for version in versions))
        return versions._replace(committed=with_line_end(versions.committed, users_end))


async def _check_out(repository: Repository, store: Store, entries: Collection[str]) -> dict[str, Committed]:
    if not entries:
        return {}
    committed = {}
    with scratch.folder(store.folder) as folder:
        index = folder / "index"
        await repository.git("update-index", "-z", "--index-info", index=index, stdin=as_input(entries))
        with suppress(GitError):  # A filter that fails leaves the bytes of the commit to go by.
            await repository.git("checkout-index", "--all", f"--prefix={folder}/files/", index=index)
        for entry in entries:
            facts, _, path = entry.partition("\t")
            mode, _, blob = facts.split()
            filtered_blob = _add(store, folder / "files" / path, blob)
            committed[path] = Committed(File(int(mode, 8), filtered_blob), blob)
    return committed


def _add(store: Store, path: Path, unfiltered: str) -> str:
    try:
        return store.add_file(path, path.lstat().st_mode, unfiltered)
    except FileNotFoundError:
        return unfiltered
