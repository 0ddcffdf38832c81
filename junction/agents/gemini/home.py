"""A temporary home for Gemini CLI, since no flag adds an MCP server.

It links to all of the user's own, sign-in included, and holds one more extension.
"""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from junction import process
from junction.agents.gemini.stored import CONVERSATIONS
from junction.jsonc import JsonText

TASK_COMMAND = f"/junction-{os.urandom(4).hex()}"
"""A prompt has each `@word` respelt and a file of that name attached. A command's argument stays as it is.

A project that knew the name could take it.
"""
EXTENSION = "junction-run"
EXTENSION_FOLDER = f".gemini/extensions/{EXTENSION}"
SETTINGS = ".gemini/settings.json"
FLUSH_SCRIPT = "flush.cjs"
"""Without it, Gemini exits before a long answer is out."""


def set_up_home(home: Path, own: Path, manifest: dict[str, object], *, keeps: bool) -> None:
    """Unless it `keeps` its conversation, that goes with the temporary home."""
    (own / CONVERSATIONS).mkdir(parents=True, exist_ok=True)
    extension = home / EXTENSION_FOLDER
    (extension / "commands").mkdir(parents=True)
    (extension / "gemini-extension.json").write_text(json.dumps(manifest), encoding="utf-8")
    (extension / f"commands{TASK_COMMAND}.toml").write_text('prompt = "Your task:"')
    (home / FLUSH_SCRIPT).write_text("process.stdout._handle?.setBlocking?.(true)")
    if not keeps:
        (home / CONVERSATIONS).mkdir()
    # GEMINI.md cannot import a file through a link that leaves its folder.
    for path in own.glob(".gemini/*.md"):
        with suppress(OSError):
            shutil.copy(path, home / ".gemini")
    for pattern in (".agents", ".env", ".gemini/*", ".gemini/extensions/*"):
        for path in own.glob(pattern):
            link = home / path.relative_to(own)
            if not link.exists():
                link.symlink_to(path)


@contextmanager
def changing_settings(home: Path) -> Iterator[dict[str, Any]]:
    """The temporary home gets a changed copy in place of its link to the user's."""
    link = home / SETTINGS
    settings = {}
    try:
        if link.exists():
            settings = JsonText(link.read_text(encoding="utf-8-sig")).value
        yield settings
    except (ValueError, TypeError, AttributeError) as error:
        raise process.StartError(f"cannot read {link.resolve()}: {error}") from error
    link.unlink(missing_ok=True)
    link.write_text(json.dumps(settings), encoding="utf-8")
