"""Work that ends as a branch."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path

from junction import files, process
from junction.config.recipe import Branch
from junction.errors import JunctionError
from junction.git.repository import Repository
from junction.journal import events
from junction.journal.results import stopping_the_run
from junction.runner.delivery import trees
from junction.runner.delivery.kept import tell_what_is_kept
from junction.runner.delivery.preparation import prepare
from junction.runner.scope import Scope
from junction.snapshots.recorder import Written
from junction.worktrees import commit, hooks
from junction.worktrees.branch_tree import BranchTree
from junction.worktrees.isolation import Isolation


class Branched:
    def __init__(self, scope: Scope, branch: Branch) -> None:
        self.written: Written | None = None
        self._scope = scope
        self._declared = branch
        self._stored = scope.stored
        self._tree: BranchTree | None = None

    @cached_property
    def _name(self) -> str:
        return self._scope.render(self._declared.name).strip()

    @property
    def inner_scope(self) -> Scope:
        assert self._tree is not None
        isolation = _isolation(self._tree)
        return replace(self._scope, cwd=isolation.counterpart(self._scope.cwd), isolation=isolation)

    @property
    def records(self) -> Path:
        assert self._tree is not None
        return self._tree.records

    @property
    def holds_the_work(self) -> bool:
        return self._tree is not None or self._scope.history.tasks[self._scope.key].is_merged

    async def recover(self) -> None:
        record = self._scope.history.tasks[self._scope.key]
        if record.start is None or record.is_merged:
            return
        assert record.start.worktree is not None and record.start.base is not None
        path = self._stored.worktrees / Path(record.start.worktree).name
        if path.is_dir():
            self._tree = self._tree_at(path, await self._users(), record.start.base)

    async def begin(self) -> None:
        if self._tree:
            return
        scope = self._scope
        if scope.isolation:
            raise JunctionError("`branch` cannot stand inside a step that has `branch` or `worktree` itself")
        users = await self._users()
        await commit.check_name(users, self._name)
        await commit.check_identity(users, scope.environment)
        base = await commit.find_base(users, scope.render(self._declared.base or "").strip() or "HEAD")
        async with trees.place_for_a_new_tree(scope, scope.key) as path:
            tree = self._tree_at(path, users, base)
            with stopping_the_run("make a worktree"):
                await tree.create(scope.spares)
            await prepare(_isolation(tree), tree.records, scope)
        self._tree = tree
        self.inner_scope.cwd.mkdir(parents=True, exist_ok=True)
        self.written = trees.note_as_untouched(scope, tree, self.inner_scope.cwd)
        scope.record(events.TaskStarted(0, base, str(users.root), str(tree.path), base))

    async def deliver(self) -> None:
        tree = self._tree
        scope = self._scope
        record = scope.history.tasks[scope.key]
        if tree is None or record.is_merged:
            return
        committer = commit.Committer(tree)
        if not (record.committed and await commit.is_on_branch(tree.users, self._name, record.committed.commit)):
            await self._commit(tree, committer)
        kept = self._stored.kept / tree.path.name
        with stopping_the_run("keep what is not in the commit"):
            await tree.keep_leftovers(committer.index, kept)
        tell_what_is_kept(kept, scope)
        scope.record(events.Merged(conflicts=[], changes=record.committed.paths if record.committed else []))

    async def close(self, *, succeeded: bool) -> Path | None:
        return await trees.close(self._scope, self._tree, succeeded=succeeded)

    async def _commit(self, tree: BranchTree, committer: commit.Committer) -> None:
        scope = self._scope
        await commit.check_name(tree.users, self._name)
        message = scope.redact(scope.render(self._declared.commit or "")).strip() or self._name
        await tree.mend_repository()
        # The hooks may run code that an agent has written.
        env = process.environment(scope.environment, dict.fromkeys(scope.agents.secrets.routed(but_to=None)))
        differing: set[str] = set()
        if await hooks.exist(tree):
            differing = await tree.differing()
        with _isolation(tree).entered(env, differing) as redirection:
            made = await committer.commit(message, process.environment(env, redirection.variables))
        if made is None:
            return
        # First, so that after a kill the branch is known as the run's own.
        scope.record(events.Committed(self._name, made.id, made.paths, made.added, made.removed))
        await process.uninterrupted(commit.create_branch(tree.users, self._name, made.id))

    async def _users(self) -> Repository:
        folder = self._scope.cwd.resolve()
        root = files.repository_root(folder)
        if root is None:
            raise JunctionError(f"`branch` needs a git repository, and {folder} is not in one")
        return await Repository.at(root)

    def _tree_at(self, path: Path, users: Repository, base: str) -> BranchTree:
        return BranchTree(path, self._stored.worktree_records(path.name), users, base, self._name)


def _isolation(tree: BranchTree) -> Isolation:
    return Isolation(tree.root, tree.path, tree.variables, tree.differing, tree.mend_repository)
