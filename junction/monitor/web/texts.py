"""Values as the page shows them. Long ones are cut, and the page can ask for more."""

import json
from typing import Any, NamedTuple

from junction.monitor.web import Json
from junction.text import one_line, without_colours

_LINE_LENGTH = 300
_ENCODER = json.JSONEncoder(indent=2, ensure_ascii=False)


class Size(NamedTuple):
    """How much the page gets of each thing."""

    text: int
    diff: int
    record: int
    records: int


SHORT = Size(text=20_000, diff=200_000, record=4000, records=200)
LONG = Size(text=2_000_000, diff=2_000_000, record=100_000, records=5000)


def cut(value: Any, length: int) -> Json | None:
    """None if there is nothing to show. A text keeps both its ends, since a program's verdict comes last."""
    if value is None or value == "":
        return None
    if not isinstance(value, str):
        text = _start_as_json(value, length)
        return {"text": text[:length], "is_cut": len(text) > length}
    if len(value) <= length:
        return {"text": value, "is_cut": False}
    half = length // 2
    gap = f"\n[{len(value) - 2 * half:,} characters are left out here]\n"
    return {"text": value[:half] + gap + value[-half:], "is_cut": True}


def line(value: Any) -> str:
    if not isinstance(value, str):
        value = _start_as_json(value, 2 * _LINE_LENGTH)
    return one_line(without_colours(value[: 8 * _LINE_LENGTH]), _LINE_LENGTH)


def _start_as_json(value: Any, length: int) -> str:
    """At least `length` characters, if it has so many. A list of outputs can have hundreds of megabytes."""
    pieces = []
    for piece in _ENCODER.iterencode(value):
        pieces.append(piece)
        length -= len(piece)
        if length < 0:
            break
    return "".join(pieces)
