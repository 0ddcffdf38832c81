"""An event with its time and key, and the JSON in which a journal holds it."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple, get_args

from junction.agents.usage import Usage
from junction.journal.events import Event, Unknown
from junction.journal.results import Result

Stored = dict[str, Any]

_NAMES = {kind: re.sub(r"\B(?=[A-Z])", "_", kind.__name__).lower() for kind in get_args(Event)}
KINDS = {name: kind for kind, name in _NAMES.items() if kind is not Unknown}
"""The class of each stored `type`."""
_NESTED = {"result": Result, "usage": Usage}
"""The fields that are stored as objects."""


class Entry(NamedTuple):
    time: float
    key: str
    """The piece of work that it is about, as `keys.py` describes. Empty for the whole run."""
    event: Event
    stored: Stored
    """For `logs --json` and the web page."""


Listener = Callable[[Entry], None]


def encode(event: Event, time: float, key: str | None) -> Stored:
    stored: Stored = {"type": _NAMES[type(event)], "time": time}
    if key is not None:
        stored["key"] = key
    defaults = event._field_defaults
    for name, value in event._asdict().items():
        if name in _NESTED:
            stored[name] = vars(value)
        elif name not in defaults or value is not defaults[name]:
            stored[name] = value
    return stored


def decode(stored: Stored) -> Entry:
    """A type or a field that a later junction has added is passed over."""
    return Entry(stored["time"], stored.get("key", ""), _event(stored), stored)


def with_each_result(fields: Stored, change: Callable[[Stored], Stored]) -> Stored:
    """An event's fields with its result changed, or a result's with each of its rows changed."""
    if "result" in fields:
        return fields | {"result": change(fields["result"])}
    if fields.get("results"):
        return fields | {"results": list(map(change, fields["results"]))}
    return fields


def _event(stored: Stored) -> Event:
    kind = KINDS.get(stored["type"])
    if kind is None:
        return Unknown(stored["type"])
    values = []
    for name in kind._fields:
        value = stored.get(name, kind._field_defaults.get(name))
        if name in _NESTED:
            value = _nested(_NESTED[name], value)
        values.append(value)
    event: Event = kind(*values)
    return event


def _nested(kind: Any, fields: Stored) -> Any:
    return kind(**{name: value for name, value in fields.items() if name in kind.__dataclass_fields__})
