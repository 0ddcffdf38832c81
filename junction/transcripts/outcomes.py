"""Whether a tool call has failed. The logs and the handover both take it from here."""

import re
from enum import StrEnum

from junction.agents import events
from junction.text import without_colours
from junction.transcripts import shell

_MOST_READ_AT_EACH_END = 2**15
_SUMMARY_LINES = 5
_SHOWS_A_FAILURE = re.compile(
    r"\b[1-9]\d*+ (?:failed|failing|errors?)\b|^(?:FAILED|FAIL|BUILD FAILED)\b|^Traceback \(|^make(?:\[\d+\])?: \*\*\*"
    r"|^(?:error(?:\[\w+\])?|fatal|panic|ERROR|[\w.]{0,80}(?:Error|Exception)): |^npm (?:ERR!|error)|^E {3}\S"
    r"|[\d)]: (?:fatal )?error\b|\berror TS\d|^\S{1,200}\.go:\d+:\d+: |: command not found$|: undefined reference to ",
    re.MULTILINE,
)
_SHOWS_A_PASS = re.compile(
    r"\b[1-9]\d*+ (?:passed|passing)\b|^(?:OK|PASS)(?: \(.*)?$|^Success\b|^All (?:checks|tests) passed|BUILD SUCCESS"
    r"|^Found 0 errors|[Cc]ompiled successfully|^ {4}Finished ",
    re.MULTILINE,
)


class Outcome(StrEnum):
    OK = "ok"
    FAILED = "failed"
    FOUND_NOTHING = "found nothing"
    UNKNOWN = "ran"


def outcome_of(call: events.ToolCalled, result: events.ToolReturned) -> Outcome:
    if call.action != "run":
        return Outcome.FAILED if result.has_failed else Outcome.UNKNOWN
    command = shell.parse(call.subject)
    if result.has_failed:
        if command.exits_as_a_search and result.exit_code == 1 and not result.output.strip():
            return Outcome.FOUND_NOTHING
        return Outcome.FAILED
    if result.has_failed is False and not command.hides_its_exit_code:
        return Outcome.OK
    if command.only_looks:  # What it prints is some file's text.
        return Outcome.UNKNOWN
    return _shown_by(result.output)


def _shown_by(output: str) -> Outcome:
    start = without_colours(output[:_MOST_READ_AT_EACH_END])
    end = without_colours(output[-_MOST_READ_AT_EACH_END:])
    if any(map(_SHOWS_A_FAILURE.search, {start, end})):
        return Outcome.FAILED
    summary = end.rstrip().splitlines()[-_SUMMARY_LINES:]
    if any(map(_SHOWS_A_PASS.search, summary)):
        return Outcome.OK
    return Outcome.UNKNOWN
