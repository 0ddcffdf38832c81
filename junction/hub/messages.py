"""What runners and workers say to each other: messages with fields, and files in pieces."""

import base64
import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from junction.errors import JunctionError

MAX_BYTES = 40 * 2**20
"""This much still fits an inbox once it is encoded."""
_PIECE_BYTES = 2**19


def pieces(task_id: str, data: bytes) -> Iterator[dict[str, Any]]:
    if len(data) > MAX_BYTES:
        raise JunctionError(
            f"the files take over {MAX_BYTES // 2**20} MiB compressed, which is the most that a worker can be sent"
        )
    for start in range(0, len(data), _PIECE_BYTES):
        piece = data[start : start + _PIECE_BYTES]
        yield {"type": "files", "task_id": task_id, "start": start, "data": base64.b64encode(piece).decode()}


def joined(messages: list[dict[str, Any]], task_id: str) -> bytes:
    """Put a task's pieces together again. A piece that was sent twice counts once."""
    by_start = {message["start"]: message["data"] for message in messages if message["task_id"] == task_id}
    return b"".join(base64.b64decode(data) for _, data in sorted(by_start.items()))


def fields_of(text: str) -> dict[str, Any]:
    """A message's fields, or none if it is plain text."""
    with suppress(ValueError, RecursionError):
        fields = json.loads(text)
        if isinstance(fields, dict):
            return fields
    return {}
