"""Work in a worktree that does not land: new files that git ignores, and commits and stashes that were left behind."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from junction import files
from junction.git import GitError
from junction.snapshots.snapshot import Snapshot
from junction.worktrees import own_repository

PATCH_NAME = "left-behind.patch"
# Caches and installed dependencies, which can be made again.
_DISPOSABLE_NAME = re.compile(
    r"node_modules|bower_components|jspm_packages|\.pnpm-store|\.yarn|\.npm|\.pnp\..*|__pypackages__|site-packages|\.eggs"
    r"|.*\.egg-info|\.venv|\.tox|\.nox|\.pixi|\.bundle|\.gradle|\.terraform|\.dart_tool|\.stack-work|Pods|__pycache__"
    r"|\..*cache|\.hypothesis|\.turbo|\.next|\.nuxt|\.svelte-kit|\.coverage|\.DS_Store|.*\.py[co]|.*\.tsbuildinfo"
    r"|\.junction|\.git"
)
_SIGNS_OF_A_DISPOSABLE_FOLDER = ("CACHEDIR.TAG", "pyvenv.cfg", "conda-meta", "modules.txt", "composer/installed.json")


def ignored_files(tree: Path, now: Snapshot) -> list[str]:
    """They are all that the snapshot does not cover."""
    return sorted(_uncovered_work(tree, "", now))


def move_files(tree: Path, paths: list[str], destination: Path) -> None:
    for path in paths:
        files.make_folder((destination / path).parent)
        shutil.move(tree / path, destination / path)


async def commits_left_behind(tree: Path, first: str, now: Snapshot) -> bytes:
    """As patches: the task's commits and stashes which hold something that its files do not."""
    with suppress(GitError):  # It may have deleted its repository.
        others = ("--not", first, "HEAD", "--remotes", "--tags", "--alternate-refs")
        listing = ("-m", "--raw", "-z", "--no-abbrev", "--no-renames", "--format=%x01%H", "--branches", "--reflog")
        log = os.fsdecode(await own_repository.ask(tree, "log", "--no-show-signature", *listing, *others))
        commits = set()
        for record in log.split("\x01")[1:]:
            written = re.findall(r":\d+ \d+ \w+ (\w+) [AMT]\0([^\0]+)", record)
            if any(now.blobs.get(path) != blob for blob, path in written):
                commits.add(record.partition("\0")[0])
        if commits:
            plain = ("--binary", "--no-color", "--no-ext-diff", "--no-textconv", "--diff-merges=first-parent")
            return await own_repository.ask(tree, "show", "--no-show-signature", *plain, *commits)
    return b""


def kept_files(destination: Path) -> list[str]:
    paths = (path for path in destination.rglob("*") if path.is_symlink() or not path.is_dir())
    return sorted({path.relative_to(destination).as_posix() for path in paths} - {PATCH_NAME})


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
    return any((folder / sign).exists() for sign in _SIGNS_OF_A_DISPOSABLE_FOLDER)
