"""Taking snapshots of a folder. A file is read only if neither git nor the last snapshot already knows its bytes."""

import asyncio
import os
import stat
import sys
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from junction import files
from junction.git import GitError, names
from junction.git.repository import Repository
from junction.snapshots.facts import CHANGED, MODE, SIZE, Facts, facts_of_all
from junction.snapshots.index import Conversions, Index, Status
from junction.snapshots.snapshot import USUAL_MODE, Snapshot, is_inside, mode_of, parents_of_all
from junction.snapshots.store import Store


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
        self._index: Index | None = None
        self._index_as_read: dict[str, Facts] = {}
        self._borrowable = self.latest.blobs if folder else {}
        """Ids that the store can already give the bytes of."""

    async def scan_with_git(self) -> tuple[Snapshot, Index]:
        """Git's word is taken for the files that it knows, which makes this the quick way to begin."""
        began_ns = self._file_time_ns()
        self._index = None
        self._index_as_read = self._index_facts()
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
        if all(own[CHANGED] < began_ns for own in self._index_as_read.values()):
            self._index = index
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
        snapshot = Snapshot(dict(known.blobs), {}, folders | new_folders, left_out)
        await asyncio.to_thread(self._complete, snapshot, facts, self._changed_among(facts), began_ns)
        return snapshot

    async def scan_afresh(self) -> tuple[Snapshot, Index]:
        """What git would cover now, whatever earlier snapshots did. It need not name what is ignored."""
        index = self._index
        if index is None or self._index_facts() != self._index_as_read:
            self.latest = Snapshot()
            return await self.scan_with_git()
        began_ns = self._file_time_ns()
        listing = self._repository.git("ls-files", "-z", "--others", "--exclude-standard")
        (facts, folders), listed = await asyncio.gather(asyncio.to_thread(self._look, index.blobs), listing)
        left_out = self._checked_out(index.submodules)
        new_facts, new_folders = self._look(self._new_among(names(listed), left_out))
        facts.update(new_facts)
        snapshot = Snapshot(dict(self.latest.blobs), {}, folders | new_folders, left_out)
        await asyncio.to_thread(self._complete, snapshot, facts, self._changed_among(facts), began_ns)
        return snapshot, index

    async def list_ignored(self) -> list[str]:
        """List the ignored paths, for when `scan_with_git` fails. A folder in which all is ignored is one of them."""
        listing = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
        return [path.removesuffix("/") for path in await self._ask_for_files(listing, None)]

    async def trust(self, facts: dict[str, Facts] | None) -> None:
        """Take the files to be as `latest` has them, without reading them. The folder has just been written from it."""
        self._looked_at_ns = self._file_time_ns()
        self._facts = facts or await asyncio.to_thread(facts_of_all, self._folder, self.latest.blobs)

    def _index_has_changed_since(self, time_ns: int) -> bool:
        index_file = self._repository.git_folder / "index"
        return index_file.exists() and index_file.stat().st_ctime_ns > time_ns

    def _index_facts(self) -> dict[str, Facts]:
        return facts_of_all(self._repository.git_folder, ["index"])

    def _changed_among(self, facts: dict[str, Facts]) -> set[str]:
        # A file that changed in the instant of the last look may have changed again, with no new time to show for it.
        before = self._facts
        instant = self._looked_at_ns
        return {path for path, own in facts.items() if own != before.get(path) or own[CHANGED] >= instant}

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
        facts = facts_of_all(self._folder, paths)
        folders = {}
        links = set()
        for folder in parents_of_all(facts):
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
        unusual = {path: own for path, own in facts.items() if own[MODE] != USUAL_MODE or own[CHANGED] >= began_ns}
        for path, own in unusual.items():
            if not (stat.S_ISREG(own[MODE]) or stat.S_ISLNK(own[MODE])):
                del facts[path]
                continue
            if own[MODE] != USUAL_MODE:
                snapshot.modes[path] = mode_of(own[MODE])
            if own[CHANGED] >= began_ns:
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
        if facts[SIZE] > self._size_limit and path not in self.latest.blobs:
            snapshot.left_out[path] = "large"
            return False
        place = self._folder / path
        try:
            snapshot.blobs[path] = self._store.add_file(place, facts[MODE], self._borrowable.get(path))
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
    return [path for path, own in facts.items() if own[SIZE] != sizes.get(path)]
