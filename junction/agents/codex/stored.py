"""The conversations that Codex saves."""

import glob
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_FAILED = re.compile(r"(?:exited with code|exit_code\W+) ?[1-9]")
_STOPPED_BY_THE_SANDBOX = re.compile(r"Read-only file system|Operation not permitted")
_ABOUT_A_SOCKET = re.compile(r"socket|\blisten\b|\bbind\b|\bconnect\b", re.IGNORECASE)


class StoredConversation:
    """What Codex adds to a conversation from now on. Each line is read once."""

    def __init__(self, codex_home: Path, conversation_id: str) -> None:
        self.id = conversation_id
        self.rate_limits: object = None
        """The latest."""
        self.has_hit_a_limit = False
        self._codex_home = codex_home
        self._bytes_read: dict[Path, int] = {}
        self._open_calls: dict[str, object] = {}
        self._stopped_calls: list[tuple[object, str]] = []

    def skip_what_is_there(self) -> None:
        with suppress(OSError):
            self._bytes_read = {path: path.stat().st_size for path in self._files()}

    def read_on(self) -> bool:
        """Returns whether it has met new `rate_limits`."""
        before = self.rate_limits
        with suppress(OSError):
            for line in self._new_lines():
                with suppress(ValueError, LookupError, TypeError, RecursionError):
                    self._note(json.loads(line)["payload"])
        return self.rate_limits is not before

    def take_stopped_calls(self) -> list[tuple[object, str]]:
        """The arguments of each call that its sandbox has stopped, and the least access that such a call needs."""
        stopped = self._stopped_calls
        self._stopped_calls = []
        return stopped

    def _files(self) -> list[Path]:
        return list(self._codex_home.glob(f"sessions/*/*/*/rollout-*-{glob.escape(self.id)}.jsonl"))

    def _new_lines(self) -> Iterator[bytes]:
        if not self._bytes_read:
            self._bytes_read = dict.fromkeys(self._files(), 0)
        for path, position in self._bytes_read.items():
            with path.open("rb") as file:
                file.seek(position)
                for line in file:
                    if not line.endswith(b"\n"):
                        break  # Codex is still writing it.
                    self._bytes_read[path] += len(line)
                    yield line

    def _note(self, payload: object) -> None:
        match payload:
            case {"type": "token_count", "rate_limits": dict(rate_limits)}:
                self.rate_limits = rate_limits
            case {"type": "task_complete", "error": {"codex_error_info": "usage_limit_exceeded"}}:
                self.has_hit_a_limit = True
            case {"type": "function_call", "call_id": call, "arguments": arguments}:
                self._open_calls[call] = json.loads(arguments)
            case {"type": "custom_tool_call", "call_id": call, "input": script}:
                self._open_calls[call] = script
            case {"type": "function_call_output" | "custom_tool_call_output", "call_id": call, "output": output}:
                arguments = self._open_calls.pop(call)
                if _FAILED.search(str(output)) and _STOPPED_BY_THE_SANDBOX.search(str(output)):
                    self._stopped_calls.append((arguments, _access_needed(str(output))))


def _access_needed(output: str) -> str:
    if _ABOUT_A_SOCKET.search(output):
        return "shell"
    return "edit"
