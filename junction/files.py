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
    if inside.is_dir():
        return inside
    return _PACKAGE.parent / name


def user_state_folder() -> Path:
    import platformdirs

    return platformdirs.user_state_path("junction", appauthor=False)


def repository_root(folder: Path) -> Path | None:
    for candidate in (folder, *folder.parents):
        if (candidate / ".git").exists():
            return candidate
    return None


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
    """The folder that a checkout's `.git` file points to."""
    line = os.fsdecode((root / ".git").read_bytes())
    return root / line.removeprefix("gitdir: ").rstrip("\r\n")


def is_own(path: Path) -> bool:
    """Whether it belongs to the user who runs junction."""
    return sys.platform == "win32" or path.stat().st_uid == os.geteuid()


def up_to_repository_root(start: Path) -> list[Path]:
    """A folder and its parents, as far as the root of its repository.

    Outside a repository a parent may be anybody's, as /tmp is, so there it is the folder alone.
    """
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
    """Delete as much of a folder as can be deleted, also inside folders that a tool has made read-only."""
    import shutil

    shutil.rmtree(folder, ignore_errors=True)
    if folder.is_dir() and not folder.is_symlink():
        _make_deletable(folder)
        shutil.rmtree(folder, ignore_errors=True)


def _make_deletable(folder: Path) -> None:
    for parent, folder_names, file_names in os.walk(folder):
        blocking = [Path(parent)]
        blocking += [Path(parent, name) for name in folder_names]
        # Only Windows minds a file's own mode, and elsewhere a file may be a hard link to one of the user's.
        if sys.platform == "win32":
            blocking += [Path(parent, name) for name in file_names]
        for path in blocking:
            with suppress(OSError):
                if not path.is_symlink():
                    path.chmod(0o700)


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


def is_locked(path: Path) -> bool:
    """Whether somebody has it by `try_lock`. This creates nothing, so it cannot bring back a folder that is deleted."""
    lock_file = Path(f"{path}.lock")
    if sys.platform != "win32":
        import fcntl

        try:
            with lock_file.open("rb") as file:
                # Shared, so that two who only look do not take each other for the holder.
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            return False
        except BlockingIOError:
            return True
        except OSError:
            pass  # There is no such file, or its file system has another kind of lock.
    if not lock_file.exists():
        return False
    held = try_lock(path)
    if held is None:
        return True
    held.close()
    return False


def locked(path: Path, seconds: float = _LOCK_TIMEOUT_SECONDS) -> ExitStack:
    """Like `try_lock`, but it raises OSError if the lock does not come free in time."""
    held = try_lock(path, seconds)
    if held is None:
        raise _still_held(path, seconds)
    return held


async def locked_in_turn(path: Path, seconds: float = _LOCK_TIMEOUT_SECONDS) -> ExitStack:
    """Like `locked`, but the event loop goes on while it waits."""
    import asyncio

    loop = asyncio.get_running_loop()
    give_up_at = loop.time() + seconds
    while True:
        held = try_lock(path)
        if held is not None:
            return held
        if loop.time() > give_up_at:
            raise _still_held(path, seconds)
        await asyncio.sleep(_LOCK_POLL_SECONDS)


def _still_held(path: Path, seconds: float) -> OSError:
    return OSError(0, f"another junction has held its lock for {seconds} s", str(path))


def write_if_different(path: Path, content: bytes) -> None:
    """Write a small file that several junctions may set up at once. If it is already right, no disk space is needed."""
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
            if isinstance(content, str):
                content = content.encode()
            file.write(content)
            file.flush()
            if sync:
                os.fsync(file.fileno())
        if not private and path.exists():
            draft.chmod(path.stat().st_mode & 0o777)
        draft.replace(path)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise OSError(error.errno, error.strerror, str(path)) from error
