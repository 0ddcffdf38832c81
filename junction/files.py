"""Where junction's own files are, and how they are written."""

import os
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

OWN_FOLDER = ".junction"
_LOCK_TIMEOUT_SECONDS = 30
_LOCK_POLL_SECONDS = 0.005
_PACKAGE = Path(__file__).parent


def shipped(name: str) -> Path:
    """A top-level data folder of the project. A wheel has it inside the package, a checkout beside it."""
    inside = _PACKAGE / name
    return inside if inside.is_dir() else _PACKAGE.parent / name


def user_state_folder() -> Path:
    import platformdirs

    return platformdirs.user_state_path("junction", appauthor=False)


def repository_root(folder: Path) -> Path | None:
    return next((parent for parent in (folder, *folder.parents) if (parent / ".git").exists()), None)


def git_folder(root: Path) -> Path | None:
    """Where git keeps a checkout's HEAD and index. In a linked worktree or a submodule, `.git` is a file naming it."""
    folder = root / ".git"
    with suppress(OSError):
        if folder.is_file():
            folder = named_git_folder(root)
        if (folder / "HEAD").is_file():
            return folder.resolve()
    return None


def named_git_folder(root: Path) -> Path:
    return root / os.fsdecode((root / ".git").read_bytes()).removeprefix("gitdir: ").rstrip("\r\n")


def is_own(path: Path) -> bool:
    """Whether it belongs to the user who runs junction."""
    return sys.platform == "win32" or path.stat().st_uid == os.geteuid()


def up_to_repository_root(start: Path) -> list[Path]:
    """Outside a repository a parent may be anybody's, as /tmp is, so there it is the folder alone."""
    top = repository_root(start) or start
    return [folder for folder in (start, *start.parents) if folder.is_relative_to(top)]


def make_folder(folder: Path) -> Path:
    """Create a folder for its owner alone. A `.junction` on the way ignores itself in git."""
    for parent in (*reversed(folder.parents), folder):
        if parent.name == OWN_FOLDER and not (parent / ".gitignore").exists():
            parent.mkdir(parents=True, exist_ok=True)
            parent.chmod(0o700)
            (parent / ".gitignore").write_text("*\n")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def remove_folder(folder: Path) -> None:
    """Delete all of it that can be, also inside folders that a tool has made read-only."""
    import shutil

    shutil.rmtree(folder, ignore_errors=True)
    if folder.is_dir() and not folder.is_symlink():
        for parent, folders, names in os.walk(folder):
            # Only Windows minds a file's own mode, and elsewhere a file may be a hard link to one of the user's.
            blocking = folders + names if sys.platform == "win32" else folders
            for path in (Path(parent), *(Path(parent, name) for name in blocking)):
                with suppress(OSError):
                    if not path.is_symlink():
                        path.chmod(0o700)
        shutil.rmtree(folder, ignore_errors=True)


def try_lock(path: Path, seconds: float = 0) -> ExitStack | None:
    """Be the only junction that changes a file, or get None. The system frees the lock of a process that is killed."""
    from filelock import FileLock, Timeout

    make_folder(path.parent)
    held = ExitStack()
    try:
        held.enter_context(FileLock(f"{path}.lock").acquire(seconds, _LOCK_POLL_SECONDS))
    except Timeout:
        return None
    return held


def locked(path: Path, seconds: float = _LOCK_TIMEOUT_SECONDS) -> ExitStack:
    if (held := try_lock(path, seconds)) is None:
        raise _still_held(path, seconds)
    return held


async def locked_in_turn(path: Path, seconds: float = _LOCK_TIMEOUT_SECONDS) -> ExitStack:
    """Like `locked`, but the event loop goes on while it waits."""
    import asyncio

    loop = asyncio.get_running_loop()
    give_up_at = loop.time() + seconds
    while (held := try_lock(path)) is None:
        if loop.time() > give_up_at:
            raise _still_held(path, seconds)
        await asyncio.sleep(_LOCK_POLL_SECONDS)
    return held


def _still_held(path: Path, seconds: float) -> OSError:
    return OSError(0, f"another junction has held its lock for {seconds} s", str(path))


def write_if_different(path: Path, content: bytes) -> None:
    """For a small file that several junctions may set up at once. It needs no room when all is as it should be."""
    with suppress(FileNotFoundError):
        if path.read_bytes() == content:
            return
    draft = path.with_name(f"{path.name}.{os.getpid()}")
    draft.write_bytes(content)
    draft.replace(path)


def replace(path: Path, content: str | bytes, *, private: bool = True, sync: bool = True) -> None:
    """Write a file so that a kill or a full disk leaves the old content whole.

    The caller must be the only writer: the draft has a fixed name, so that killed writers leave no pile of them.
    Without `sync` it does not wait for the disk, and a power cut can cost the file.
    """
    path = path.resolve()
    draft = path.with_name(f".{path.name}.draft")
    try:
        mode = 0o600 if private or path.exists() else 0o666
        with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            if sync:
                os.fsync(file.fileno())
        if not private and path.exists():
            draft.chmod(path.stat().st_mode & 0o777)
        draft.replace(path)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise OSError(error.errno, error.strerror, str(path)) from error
