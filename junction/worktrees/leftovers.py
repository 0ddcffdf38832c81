"""Work in a worktree that does not land: new files that git ignores, and commits and stashes that were left behind."""

import asyncio
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from junction import files
from junction.errors import JunctionError
from junction.git import GitError, git, line
from junction.snapshots.snapshot import Snapshot
from junction.worktrees import own_repository
from junction.worktrees.prepared import Prepared

PATCH_NAME = "left-behind.patch"
_LFS_NAME = "left-behind-lfs-objects"
_PLAINLY = ("--no-show-signature", "--no-color", "--no-ext-diff", "--no-textconv", "--diff-merges=first-parent")
# Caches and installed dependencies, which can be made again.
_DISPOSABLE_NAME = re.compile(
    r"node_modules|bower_components|jspm_packages|\.pnpm-store|cache|unplugged|\.npm|\.pnp\..*|__pypackages__|site-packages|\.eggs"
    r"|.*\.egg-info|\.venv|\.tox|\.nox|\.pixi|\.bundle|\.gradle|\.terraform|\.dart_tool|\.stack-work|Pods|__pycache__"
    r"|\..*cache|\.hypothesis|\.turbo|\.next|\.nuxt|\.svelte-kit|\.coverage|\.DS_Store|.*\.py[co]|.*\.tsbuildinfo"
    r"|\.junction|\.git"
)
_SIGNS_OF_A_DISPOSABLE_FOLDER = ("CACHEDIR.TAG", "pyvenv.cfg", "conda-meta")
_SIGNS_OF_INSTALLED_VENDORS = ("modules.txt", "composer/installed.json")


class CannotLand(JunctionError):
    pass


async def exist(tree: Path, records: Path, first: str, now: Snapshot) -> bool:
    """`first` is the commit that the tree began with, and `now` holds the files that are delivered."""
    ignored = await asyncio.to_thread(_ignored_work, tree, records, now)
    return bool(ignored or await _commits_left_behind(tree, first, now))


async def keep(tree: Path, records: Path, first: str, now: Snapshot, destination: Path) -> None:
    for path in await asyncio.to_thread(_ignored_work, tree, records, now):
        files.make_folder((destination / path).parent)
        shutil.move(tree / path, destination / path)
    patch = await _commits_left_behind(tree, first, now)
    if patch:
        _keep_patch(tree, patch, destination)


async def refuse_work_in_repositories(tree: Path, paths: Iterable[str], submodules: Mapping[str, str]) -> None:
    """Git records only the commit of a repository inside another, so there is nothing that could be delivered."""
    for path in paths:
        if await _has_work(tree / path, submodules.get(path)):
            raise CannotLand(f"the work in {path} cannot be merged, because that is a repository of its own")


async def _has_work(repository: Path, recorded_commit: str | None) -> bool:
    if not (repository / ".git").exists():
        return repository.is_dir() and any(repository.iterdir())
    with suppress(GitError):
        uncommitted = await git(repository, "status", "--porcelain")
        if uncommitted:
            return True
        return await line(repository, "rev-parse", "HEAD") != recorded_commit
    return True


def ignored_files(tree: Path, now: Snapshot) -> list[str]:
    """The files that git ignores, which are all that the snapshot does not cover. Disposable ones are not listed."""
    return sorted(_uncovered_work(tree, "", now))


def _ignored_work(tree: Path, records: Path, now: Snapshot) -> list[str]:
    prepared = Prepared.load(tree, records)
    return [path for path in ignored_files(tree, now) if not prepared.is_untouched(path)]


async def _commits_left_behind(tree: Path, first: str, now: Snapshot) -> bytes:
    """As patches, oldest first: the task's commits and stashes which hold something that its files do not."""
    with suppress(GitError):  # It may have deleted its repository.
        chosen = ("--all", "--reflog", "--not", first, "HEAD", "--remotes", "--alternate-refs")
        listing = ("--raw", "-z", "--no-abbrev", "--no-renames", "--format=%x01%H %s", "--topo-order", "--reverse")
        log = os.fsdecode(await own_repository.ask(tree, "log", *_PLAINLY, *listing, *chosen))
        commits = []
        for record in log.split("\x01")[1:]:
            commit, _, subject = record.partition(" ")
            if subject.startswith("index on "):  # The stash itself holds that too.
                continue
            if _holds_other_bytes(record, now):
                commits.append(commit)
        if commits:
            return await own_repository.ask(tree, "show", *_PLAINLY, "--binary", *commits)
    return b""


def _keep_patch(tree: Path, patch: bytes, destination: Path) -> None:
    (files.make_folder(destination) / PATCH_NAME).write_bytes(patch)
    # For a file that Git LFS tracks, the patch holds only the name of one of these.
    if b"git-lfs" in patch and (tree / ".git/lfs/objects").is_dir():
        shutil.copytree(tree / ".git/lfs/objects", destination / _LFS_NAME, dirs_exist_ok=True)


def kept_files(destination: Path) -> list[str]:
    kept = []
    for path in destination.rglob("*"):
        is_file_or_link = path.is_symlink() or not path.is_dir()
        name = path.relative_to(destination).as_posix()
        if is_file_or_link and not name.startswith((PATCH_NAME, _LFS_NAME)):
            kept.append(name)
    return sorted(kept)


def _holds_other_bytes(record: str, now: Snapshot) -> bool:
    """Whether a commit, as `git log --raw -z` prints it, left any file other than it is now."""
    for blob, path in re.findall(r":\d+ \d+ \w+ (\w+) \w\0([^\0]+)", record):
        id_of_no_file = "0" * len(blob)
        if now.blobs.get(path, id_of_no_file) != blob:
            return True
    return False


def _uncovered_work(tree: Path, prefix: str, now: Snapshot) -> Iterator[str]:
    for entry in os.scandir(tree / prefix):
        path = prefix + entry.name
        if path in now.blobs or path in now.left_out or _DISPOSABLE_NAME.fullmatch(entry.name):
            continue
        if entry.is_symlink() or entry.is_file():
            yield path
        elif entry.is_dir() and (path in now.folders or not _is_disposable(tree / path)):
            yield from _uncovered_work(tree, f"{path}/", now)


def _is_disposable(folder: Path) -> bool:
    if folder.name == "vendor":
        return any((folder / sign).exists() for sign in _SIGNS_OF_INSTALLED_VENDORS)
    return any((folder / sign).exists() for sign in _SIGNS_OF_A_DISPOSABLE_FOLDER)
