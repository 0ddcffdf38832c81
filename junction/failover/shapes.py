"""Who wrote a line: a provider or an agent's CLI, or the work that the agent ran. Its words alone do not tell."""

import re
import tomllib
from functools import cache
from pathlib import Path

_SHAPES = tomllib.loads(Path(__file__).with_name("shapes.toml").read_text(encoding="utf-8"))
_MOST_LABELS = 5
_OPENING_LENGTH = 2500
"""Enough for an error body to show its fields."""
_REST_OF_CLAUSE = r"[^.!?;\n]{0,160}?"
_END_OF_CLAUSE = r"""(?=\s*$|[.!;:|](?:\s|$|\d|")|, | ?[·∙–—(\[]| - |")"""


def is_message(line: str) -> bool:
    """Whether the line opens the way that a provider's or an agent CLI's error does, once its labels are skipped."""
    if is_work(line):
        return False
    rest = line[:_OPENING_LENGTH]
    for _ in range(_MOST_LABELS + 1):
        if _is_unlabelled_message(rest):
            return True
        label = _first_match(_SHAPES["labels"], rest)
        if label is None:
            break
        rest = rest[label.end() :]
    return False


def is_work(line: str) -> bool:
    """Whether the line is plainly a test runner's or a compiler's."""
    return any(_compiled(pattern, re.NOFLAG).match(line[:_OPENING_LENGTH]) for pattern in _SHAPES["work"])


def message_starts(lines: list[str]) -> list[int]:
    """The numbers of the lines on which a message begins."""
    return [number for number in range(len(lines)) if is_message(_with_continuation(lines, number))]


def _with_continuation(lines: list[str], number: int) -> str:
    """JSON that is printed over many lines shows nothing on its first."""
    if not lines[number].rstrip().endswith("{"):
        return lines[number]
    following = " ".join(lines[number + 1 : number + 40])
    return " ".join([lines[number].rstrip(), *following.split()])


def _is_unlabelled_message(text: str) -> bool:
    if _first_match(_SHAPES["signatures"], text):
        return True
    return any(_sentence(pattern).match(text) for pattern in _SHAPES["sentences"])


def _first_match(patterns: list[str], text: str) -> re.Match[str] | None:
    for pattern in patterns:
        found = _compiled(pattern, re.IGNORECASE).match(text)
        if found:
            return found
    return None


@cache
def _sentence(pattern: str) -> re.Pattern[str]:
    clause = pattern.replace("REST", _REST_OF_CLAUSE)
    return re.compile(f"(?:{clause}){_END_OF_CLAUSE}", re.IGNORECASE)


@cache
def _compiled(pattern: str, flags: re.RegexFlag) -> re.Pattern[str]:
    return re.compile(pattern, flags)
