"""Where a recipe is: in a file, among the built-in ones, or in a git repository."""

import re
from pathlib import Path

from junction import files
from junction.config.lookup import absolute
from junction.errors import UsageError
from junction.text import suggestion

GIT_PREFIX = "git+"
# An @ before the URL's path belongs to a user's name.
_GIT_SOURCE = (
    r"git\+(?P<url>(?:\w+://[^/#]*/|(?!\w+://)[^-:/#][^:/#]*:|/)[^#]*)"
    r"@(?P<revision>[^-@#][^@#]*)"
    r"#(?P<file>.+)"
)


class NotFetched(UsageError):
    """The recipe is in a git repository that is not in the cache, and this command may not fetch it."""


def built_in_recipes() -> dict[str, Path]:
    return {path.stem: path for path in sorted(files.shipped("recipes").glob("*.yaml"))}


def find_recipe(name: str, folder: Path, *, may_fetch: bool) -> Path:
    """The file of a recipe. A file of that name, with or without its ending, goes before a built-in recipe."""
    if name.startswith(GIT_PREFIX):
        return _from_git(name, may_fetch)
    for path in (folder / name, folder / f"{name}.yaml", folder / f"{name}.yml"):
        if path.exists() and not path.is_dir():
            return absolute(path)
    built_in = built_in_recipes()
    if name not in built_in:
        choices = list(built_in)
        choices += [path.name for path in folder.glob("*.y*ml")]
        raise UsageError(f"`{name}` is neither a file nor a built-in recipe{suggestion(name, choices)}")
    return built_in[name]


def _from_git(source: str, may_fetch: bool) -> Path:
    from junction.git import cache

    found = re.fullmatch(_GIT_SOURCE, source)
    if found is None:
        raise UsageError("a git source must name its revision and its file: git+URL@REV#PATH")
    url, revision, file = found.group("url", "revision", "file")
    folder = cache.folder_of(url, revision)
    if not folder.is_dir():
        if not may_fetch:
            raise NotFetched("it is not fetched yet, which `junction run` does; try it with --dry-run")
        cache.fetch(url, revision)
    path = absolute(folder / file)
    if not (path.is_relative_to(folder) and path.is_file()):
        raise UsageError(f"revision {revision} of that repository has no file `{file}`")
    return path
