"""Small helpers for text that people read."""

import re
import time
from collections.abc import Iterable, Sequence

# Control codes other than tab and newline, and the marks that reorder a line.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_COLOUR = re.compile(r"\x1b(?:\[[0-?]*+[@-~]|\(B)")


def without_colours(text: str) -> str:
    """Any other escape becomes a sign, so that what is left cannot form a new code."""
    return _COLOUR.sub("", text).replace("\x1b", "␛")


def printable(text: str) -> str:
    """Spell out the characters that a terminal would obey rather than show."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str, width: int = 200) -> str:
    """The start of the text, on one line of at most `width` characters."""
    line = " ".join(text[: width * 8].split())
    if len(line) <= width:
        return line
    return line[: width - 3] + "..."


def ending(text: str, length: int) -> str:
    """The last `length` characters of the text, after `...` if there were more."""
    text = text.strip()
    if len(text) <= length:
        return text
    return "..." + text[-length:]


def suggestion(word: str, choices: Iterable[str]) -> str:
    """The end of an error message: the nearest choice, or else the choices."""
    from difflib import get_close_matches

    choices = list(choices)
    nearest = get_close_matches(word, choices, n=1)
    if nearest:
        return f"; did you mean `{nearest[0]}`?"
    if not choices:
        return ""
    known = one_line(", ".join(choices), 300)
    return f" (known: {known})"


def listing(names: Sequence[str], most: int = 20) -> str:
    shown = ", ".join(names[:most])
    if len(names) <= most:
        return shown
    return f"{shown} and {len(names) - most:,} more"


def count(number: int, noun: str) -> str:
    if number == 1:
        return f"{number:,} {noun}"
    return f"{number:,} {noun}s"


def clock_time(moment: float) -> str:
    """A moment in local time, with the date only if it is not today's."""
    local = time.localtime(moment)
    is_today = local[:3] == time.localtime()[:3]
    if is_today:
        return time.strftime("%H:%M:%S", local)
    return time.strftime("%Y-%m-%d %H:%M", local)
