"""The lines of a failed command's output that say what went wrong."""

import re
from collections import Counter
from typing import NamedTuple

from junction.transcripts.ranking import shape_of, with_digits_alike
from junction.transcripts.wording import plain

_MOST_EXAMINED = 20_000
_LONGEST_LINE = 1000
_MOST_TELLING = 40
_LEAST_WORTH = 1.0
_SAMPLE_LENGTH = 2000
_MOST_ORDINARY_SHAPES = 20_000
_HAS_A_WORD = re.compile(r"[^\W_]")
_NAMES_THE_FAULT = re.compile(
    r"\w(?:Error|Exception|Failure)\b:? *\S|^E {2,}\S|\b(?:error|fatal|panic)(?:\[\w+\]| \w+\d)?: *+\S|panicked at"
    r"|\b(?:ERROR|FATAL|FAILED|FAIL)\b\W+\w|^not ok |npm ERR!|[✗✕✖×●] ?\w|\b(?:Error|Fatal)\b:"
)
_HINTS_AT_IT = re.compile(
    r"error|fail|assert|exception|expected|cannot|can't|could not|unable|not found|no such|denied|refused|invalid"
    r"|undefined|missing|timed? ?out|abort|segmentation|mismatch|conflict",
    re.IGNORECASE,
)
_SAYS_ALL_IS_WELL = re.compile(
    r"\b(?:PASSED|PASS|INFO|DEBUG|SKIPPED|WARN(?:ING)?)\b|\bok$|^ok\b|[✓✔]|\b(?:0|no) (?:errors|fail)|[Ww]arning\b"
)
_ONLY_SUMS_UP = re.compile(
    r"^make(?:\[\d+\])?: \*\*\*|^Traceback |\b\d+ (?:failed|failing|errors?)\b|[Ee]xit(?:ed with)? code"
)


class TellingLine(NamedTuple):
    number: int
    """Its place in the output."""
    text: str


class Outputs:
    """It learns from the commands that pass what ordinary output looks like."""

    def __init__(self) -> None:
        self._ordinary_shapes: set[int] = set()
        self._lines_learnt: set[int] = set()
        """Their hashes, with all digits alike. That is far quicker to find than a shape."""

    def learn_from_a_success(self, output: str) -> None:
        if len(self._ordinary_shapes) >= _MOST_ORDINARY_SHAPES:
            return
        if len(self._lines_learnt) >= _MOST_ORDINARY_SHAPES:
            self._lines_learnt.clear()
        for line in with_digits_alike(output[-_SAMPLE_LENGTH:]).splitlines():
            if hash(line) not in self._lines_learnt:
                self._lines_learnt.add(hash(line))
                self._ordinary_shapes.update(map(shape_of, _lines_of(line)))

    def telling_lines(self, output: str) -> list[TellingLine]:
        """The most telling first. There is one at least, unless the output is empty."""
        lines = _lines_of(output)
        shapes = [shape_of(line) for line in lines]
        counts = Counter(shapes)
        ranks: dict[str, tuple[float, int]] = {}
        for number, line in enumerate(lines):
            worth = _worth(line)
            # Among equals the earlier one goes first, as a cause does before its effects. Without a clue, the last.
            place = -number if worth > 0 else number
            worth += 2 / counts[shapes[number]]
            if shapes[number] in self._ordinary_shapes:
                worth -= 1.5
            ranks.setdefault(line, (worth, place))
        best = sorted(ranks, key=ranks.__getitem__, reverse=True)[:_MOST_TELLING]
        telling = [line for line in best if ranks[line][0] >= _LEAST_WORTH] or best[:3]
        return [TellingLine(abs(ranks[line][1]), line) for line in telling]


def _lines_of(output: str) -> list[str]:
    lines = output.splitlines()
    if len(lines) > _MOST_EXAMINED:
        lines = lines[: _MOST_EXAMINED // 4] + lines[-3 * _MOST_EXAMINED // 4 :]
    return [plain(line[:_LONGEST_LINE]).strip() for line in lines if _HAS_A_WORD.search(line)]


def _worth(line: str) -> float:
    if _ONLY_SUMS_UP.search(line):
        return 0.5
    if _NAMES_THE_FAULT.search(line):
        return 4
    if _SAYS_ALL_IS_WELL.search(line):
        return -1
    if _HINTS_AT_IT.search(line):
        return 2
    return 0
