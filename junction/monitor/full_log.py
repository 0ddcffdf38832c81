"""What `logs --full` adds to a run's lines: prompts, transcripts and answers."""

import math
import textwrap
from collections.abc import Iterator

from junction.agents.events import ToolCalled, ToolReturned
from junction.agents.records import Began
from junction.journal import events, keys
from junction.journal.entries import Entry
from junction.journal.runs import StoredRun
from junction.templates import as_text
from junction.text import printable
from junction.transcripts import wording
from junction.transcripts.store import Reader


class _TranscriptLog:
    """A call is shown together with its result."""

    def __init__(self, key: str, agent: str, reader: Reader) -> None:
        self._prefix = f"{keys.shown(key)}: "
        self._agent = agent
        self._reader = reader
        self._calls: dict[str, ToolCalled] = {}
        self._shown: set[str] = set()
        """The calls that were shown before their end."""

    def until(self, moment: float) -> Iterator[str]:
        for record in self._reader.records(moment):
            if isinstance(record, ToolCalled):
                self._calls[record.id] = record
            elif isinstance(record, ToolReturned) and record.id in self._calls:
                call = self._calls.pop(record.id)
                self._shown.discard(call.id)
                yield self._call(f"{self._agent} {wording.done(call, record)}", call, wording.in_full(record))
            elif not isinstance(record, Began):
                yield self._indented(wording.in_full(record))

    def so_far(self) -> Iterator[str]:
        yield from self.until(math.inf)
        for call in self._calls.values():
            if call.id not in self._shown:
                self._shown.add(call.id)
                yield self._call(f"{self._agent} was {wording.doing(call)}", call, "")

    def _call(self, line: str, call: ToolCalled, result: str) -> str:
        others = {
            name: value for name, value in call.arguments.items() if value != call.subject or call.subject not in line
        }
        arguments = wording.quoted(wording.arguments(others))
        return self._indented("\n".join(filter(None, [line, arguments, result])))

    def _indented(self, text: str) -> str:
        return printable(textwrap.indent(self._prefix + text, "  "))


class FullLog:
    def __init__(self, stored: StoredRun) -> None:
        self._stored = stored
        self._open: dict[str, _TranscriptLog] = {}
        """By the task's key."""

    def before(self, entry: Entry) -> Iterator[str]:
        """The records that were written before this entry."""
        if isinstance(entry.event, events.RunResumed | events.RunFinished):
            yield from self.so_far()
            self._open.clear()
        elif entry.key in self._open:
            yield from self._open[entry.key].until(entry.time)

    def after(self, entry: Entry) -> Iterator[str]:
        """The text that the entry itself holds."""
        event = entry.event
        match event:
            case events.AttemptStarted():
                yield from _quoted(event.prompt)
                if event.transcript:
                    reader = Reader(self._stored.transcripts / event.transcript)
                    self._open[entry.key] = _TranscriptLog(entry.key, event.agent, reader)
            case events.AttemptFinished() if entry.key in self._open:
                yield from self._open.pop(entry.key).so_far()
            case events.AttemptFinished() if event.outcome != "ok":  # A good answer follows whole, with the result.
                yield from _quoted(event.last_words)
            case events.Activity(is_in_the_transcript=False):
                yield from _quoted(event.text)
            case events.StepFinished() | events.PieceFinished() | events.Accepted() if event.result.results is None:
                yield from _quoted(as_text(event.result.output))

    def so_far(self) -> Iterator[str]:
        """The records of the attempts that have not ended."""
        for transcript in self._open.values():
            yield from transcript.so_far()


def _quoted(text: str) -> Iterator[str]:
    if text.strip():
        yield printable(textwrap.indent(text.rstrip(), "    | ", lambda line: True))
