"""How Gemini CLI is let into `run.dir`."""

import os
import re
from pathlib import Path

from junction.agents.gemini.home import changing_settings

_LINK = "run-folder"
_EXCEPTIONS = "not-ignored"


def open_up(folder: Path, cwd: Path, home: Path) -> list[str]:
    """Set up the temporary home for that, and return the arguments that go with it."""
    real_folder = folder.resolve()
    real_cwd = cwd.resolve()
    if real_folder.is_relative_to(real_cwd):
        _stop_ignoring(real_folder.relative_to(real_cwd), real_cwd, home)
        return []
    # By a link, since a comma would part its own path in two.
    (home / _LINK).symlink_to(folder, target_is_directory=True)
    return [f"--include-directories={home / _LINK}"]


def _stop_ignoring(from_cwd: Path, cwd: Path, home: Path) -> None:
    """It reads nothing that git ignores, unless a file of patterns makes an exception for each folder on the way."""
    literal = Path(re.sub(r"[\[\]*?]", r"\\\g<0>", from_cwd.as_posix()))
    patterns = [f"!/{folder.as_posix()}/" for folder in (*literal.parents[:-1], literal)]
    patterns.append(f"!/{literal.as_posix()}/**")
    (home / _EXCEPTIONS).write_text("\n".join(patterns), encoding="utf-8")
    with changing_settings(home) as settings:
        filtering = settings.setdefault("context", {}).setdefault("fileFiltering", {})
        filtering.setdefault("customIgnoreFilePaths", []).append(os.path.relpath(home / _EXCEPTIONS, cwd))
