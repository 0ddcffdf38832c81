"""Lines that a digest could show, and which of them are worth most."""

import math
import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise, repeat
from typing import NamedTuple

_MOST_KEPT = 1000
"""More than would ever fit. The others are only counted, so a long conversation takes little memory and no time."""
_MOST_TRAITS = 60_000
_LONGEST_READ = 1000
_SIGN = r"[!-_a-~]"
"""Of ASCII only, since Chinese has no spaces around a name."""
# It begins only at the start of a word. Otherwise a long word would be searched once for each of its letters.
_SPECIFIC = re.compile(rf"`[^`]*+`|(?<!{_SIGN}){_SIGN}*?(?:[\d_/=]|\w\.\w|[a-z][A-Z]){_SIGN}*+", re.ASCII)
_NAME = "0"
_DIGITS_ALIKE = bytes.maketrans(b"123456789", b"000000000")
_WITHOUT_SPACES = r"\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_WITHOUT_SPACES}]|[^\W{_WITHOUT_SPACES}]+")
_FOR_REPETITION = 1.5
_GOLDEN_RATIO = 0.6180339887


class Heading(NamedTuple):
    text: str
    order: int
    """Of the first line under it."""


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
    traits: tuple[int, ...] = ()
    """What it may have in common with other lines: its shape, or its pairs of words."""
    joins_on: bool = False
    """It goes on from the line before it in the conversation, as a sentence does within a paragraph."""
    heading: Heading | None = None
    """If it has one, it is shown as a quotation under that."""
    rank: float = 0
    """Its worth in the light of all other lines, as of the last ranking."""


def shape_of(text: str) -> int:
    """The same for texts that differ only in names and numbers."""
    return hash(_without_names(text))


def with_digits_alike(text: str) -> str:
    """Each number of one length becomes the same. As bytes, which is many times as fast."""
    return text.encode(errors="replace").translate(_DIGITS_ALIKE).decode()


def words_of(text: str) -> list[str]:
    """All names and numbers are one and the same word. In a script without spaces, each character is a word."""
    return _WORD.findall(_without_names(text))


def pairs_of(text: str, after: str) -> tuple[int, ...]:
    """Sentences that are built on one frame share most of these, whatever their language."""
    return tuple({hash(pair) for pair in pairwise([_without_names(after), *words_of(text)])})


def is_specific(text: str) -> bool:
    """Whether it holds a name, a path or a number."""
    return _SPECIFIC.search(text[:_LONGEST_READ]) is not None


def _without_names(text: str) -> str:
    return _SPECIFIC.sub(_NAME, text[:_LONGEST_READ]).lower()


class Ranking:
    """Each line once. One whose traits are common is worth less, since that is how bulk and repetition look."""

    _FOR_EACH_DOUBLING = 0.3

    def __init__(self) -> None:
        self._lines: dict[int, Line] = {}
        """By the hash of its key, as are the next two."""
        self._turns: dict[int, int] = {}
        """The latest turn of each key that was ever added."""
        self._times: Counter[int] = Counter()
        self._traits: Counter[int] = Counter()

    def times_seen(self, key: object) -> int:
        return self._times[hash(key)]

    def add(self, key: object, line: Line) -> None:
        """It takes the place of an earlier line with that key."""
        if not self.times_seen(key):
            self._traits.update(line.traits)
        self._times[hash(key)] += 1
        self._turns[hash(key)] = line.turn
        self._lines[hash(key)] = line
        if len(self._lines) > _MOST_KEPT * 1.5:
            self._rank()
            best = sorted(self._lines.items(), key=lambda entry: entry[1].rank, reverse=True)
            self._lines = dict(best[:_MOST_KEPT])
        if len(self._traits) > _MOST_TRAITS:
            self._traits = Counter(dict(self._traits.most_common(_MOST_TRAITS // 2)))

    def best_first(self, after_turn: int) -> list[Line]:
        self._rank()
        lines = [line for line in self._lines.values() if line.turn > after_turn]
        return sorted(lines, key=lambda line: line.rank, reverse=True)

    def total(self, after_turn: int) -> int:
        return sum(turn > after_turn for turn in self._turns.values())

    def _rank(self) -> None:
        for line in self._lines.values():
            line.rank = self._rank_of(line)

    def _rank_of(self, line: Line) -> float:
        counts = map(self._traits.get, line.traits, repeat(1))
        doublings = math.log2(math.prod(counts)) / max(1, len(line.traits))
        repetition = _FOR_REPETITION * (1 - 2 ** (-doublings / 2)) + self._FOR_EACH_DOUBLING * doublings
        # Among equals, this picks lines evenly from the whole conversation.
        spread = (line.order * _GOLDEN_RATIO) % 1 / 1000
        return line.worth - repetition + spread
