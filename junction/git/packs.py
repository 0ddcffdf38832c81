"""A folder's files as a git pack, for a worker on another machine, and its changes on their way back."""

import shutil
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from junction import scratch
from junction.git import as_input, git, line, names


async def pack(
    root: Path, git_folder: Path, known: str | None = None, ignored: Sequence[str] = ()
) -> tuple[str, bytes]:
    """Make a tree of the files as they are now, with the `ignored` ones added.

    Returns the tree's id, and a pack of its objects that the tree `known` lacks.
    """
    async with _index_of_all(root, git_folder) as env:
        if ignored:
            await git(root, "update-index", "-z", "--add", "--stdin", env=env, stdin=as_input(ignored))
        tree = await line(root, "write-tree", env=env)
        wanted = f"{tree}\n"
        if known:
            wanted += f"^{known}\n"
        objects = await git(root, "pack-objects", "-q", "--revs", "--stdout", env=env, stdin=wanted.encode())
        return tree, objects


async def packed_files(root: Path, git_folder: Path) -> list[str]:
    async with _index_of_all(root, git_folder) as env:
        return names(await git(root, "ls-files", "-z", env=env))


async def unpack(root: Path, tree: str, objects: bytes) -> None:
    """Make the folder's files those of the tree. Use this only on a folder of junction's own."""
    async with _index_of_all(root, root / ".git") as env:
        await git(root, "index-pack", "--stdin", env=env, stdin=objects)
        await _check_out(root, tree, env)


async def clone(root: Path, tree: str, objects: bytes) -> None:
    """Make a new repository whose one commit is the tree."""
    await git(root, "init", "-q", "--template=")
    await git(root, "index-pack", "--stdin", stdin=objects)
    await _check_out(root, tree, {})
    checked_out = await line(root, "write-tree")
    commit = await line(root, "commit-tree", "-m", "A snapshot by junction", checked_out)
    await git(root, "update-ref", "HEAD", commit)


async def _check_out(root: Path, tree: str, env: dict[str, str]) -> None:
    reading = ("read-tree", "--reset", "-u", "--no-recurse-submodules", "--end-of-options", tree)
    await git(root, "-c", "core.sparseCheckout=false", *reading, env=env)


@asynccontextmanager
async def _index_of_all(root: Path, git_folder: Path) -> AsyncIterator[dict[str, str]]:
    """The environment that selects a temporary index, which matches the files as they are now."""
    with scratch.folder() as folder:
        env = {"GIT_DIR": str(git_folder), "GIT_WORK_TREE": str(root), "GIT_INDEX_FILE": str(folder / "index")}
        with suppress(FileNotFoundError):
            # With its time, which git needs to notice a file that changed in the same instant.
            shutil.copy2(git_folder / "index", folder / "index")
        await git(root, "add", "--all", env=env)
        yield env
