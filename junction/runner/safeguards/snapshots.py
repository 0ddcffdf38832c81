"""When a run takes snapshots, and which step each change belongs to."""

import asyncio
import json
import os
import time
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from junction import files, process
from junction.git import GitError
from junction.git.repository import Repository
from junction.journal import keys
from junction.journal.results import stopping_the_run
from junction.journal.runs import StoredRun, digest
from junction.snapshots.diff import patch_of
from junction.snapshots.log import SnapshotLog, read_about
from junction.snapshots.recorder import Keys, Recorder, Written

_STILL_CURRENT_SECONDS = 0.05
"""A step that starts so soon after another has ended needs no snapshot of its own."""
_STILL_AS_WRITTEN_SECONDS = 0.5
"""If a worktree has waited for longer, as for an approval, the user may have edited it."""


class Snapshots:
    def __init__(
        self, stored: StoredRun, warn: Callable[[str], None], *, is_lazy: bool = False, written: Written | None = None
    ) -> None:
        """If it is lazy, the snapshot after a step waits for `catch_up`. `written` is what the workspace holds."""
        self._is_lazy = is_lazy
        self._written = written
        self._written_until = time.monotonic() + _STILL_AS_WRITTEN_SECONDS
        self._stored = stored
        self._warn = warn
        self._recorders: dict[Path, Recorder] = {}
        self._refused: dict[Path, str] = {}
        self._turn = asyncio.Lock()
        self._at_work: set[str] = set()
        self._suspects: set[str] = set()
        """The steps that have been at work since the last snapshot."""
        self._landed: dict[tuple[Path, str], str] = {}
        """By repository and file, the task whose work lands there."""
        self._taken_at = 0.0

    async def resume(self) -> None:
        """What has changed while the run was stopped is the user's."""
        with stopping_the_run("take a snapshot"):
            for log in await stored_logs(self._stored):
                recorder = Recorder(log)
                await process.uninterrupted(recorder.resume())
                self._recorders[log.repository.root] = recorder
        for recorder in list(self._recorders.values()):
            await self._cover_inner_repositories(recorder)
        self._taken_at = time.monotonic()

    @asynccontextmanager
    async def around(self, key: str) -> AsyncIterator[None]:
        """A step that may change files."""
        async with self._turn:
            if self._suspects or time.monotonic() > self._taken_at + _STILL_CURRENT_SECONDS:
                await self._take()
            await self._cover(self._stored.workspace)
            self._at_work.add(key)
            self._suspect(self._suspects | {key})
        try:
            yield
        finally:
            self._at_work.remove(key)
        if self._is_lazy and not self._at_work:
            return
        async with self._turn:
            await self._take()

    @property
    def is_behind(self) -> bool:
        return self._is_lazy and bool(self._suspects) and not self._at_work

    async def catch_up(self) -> None:
        async with self._turn:
            if self.is_behind:
                await self._take()

    async def cover(self, folder: Path) -> None:
        """Before a task works in this folder, which may be in another repository than the workspace."""
        async with self._turn:
            await self._cover(folder)

    def recorder_for(self, folder: Path) -> Recorder:
        """After `cover`. Raises GitError."""
        root = files.repository_root(folder.resolve())
        if root is None:
            raise GitError(f"`worktree` needs a git repository, and {folder} is not in one")
        if root not in self._recorders:
            raise GitError(self._refused[root])
        return self._recorders[root]

    async def before_step(self, key: str, folder: Path, paths: list[str]) -> dict[str, bytes]:
        """What files in the folder held when the step of this work began. Raises GitError."""
        recorder = self.recorder_for(folder)
        prefix = folder.resolve().relative_to(recorder.log.repository.root)
        around = set(keys.all_around(key))
        own_entries = [entry for entry in recorder.log.entries if around.intersection(entry.keys)]
        wanted = {}
        for path in paths:
            from_the_root = (prefix / path).as_posix()
            befores = [entry.changes[from_the_root].before for entry in own_entries if from_the_root in entry.changes]
            wanted[path] = befores[0] if befores else recorder.latest.get(from_the_root)
        return await recorder.log.store.read_all(wanted)

    @property
    def covers_anything(self) -> bool:
        return bool(self._recorders)

    async def patch(self, is_wanted: Callable[[str], bool]) -> bytes:
        """The changes of the steps whose keys are wanted."""
        await self.catch_up()
        chosen = {}
        for recorder in self._recorders.values():
            log = recorder.log
            chosen[log] = [entry.changes for entry in log.entries if any(map(is_wanted, entry.keys))]
        return await patch_of(chosen, summary=False, binary=False)

    def credit(self, key: str, root: Path, paths: Iterable[str]) -> None:
        self._landed.update({(root, path): key for path in paths})

    async def close(self) -> None:
        """At the run's stop."""
        if self._suspects:
            await self._take()
        with stopping_the_run("keep the snapshots"):
            for recorder in self._recorders.values():
                await recorder.log.seal(recorder.latest)
                recorder.log.store.close()

    def drop(self) -> None:
        """In place of `close`, where no `undo` will need them."""
        for recorder in self._recorders.values():
            recorder.log.store.close()

    def shrink(self, *, may_resume: bool) -> None:
        """After `close`, once the journal says how the run has ended."""
        if not self._stored.needs_its_snapshots():
            for recorder in self._recorders.values():
                with suppress(OSError):
                    recorder.log.shrink(may_resume=may_resume)

    async def _cover(self, folder: Path) -> None:
        root = files.repository_root(folder.resolve())
        if root is None or root in self._recorders or root in self._refused:
            return
        try:
            repository = await Repository.at(root)
        except GitError as error:
            self._refused[root] = str(error)
            self._warn(f"there is no snapshot of {root}, so `junction undo` cannot help there: {error}")
            return
        place = _place_of(root, self._stored.workspace)
        with stopping_the_run("take a snapshot"):
            recorder = Recorder(SnapshotLog(self._stored.snapshots / digest(place), repository))
            if self._written and root == self._stored.workspace and time.monotonic() < self._written_until:
                await recorder.begin_with(place, self._written)
                self._written = None
            else:
                await process.uninterrupted(recorder.begin(place))
        self._recorders[root] = recorder
        self._taken_at = time.monotonic()
        await self._cover_inner_repositories(recorder)

    async def _cover_inner_repositories(self, outer: Recorder) -> None:
        for inner in outer.latest.left_out_as("repository"):
            await self._cover(outer.log.repository.root / inner)

    async def _take(self) -> None:
        # A snapshot that is half recorded would lose changes, so a stop waits for it.
        await process.uninterrupted(self._record_all())

    async def _record_all(self) -> None:
        still_at_work = set(self._at_work)
        suspects = tuple(sorted(self._suspects))
        for root, recorder in list(self._recorders.items()):
            if not recorder.log.folder.is_dir():
                self._warn(f"the snapshots of {root} have been deleted; `junction undo` goes back only to here")
                del self._recorders[root]
                continue

            def keys_of(path: str, root: Path = root) -> Keys:
                task = self._landed.pop((root, path), None)
                if task:
                    return (task,)
                return suspects

            with stopping_the_run("take a snapshot"):
                await recorder.record(keys_of)
        self._landed = {
            place: task for place, task in self._landed.items() if still_at_work & set(keys.all_around(task))
        }
        self._suspect(still_at_work)
        self._taken_at = time.monotonic()

    def _suspect(self, steps: set[str]) -> None:
        if steps != self._suspects:
            self._suspects = steps
            with stopping_the_run("take a snapshot"):
                # For whoever takes the next snapshot if this process is killed.
                files.replace(
                    files.make_folder(self._stored.snapshots) / "at-work", json.dumps(sorted(steps)), sync=False
                )


async def stored_logs(stored: StoredRun) -> list[SnapshotLog]:
    """One for each repository that the run has worked in."""
    logs = []
    for folder in sorted(stored.snapshots.glob("*/")):
        if not folder.is_dir():
            continue
        if about := read_about(folder):
            root = (stored.workspace / about["place"]).resolve()
            try:
                repository = await Repository.at(root)
            except GitError:
                # It has been deleted. A `.git` that junction made there would keep git from setting it up again.
                repository = Repository(root, folder / "no-git", folder / "no-git", about["object_format"])
            logs.append(SnapshotLog(folder, repository))
    return logs


def steps_at_work(stored: StoredRun) -> Keys:
    with suppress(OSError, ValueError):
        return tuple(json.loads((stored.snapshots / "at-work").read_bytes()))
    return ()


async def record_death(stored: StoredRun, died_at_ns: int, *, was_seen: bool) -> None:
    """Take the snapshot that a killed runner could not."""
    steps = steps_at_work(stored)
    for log in await stored_logs(stored):
        recorder = Recorder(log)
        if recorder.has_a_snapshot:
            await recorder.record_after_death(steps, died_at_ns, was_seen=was_seen)
            await log.seal(recorder.latest)
            log.store.close()
    (stored.snapshots / "at-work").unlink(missing_ok=True)


def _place_of(root: Path, workspace: Path) -> str:
    """Relative, if it moves with the workspace."""
    top = files.repository_root(workspace) or workspace
    if root.is_relative_to(top):
        return os.path.relpath(root, workspace)
    return str(root)
