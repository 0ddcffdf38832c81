"""Small helpers for text that people read."""

import re
import time
from collections.abc import Iterable, Sequence

# Control codes other than tab and newline, and the marks that reorder a line.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Spell out the characters that a terminal would obey rather than show."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str, width: int = 200) -> str:
    line = " ".join(text[: width * 8].split())
    return line if len(line) <= width else line[: width - 3] + "..."


def ending(text: str, length: int) -> str:
    text = text.strip()
    return text if len(text) <= length else "..." + text[-length:]


def suggestion(word: str, choices: Iterable[str]) -> str:
    """The end of an error message: the nearest choice, or else the choices."""
    from difflib import get_close_matches

    choices = list(choices)
    if nearest := get_close_matches(word, choices, n=1):
        return f"; did you mean `{nearest[0]}`?"
    return f" (known: {one_line(', '.join(choices), 300)})" if choices else ""


def listing(names: Sequence[str], most: int = 20) -> str:
    shown = ", ".join(names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def clock_time(moment: float) -> str:
    """A moment in local time, with the date only if it is not today's."""
    local = time.localtime(moment)
    return time.strftime("%H:%M:%S" if local[:3] == time.localtime()[:3] else "%Y-%m-%d %H:%M", local)
