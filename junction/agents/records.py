"""The events that make up a transcript, and the JSON in which they are stored and sent."""

from collections.abc import Callable
from typing import Any, NamedTuple

from junction.agents import events
from junction.redaction import Redactor


class Began(NamedTuple):
    """A transcript's first record."""

    agent: str
    version: int
    """Of the transcript's format."""


Deed = events.Said | events.Thought | events.ToolCalled | events.ToolReturned | events.Planned | events.Printed
"""The records that mean the same on any machine, and that a remote worker therefore passes on."""
Record = Began | events.InConversation | events.Steered | Deed

_KINDS: dict[str, Any] = {
    "began": Began,
    "conversation": events.InConversation,
    "said": events.Said,
    "thought": events.Thought,
    "call": events.ToolCalled,
    "result": events.ToolReturned,
    "plan": events.Planned,
    "printed": events.Printed,
    "steered": events.Steered,
}
_NAMES = {kind: name for name, kind in _KINDS.items()}
_FOREIGN_FIELDS = ("text", "subject", "arguments", "output", "items")


def encode(record: Record) -> dict[str, Any]:
    return {"type": _NAMES[type(record)], **record._asdict()}


def decode(stored: dict[str, Any]) -> Record | None:
    """None for a type that a later junction has added."""
    kind = _KINDS.get(stored["type"])
    if kind is None:
        return None
    record: Record = kind(**{name: stored[name] for name in kind._fields if name in stored})
    return record


def redacted(record: Record, redactor: Redactor) -> Record:
    return _with_each_text(record, redactor.data)


def shortened(record: Record, longest: int) -> Record:
    """With the middle of each overlong text left out. Redact first, or half a secret could be left."""
    return _with_each_text(record, lambda value: _shortened(value, longest))


def _with_each_text(record: Record, change: Callable[[Any], Any]) -> Record:
    fields = [name for name in _FOREIGN_FIELDS if name in record._fields]
    return record._replace(**{name: change(getattr(record, name)) for name in fields})


def _shortened(value: Any, longest: int) -> Any:
    if isinstance(value, dict):
        return {key: _shortened(item, longest) for key, item in value.items()}
    if isinstance(value, list):
        return [_shortened(item, longest) for item in value]
    if isinstance(value, str) and len(value) > longest:
        half = longest // 2
        return f"{value[:half]}\n[{len(value) - 2 * half:,} characters are left out here]\n{value[-half:]}"
    return value
