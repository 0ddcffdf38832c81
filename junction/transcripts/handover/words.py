"""What the user has said in a conversation, cut to size. What is shown is word for word, and pastes are cut first.

As with findings, most of that works in any language: a paste is long, repeats itself, and has many signs and digits.
The words for forbidding only add to it.
"""

import re
from collections import Counter, deque
from collections.abc import Iterator
from itertools import accumulate, groupby
from typing import NamedTuple

from junction.text import count
from junction.transcripts.ranking import Line, Ranking, pairs_of, with_digits_alike
from junction.transcripts.wording import plain

_SHORT_MESSAGE = 500
"""Up to this length it is shown whole or not at all."""
_PIECE = re.compile(r"(?:[^\n]{1,300}(?=\n|\Z)|[^\n]{1,300}(?:[.!?] |[。！？])|[^\n]{1,300} |[^\n]{1,300})\n*")
_MOST_PIECES_RANKED = 300
"""Of one message."""
_MOST_OF_A_SHAPE = 3
_PIECES_AT_AN_END = 3
_LATEST_MESSAGES = 5
_RULES = re.compile(
    r"\b(?:never|always|must|don['’]t|do not|avoid|only|without|keep|leave|stop|instead|please|make sure|remember"
    r"|important|forbid\w*|nie|niemals|nicht|keine?\w?|immer|bitte|jamais|ne|toujours|nunca|siempre|sempre|não|non"
    r"|mai|не|никогда|нельзя|всегда)\b|不要|不得|不能|不许|禁止|必须|别|请|絶対|ないで|ください|必ず|마세요|말고|절대|반드시"
)
_NO_PART_OF_PROSE = re.compile(r"[\d_=/\\<>{}\[\]()|;:#$\"\t]|^ +| {2,}")
_MOST_SIGNS_IN_PROSE = 0.15
_TYPED = 2.0
"""A piece that ranks above this is most likely no paste."""
_MARK = "> "
_GAP = "[...]"
_ROOM_FOR_A_PIECE = len(f"{_GAP}\n{_MARK}\n")
_ROOM_FOR_A_MESSAGE = len(f"\nMessage 10,000:\n{_GAP}\n")
_ORDERS_OF_A_MESSAGE = 10**7


class _Message(NamedTuple):
    number: int
    turn: int
    text: str


class Words:
    def __init__(self) -> None:
        self._pieces = Ranking()
        self._latest: deque[_Message] = deque()
        """They are worth more, so they are ranked only once it is known whether they are the latest."""
        self._messages = 0

    def add(self, text: str, turn: int) -> None:
        self._messages += 1
        self._latest.append(_Message(self._messages, turn, text))
        if len(self._latest) > _LATEST_MESSAGES:
            self._rank(self._latest.popleft(), is_late=False)

    def room_wanted(self, after_turn: int) -> tuple[int, int]:
        """For what was typed, and for all of it."""
        pieces = self._best_first(after_turn)
        typed = [piece for piece in pieces if piece.rank > _TYPED]
        return sum(_sizes(typed)), sum(_sizes(pieces))

    def within(self, room: int, after_turn: int) -> str:
        pieces = self._best_first(after_turn)
        shown = [piece for piece, taken in zip(pieces, accumulate(_sizes(pieces)), strict=True) if taken <= room]
        shown.sort(key=lambda piece: piece.order)
        paragraphs = [f"Message {number:,}:\n{_quoted(list(own))}" for number, own in groupby(shown, _number_of)]
        missing = self._messages - len(paragraphs)
        if missing and not after_turn:
            paragraphs.append(f"Left out, as repeats or for lack of room: {count(missing, 'message')}.")
        return "\n\n".join(paragraphs)

    def _best_first(self, after_turn: int) -> list[Line]:
        while self._latest:
            self._rank(self._latest.popleft(), is_late=True)
        return self._pieces.best_first(after_turn)

    def _rank(self, message: _Message, *, is_late: bool) -> None:
        text = "\n".join(map(plain, message.text.strip().splitlines()))
        is_at_an_end = is_late or message.number == 1
        start = message.number * _ORDERS_OF_A_MESSAGE
        if len(text) <= _SHORT_MESSAGE:
            worth = 5 + _for_rules(text) + 4 * is_at_an_end
            # Of a message that is repeated, the latest is kept, since it may take back what came between.
            self._pieces.add(text, Line(text, "", worth, start, message.turn, pairs_of(text, after="")))
            return
        pieces = _PIECE.findall(text)
        for position in _worth_ranking(pieces):
            piece = pieces[position]
            from_an_end = min(position, len(pieces) - 1 - position)
            worth = _for_rules(piece) + 3 * _is_prose(piece)
            if from_an_end == 0:
                worth += 3 + 3 * is_at_an_end
            elif from_an_end < _PIECES_AT_AN_END:
                worth += 1
            line = Line(piece, "", worth, start + position, message.turn, pairs_of(piece, after=""))
            line.joins_on = position < len(pieces) - 1
            self._pieces.add(line.order, line)


def _worth_ranking(pieces: list[str]) -> list[int]:
    """Their positions. A paste may have megabytes."""
    positions = range(len(pieces))
    if len(pieces) <= _MOST_PIECES_RANKED:
        return list(positions)
    shapes = [hash(with_digits_alike(piece)) for piece in pieces]
    times = Counter(shapes)
    prose = [at for at in positions if times[shapes[at]] <= _MOST_OF_A_SHAPE and _is_prose(pieces[at])]
    prose.sort(key=lambda at: _for_rules(pieces[at]), reverse=True)
    at_each_end = _MOST_PIECES_RANKED // 10
    return sorted({*positions[:at_each_end], *prose[:_MOST_PIECES_RANKED], *positions[-at_each_end:]})


def _for_rules(text: str) -> int:
    return 2 * bool(_RULES.search(text.lower()))


def _is_prose(text: str) -> bool:
    return len(_NO_PART_OF_PROSE.findall(text)) <= _MOST_SIGNS_IN_PROSE * len(text) and not text.startswith("    ")


def _number_of(piece: Line) -> int:
    return piece.order // _ORDERS_OF_A_MESSAGE


def _sizes(pieces: list[Line]) -> Iterator[int]:
    """The most that each adds to those before it."""
    numbers = set()
    for piece in pieces:
        size = len(piece.short) + len(_MARK) * piece.short.count("\n") + _ROOM_FOR_A_PIECE
        if _number_of(piece) not in numbers:
            numbers.add(_number_of(piece))
            size += _ROOM_FOR_A_MESSAGE
        yield size


def _quoted(pieces: list[Line]) -> str:
    """Those of one message. Every line gets the mark, which no other text in a handover starts with."""
    runs = [""]
    expected = _number_of(pieces[0]) * _ORDERS_OF_A_MESSAGE
    for piece in pieces:
        if piece.order != expected:
            runs.append("")
        runs[-1] += piece.short
        expected = piece.order + 1
    if pieces[-1].joins_on:
        runs.append("")
    marked = ["\n".join(_MARK + line for line in run.splitlines()) for run in runs]
    return f"\n{_GAP}\n".join(marked).strip("\n")


def taken_apart(handover: str) -> tuple[list[str], str]:
    """The user's messages in a handover, and the rest of it."""
    message = rf"^Message [\d,]+:\n((?:(?:>.*|{re.escape(_GAP)})\n)+)"
    messages = [re.sub(r"(?m)^> ?", "", quoted) for quoted in re.findall(message, handover, re.MULTILINE)]
    return messages, re.sub(message, "", handover, flags=re.MULTILINE)
