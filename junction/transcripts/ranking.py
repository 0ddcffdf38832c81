"""Lines that a digest could show, and which of them are worth most."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

_MOST_KEPT = 1000
"""More than would ever fit. The others are only counted, so a long conversation takes little memory and no time."""
_SPECIFIC = re.compile(r"`[^`]*`|\S*(?:[\d_/=]|\w\.\w|[a-z][A-Z])\S*")
_FOR_REPETITION = 1.5
_FOR_EACH_DOUBLING = 0.3
_GOLDEN_RATIO = 0.6180339887


@dataclass(slots=True)
class Line:
    short: str
    long: str = ""
    """The same with more detail, for when there is room."""
    worth: float = 0
    order: int = 0
    """Its place in the conversation."""
    turn: int = 0
    """The number of the attempt that it comes from."""
    shape: int = 0
    joins_on: bool = False
    """It goes on from the line before it in the conversation, as a sentence does within a message."""


def shape_of(text: str) -> int:
    """The same for texts that differ only in names and numbers."""
    return hash(_SPECIFIC.sub("*", text).lower())


def is_specific(text: str) -> bool:
    """Whether it holds a name, a path or a number."""
    return _SPECIFIC.search(text) is not None


class Ranking:
    """Each line once. One whose shape is common is worth less, since that is how bulk and repetition look."""

    def __init__(self) -> None:
        self._lines: dict[str, Line] = {}
        self._turns: dict[int, int] = {}
        """By the hash of each key that was ever added, its latest turn."""
        self._shapes: Counter[int] = Counter()
        self._times: Counter[int] = Counter()

    def times_seen(self, key: str) -> int:
        return self._times[hash(key)]

    def add(self, key: str, line: Line) -> None:
        """It takes the place of an earlier line with that key."""
        if not self.times_seen(key) or line.shape not in self._shapes:
            self._shapes[line.shape] += 1
        self._times[hash(key)] += 1
        self._turns[hash(key)] = line.turn
        self._lines[key] = line
        if len(self._lines) > _MOST_KEPT * 1.5:
            best = sorted(self._lines.items(), key=lambda entry: self.worth(entry[1]), reverse=True)
            self._lines = dict(best[:_MOST_KEPT])

    def best_first(self, after_turn: int) -> list[Line]:
        lines = [line for line in self._lines.values() if line.turn > after_turn]
        return sorted(lines, key=self.worth, reverse=True)

    def count_above(self, worth: float, lines: Sequence[Line]) -> int:
        return sum(self.worth(line) > worth for line in lines)

    def total(self, after_turn: int) -> int:
        return sum(turn > after_turn for turn in self._turns.values())

    def worth(self, line: Line) -> float:
        alike = self._shapes[line.shape]
        repetition = _FOR_REPETITION * (1 - 1 / math.sqrt(alike)) + _FOR_EACH_DOUBLING * math.log2(alike)
        # Among equals, this picks lines evenly from the whole conversation.
        spread = (line.order * _GOLDEN_RATIO) % 1 / 1000
        return line.worth - repetition + spread
