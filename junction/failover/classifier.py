"""What kind of failure an error's text shows. No model is asked."""

import re
import tomllib
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from junction.failover import shapes, waits
from junction.failover.policy import Failure
from junction.text import ending, one_line

EXAMINED_LENGTH = 6000
"""Only the end of an output is read."""
_REASON_LENGTH = 400
_SHORTEST_QUOTA_WAIT_SECONDS = 3600

_TABLE = tomllib.loads(Path(__file__).with_name("rules.toml").read_text(encoding="utf-8"))
_STATUS = (
    r"(?:(?:status|code|http\S{0,4}|error|exception|rejected|failed|returned|received|got|response|with|models)\W{1,5}"
    r"|^\W{0,3}|[\[(])([45]\d\d)(?![\w.]\d|\w|,\d{3}| (?:tests?|files?|bytes|lines|items|passed))"
)
_COLOUR = r"\x1b\[[0-9;?]*[A-Za-z]"
_STACK_FRAME = r'^ +File ".*", line \d+.*(?:\n {4}.*)*|^[ \t]+at .*(?:\d|\)) ?\{?$'
_EVENT_WITHOUT_ERROR = (
    r'^\{"type": ?"(?!.*(?:error|fail|reject))(?:assistant|user|system|message|text|tool|item|step).*\}$'
)
_OVERLONG_LINE = r"^(.{2500}).+(.{2500})$"
"""Its middle is dropped, or a page of HTML would push out the status in front of it."""
_TRACEBACK = "Traceback (most recent call last):"
_WRAPPED_LINE = r"(?<![.:!?\s]) *\n\s*(?=[a-z\"])(?!\S+:)"
_ESCAPED_LINE_BREAK = r"\\+n"
_WITHOUT_BACKSLASHES_AND_APOSTROPHES = str.maketrans("", "", "\\'’")
_JOINT_IN_A_NAME = r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z])|[_-]"
_NOISE = f"{_STACK_FRAME}|{_EVENT_WITHOUT_ERROR}"
_LINK_OR_SOURCE_FILE = r"""https?://[^\s"')\]]+|(?<![\w./-])[\w./-]+\.(?:py|[mc]?[jt]sx?|rs|go|c|cpp|java|rb)\b[\w:]*"""


def classify(*evidence: str, now: float, otherwise: str = "") -> Failure:
    """What a program's own reports of its failure show. `otherwise` says how the agent ended, for a plain crash.

    The first text that shows a known kind decides, but a provider's message goes before a doubtful text.
    """
    texts = [_without_noise(text) for text in evidence]
    doubtful = None
    for text in texts:
        failure = _failure(text, now)
        if failure is None:
            continue
        if failure.kind == "crash":
            return doubtful or _crash(otherwise, failure.reason)
        if not failure.is_doubtful:
            return failure
        doubtful = doubtful or failure
    if doubtful:
        return doubtful
    for text in texts:
        if text.strip():
            return _crash(otherwise, _reason(text))
    return _crash(otherwise, "")


def providers_message(output: str) -> str | None:
    """The last line of standard output, if it is a provider's or a CLI's error and not the work's own output."""
    text = re.sub(_COLOUR, "", output[-4 * EXAMINED_LENGTH :])
    last_line = re.split(r"[\r\n]", text.rstrip())[-1]
    if shapes.is_message(last_line):
        return last_line.strip()
    return None


def _crash(how_it_ended: str, reason: str) -> Failure:
    return Failure("crash", ": ".join(filter(None, [how_it_ended, reason])))


def _without_noise(text: str) -> str:
    text = text[-4 * EXAMINED_LENGTH :].replace("\r\n", "\n")
    text = re.sub(_COLOUR, "", text)
    text = re.sub(_NOISE, "", text, flags=re.MULTILINE)
    text = re.sub(_OVERLONG_LINE, r"\1 \2", text, flags=re.MULTILINE)
    # What a program logged before it crashed is not why it crashed.
    before, traceback, after = text.partition(_TRACEBACK)
    if traceback and after.strip():
        return after
    return before


def _failure(text: str, now: float) -> Failure | None:
    """The last exception or message is read alone first, and then with what led up to it."""
    last_exception = text.rpartition(_TRACEBACK)[2]
    lines = _own_lines(last_exception)
    if not lines:
        return None
    starts = shapes.message_starts(lines)
    if starts:
        failure = _read(lines[starts[-1] :], now)
        if failure:
            return _with_earlier_wait(failure, lines, starts, now)
    for part in dict.fromkeys([last_exception, text.replace(_TRACEBACK, "")]):
        lines = _own_lines(part)
        failure = _read(lines, now)
        if failure:
            return replace(failure, is_doubtful=not _is_from_message(failure, lines, now))
    return None


def _with_earlier_wait(failure: Failure, lines: list[str], starts: list[int], now: float) -> Failure:
    """A wait may stand in a header or an earlier message. One in any other line could be the work's."""
    if failure.retry_after is not None:
        return failure
    told = [line for number, line in enumerate(lines) if number in starts or line.lower().startswith("retry-after:")]
    together = _read(told, now)
    if together is None or together.kind != failure.kind:
        return failure
    return replace(failure, retry_after=together.retry_after)


def _own_lines(text: str) -> list[str]:
    """The last lines, less a test runner's and a compiler's. If one of those ends the text, it is all the work's."""
    lines = [line for line in text[-EXAMINED_LENGTH:].split("\n") if line.strip()]
    if lines and shapes.is_work(lines[-1]):
        return []
    return [line for line in lines if not shapes.is_work(line)]


def _is_from_message(failure: Failure, lines: list[str], now: float) -> bool:
    starts = shapes.message_starts(lines)
    if not starts:
        return False
    from_messages = _read(lines[starts[0] :], now)
    return from_messages is not None and from_messages.kind == failure.kind


def _read(lines: list[str], now: float) -> Failure | None:
    text = "\n".join(lines)
    wait = waits.stated_wait(text, now)
    kind = _kind(_normal_form(text), wait)
    if kind is None:
        return None
    return Failure(kind, _reason(text), wait)


def _reason(text: str) -> str:
    return one_line(ending(" ".join(text.split()), _REASON_LENGTH), _REASON_LENGTH + 3)


def _normal_form(text: str) -> str:
    """The text as the rules' patterns expect it: lower-case words, with no links, file names or escapes."""
    text = re.sub(_WRAPPED_LINE, " ", text)
    text = re.sub(_ESCAPED_LINE_BREAK, " ", text)
    text = text.translate(_WITHOUT_BACKSLASHES_AND_APOSTROPHES)
    text = re.sub(_LINK_OR_SOURCE_FILE, "", text)
    text = re.sub(_JOINT_IN_A_NAME, " ", text).lower()
    text = re.sub(r"[ \t]+", " ", text)
    return re.sub("|".join(_TABLE["ignored"]), "", text, flags=re.MULTILINE)


def _kind(text: str, wait: float | None) -> str | None:
    if _exceeds_allowance_alone(text):
        return "task"
    statuses = {int(status) for status in re.findall(_STATUS, text, re.MULTILINE)}
    for rule in _TABLE["rule"]:
        if not _rule_matches(rule, text, statuses):
            continue
        if not rule.get("by_wait") or wait is None:
            return str(rule["kind"])
        if wait >= _SHORTEST_QUOTA_WAIT_SECONDS:
            return "quota"
        return "rate_limit"
    return None


def _rule_matches(rule: dict[str, Any], text: str, statuses: set[int]) -> bool:
    if statuses.intersection(rule.get("statuses", ())):
        return True
    return any(_compiled(pattern).search(text) for pattern in rule.get("patterns", ()))


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    """On first use, since most errors are decided long before the last rule."""
    return re.compile(pattern, re.MULTILINE)


def _exceeds_allowance_alone(text: str) -> bool:
    """One request that is larger than a whole minute's allowance will never pass, however long it waits."""
    found = re.search(r"per min\D{0,30}limit:? (\d{1,12}), (?:used:? \d+, )?requested:? ~?(\d{1,12})", text)
    if found is None:
        return False
    allowance = int(found[1])
    requested = int(found[2])
    return 0 < allowance < requested
