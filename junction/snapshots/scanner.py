"""Taking snapshots of a folder. A file is read only if neither git nor the last snapshot already knows its bytes."""

import asyncio
import os
import stat
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from operator import attrgetter
from pathlib import Path

from junction import files
from junction.git import GitError, names
from junction.git.repository import Repository
from junction.snapshots.index import Conversions, Index, Status
from junction.snapshots.snapshot import USUAL_MODE, Snapshot, is_inside, mode_of, parents
from junction.snapshots.store import Store

Facts = tuple[int, int, int, int, int]
"""What the system says of a file. Whoever changes the file changes these. A named tuple would be too slow."""
_facts_of = attrgetter("st_mode", "st_size", "st_ctime_ns", "st_mtime_ns", "st_ino")
_MODE, _SIZE, _CHANGED = range(3)
_UNREADABLE = (USUAL_MODE, -1, 0, 0, 0)
"""The attempt to read such a file will tell what is wrong."""


class Scanner:
    def __init__(
        self,
        repository: Repository,
        store: Store,
        latest: Snapshot | None = None,
        *,
        folder: Path | None = None,
        size_limit: int = sys.maxsize,
    ) -> None:
        """`folder` is a worktree, if it is not the repository's own files that are looked at.

        A file that is in `latest` stays covered, though it be ignored or untracked since. What that leaves out stays
        out, or a file that is no longer ignored would pass for a new one.
        """
        self.latest = latest or Snapshot()
        self._repository = repository
        self._store = store
        self._size_limit = size_limit
        self._folder = folder or repository.root
        self._facts: dict[str, Facts] = {}
        self._looked_at_ns = 0
        self._borrowable = self.latest.blobs if folder else {}
        """Ids that the store can already give the bytes of."""

    async def scan_with_git(self) -> tuple[Snapshot, Index]:
        """Git's word is taken for the files that it knows, which makes this the quick way to begin."""
        began_ns = self._file_time_ns()
        asking = asyncio.create_task(Status.read(self._repository))
        try:
            index = await Index.read(self._repository)
            (facts, folders), conversions, status = await asyncio.gather(
                asyncio.to_thread(self._look, index.blobs), Conversions.read(self._repository, index), asking
            )
        finally:
            asking.cancel()
            await asyncio.gather(asking, return_exceptions=True)
        if self._index_has_changed_since(began_ns):
            doubted = set(facts)  # Git's answers may be of two moments.
        else:
            doubted = {*status.differing, *index.unwatched, *conversions.filtered}
        doubted.update(_of_another_size(facts, conversions.sizes))

        left_out = dict.fromkeys(status.ignored, "ignored")
        left_out.update(self._checked_out(index.submodules))
        left_out.update(self.latest.left_out)
        untracked = set(self._new_among(status.untracked, left_out))
        untracked.update(self.latest.blobs.keys() - index.blobs.keys())
        more_facts, more_folders = self._look(untracked)
        facts.update(more_facts)
        self._borrowable = index.checked_out
        for path in self._tracked_though_left_out(index):
            facts.pop(path, None)
        snapshot = Snapshot(dict(index.blobs), {}, folders | more_folders, left_out)
        await asyncio.to_thread(self._complete, snapshot, facts, doubted | untracked, began_ns)
        self._store.pin(index.blobs.values())
        return snapshot, index

    async def scan(self, index: Path | None = None) -> Snapshot:
        """`index` says which ignored files are tracked all the same, if the repository's own does not."""
        began_ns = self._file_time_ns()
        known = self.latest
        (facts, folders), listed = await asyncio.gather(asyncio.to_thread(self._look, known.blobs), self._list(index))
        left_out = dict(known.left_out)
        new = self._new_among(set(listed).difference(known.blobs), left_out)
        new_facts, new_folders = self._look(new)
        facts.update(new_facts)
        # A file that changed in the instant of the last look may have changed again, with no new time to show for it.
        before = self._facts
        instant = self._looked_at_ns
        doubted = {path for path, own in facts.items() if own != before.get(path) or own[_CHANGED] >= instant}
        snapshot = Snapshot(dict(known.blobs), {}, folders | new_folders, left_out)
        await asyncio.to_thread(self._complete, snapshot, facts, doubted, began_ns)
        return snapshot

    async def list_ignored(self) -> list[str]:
        """List the ignored paths, for when `scan_with_git` fails. A folder in which all is ignored is one of them."""
        listing = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
        return [path.removesuffix("/") for path in await self._ask_for_files(listing, None)]

    async def trust(self) -> None:
        """Take the files to be as `latest` has them, without reading them. The folder has just been written from it."""
        self._looked_at_ns = self._file_time_ns()
        self._facts, _ = await asyncio.to_thread(self._look, self.latest.blobs)

    def _index_has_changed_since(self, time_ns: int) -> bool:
        index_file = self._repository.git_folder / "index"
        return index_file.exists() and index_file.stat().st_ctime_ns > time_ns

    async def _list(self, index: Path | None) -> list[str]:
        listing = ("-c", "core.sparseCheckout=false", "ls-files", "-z", "--cached", "--others", "--exclude-standard")
        return await self._ask_for_files(listing, index)

    async def _ask_for_files(self, listing: tuple[str, ...], index: Path | None) -> list[str]:
        # An agent may have damaged the index, or deleted the repository. The known files can still be looked at.
        for tried in (index, self._store.folder / "no-index"):
            with suppress(GitError):
                return names(await self._repository.git(*listing, files=self._folder, index=tried))
        if (self._repository.git_folder / "HEAD").exists() and self._folder.is_dir():
            raise GitError(f"git cannot list the files in {self._folder}")
        return []

    def _new_among(self, listed: Iterable[str], left_out: dict[str, str]) -> list[str]:
        """The files that are to be covered. Repositories among them are added to what is left out."""
        new = []
        for path in listed:
            if is_inside(path.removesuffix("/"), left_out):
                continue
            # They are ignored, unless `git clean` has deleted the file that says so.
            if self._folder == self._repository.root and files.OWN_FOLDER in path.split("/"):
                continue
            place = self._folder / path
            if not place.is_symlink() and os.path.lexists(place / ".git"):
                left_out[path.removesuffix("/")] = "repository"
            else:
                new.append(path)
        return new

    def _tracked_though_left_out(self, index: Index) -> list[str]:
        if not self.latest.left_out:
            return []
        return [path for path in index.blobs.keys() - self.latest.blobs.keys() if is_inside(path, self.latest.left_out)]

    def _checked_out(self, submodules: Iterable[str]) -> dict[str, str]:
        return {path: "repository" for path in submodules if (self._folder / path / ".git").exists()}

    def _look(self, paths: Collection[str]) -> tuple[dict[str, Facts], dict[str, int]]:
        """The facts of the paths that exist, and the permissions of the folders around them."""
        prefix = f"{self._folder}/"
        facts = _facts_of_all(self._folder, paths)
        innermost = {path.rpartition("/")[0] for path in facts} - {""}
        folders = {}
        links = set()
        for folder in innermost.union(*map(parents, innermost)):
            with suppress(OSError):
                mode = os.lstat(prefix + folder).st_mode
                if stat.S_ISDIR(mode):
                    folders[folder] = stat.S_IMODE(mode)
                else:
                    links.add(folder)
        if links:  # What is found through one of these is another folder's.
            facts = {path: own for path, own in facts.items() if not is_inside(path, links)}
        return facts, folders

    def _complete(self, snapshot: Snapshot, facts: dict[str, Facts], doubted: set[str], began_ns: int) -> None:
        """Bring the snapshot's files up to date, and make it the latest."""
        unusual = {path: own for path, own in facts.items() if own[_MODE] != USUAL_MODE or own[_CHANGED] >= began_ns}
        for path, own in unusual.items():
            if not (stat.S_ISREG(own[_MODE]) or stat.S_ISLNK(own[_MODE])):
                del facts[path]
                continue
            if own[_MODE] != USUAL_MODE:
                snapshot.modes[path] = mode_of(own[_MODE])
            if own[_CHANGED] >= began_ns:
                doubted.add(path)
        for path in doubted & facts.keys():
            if not self._read(snapshot, path, facts[path]):
                snapshot.set(path, None)
                del facts[path]
        if len(snapshot.blobs) != len(facts):
            for path in snapshot.blobs.keys() - facts.keys():
                del snapshot.blobs[path]
        self.latest, self._facts, self._looked_at_ns = snapshot, facts, began_ns

    def _read(self, snapshot: Snapshot, path: str, facts: Facts) -> bool:
        """Put the file's bytes in the store, and its id in the snapshot. False if it is gone, or is left out."""
        if facts[_SIZE] > self._size_limit and path not in self.latest.blobs:
            snapshot.left_out[path] = "large"
            return False
        place = self._folder / path
        try:
            snapshot.blobs[path] = self._store.add_file(place, facts[_MODE], self._borrowable.get(path))
        except OSError as error:
            if error.filename != str(place):
                raise
            if not isinstance(error, FileNotFoundError):
                snapshot.left_out[path] = "unreadable"
            return False
        return True

    def _file_time_ns(self) -> int:
        """Now, by the clock with which the file system stamps files."""
        clock = self._store.folder / "clock"
        clock.touch()
        return clock.stat().st_ctime_ns


def _of_another_size(facts: dict[str, Facts], sizes: Mapping[str, int]) -> list[str]:
    if not sizes:
        return []
    return [path for path, own in facts.items() if own[_SIZE] != sizes.get(path)]


def _facts_of_all(folder: Path, paths: Collection[str]) -> dict[str, Facts]:
    """Most of a snapshot's time goes into this, so no line of Python runs for a file that exists."""
    found: list[Facts] = []
    missing = []
    with suppress(FileNotFoundError), _stats(folder, paths) as stats:
        while len(found) < len(paths):
            try:
                found.extend(map(_facts_of, stats))
            except OSError as error:
                if isinstance(error, FileNotFoundError | NotADirectoryError):
                    missing.append(len(found))
                found.append(_UNREADABLE)
    facts = dict(zip(paths, found, strict=False))
    if missing:
        in_order = list(paths)
        for position in missing:
            del facts[in_order[position]]
    return facts


@contextmanager
def _stats(folder: Path, paths: Iterable[str]) -> Iterator[Iterator[os.stat_result]]:
    """An iterator of each path's `lstat`. Unlike a generator, it goes on with the next path after one has raised."""
    if sys.platform == "win32":
        yield map(os.lstat, map(f"{folder}/".__add__, paths))
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield map(partial(os.lstat, dir_fd=descriptor), paths)
    finally:
        os.close(descriptor)
