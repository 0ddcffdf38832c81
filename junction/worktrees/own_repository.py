"""The git repository inside a worktree. It sees the user's history and settings, and can change neither."""

import os
import re
import shutil
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from junction import files
from junction.git import REPOSITORY_VARIABLES, as_input, git, line, names
from junction.git.repository import Repository
from junction.snapshots.index import Index
from junction.snapshots.snapshot import Snapshot, is_inside, parents_of_all
from junction.snapshots.store import Store

# What a git folder holds for git itself, or for a tool that keeps data there. The rest are hooks, and filters' keys.
_NOT_COPIED = re.compile(
    r"[A-Z_]+|objects|refs|reftable|packed-refs|logs|worktrees|modules|index|sharedindex\..*|config|config\.worktree"
    r"|commondir|gitdir|locked|rebase-.*|sequencer|rr-cache|branches|remotes|description|gc\..*|fsmonitor.*|.*\.lock"
    r"|lfs|annex|\.junction"
)
_LARGEST_COPIED_BYTES = 16 * 2**20
_SETTINGS_NOT_COPIED = re.compile(
    r"include(if)?\..*|extensions\..*|core\.(bare|worktree|repositoryformatversion)|index\.sparse|lfs\.storage"
    r"|.*\.push(url|insteadof)"
)
_OWN_SETTINGS = {
    "core.bare": "false",
    "core.fsmonitor": "",
    "core.hookspath": ".git/hooks",
    "core.logallrefupdates": "true",
    "core.splitindex": "false",
    "gc.auto": "0",
    "maintenance.auto": "false",
    # Its first commit holds the user's uncommitted work, and a remote may be the user's own repository.
    "url./a worktree cannot push to /.pushinsteadof": "",
}
_PRIVATE_REFS = ("refs/stash", "refs/bisect/", "refs/worktree/", "refs/rewritten/")
_OUTER_SCOPES = ("system", "global")


def variables(tree: Path, settings_folder: Path) -> dict[str, str | None]:
    """The variables for whatever runs in the tree, so that its git commands stay there. None unsets a variable."""
    confining: dict[str, str | None] = dict.fromkeys(REPOSITORY_VARIABLES)
    confining["GIT_CEILING_DIRECTORIES"] = str(tree.parent)
    for scope in _OUTER_SCOPES:
        confining[f"GIT_CONFIG_{scope.upper()}"] = f"{settings_folder}/{scope}.gitconfig"
    return confining


async def set_up(tree: Path, users: Repository, settings_folder: Path, store: Store | None = None) -> None:
    """Make the tree's repository, with everything but its index and its commit."""
    own = tree / ".git"
    for name in ("objects/info", "refs/heads", "refs/tags"):
        (own / name).mkdir(parents=True, exist_ok=True)
    (own / "HEAD").write_text("ref: refs/heads/none\n")
    borrow_objects(tree, users, store)
    (own / "packed-refs").write_bytes(await _shared_refs(users))
    inherited = await copy_settings(users, settings_folder)
    (own / "config").write_bytes(os.fsencode(inherited + _own_settings(users.object_format)))
    for folder in dict.fromkeys([users.common_folder, users.git_folder]):
        _copy_hooks_and_keys(folder, own)


def is_missing(tree: Path) -> bool:
    """Whether an agent has deleted the tree's repository."""
    return tree.is_dir() and not (tree / ".git/HEAD").exists() and not (tree / ".git").is_file()


def borrow_objects(tree: Path, users: Repository, store: Store | None = None) -> None:
    """Let the tree's repository read the user's objects and the store's. Git LFS finds its own this way too.

    This must be done again after the workspace has moved.
    """
    lenders = f"{users.objects.resolve()}\n"
    if store:
        lenders += f"{store.objects}\n"
    with suppress(FileNotFoundError, NotADirectoryError):
        files.write_if_different(tree / ".git/objects/info/alternates", os.fsencode(lenders))


async def commit_snapshot(tree: Path, snapshot: Snapshot, users: Index, head: str | None, store: Store) -> str:
    """Commit the files as they are, so that `git status` starts out clean and `git diff` shows the task's work.

    The tree's index holds their raw bytes so far, and a commit holds them as git's filters would have them.
    """
    # The commit goes to the store, from where a repository that the agent has deleted can be made again.
    env = {**_only_there(tree), "GIT_OBJECT_DIRECTORY": str(store.objects)}
    differing = frozenset(path for path, blob in snapshot.blobs.items() if users.blobs.get(path) != blob)
    absent = (users.skipped - snapshot.blobs.keys()) | users.submodules.keys()
    if differing or absent:
        removals = as_input(f"0 {snapshot.blobs[path]}\t{path}" for path in differing)
        entries = removals + users.entries(differing | absent)
        await git(tree, "update-index", "-z", "--index-info", env=env, stdin=entries)
    if differing:
        adding = ("-c", "core.safecrlf=false", "update-index", "-z", "--add", "--replace", "--stdin")
        await git(tree, *adding, env=env, stdin=as_input(differing))
    # Adding a file has taken out what stood in its way, such as a folder of that name which a sparse checkout lacks.
    skipped = {path for path in absent & users.skipped if not is_inside(path, differing)} - parents_of_all(differing)
    if skipped:
        await git(tree, "update-index", "-z", "--skip-worktree", "--stdin", env=env, stdin=as_input(skipped))
    content = await line(tree, "write-tree", "--missing-ok", env=env)
    parent = ["-p", head] if head else []
    commit = await line(tree, "commit-tree", "--no-gpg-sign", "-m", "A snapshot by junction", *parent, content, env=env)
    (tree / ".git/HEAD").write_text(f"{commit}\n")
    return commit


async def start_from(tree: Path, commit: str) -> None:
    """Put a new repository at the commit, and leave the files as they are."""
    await git(tree, "-c", "core.sparseCheckout=false", "read-tree", commit, env=_only_there(tree))
    (tree / ".git/HEAD").write_text(f"{commit}\n")


async def ask(tree: Path, *arguments: str) -> bytes:
    return await git(tree, *arguments, env=_only_there(tree))


async def _shared_refs(users: Repository) -> bytes:
    """The user's refs that the tree may see, as the text of a `packed-refs` file."""
    listing = await users.git("for-each-ref", "--format=%(objectname) %(refname)")
    shared = []
    for ref in os.fsdecode(listing).split("\n"):
        _, _, name = ref.partition(" ")
        if ref and not name.startswith(_PRIVATE_REFS):
            shared.append(f"{ref}\n")
    return os.fsencode("".join(shared))


def _only_there(tree: Path) -> dict[str, str]:
    return {"GIT_DIR": str(tree / ".git"), "GIT_WORK_TREE": str(tree)}


async def copy_settings(users: Repository, settings_folder: Path) -> str:
    """Copy the user's settings, so that `git config --global` in the tree writes to a copy.

    Returns the repository's own settings, as the text of a config file.
    """
    listed = names(await users.git("config", "--list", "-z", "--show-scope"))
    texts: dict[str, str] = defaultdict(str)
    for scope, setting in zip(listed[::2], listed[1::2], strict=True):
        key, has_value, value = setting.partition("\n")
        if _SETTINGS_NOT_COPIED.fullmatch(key):
            continue
        if not has_value:
            value = "true"
        if scope == "unknown":  # Apple's git has a scope of its own, below all others.
            scope = "system"
        texts[scope] += _setting(key, value)
    for scope in _OUTER_SCOPES:
        (settings_folder / f"{scope}.gitconfig").write_bytes(os.fsencode(texts[scope]))
    return texts["local"] + texts["worktree"]


def _own_settings(object_format: str) -> str:
    settings = _OWN_SETTINGS | {"core.repositoryformatversion": "0"}
    if object_format != "sha1":
        settings |= {"core.repositoryformatversion": "1", "extensions.objectformat": object_format}
    return "".join(_setting(key, value) for key, value in settings.items())


def _setting(key: str, value: str) -> str:
    place, _, name = key.rpartition(".")
    section, has_subsection, subsection = place.partition(".")
    header = section
    if has_subsection:
        header += f" {_quoted(subsection)}"
    return f"[{header}]\n\t{name} = {_quoted(value)}\n"


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def _copy_hooks_and_keys(source: Path, own: Path) -> None:
    """Copies and not links, or `git-crypt lock` in the tree would delete the user's key."""
    for entry in source.iterdir():
        if _NOT_COPIED.fullmatch(entry.name) or not os.access(entry, os.R_OK) or _is_large(entry):
            continue
        if entry.is_dir():
            samples = shutil.ignore_patterns("*.sample")
            with suppress(shutil.Error):  # A socket, or a link that leads nowhere.
                shutil.copytree(entry, own / entry.name, ignore=samples, dirs_exist_ok=True)
        elif entry.is_file():
            shutil.copy(entry, own / entry.name)


def _is_large(entry: Path) -> bool:
    size = entry.stat().st_size
    for path in entry.rglob("*"):
        with suppress(OSError):
            size += path.stat().st_size
        if size > _LARGEST_COPIED_BYTES:
            break
    return size > _LARGEST_COPIED_BYTES
