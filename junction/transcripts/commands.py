"""The commands that the agents ran, and which failures are still open."""

import re
import shlex
from typing import NamedTuple

from junction.agents import events
from junction.transcripts.ranking import Line, Ranking, shape_of
from junction.transcripts.telling import Outputs, TellingLine, shows_a_failure
from junction.transcripts.wording import inline, plain, quoted

_MOST_OPEN_FAILURES = 1000
_WIDTH = 240
_LONG_WIDTH = 600
_READERS = ("cat", "head", "tail", "nl", "sed", "less", "bat")
_SEARCHERS = ("grep", "rg", "ag")
_ONLY_LOOKS = re.compile(
    rf"(?:{'|'.join(_READERS + _SEARCHERS)}|ls|find|fd|wc|pwd|tree|git (?:status|log|diff|show|grep|blame|ls-files))\b"
)
_ONLY_FOR_SHOW = re.compile(r"\s*(?:2>&1|\| *(?:tail|head)\b[^|;&]*|\|\| *true)")
"""With or without these, it is the same command."""
_HIDES_ITS_EXIT_CODE = re.compile(r"[|;\n]")
_ENTERS_A_FOLDER = re.compile(r"^cd \S+ && ")


class Failure(NamedTuple):
    command: str
    outcome: str
    telling: list[TellingLine]
    order: int
    turn: int

    def within(self, room: int) -> str:
        """The command with its most telling line, of which neither takes all the room, and further lines that fit."""
        first = self.telling[0].text if self.telling else ""
        command = inline(self.command, min(_LONG_WIDTH, max(room // 2, room - len(first))))
        room -= len(command)
        shown: list[TellingLine] = []
        for number, text in self.telling:
            text = inline(text, _LONG_WIDTH if shown else min(_LONG_WIDTH, room))
            if len(text) > room:
                break
            shown.append(TellingLine(number, text))
            room -= len(text) + len("\n  | ")
        said = "\n".join(line.text for line in sorted(shown))
        return f"`{command}` {self.outcome}\n{quoted(said)}".rstrip()

    def with_its_best(self, lines: int) -> "Failure":
        return self._replace(telling=self.telling[:lines])


class Commands(Ranking):
    """Its lines are those of the commands that are settled."""

    def __init__(self) -> None:
        super().__init__()
        self.open_failures: dict[str, Failure] = {}
        """By command, the oldest first: those whose latest run has failed."""
        self._runs = 0
        self._outputs = Outputs()

    def note(self, command: str, result: events.ToolReturned, turn: int) -> None:
        self._runs += 1
        key = _ONLY_FOR_SHOW.sub("", " ".join(command.split()))
        has_failed = _has_failed(command, result)
        earlier = self.open_failures.pop(key, None)
        if has_failed:
            outcome = f"failed (exit {result.exit_code})" if result.exit_code else "failed"
            failure = Failure(command, outcome, self._outputs.telling_lines(result.output), self._runs, turn)
            self._open(key, failure)
            if earlier and earlier.telling and earlier.telling[0].text not in plain(result.output):
                self._settle(earlier, "and later failed otherwise")
            return
        if earlier:
            self._settle(earlier, "and passed later")
        if not _only_looks(command):
            self._outputs.learn_from_a_success(result.output)
        self._add_success(key, command, result, turn)

    def _open(self, key: str, failure: Failure) -> None:
        self.open_failures[key] = failure
        if len(self.open_failures) > _MOST_OPEN_FAILURES:
            oldest = next(iter(self.open_failures))
            self._settle(self.open_failures.pop(oldest), "and was not run again")

    def _settle(self, failure: Failure, sequel: str) -> None:
        failure = failure._replace(outcome=f"{failure.outcome}, {sequel}")
        short = failure.with_its_best(1).within(2 * _WIDTH)
        self.add(short, Line(short, failure.within(2 * _LONG_WIDTH), 3, failure.order, failure.turn, shape_of(short)))

    def _add_success(self, key: str, command: str, result: events.ToolReturned, turn: int) -> None:
        outcome = "ok"
        if result.has_failed:
            outcome = "found nothing"
        elif result.has_failed is None:
            outcome = "ran"
        times = self.times_seen(key) + 1
        if times > 1:
            outcome += f" ({times} times)"
        short = f"`{inline(command, _WIDTH)}` {outcome}"
        long = f"`{inline(command, _LONG_WIDTH)}` {outcome}"
        last_lines = result.output[-_LONG_WIDTH:].strip().splitlines()
        if last_lines and not files_read_by(command):
            long += f"\n{quoted(inline(last_lines[-1], _WIDTH))}"
        worth = 0 if _only_looks(command) else 2
        self.add(key, Line(short, long, worth, self._runs, turn, shape_of(command)))


def files_read_by(command: str) -> list[str]:
    """Of a plain `cat`, `sed -n` or the like. Codex has no other way to read."""
    try:
        words = shlex.split(_ENTERS_A_FOLDER.sub("", command[:_LONG_WIDTH]).partition("|")[0])
    except ValueError:
        return []
    if not words or words[0] not in _READERS or re.search(r"[<>;&$]| -i", " ".join(words)):
        return []
    operands = [word for word in words[1:] if not word.startswith("-") and not word.lstrip("+").isdigit()]
    if words[0] == "sed":
        return operands[1:]
    return operands


def _only_looks(command: str) -> bool:
    return _ONLY_LOOKS.match(_ENTERS_A_FOLDER.sub("", command)) is not None


def _has_failed(command: str, result: events.ToolReturned) -> bool:
    if result.has_failed:
        has_found_nothing = command.startswith(_SEARCHERS) and result.exit_code == 1 and not result.output.strip()
        return not has_found_nothing
    may_hide_it = result.has_failed is None or _HIDES_ITS_EXIT_CODE.search(command)
    return bool(may_hide_it) and not _only_looks(command) and shows_a_failure(result.output)
