"""Steering for a CLI that runs a hook after each tool call, and shows the model what that prints."""

import json
import shlex
import sys
from pathlib import Path

from junction import files
from junction.agents.steering import as_message

HAS_A_SHELL = sys.platform != "win32"


class HookFile:
    """The hook prints the file, and deletes it."""

    def __init__(self, folder: Path, hook_event: str) -> None:
        self._path = folder / "steering.json"
        self._hook_event = hook_event
        self._texts_in_it = 0

    @property
    def script(self) -> str:
        """For `sh`. A hook runs outside the CLI's sandbox, so it starts nothing that an agent could have changed."""
        path = shlex.quote(str(self._path))
        return f"test -f {path} && command -p cat {path} && command -p rm {path}"

    def exchange(self, unheard: list[str]) -> int:
        """Returns how many of these texts the hook has taken. The others are left for it."""
        if self._texts_in_it and self._path.exists():
            return 0
        taken = self._texts_in_it
        waiting = unheard[taken:]
        self._texts_in_it = len(waiting)
        if waiting:
            output = {"hookEventName": self._hook_event, "additionalContext": as_message(waiting)}
            files.replace(self._path, json.dumps({"hookSpecificOutput": output}), sync=False)
        return taken

    def withdraw(self) -> None:
        self._texts_in_it = 0
        self._path.unlink(missing_ok=True)
