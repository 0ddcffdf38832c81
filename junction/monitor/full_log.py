"""What `logs --full` adds to a run's lines: prompts, transcripts and answers."""

import textwrap
from collections.abc import Iterator

from junction.journal import events, keys
from junction.journal.entries import Entry
from junction.journal.runs import StoredRun
from junction.templates import as_text
from junction.text import printable
from junction.transcripts.store import Reader
from junction.transcripts.wording import in_full


class FullLog:
    def __init__(self, stored: StoredRun) -> None:
        self._stored = stored
        self._open: dict[str, Reader] = {}
        """By the task's key."""

    def before(self, entry: Entry) -> Iterator[str]:
        """The records that were written before this entry."""
        if isinstance(entry.event, events.RunResumed | events.RunFinished):
            yield from self.so_far()
            self._open.clear()
        elif entry.key in self._open:
            yield from self._records(entry.key, entry.time)

    def after(self, entry: Entry) -> Iterator[str]:
        """The text that the entry itself holds."""
        event = entry.event
        match event:
            case events.AttemptStarted():
                yield from _quoted(event.prompt)
                if event.transcript:
                    self._open[entry.key] = Reader(self._stored.transcripts / event.transcript)
            case events.AttemptFinished():
                yield from self._records(entry.key)
                has_a_transcript = self._open.pop(entry.key, None)
                # A good answer follows whole, with the result.
                if event.outcome != "ok" and not has_a_transcript:
                    yield from _quoted(event.last_words)
            case events.Activity() if entry.key not in self._open:
                yield from _quoted(event.text)
            case events.StepFinished() | events.PieceFinished() | events.Accepted() if event.result.results is None:
                yield from _quoted(as_text(event.result.output))

    def so_far(self) -> Iterator[str]:
        """The records of the attempts that have not ended."""
        for key in self._open:
            yield from self._records(key)

    def _records(self, key: str, until: float = float("inf")) -> Iterator[str]:
        if key in self._open:
            for record in self._open[key].records(until):
                text = f"{printable(keys.shown(key))}: {in_full(record).removeprefix('## ')}"
                yield textwrap.indent(text, "  ")


def _quoted(text: str) -> Iterator[str]:
    if text.strip():
        yield printable(textwrap.indent(text.rstrip(), "    | ", lambda line: True))
