"""Committing a tree's work as the user would, and giving that commit to their repository as a new branch."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from junction import files, process
from junction.errors import JunctionError
from junction.git import REPOSITORY_VARIABLES, GitError, as_input, git, line, names, places
from junction.git.repository import Repository
from junction.text import ending, listing
from junction.worktrees import own_repository
from junction.worktrees.branch_tree import BranchTree
from junction.worktrees.hooks import hooks_for
from junction.worktrees.prepared import Prepared

_HOOKS_SECONDS = 30 * 60
"""A hook may run the tests, but one that waits for a person must not hold up the night."""
_QUOTED_LENGTH = 4000


class Commit(NamedTuple):
    id: str
    paths: list[str]
    added: int
    removed: int


class Committer:
    """It commits in a new repository, since an agent may have changed the hooks, the identity or HEAD of the tree's."""

    def __init__(self, tree: BranchTree) -> None:
        self._tree = tree
        self._holder = tree.records / "commit"
        self._git_folder = self._holder / ".git"
        self._places = places(self._git_folder, tree.path, None)

    @property
    def index(self) -> Path:
        return self._git_folder / "index"

    async def commit(self, message: str, env: Mapping[str, str]) -> Commit | None:
        """None if nothing has changed. The objects are then in the user's repository, but no branch leads there."""
        files.remove_folder(self._holder)
        await self._tree.set_up_repository(files.make_folder(self._holder), self._holder)
        if not await self._stage():
            return None
        finished = await self._run_git_commit(message, env)
        if finished.code != 0 and await self._has_been_rewritten():
            # A formatter among the hooks has mended the files, and expects another try.
            if not await self._stage():
                return None
            finished = await self._run_git_commit(message, env)
        if finished.code != 0:
            said = ending(f"{finished.stdout.text}\n{finished.stderr.text}".strip(), _QUOTED_LENGTH)
            raise JunctionError(f"`git commit` {finished.ending}: {said or 'a hook has refused it without a word'}")
        commit = await self._describe()
        copied = Prepared.load(self._tree.path, self._tree.records).copied.intersection(commit.paths)
        if copied:
            raise JunctionError(f"a hook has added copied files to the commit: {listing(sorted(copied))}")
        await self._hand_over(commit.id)
        return commit

    async def _stage(self) -> bool:
        """Whether there is anything to commit."""
        paths = {*await self._staged(), *await self._tree.work()}
        present = set(filter(self._tree.has_file, paths))
        await self._git("update-index", "-z", "--force-remove", "--stdin", stdin=as_input(paths - present))
        adding = ("-c", "core.safecrlf=false", "update-index", "-z", "--add", "--replace", "--stdin")
        await self._git(*adding, stdin=as_input(present))
        return bool(await self._staged())

    async def _staged(self) -> list[str]:
        return names(await self._git("diff-index", "-z", "--cached", "--name-only", self._tree.base, "--"))

    async def _has_been_rewritten(self) -> bool:
        unstaged = names(await self._git("diff", "-z", "--name-only", "--no-relative"))
        return not set(unstaged).isdisjoint(await self._staged())

    async def _run_git_commit(self, message: str, env: Mapping[str, str]) -> process.Finished:
        await self._git("config", "--replace-all", "core.hooksPath", str(await hooks_for(self._tree)))
        variables = process.environment(env, own_repository.variables(self._tree.path, self._holder), self._places)
        # Otherwise a subject such as "#12 Mend the parser" could be taken for a comment.
        command = ("git", "commit", "--quiet", "--cleanup=whitespace", "--file=-")
        return await process.run(command, cwd=self._tree.path, env=variables, stdin=message, timeout=_HOOKS_SECONDS)

    async def _describe(self) -> Commit:
        commit = await line(self._tree.path, "rev-parse", "HEAD", env=self._places)
        paths = []
        added = 0
        removed = 0
        for entry in names(await self._git("diff-tree", "-r", "-z", "--numstat", self._tree.base, commit)):
            more, fewer, path = entry.split("\t", 2)
            paths.append(path)
            if more != "-":  # A binary file has no lines.
                added += int(more)
                removed += int(fewer)
        return Commit(commit, paths, added, removed)

    async def _hand_over(self, commit: str) -> None:
        users = self._tree.users
        revisions = f"{commit}\n^{self._tree.base}\n".encode()
        pack = await self._git("pack-objects", "-q", "--revs", "--stdout", stdin=revisions)
        await users.git("unpack-objects", "-q", stdin=pack)
        large_files = self._git_folder / "lfs/objects"
        if large_files.is_dir():
            setting = await users.git("config", "--default=lfs", "lfs.storage")
            storage = users.common_folder / os.fsdecode(setting).strip()
            shutil.copytree(large_files, storage / "objects", copy_function=_copy_if_new, dirs_exist_ok=True)

    async def _git(self, *arguments: str, stdin: bytes = b"") -> bytes:
        return await git(self._tree.path, *arguments, env=self._places, stdin=stdin)


async def find_base(users: Repository, revision: str) -> str:
    asking = ("rev-parse", "--verify", "-q", "--end-of-options", f"{revision}^{{commit}}")
    found = await users.git(*asking, fine=[1, 128])
    if not found:
        raise JunctionError(f"a branch cannot start from `{revision}`, which is no commit in {users.root}")
    return found.decode().strip()


async def check_name(users: Repository, branch: str) -> None:
    """Whether such a branch can be made. This is asked before the work is paid for."""
    is_valid = not branch.startswith("-") and branch not in ("HEAD", "@")
    try:
        await users.git("check-ref-format", f"refs/heads/{branch}")
    except GitError:
        is_valid = False
    if not is_valid:
        raise JunctionError(f"`{branch}` is not a name that git allows for a branch")
    listed = await users.git("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads")
    for other in os.fsdecode(listed).splitlines():
        if other == branch:
            raise JunctionError(f"the branch `{branch}` exists already, and is never overwritten")
        if other.startswith(f"{branch}/") or branch.startswith(f"{other}/"):
            raise JunctionError(f"git cannot have a branch `{branch}` beside the branch `{other}`")


async def check_identity(users: Repository, env: Mapping[str, str]) -> None:
    own_env = process.environment(env, dict.fromkeys(REPOSITORY_VARIABLES))
    for role in ("GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"):
        finished = await process.run(("git", "var", role), cwd=users.root, env=own_env)
        if finished.code != 0:
            raise JunctionError("git does not know whose commit this would be; set `user.name` and `user.email`")


async def create_branch(users: Repository, branch: str, commit: str) -> None:
    # With an empty old value, git refuses if somebody has made the branch just now.
    await users.git("update-ref", "-m", "junction: delivered", f"refs/heads/{branch}", commit, "")


async def is_on_branch(users: Repository, branch: str, commit: str) -> bool:
    try:
        await users.git("merge-base", "--is-ancestor", commit, f"refs/heads/{branch}")
    except GitError:
        return False
    return True


def _copy_if_new(source: str, destination: str) -> None:
    if not Path(destination).exists():
        shutil.copy2(source, destination)
