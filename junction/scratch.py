"""Temporary folders. Each is locked while it is in use, so those of a killed junction can be told and deleted."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from junction import files

_PREFIX = "junction-scratch-"


@contextmanager
def folder(parent: Path | None = None) -> Iterator[Path]:
    """An empty folder for its owner alone, by default in the system's temporary folder."""
    sweep(parent)
    holder, lock = _claim(parent)
    try:
        with lock:
            yield files.make_folder(holder / "work")
    finally:
        files.remove_folder(holder)


def sweep(parent: Path | None = None) -> None:
    """Delete the folders that nobody holds."""
    with suppress(OSError):
        parent = parent or Path(tempfile.gettempdir())
        for holder in parent.glob(f"{_PREFIX}*"):
            with suppress(OSError):
                _remove_if_abandoned(holder)


def _remove_if_abandoned(holder: Path) -> None:
    if holder.is_symlink() or not files.is_own(holder):
        return
    lock = files.try_lock(holder / "work")
    if lock is None:
        return
    with lock:
        files.remove_folder(holder)
    if sys.platform == "win32":  # It does not delete a lock that is held.
        files.remove_folder(holder)


def _claim(parent: Path | None) -> tuple[Path, ExitStack]:
    """Make a folder that will hold the scratch folder and its lock, and take that lock."""
    while True:
        holder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
        # Another junction's sweep can come between the folder and its lock.
        with suppress(FileNotFoundError):
            lock = files.try_lock(holder / "work")
            if lock is None:
                continue
            if os.path.lexists(holder / "work.lock"):
                return holder, lock
            lock.close()
