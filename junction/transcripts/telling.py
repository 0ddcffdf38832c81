"""The lines of a failed command's output that say what went wrong."""

import re
from collections import Counter

from junction.transcripts.ranking import shape_of
from junction.transcripts.wording import plain

_MOST_EXAMINED = 20_000
_LONGEST_LINE = 1000
_NAMES_THE_FAULT = re.compile(
    r"\w(?:Error|Exception|Failure)\b:? *\S|^E {2,}\S|\b(?:error|fatal|panic)(?:\[\w+\]| \w+\d+)?: *\S|panicked at"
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
_SHOWS_A_FAILURE = re.compile(
    r"\b[1-9]\d* (?:failed|failing)\b|^(?:FAILED|FAIL)\b|^Traceback \(|^error(?:\[\w+\])?: |^make(?:\[\d+\])?: \*\*\*",
    re.MULTILINE,
)


def telling_lines(output: str, most: int) -> list[tuple[int, str]]:
    """The most telling first, each with its number in the output."""
    lines = [line[:_LONGEST_LINE].strip() for line in output.splitlines()]
    lines = [plain(line) for line in lines if any(character.isalnum() for character in line)]
    if len(lines) > _MOST_EXAMINED:
        lines = lines[: _MOST_EXAMINED // 4] + lines[-3 * _MOST_EXAMINED // 4 :]
    shapes = [shape_of(line) for line in lines]
    counts = Counter(shapes)
    worths: dict[str, tuple[float, int, int]] = {}
    for number, line in enumerate(lines):
        rarity = 1 / counts[shapes[number]]
        # Among equals the earlier one goes first, as the cause does before its effects. Without a clue, the last.
        worth = _worth(line)
        place = -number if worth > 0 else number
        worths.setdefault(line, (worth + 2 * rarity, place, number))
    best = sorted(worths, key=worths.__getitem__, reverse=True)[:most]
    return [(worths[line][2], line) for line in best]


def shows_a_failure(output: str) -> bool:
    """For a command whose exit code was swallowed, as by `| tail`."""
    return _SHOWS_A_FAILURE.search(output) is not None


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
