"""A temporary home for Gemini CLI, since no flag adds an MCP server.

It links to all of the user's own, sign-in included, and holds one more extension.
"""

import json
import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from junction import scratch
from junction.agents.gemini.stored import CONVERSATIONS

TASK_COMMAND = f"/junction-{os.urandom(4).hex()}"
"""A prompt has each `@word` respelt and a file of that name attached. A command's argument stays as it is.

A project that knew the name could take it.
"""
EXTENSION = "junction-run"
FLUSH_SCRIPT = "flush.cjs"
"""Without it, Gemini exits before a long answer is out."""
_FINISH_REASONS = "finish-reasons"


@contextmanager
def temporary_home(own: Path, manifest: dict[str, object], *, keeps: bool) -> Iterator[Path]:
    """Unless it `keeps` its conversation, that goes with the temporary home."""
    (own / CONVERSATIONS).mkdir(parents=True, exist_ok=True)
    with scratch.folder() as home:
        extension = home / ".gemini/extensions" / EXTENSION
        (extension / "commands").mkdir(parents=True)
        (extension / "gemini-extension.json").write_text(json.dumps(manifest), encoding="utf-8")
        (extension / f"commands{TASK_COMMAND}.toml").write_text('prompt = "Your task:"')
        (home / FLUSH_SCRIPT).write_text("process.stdout._handle?.setBlocking?.(true)")
        _watch_finish_reasons(extension, home)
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
        yield home


def finish_reason(home: Path) -> str | None:
    """Why the model's last reply ended. No event and no stored conversation says that, but a hook is told."""
    with suppress(OSError, IndexError):
        return str(re.findall(r'"([A-Z_]+)"', (home / _FINISH_REASONS).read_text(encoding="utf-8"))[-1])
    return None


def _watch_finish_reasons(extension: Path, home: Path) -> None:
    # It runs for each piece of a reply, so it must be quick. On Windows, hooks run in PowerShell.
    pattern = '"finishReason":"[A-Z_]*"'
    notes = str(home / _FINISH_REASONS)
    command = f"grep -o '{pattern}' >> {shlex.quote(notes)}; exit 0"
    if sys.platform == "win32":
        matches = f"[regex]::Matches([Console]::In.ReadToEnd(), '{pattern}').Value"
        quoted = notes.replace("'", "''")
        command = f"{matches} | Out-File -Append -Encoding ascii '{quoted}'"
    hooks = {"AfterModel": [{"hooks": [{"type": "command", "command": command}]}]}
    (extension / "hooks").mkdir()
    (extension / "hooks/hooks.json").write_text(json.dumps({"hooks": hooks}), encoding="utf-8")
