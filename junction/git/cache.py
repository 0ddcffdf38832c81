"""Repositories of shared recipes. Each revision is fetched once, and then works offline."""

import asyncio
import hashlib
import re
from pathlib import Path

import platformdirs

from junction import files, scratch
from junction.errors import UsageError
from junction.git import GitError, git
from junction.text import one_line

_TIMEOUT_SECONDS = 120
_USER_IN_A_URL = r"(?<=://)[^/@\s]*@"
# The others can run a program that the URL names.
_PROTOCOLS = {"GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh"}


def root() -> Path:
    return platformdirs.user_cache_path("junction", appauthor=False) / "git"


def folder_of(url: str, revision: str) -> Path:
    digest = hashlib.sha256(f"{url}@{revision}".encode(errors="replace"))
    return root() / digest.hexdigest()[:24]


def fetch(url: str, revision: str) -> None:
    folder = folder_of(url, revision)
    # It appears under its name only once it is whole.
    with scratch.folder(files.make_folder(root())) as repository:
        tree = files.make_folder(repository / "tree")
        try:
            asyncio.run(asyncio.wait_for(_check_out(url, revision, repository, tree), _TIMEOUT_SECONDS))
            tree.rename(folder)
        except (GitError, TimeoutError) as error:
            cause = one_line(str(error), 400) or "timed out"
            said = re.sub(_USER_IN_A_URL, "", f"{url}: {cause}")
            raise UsageError(f"cannot fetch revision {revision} of {said}") from error
        except OSError:
            if not folder.is_dir():  # If it is, another run has fetched it meanwhile.
                raise


async def _check_out(url: str, revision: str, repository: Path, tree: Path) -> None:
    await git(repository, "init", "-q")
    try:
        await git(repository, "fetch", "-q", "--depth=1", "--", url, revision, env=_PROTOCOLS)
        revision = "FETCH_HEAD"
    except GitError:
        # A server gives out a commit only by its full name.
        if not re.fullmatch(r"[0-9a-f]{4,}", revision):
            raise
        await git(repository, "fetch", "-q", "--tags", "--", url, "+refs/heads/*:refs/remotes/all/*", env=_PROTOCOLS)
    await git(repository, "read-tree", "--reset", "-u", revision, env={"GIT_WORK_TREE": str(tree)})
