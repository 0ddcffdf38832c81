"""The handovers that `junction continue` has given to agents. Each has a folder in the user's state folder."""

import os
import time
from contextlib import suppress
from pathlib import Path

from junction import files

HANDOVER = "handover.md"
RECEIVER = "receiver"
"""Holds the name of the agent that got it."""
_KEPT_SECONDS = 30 * 86400


def new_folder() -> Path:
    for old in _home().glob("*"):
        with suppress(OSError):
            if old.stat().st_mtime < time.time() - _KEPT_SECONDS:
                files.remove_folder(old)
    name = f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{os.urandom(2).hex()}"
    return files.make_folder(files.make_folder(_home()) / name)


def read(saved_as: str | None, name: str) -> str:
    """Empty if it is gone."""
    if saved_as:
        with suppress(OSError):
            return (_home() / saved_as / name).read_text(encoding="utf-8", errors="replace")
    return ""


def _home() -> Path:
    return files.user_state_folder() / "handovers"
