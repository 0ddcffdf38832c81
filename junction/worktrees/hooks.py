"""Which copy of the user's git hooks a branch's commit runs.

A hook may find its repository from its own path. Run from the user's checkout, it would then check, or even format,
the user's files. So it runs from the tree wherever the tree has the very same hook.
"""

import filecmp
import os
import shutil
from pathlib import Path

from junction import files
from junction.worktrees.branch_tree import BranchTree


async def hooks_for(tree: BranchTree) -> Path:
    """The folder to run them from. It holds the user's hooks, whatever an agent has done to the tree's."""
    users = tree.users
    folder = await _users_folder(tree)
    own_git_folder = tree.path / ".git"
    if not folder.is_dir():
        return folder
    if folder.is_relative_to(users.common_folder.resolve()) and own_git_folder.is_dir():
        return _copied(folder, own_git_folder / "hooks", tree)
    if all(_twin_of(hook, tree) for hook in folder.rglob("*") if hook.is_file()):
        return _in_the_tree(folder, tree) or folder
    return folder


async def exist(tree: BranchTree) -> bool:
    folder = await _users_folder(tree)
    return any(hook.suffix != ".sample" for hook in folder.glob("*"))


async def _users_folder(tree: BranchTree) -> Path:
    named = await tree.users.git("rev-parse", "--git-path", "hooks")
    return (tree.root / os.fsdecode(named).strip()).resolve()


def _copied(folder: Path, copy: Path, tree: BranchTree) -> Path:
    files.remove_folder(copy)
    shutil.copytree(folder, copy, symlinks=True)
    for link in filter(Path.is_symlink, folder.iterdir()):
        (copy / link.name).unlink()
        (copy / link.name).symlink_to(_twin_of(link.resolve(), tree) or link.resolve())
    return copy


def _twin_of(file: Path, tree: BranchTree) -> Path | None:
    """The same file in the tree, if it has the same bytes and may be run alike."""
    twin = _in_the_tree(file, tree)
    if twin is None or not (twin.is_file() and file.is_file()):
        return None
    if filecmp.cmp(file, twin, shallow=False) and os.access(file, os.X_OK) == os.access(twin, os.X_OK):
        return twin
    return None


def _in_the_tree(path: Path, tree: BranchTree) -> Path | None:
    if path.is_relative_to(tree.root):
        return tree.path / path.relative_to(tree.root)
    return None
