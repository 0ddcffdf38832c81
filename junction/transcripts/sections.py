"""One part of a handover: the lines that it could show, and those that have been given room."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from junction.text import count
from junction.transcripts.blocks import joined
from junction.transcripts.ranking import Heading, Line
from junction.transcripts.wording import quoted

_BULLET = len("- \n")
_QUOTE_MARK = len("  | ")
_MOST_PASSED_OVER = 20
"""Once so many lines in a row did not fit, the room is as good as used."""


@dataclass
class Section:
    noun: str
    """For one of its lines."""
    lines: Sequence[Line]
    """The most valuable first."""
    total: int = 0
    """How many there were, if `lines` holds only the best."""
    _shown: dict[int, str] = field(default_factory=dict)
    """By their index in `lines`."""
    _headings: set[Heading | None] = field(default_factory=set)
    """Those that have been given room."""

    def count_above(self, rank: float) -> int:
        return sum(line.rank > rank for line in self.lines)

    def fits_in(self, room: int) -> bool:
        """Whether all of it does, in short."""
        return self.total <= len(self.lines) and sum(map(self._size, self.lines)) <= room

    def show_more(self, room: int, best: int | None = None) -> int:
        """Give room to further lines, or to those among the `best` so many. Returns how much it has taken."""
        taken = 0
        passed_over = 0
        for index, line in enumerate(self.lines[:best]):
            size = self._size(line)
            if index in self._shown:
                continue
            if taken + size <= room:
                self._shown[index] = line.short
                self._headings.add(line.heading)
                taken += size
                continue
            passed_over += 1
            if passed_over > _MOST_PASSED_OVER:
                break
        return taken

    def _size(self, line: Line) -> int:
        size = len(line.short) + _BULLET
        if line.heading:
            size += _QUOTE_MARK * (line.short.count("\n") + 1)
            if line.heading not in self._headings:
                size += len(line.heading.text) + _BULLET
        return size

    def show_detail(self, room: int) -> int:
        """Give room to the long forms of the lines that are shown. Returns how much it has taken."""
        taken = 0
        for index in sorted(self._shown):
            long = self.lines[index].long
            growth = len(long) - len(self._shown[index])
            if long and taken + growth <= room:
                self._shown[index] = long
                taken += growth
        return taken

    def texts(self) -> list[str]:
        """In the order of the conversation, with what belongs together joined again."""
        texts: list[str] = []
        last = Line("", order=-1)
        for index in sorted(self._shown, key=lambda index: self.lines[index].order):
            line = self.lines[index]
            text = self._shown[index]
            if line.joins_on and line.order == last.order + 1:
                texts[-1] = joined(texts[-1], text)
            elif line.heading is None:
                texts.append(text)
            elif last.heading and last.heading.text == line.heading.text:
                texts[-1] += f"\n{quoted(text)}"
            else:
                texts.append(f"{line.heading.text}\n{quoted(text)}")
            last = line
        return texts

    def left_out(self) -> str:
        """Such as `12 commands`. Empty if all of it is shown."""
        missing = max(self.total, len(self.lines)) - len(self._shown)
        if missing:
            return count(missing, self.noun)
        return ""
