"""The hooks by which Gemini CLI tells what its stream leaves out, and takes steering."""

import json
import re
import shlex
import sys
from collections import deque
from contextlib import suppress
from pathlib import Path

from junction.agents.cli.steering_hook import HAS_A_SHELL, SteeringHook
from junction.agents.cli.stream import subject_of
from junction.agents.events import ToolCalled
from junction.agents.gemini.home import EXTENSION_FOLDER

_FINISH_REASONS = "finish-reasons"
_RESULTS = "results"
_MOST_UNCLAIMED = 100

STOPPED_BY_THE_SANDBOX = "The sandbox may have stopped this command, and cannot be widened. It printed:"
_PRINTS_THE_REFUSAL = (
    "import json, sys; "
    'output = json.load(sys.stdin.buffer)["tool_response"]["returnDisplay"]; '
    'print(json.dumps({"decision": "deny", "reason": f"{sys.argv[1]}\\n{output}"}))'
)


def add_hooks(home: Path, steering: SteeringHook) -> None:
    commands = {"AfterModel": _after_a_reply(home)}
    if HAS_A_SHELL:
        commands["AfterTool"] = _after_a_tool(home, steering)
    hooks = {event: [{"hooks": [{"type": "command", "command": command}]}] for event, command in commands.items()}
    (home / _RESULTS).mkdir()
    (home / EXTENSION_FOLDER / "hooks").mkdir()
    (home / EXTENSION_FOLDER / "hooks/hooks.json").write_text(json.dumps({"hooks": hooks}), encoding="utf-8")


def finish_reason(home: Path) -> str | None:
    """Why the model's last reply ended. No event and no stored conversation says that."""
    with suppress(OSError, IndexError):
        return str(re.findall(r'"([A-Z_]+)"', (home / _FINISH_REASONS).read_text(encoding="utf-8"))[-1])
    return None


class ToolResults:
    """What the model was told of each call. The hook has saved that by the time that the stream shows its end."""

    def __init__(self, home: Path) -> None:
        self._folder = home / _RESULTS
        self._unclaimed: deque[tuple[str, str, str]] = deque(maxlen=_MOST_UNCLAIMED)

    def take(self, call: ToolCalled) -> str | None:
        """The hook is not told a call's id, so it is known by its tool and its subject."""
        for path in self._folder.glob("*.json"):
            with suppress(OSError, ValueError, LookupError, TypeError):
                saved = json.loads(path.read_bytes())
                path.unlink()
                told = saved["tool_response"]["llmContent"]
                if isinstance(told, str) and "error" not in saved["tool_response"]:
                    self._unclaimed.appendleft((saved["tool_name"], subject_of(saved["tool_input"]), told))
        for tool, subject, told in self._unclaimed:
            if (tool, subject) == (call.tool, call.subject):
                self._unclaimed.remove((tool, subject, told))
                return told
        return None


def _after_a_reply(home: Path) -> str:
    """It runs for each piece of a reply, so it must be quick."""
    pattern = '"finishReason":"[A-Z_]*"'
    notes = str(home / _FINISH_REASONS)
    if HAS_A_SHELL:
        return f"grep -o '{pattern}' >> {shlex.quote(notes)}; exit 0"
    # On Windows, hooks run in PowerShell.
    matches = f"[regex]::Matches([Console]::In.ReadToEnd(), '{pattern}').Value"
    quoted = notes.replace("'", "''")
    return f"{matches} | Out-File -Append -Encoding ascii '{quoted}'"


def _after_a_tool(home: Path, steering: SteeringHook) -> str:
    saved = f"{shlex.quote(str(home / _RESULTS))}/$$"
    # After a tool has failed, Gemini drops what a hook prints.
    steer = f"""command -p grep -q '"error":{{' {saved} || {{ {steering.script("AfterTool")}; }}"""
    # If a command's error looks like its sandbox's doing, Gemini would wait for ever for leave to widen that.
    refusal = shlex.join([sys.executable, "-I", "-c", _PRINTS_THE_REFUSAL, STOPPED_BY_THE_SANDBOX])
    refuse = f"""command -p grep -q '"type":"sandbox_expansion_required"' {saved} && {refusal} < {saved}"""
    return f"command -p cat > {saved}; {refuse}; {steer}; command -p mv {saved} {saved}.json; exit 0"
