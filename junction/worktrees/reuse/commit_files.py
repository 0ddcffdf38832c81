"""Writing a commit's files as git would, into a folder that may hold many of them already."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from junction.git import as_input, git, names, places
from junction.git.repository import Repository
from junction.snapshots.index import Index
from junction.snapshots.snapshot import Snapshot
from junction.worktrees.reuse.spares import Checkout

_SETTINGS = ("system.gitconfig", "global.gitconfig", ".git/config", ".git/info/sparse-checkout")
_CONVERTING_ATTRIBUTES = ("filter", "ident", "working-tree-encoding")
_HARMLESS_LINE_END_SETTINGS = ("false", "input", "lf", "native")


def kind_of(users: Repository, holder: Path) -> object:
    """All but the attributes that decides which files git writes, and how. The holder has the tree's settings."""
    return users, {name: (holder / name).read_bytes() for name in _SETTINGS if (holder / name).is_file()}


def filtered(checkout: Checkout) -> list[str]:
    """A filter is a program, which may write something else each time."""
    return [path for path, name, _ in checkout.attributes if name == "filter"]


def has_fetched(tree: Path) -> bool:
    """In a partial clone, git fetches what it lacks into the tree's own repository, which no later task gets."""
    return any((tree / ".git/objects/pack").glob("*.pack"))


async def check_out(tree: Path, commit: str, users: Repository, held: Checkout) -> Checkout:
    """`held` is what the tree holds. Its repository is there, and has no index."""
    held.write_index(tree / ".git/index")
    tracked = held.tracked
    kept = held.inventory.files
    if tracked and held.commit == commit:
        missing = (tracked.blobs.keys() - kept.keys()) | tracked.submodules.keys()
        await _write(tree, missing - tracked.skipped)
    else:
        await _git(tree, "read-tree", "--reset", "-u", "--no-recurse-submodules", commit)
        tracked = await Index.read(users, tree, tree / ".git/index")
    blobs = tracked.checked_out
    said = names(await _git(tree, "check-attr", "--cached", "--all", "-z", "--stdin", stdin=as_input(blobs)))
    attributes = frozenset(zip(said[::3], said[1::3], said[2::3], strict=True))
    converted_otherwise = {path for path, _, _ in attributes ^ held.attributes if path in kept and path in blobs}
    for path in converted_otherwise:
        (tree / path).unlink()
    await _write(tree, converted_otherwise)
    if converted_otherwise or held.commit != commit:  # Git has written over files that were kept.
        held = replace(held, inventory=replace(held.inventory, files={}))
    is_verbatim = not await _may_convert(tree, attributes)
    return replace(
        held, files=Snapshot(blobs), is_verbatim=is_verbatim, commit=commit, tracked=tracked, attributes=attributes
    )


async def _write(tree: Path, paths: set[str]) -> None:
    if paths:
        await _git(tree, "checkout-index", "--index", "-z", "--stdin", stdin=as_input(sorted(paths)))


async def _may_convert(tree: Path, attributes: Iterable[tuple[str, str, str]]) -> bool:
    if any(name in _CONVERTING_ATTRIBUTES or value == "crlf" for _, name, value in attributes):
        return True
    asking = ("config", "-z", "--get-regexp", r"^core\.(autocrlf|eol)$")
    settings = names(await git(tree, *asking, env=_places(tree), fine=[1]))
    return any(setting.partition("\n")[2] not in _HARMLESS_LINE_END_SETTINGS for setting in settings)


async def _git(tree: Path, *arguments: str, stdin: bytes = b"") -> bytes:
    return await git(tree, *arguments, env=_places(tree), stdin=stdin)


def _places(tree: Path) -> dict[str, str]:
    return places(tree / ".git", tree, None)
