"""The commands that the agents ran, and which failures are still open."""

import re
from typing import NamedTuple

from junction.agents import events
from junction.transcripts import shell
from junction.transcripts.outcomes import Outcome, outcome_of
from junction.transcripts.ranking import Line, Ranking, shape_of
from junction.transcripts.telling import Outputs, TellingLine
from junction.transcripts.wording import inline, plain, quoted

_MOST_OPEN_FAILURES = 1000
_WIDTH = 240
_LONG_WIDTH = 600
_NO_OUTPUT = re.compile(r"\s*+(?:\((?:[\w ]{0,30}no output|empty)\)\s*+)?")
"""Some CLIs say so in words."""


class Failure(NamedTuple):
    command: str
    parsed: shell.Command
    outcome: str
    telling: list[TellingLine]
    order: int
    turn: int
    sequel: str = ""
    """What has happened since, such as `, and passed later`."""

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
        return f"`{command}` {self.outcome}{self.sequel}\n{quoted(said)}".rstrip()

    def with_its_best(self, lines: int) -> "Failure":
        return self._replace(telling=self.telling[:lines])

    def recurs_in(self, output: str) -> bool:
        return bool(self.telling) and self.telling[0].text in plain(output)


class Commands(Ranking):
    """Its lines are those of the commands that are settled."""

    def __init__(self) -> None:
        super().__init__()
        self.open_failures: dict[int, Failure] = {}
        """By command, the oldest first: those whose latest run has failed."""
        self._runs = 0
        self._outputs = Outputs()

    def note(self, call: events.ToolCalled, result: events.ToolReturned, turn: int) -> None:
        self._runs += 1
        parsed = shell.parse(call.subject)
        command = inline(call.subject, _LONG_WIDTH)
        outcome = outcome_of(call, result)
        earlier = self.open_failures.pop(parsed.key, None)
        if outcome is Outcome.FAILED:
            how = f"failed (exit {result.exit_code})" if result.exit_code else "failed"
            self._open(Failure(command, parsed, how, self._outputs.telling_lines(result.output), self._runs, turn))
            if earlier and earlier.telling and not earlier.recurs_in(result.output):
                self._settle(earlier, "and later failed otherwise")
            return
        if earlier:
            self._follow_up(earlier._replace(turn=turn), outcome, result)
        if outcome is Outcome.OK and not parsed.only_looks:
            self._outputs.learn_from_a_success(result.output)
            self._note_what_it_covers(command, parsed)
        self._add_run(command, parsed, outcome, result, turn)

    def _follow_up(self, failure: Failure, outcome: Outcome, result: events.ToolReturned) -> None:
        """Its command was run again and was not seen to fail. Only a sign of a pass settles it."""
        is_silent = result.has_failed is False and _NO_OUTPUT.fullmatch(result.output)
        if outcome is Outcome.OK:
            self._settle(failure, "and passed later")
        elif outcome is Outcome.FOUND_NOTHING:
            self._settle(failure, "and found nothing later")
        elif failure.telling and is_silent:
            self._settle(failure, "and printed nothing later")
        elif failure.recurs_in(result.output):
            self._open(failure._replace(sequel=""))
        else:
            self._open(failure._replace(sequel=", and was run again with no clear result"))

    def _note_what_it_covers(self, command: str, parsed: shell.Command) -> None:
        """Those stay open, since a project's settings may leave a test out of the wider run."""
        for key, failure in self.open_failures.items():
            if parsed.covers(failure.parsed):
                self.open_failures[key] = failure._replace(sequel=f", but `{inline(command, 60)}` passed later")

    def _open(self, failure: Failure) -> None:
        self.open_failures[failure.parsed.key] = failure
        if len(self.open_failures) > _MOST_OPEN_FAILURES:
            oldest = next(iter(self.open_failures))
            self._settle(self.open_failures.pop(oldest), "and was not run again")

    def _settle(self, failure: Failure, sequel: str) -> None:
        failure = failure._replace(sequel=f", {sequel}")
        short = failure.with_its_best(1).within(2 * _WIDTH)
        long = failure.within(2 * _LONG_WIDTH)
        self.add(short, Line(short, long, 3, failure.order, failure.turn, (shape_of(short),)))

    def _add_run(
        self, command: str, parsed: shell.Command, outcome: str, result: events.ToolReturned, turn: int
    ) -> None:
        times = self.times_seen(parsed.key) + 1
        if times > 1:
            outcome += f" ({times} times)"
        short = f"`{inline(command, _WIDTH)}` {outcome}"
        long = f"`{command}` {outcome}"
        last_lines = result.output[-_LONG_WIDTH:].strip().splitlines()
        if last_lines and not parsed.files_read:
            long += f"\n{quoted(inline(last_lines[-1], _WIDTH))}"
        worth = 0 if parsed.only_looks else 2
        self.add(parsed.key, Line(short, long, worth, self._runs, turn, (shape_of(command),)))
