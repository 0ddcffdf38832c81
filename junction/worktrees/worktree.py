"""A task's own copy of the workspace. Its work is the difference in the files themselves, whatever git there says."""

import asyncio
import json
import os
import shutil
import stat
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from junction import files, process
from junction.errors import JunctionError
from junction.git import GitError
from junction.snapshots import landing
from junction.snapshots.index import Index
from junction.snapshots.landing import Collisions, Plan
from junction.snapshots.log import SnapshotLog, UsersVersion
from junction.snapshots.merging import Collision
from junction.snapshots.recorder import Recorder
from junction.snapshots.scanner import Scanner
from junction.snapshots.snapshot import Change, Changes, Snapshot
from junction.snapshots.store import Store
from junction.worktrees import checkouts, leftovers, linked, own_repository
from junction.worktrees.leftovers import CannotLand
from junction.worktrees.prepared import Prepared
from junction.worktrees.protection import Protection, read_committed
from junction.worktrees.reuse import spares
from junction.worktrees.reuse.spares import Checkout, Spare


@dataclass
class Landed:
    paths: list[str] = field(default_factory=list)
    left_alone: list[str] = field(default_factory=list)
    """Files in which the task would have taken back the user's uncommitted work."""
    replaced: list[str] = field(default_factory=list)
    """Files in which it has put something else in the place of that."""


class Worktree:
    def __init__(self, path: Path, records: Path, log: SnapshotLog, commit: str) -> None:
        """`records` is a folder out of the agent's way. `commit` is the first in the tree's own repository."""
        self.path = path
        self.commit = commit
        self.records = records
        self.checkout: Checkout | None = None
        """None if the tree cannot be reused."""
        self._log = log
        self._users = log.repository
        self._store = log.store
        self._start = Snapshot()
        self._now: Snapshot | None = None
        self._submodules: dict[str, str] = {}
        self._scanner = Scanner(self._users, self._store, folder=path)

    @classmethod
    async def create(cls, path: Path, records: Path, recorder: Recorder, used: list[Spare]) -> "Worktree":
        log = recorder.log
        users = log.repository
        store = log.store
        async with landing.alone(users):
            snapshot, index = await process.uninterrupted(recorder.for_worktrees.scan_afresh())
            head = await users.head()
        # What the user's folder ignores is not here, so a file of such a name is new.
        repositories = dict.fromkeys([*snapshot.left_out_as("repository"), *index.submodules], "repository")
        snapshot = replace(snapshot, left_out=repositories)
        files.remove_folder(records)
        files.make_folder(records)
        kind = ("raw bytes", users.object_format)
        held = await spares.take(used, kind, path, lambda earlier: earlier.files.changes_to(snapshot))
        await own_repository.set_up(path, users, records, store)
        raw_index = records / "index"
        await _check_out(store, snapshot, held, path, raw_index)
        _set_permissions(path, snapshot.folders)
        for inner in snapshot.left_out:
            (path / inner).mkdir(parents=True, exist_ok=True)
        shutil.copy2(raw_index, path / ".git/index")
        commit = await own_repository.commit_snapshot(path, snapshot, index, head, store)
        tree = cls(path, records, log, commit)
        checkouts.watch(path, head, tree.commit)
        tree._save_start(snapshot, index.submodules)
        written = replace(held, files=snapshot, commit=commit, tracked=index)
        tree.checkout = await asyncio.to_thread(spares.note, path, written, raw_index)
        await tree._scanner.trust(tree.checkout.inventory.files if tree.checkout else None)
        return tree

    @classmethod
    async def reopen(cls, path: Path, records: Path, log: SnapshotLog, commit: str) -> "Worktree":
        tree = cls(path, records, log, commit)
        if (records / "start").exists():
            submodules = json.loads((records / "submodules.json").read_bytes())
            snapshot = Snapshot.decode((records / "start").read_bytes())
            tree._begin_with(snapshot, submodules)
        else:
            index = await Index.read(log.repository)
            submodules = index.submodules
            snapshot = await linked.files_at_the_start(commit, log.repository, log.store)
            snapshot.left_out = dict.fromkeys(submodules, "repository")
            files.make_folder(records)
            linked.unlink(path, log.repository.root)
            tree._save_start(snapshot, submodules)
        own_repository.borrow_objects(path, log.repository, log.store)
        return tree

    @property
    def variables(self) -> dict[str, str | None]:
        return own_repository.variables(self.path, self.records)

    @property
    def root(self) -> Path:
        """The root of the user's repository."""
        return self._users.root

    async def originals(self, folder: Path, paths: list[str]) -> dict[str, bytes]:
        """What files in one of its folders held at the start."""
        prefix = folder.relative_to(self.path)
        return await self._store.read_all({path: self._start.get((prefix / path).as_posix()) for path in paths})

    async def mend_repository(self) -> None:
        """Make the tree's repository again if an agent has deleted it. The next agent and `verify` expect one."""
        if own_repository.is_missing(self.path):
            await own_repository.set_up(self.path, self._users, self.records, self._store)
            await own_repository.start_from(self.path, self.commit)
        own_repository.borrow_objects(self.path, self._users, self._store)

    async def prepare(self, users_version: Callable[[str], UsersVersion | None]) -> tuple[Plan, Landed]:
        """What is to land, and what to tell of that. Raises Collisions or CannotLand."""
        account = self.records / "landed.json"
        if plan_of(self.records).exists():
            plan = Plan.load(plan_of(self.records))
            return plan, Landed(**json.loads(account.read_bytes()))
        allowed, landed = await self._protect(await self.changes(), users_version)
        files.replace(account, json.dumps(vars(landed)))
        return Plan(allowed, landing.folders_on_disk(self.path, allowed)), landed

    async def land(self, plan: Plan) -> None:
        """Bring the work in as uncommitted changes, or complete that. Raises Collisions."""
        try:
            async with landing.alone(self._users):
                await landing.land(self._users, self._store, plan, plan_of(self.records))
        except Collisions:
            plan_of(self.records).unlink(missing_ok=True)
            raise

    async def keep_leftovers(self, destination: Path) -> None:
        """After a landing: move what did not land, and is not disposable, to this folder."""
        if not self.path.is_dir():
            return
        now = self._now or await self._look()
        await leftovers.keep(self.path, self.records, self.commit, now, destination)

    async def holds_work(self) -> bool:
        if not self.path.is_dir():
            return False
        with suppress(JunctionError, OSError):
            if await self.changes():
                return True
            return await leftovers.exist(self.path, self.records, self.commit, self._scanner.latest)
        return True

    def _save_start(self, snapshot: Snapshot, submodules: dict[str, str]) -> None:
        files.replace(self.records / "submodules.json", json.dumps(submodules))
        files.replace(self.records / "start", snapshot.encode())
        self._begin_with(snapshot, submodules)

    def _begin_with(self, snapshot: Snapshot, submodules: dict[str, str]) -> None:
        self._start = snapshot
        self._submodules = submodules
        self._scanner = Scanner(self._users, self._store, snapshot, folder=self.path)

    async def _look(self) -> Snapshot:
        if self.path.is_symlink() or not self.path.is_dir():
            raise CannotLand(f"its worktree {self.path} has been deleted")
        self._now = await self._scanner.scan(self.path / ".git/index")
        return self._now

    async def changes(self) -> Changes:
        """The task's work so far. Raises CannotLand."""
        now = await self._look()
        unreadable = now.left_out_as("unreadable")
        if unreadable:
            raise CannotLand(f"the work in {unreadable[0]} cannot be merged, because it cannot be read")
        await leftovers.refuse_work_in_repositories(self.path, now.left_out_as("repository"), self._submodules)
        prepared = Prepared.load(self.path, self.records)
        all_changes = self._start.changes_to(now)
        changes = {path: change for path, change in all_changes.items() if not prepared.stays_behind(path)}
        if any(change.after is None for change in changes.values()):
            with suppress(GitError):
                # A file that a sparse checkout has put away is not deleted.
                index = await Index.read(self._users, self.path, self.path / ".git/index")
                return {path: change for path, change in changes.items() if change.after or path not in index.skipped}
        return changes

    async def differing(self) -> list[str]:
        """The files in which it differs from the folder that it was made from."""
        return list(self._start.changes_to(await self._look()))

    async def _protect(
        self, changes: Changes, users_version: Callable[[str], UsersVersion | None]
    ) -> tuple[Changes, Landed]:
        """The changes that may land, and what to tell of them."""
        allowed: Changes = {}
        landed = Landed()
        collisions = []
        protections = await self._protections(changes, users_version)
        for path, protection in protections.items():
            given = changes[path].before
            try:
                result = await protection.apply(changes[path])
            except Collision:
                collisions.append(path)
                continue
            if result != given:
                allowed[path] = Change(given, result)
                landed.paths.append(path)
            if protection.has_left_alone:
                landed.left_alone.append(path)
            if protection.has_replaced:
                landed.replaced.append(path)
        if collisions:
            raise Collisions(collisions)
        if landed.left_alone:
            # In a sparse checkout, a file that the task has only checked out is no business of the user's.
            index = await Index.read(self._users)
            landed.left_alone = sorted(set(landed.left_alone) - index.skipped)
        return allowed, landed

    async def _protections(
        self, changes: Changes, users_version: Callable[[str], UsersVersion | None]
    ) -> dict[str, Protection]:
        if not changes:
            return {}
        head = self._log.about["head"]
        versions = {path: users_version(path) or UsersVersion(change.before, head) for path, change in changes.items()}
        committed = await read_committed(self._users, self._store, versions)
        by_git = await checkouts.read(self.path, self.commit, changes.keys())
        moved = {change.after.blob for change in changes.values() if change.after and not change.before}
        made_at_ns = (self.records / "start").stat().st_mtime_ns
        protections = {}
        for path, change in changes.items():
            was_written = change.after is None or (self.path / path).lstat().st_mtime_ns > made_at_ns
            protections[path] = Protection(
                self._store,
                users=versions[path].file,
                committed=committed.get(path),
                started_over=path in by_git.started_over,
                by_git=by_git,
                was_written=was_written,
                moved=moved,
            )
        return protections


async def _check_out(store: Store, snapshot: Snapshot, held: Checkout, tree: Path, index: Path) -> None:
    if not held.index:
        await store.check_out(snapshot.files(snapshot.blobs), tree, index)
        return
    held.write_index(index)
    missing = snapshot.files(snapshot.blobs.keys() - held.inventory.files.keys())
    await store.catch_up(held.files.changes_to(snapshot), missing, tree, index)


def _set_permissions(tree: Path, folders: Mapping[str, int]) -> None:
    for folder, permissions in folders.items():
        wanted = permissions | stat.S_IRWXU
        with suppress(FileNotFoundError):
            if stat.S_IMODE(os.lstat(f"{tree}/{folder}").st_mode) != wanted:
                (tree / folder).chmod(wanted)


def plan_of(records: Path) -> Path:
    """Where a landing's plan is saved. Once that file exists, the work can land without its worktree."""
    return records / "landing.json"


def remove(path: Path, records: Path, workspace: Path) -> None:
    if (path / ".git").is_file() and not records.exists():
        linked.unlink(path, workspace)
    files.remove_folder(path)
    files.remove_folder(records)
