"""The conversations that Codex saves."""

import glob
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

_FAILED = re.compile(r"(?:exited with code|exit_code\W+) ?[1-9]")
_STOPPED_BY_THE_SANDBOX = re.compile(r"Read-only file system|Operation not permitted")
_ABOUT_A_SOCKET = re.compile(r"socket|\blisten\b|\bbind\b|\bconnect\b", re.IGNORECASE)


def files_of(codex_home: Path, conversation_id: str) -> list[Path]:
    return list(codex_home.glob(f"sessions/*/*/*/rollout-*-{glob.escape(conversation_id)}.jsonl"))


def stopped_calls(lines: Iterable[bytes]) -> Iterator[tuple[object, str]]:
    """The arguments of each call that its sandbox has stopped, and the least access that such a call needs."""
    calls: dict[str, object] = {}
    for line in lines:
        with suppress(ValueError, LookupError, TypeError):
            match json.loads(line)["payload"]:
                case {"type": "function_call", "call_id": call, "arguments": arguments}:
                    calls[call] = json.loads(arguments)
                case {"type": "custom_tool_call", "call_id": call, "input": script}:
                    calls[call] = script
                case {"type": "function_call_output" | "custom_tool_call_output", "call_id": call, "output": output}:
                    if _FAILED.search(str(output)) and _STOPPED_BY_THE_SANDBOX.search(str(output)):
                        yield calls.pop(call), _access_needed(str(output))


def _access_needed(output: str) -> str:
    if _ABOUT_A_SOCKET.search(output):
        return "shell"
    return "edit"
