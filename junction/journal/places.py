"""Where a workspace keeps its runs, out of the way of `git clean`."""

import os
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, unquote

from junction import files

_EXCLUSION = f"{files.OWN_FOLDER}/".encode()
_UNUSABLE_CONFIG = b"[core]\nrepositoryFormatVersion = 1\n[extensions]\nthis-worktree-has-lost-its-repository = true\n"
_SUBFOLDERS = "folders"


def homes(workspace: Path) -> list[Path]:
    """The folders that can hold its runs, the best first.

    No git command deletes what is inside the git folder, and the agent CLIs let no agent write there below `full`.
    """
    plain = workspace / files.OWN_FOLDER
    root = files.repository_root(workspace)
    inside_git = _inside_git(root)
    if root is None or inside_git is None:
        return [plain]
    if workspace == root:
        return [inside_git, plain]
    return [inside_git / _SUBFOLDERS / quote(os.fsencode(workspace.relative_to(root)), safe=""), plain]


def home_for_new_runs(workspace: Path) -> Path:
    *better, plain = homes(workspace)
    for home in better:
        with suppress(OSError):  # The git folder may be mounted read-only.
            if os.access(files.make_folder(home), os.W_OK):
                return home
    return plain


def workspaces_near(folder: Path) -> list[Path]:
    """The folder, and the others of its repository that have had runs."""
    root = files.repository_root(folder)
    inside_git = _inside_git(root)
    if root is None or inside_git is None:
        return [folder]
    subfolders = (root / unquote(home.name, errors="surrogateescape") for home in inside_git.glob(f"{_SUBFOLDERS}/*"))
    return list(dict.fromkeys([folder, root, *subfolders]))


def shield_worktrees(workspace: Path) -> None:
    """Agents must write in worktrees, so these are outside the git folder, in one that looks like a repository.

    `git clean` leaves such a folder alone. And since git cannot open this one, a command in a worktree whose own
    repository is gone stops here. It would otherwise go on to the user's.
    """
    git_folder = _git_folder(files.repository_root(workspace))
    # `git clean` does delete the file by which `.junction` ignores itself.
    if git_folder and not _exclude_own_folders(git_folder):
        return
    shield = files.make_folder(workspace / files.OWN_FOLDER / "runs") / ".git"
    for name in ("objects", "refs"):
        (shield / name).mkdir(parents=True, exist_ok=True)
    files.write_if_different(shield / "config", _UNUSABLE_CONFIG)
    files.write_if_different(shield / "HEAD", b"ref: refs/heads/none\n")


def shield_stored_runs(workspace: Path) -> None:
    """Those from before the workspace was a repository, or from junction 0.2.0."""
    if (workspace / files.OWN_FOLDER / "runs").is_dir() and files.repository_root(workspace):
        with suppress(OSError):
            shield_worktrees(workspace)


def _git_folder(root: Path | None) -> Path | None:
    if root is None:
        return None
    return files.git_folder(root)


def _inside_git(root: Path | None) -> Path | None:
    git_folder = _git_folder(root)
    # Anybody can put a `.git` into a folder such as /tmp.
    if git_folder is None or not files.is_own(git_folder):
        return None
    return git_folder / files.OWN_FOLDER


def _exclude_own_folders(git_folder: Path) -> bool:
    """Whether git ignores them now, by the repository's private list."""
    try:
        common = git_folder / "commondir"
        shared = git_folder
        if common.exists():
            shared = git_folder / os.fsdecode(common.read_bytes()).strip()
        (shared / "info").mkdir(exist_ok=True)
        with (shared / "info/exclude").open("a+b") as file:
            file.seek(0)
            listed = file.read()
            if _EXCLUSION not in listed.splitlines():
                if listed and not listed.endswith(b"\n"):
                    file.write(b"\n")
                file.write(_EXCLUSION + b"\n")
    except OSError:
        return False
    return True
