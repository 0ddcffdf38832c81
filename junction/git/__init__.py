"""What junction asks of git."""

import os
import re
import subprocess
from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from junction import process
from junction.errors import GitError as GitError
from junction.files import repository_root

REPOSITORY_VARIABLES = (
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_CONFIG_PARAMETERS",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_INTERNAL_SUPER_PREFIX",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_QUARANTINE_PATH",
    "GIT_REFLOG_ACTION",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
    "GIT_AUTHOR_DATE",
)
"""Git sets these for its hooks. They point at the user's own repository and index, or at the commit under way."""
_PATHSPEC_VARIABLES = ("GIT_LITERAL_PATHSPECS", "GIT_GLOB_PATHSPECS", "GIT_NOGLOB_PATHSPECS", "GIT_ICASE_PATHSPECS")
_IDENTITY = {
    "GIT_AUTHOR_NAME": "junction",
    "GIT_AUTHOR_EMAIL": "junction",
    "GIT_COMMITTER_NAME": "junction",
    "GIT_COMMITTER_EMAIL": "junction",
}


async def git(
    folder: Path,
    *arguments: str,
    env: Mapping[str, str] | None = None,
    fine: Container[int] = (),
    stdin: bytes = b"",
) -> bytes:
    """Run git, and return its output. `fine` holds the exit codes besides 0 that are no error."""
    output = bytearray()
    errors = process.Tail()
    # A repository's config can name a program to ask what has changed, which may be stale or an agent's.
    command = ["git", "-c", "core.fsmonitor=", *arguments]
    variables = _environment()
    if env:
        variables.update(env)
    try:
        code = await process.execute(
            command, cwd=folder, env=variables, stdin=stdin, stdout=output.extend, stderr=errors
        )
    except process.StartError as error:
        raise GitError(str(error)) from error
    if code != 0 and code not in fine:
        verb = next(word for word in arguments if re.fullmatch(r"[a-z][a-z-]*", word))
        raise GitError(f"git {verb} {process.describe_exit(code)}: {errors.text.strip()}", code)
    return bytes(output)


def _environment() -> dict[str, str]:
    left_out = (*REPOSITORY_VARIABLES, *_PATHSPEC_VARIABLES)
    inherited = {name: value for name, value in os.environ.items() if name not in left_out}
    # Without optional locks, a look at the status never gets in the way of an agent's own git commands.
    return inherited | {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0", **_IDENTITY}


def names(output: bytes) -> list[str]:
    """The entries of what git printed under `-z`."""
    return os.fsdecode(output).split("\0")[:-1]


def as_input(entries: Iterable[str]) -> bytes:
    """The entries in the form that git reads under `-z`."""
    return os.fsencode("".join(f"{entry}\0" for entry in entries))


def version() -> tuple[int, int] | None:
    """Git's major and minor version, or None if there is no git."""
    try:
        said = subprocess.run(["git", "--version"], capture_output=True, stdin=subprocess.DEVNULL).stdout
    except OSError:
        return None
    found = re.search(rb"(\d+)\.(\d+)", said)
    if found is None:
        return None
    return int(found[1]), int(found[2])


async def line(folder: Path, *arguments: str, env: Mapping[str, str] | None = None, fine: Container[int] = ()) -> str:
    """Run git, and return its output as text, without the last line break."""
    output = await git(folder, *arguments, env=env, fine=fine)
    return os.fsdecode(output).strip()


async def position(folder: Path) -> str | None:
    """The commit and the branch that are checked out. None outside a repository."""
    with suppress(GitError):
        if repository_root(folder):
            return await line(folder, "rev-parse", "HEAD", "--symbolic-full-name", "HEAD", fine=[128])
    return None


class Checkout(Mapping[str, str | None]):
    """A folder's `repo` and `branch`, as templates see them. Git is asked only when one of them wants the branch."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    @property
    def repo(self) -> str:
        return (repository_root(self._folder) or self._folder).name

    @cached_property
    def branch(self) -> str | None:
        # Templates cannot await, and this one call starts no children.
        try:
            found = subprocess.run(
                ["git", "branch", "--show-current"], cwd=self._folder, env=_environment(), capture_output=True
            )
        except OSError:
            return None
        return found.stdout.decode(errors="replace").strip() or None

    def __getitem__(self, key: str) -> str | None:
        if key == "repo":
            return self.repo
        if key == "branch":
            return self.branch
        raise KeyError(key)

    def __iter__(self) -> Iterator[str]:
        return iter(("repo", "branch"))

    def __len__(self) -> int:
        return 2


def places(git_folder: Path, files: Path, index: Path | None) -> dict[str, str]:
    """The variables that tell git where to work.

    Both folders are named, so that git cannot fall back on a repository further up once one has been deleted.
    """
    env = {"GIT_DIR": str(git_folder), "GIT_WORK_TREE": str(files)}
    if index:
        env["GIT_INDEX_FILE"] = str(index)
    return env
