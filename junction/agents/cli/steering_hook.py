"""Steering for a running CLI. After each tool call the CLI runs a hook, and shows the model what that prints."""

import json
import shlex
import sys
from contextlib import suppress
from pathlib import Path

from junction import files
from junction.agents.steering import as_message

HAS_A_SHELL = sys.platform != "win32"


class SteeringHook:
    """It holds what the model has not heard yet. That waits in a file, which the hook prints and deletes."""

    def __init__(self, folder: Path) -> None:
        self.unheard: list[str] = []
        self._path = folder / "steering.json"
        self._texts_in_the_file = 0

    def script(self, hook_event: str) -> str:
        """For `sh`. A hook runs outside the CLI's sandbox, so this starts nothing that an agent could have changed."""
        path = shlex.quote(str(self._path))
        take = f"test -f {path} && text=$(command -p cat {path}) && command -p rm {path}"
        output = f'{{"hookSpecificOutput":{{"hookEventName":"{hook_event}","additionalContext":%s}}}}'
        return f"{take} && printf '{output}' \"$text\""

    def command(self, hook_event: str) -> str:
        """For any shell. It reads all of its input, and leaves the text alone if the call was a sub-agent's."""
        script = f"""command -p grep '"agent_id":' > /dev/null || {{ {self.script(hook_event)}; }}; exit 0"""
        return shlex.join(["/bin/sh", "-c", script])

    def exchange(self) -> list[str]:
        """Returns the texts that the hook has taken since the last call, and leaves it the others."""
        if self._texts_in_the_file and self._path.exists():
            return []
        heard = self.unheard[: self._texts_in_the_file]
        del self.unheard[: self._texts_in_the_file]
        self._texts_in_the_file = 0
        if self.unheard:
            with suppress(OSError):  # Then the CLI is interrupted instead.
                files.replace(self._path, json.dumps(as_message(self.unheard)), sync=False)
                self._texts_in_the_file = len(self.unheard)
        return heard

    def take_back(self) -> list[str]:
        """All that is unheard, once the CLI has exited."""
        texts = self.unheard
        self.unheard = []
        self._texts_in_the_file = 0
        self._path.unlink(missing_ok=True)
        return texts
