"""A task or a group that works in a worktree of its own, and the landing of that work."""

from dataclasses import replace
from pathlib import Path

from junction import process
from junction.git import GitError, line
from junction.git.changes import Baseline
from junction.journal import events, keys
from junction.journal.results import stopping_the_run
from junction.runner.delivery import Conflict, trees
from junction.runner.delivery.kept import tell_what_is_kept
from junction.runner.delivery.preparation import prepare
from junction.runner.scope import Scope
from junction.snapshots.landing import Collisions
from junction.snapshots.recorder import Recorder, Written
from junction.text import listing
from junction.worktrees import worktree
from junction.worktrees.isolation import Isolation
from junction.worktrees.worktree import Landed, Worktree


class Merged:
    def __init__(self, scope: Scope, *, remembers: bool) -> None:
        assert scope.snapshots is not None
        self.baseline: Baseline | None = None
        self.written: Written | None = None
        self._scope = scope
        self._remembers = remembers
        self._stored = scope.stored
        self._snapshots = scope.snapshots
        self._record = scope.history.tasks[scope.key]
        self._tree: Worktree | None = None

    @property
    def folder(self) -> Path:
        if self._tree is None:
            return self._scope.cwd
        return self._tree.path / self._scope.cwd.resolve().relative_to(self._tree.root)

    @property
    def inner_scope(self) -> Scope:
        assert self._tree is not None
        isolation = self._isolation(self._tree).inside(self._scope.isolation)
        return replace(self._scope, cwd=self.folder, isolation=isolation)

    @property
    def records(self) -> Path:
        assert self._tree is not None
        return self._tree.records

    @property
    def holds_the_work(self) -> bool:
        return self._record.is_merged or self._tree is not None

    async def recover(self) -> None:
        start = self._record.start
        if start is None or self._record.is_merged:
            return
        assert start.worktree is not None and start.base is not None
        # By its name alone, since the workspace may have moved.
        name = Path(start.worktree).name
        path = self._stored.worktrees / name
        records = self._stored.worktree_records(name)
        if path.is_dir() or worktree.plan_of(records).exists():
            recorder = await self._recorder()
            with stopping_the_run(f"open the worktree {path}"):
                self._tree = await Worktree.reopen(path, records, recorder.log, start.base)
            self.baseline = Baseline(self.folder, start.since_ns, start.commit)

    async def begin(self) -> None:
        if self._tree is None or self.baseline is None or not self._tree.path.is_dir():
            tree = await self._create()
            self._tree = tree
            baseline = await self._scope.baselines.take(self.folder)
            self.baseline = baseline
            self._scope.record(
                events.TaskStarted(baseline.since_ns, baseline.commit, str(tree.root), str(tree.path), tree.commit)
            )
        await self._mend()

    async def originals(self, paths: list[str]) -> dict[str, bytes]:
        if self._tree is None:
            return {}
        return await self._tree.originals(self.folder, paths)

    def _isolation(self, tree: Worktree) -> Isolation:
        return Isolation(tree.root, tree.path, tree.variables, tree.differing, self._mend)

    async def _mend(self) -> None:
        if self._tree:
            with stopping_the_run(f"mend the worktree {self._tree.path}"):
                await self._tree.mend_repository()

    async def deliver(self) -> None:
        if self._tree is None or self._record.is_merged:
            return
        # Not even Ctrl-C may come between a landing and its record.
        conflicts = await process.uninterrupted(self._land(self._tree))
        if conflicts:
            self.baseline = None
            raise Conflict(
                f"its changes conflict with the user's uncommitted work or with changes made meanwhile, in "
                f"{listing(conflicts)}. The folder now holds those, so make the change again, on top of its files as "
                f"they are and on no other branch. The earlier work is in {self._tree.path}",
                conflicts,
            )

    async def close(self, *, succeeded: bool) -> Path | None:
        return await trees.close(self._scope, self._tree, succeeded=succeeded)

    async def _recorder(self) -> Recorder:
        await self._snapshots.cover(self._scope.cwd)
        return self._snapshots.recorder_for(self._scope.cwd)

    async def _create(self) -> Worktree:
        recorder = await self._recorder()
        log = recorder.log
        cwd = self._scope.cwd.resolve()
        if cwd != log.repository.root and await line(cwd, "check-ignore", ".", fine=[1]):
            raise GitError(f"git ignores {cwd}, so nothing could be merged from a worktree there")
        key = self._scope.key
        if self._remembers:  # A conversation belongs to its folder, so each round gets the same one.
            key = keys.without_rounds(key)
        with stopping_the_run("make a worktree"):
            async with trees.place_for_a_new_tree(self._scope, key) as path:
                records = self._stored.worktree_records(path.name)
                tree = await Worktree.create(path, records, recorder, self._scope.spares)
                await prepare(self._isolation(tree), tree.records, self._scope)
            folder = path / cwd.relative_to(tree.root)
            folder.mkdir(parents=True, exist_ok=True)  # A snapshot has no empty folders.
        self.written = trees.note_as_untouched(self._scope, tree, folder)
        return tree

    async def _land(self, tree: Worktree) -> list[str]:
        """Returns the files in conflict, if there are any."""
        recorder = await self._recorder()
        kept = self._stored.kept / tree.path.name
        if self._remembers:
            kept = self._scope.new_path(self._stored.kept)
        try:
            with stopping_the_run("merge the work, which is kept"):
                plan, landed = await tree.prepare(recorder.users_version)
                self._snapshots.credit(self._scope.key, tree.root, landed.paths)
                await tree.land(plan)
                await tree.keep_leftovers(kept)
        except Collisions as collisions:
            self._scope.record(events.Merged(conflicts=collisions.paths))
            return collisions.paths
        self._tell_what_did_not_land(landed, kept)
        self._scope.record(events.Merged(conflicts=[], changes=landed.paths))
        return []

    def _tell_what_did_not_land(self, landed: Landed, kept: Path) -> None:
        remark = self._scope.remark
        if landed.left_alone:
            where = listing(landed.left_alone)
            remark(f"it would have taken back what you had not committed, which is left alone in {where}")
        if landed.replaced:
            where = listing(landed.replaced)
            remark(f"it replaced lines that you had not committed, in {where}. `junction undo` brings them back")
        tell_what_is_kept(kept, self._scope)
