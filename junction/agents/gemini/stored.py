"""The conversations that Gemini CLI saves."""

import glob
import json
from contextlib import suppress
from pathlib import Path

CONVERSATIONS = ".gemini/tmp"


def answer(home: Path, conversation_id: str) -> str:
    """What the model said after its last tool call or prompt. Empty if that is not found."""
    messages = {}
    for path in (home / CONVERSATIONS).glob(f"*/chats/session-*-{glob.escape(conversation_id[:8])}.jsonl"):
        with suppress(OSError, ValueError):
            for record in map(json.loads, path.read_bytes().splitlines()):
                if isinstance(record, dict) and "type" in record:
                    messages[record.get("id")] = record
    said = ""
    for message in messages.values():
        if message["type"] == "gemini" and not message.get("toolCalls"):
            said += str(message.get("content"))
        else:
            said = ""
    return said
