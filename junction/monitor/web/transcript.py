"""An attempt's transcript as the page shows it: one row for each record, and a call together with its result."""

from functools import lru_cache
from pathlib import Path

from junction.agents import events
from junction.agents.records import Record
from junction.monitor.web import Json, texts
from junction.transcripts import wording
from junction.transcripts.outcomes import Outcome, outcome_of
from junction.transcripts.store import Reader

_FOLLOWED_AT_ONCE = 4
_KINDS = {events.Said: "said", events.Thought: "thought", events.Steered: "steered"}


class FollowedTranscript:
    def __init__(self, path: Path) -> None:
        self._reader = Reader(path)
        self._records: list[Record] = []
        self._results: dict[int, events.ToolReturned] = {}
        """By the place of the call among the records."""
        self._open_calls: dict[str, int] = {}

    def shown(self, size: texts.Size, *, full: bool) -> Json:
        """Its latest records. Unless it is `full`, a call is only one line."""
        for record in self._reader.records():
            self._add(record)
        first = max(0, len(self._records) - size.records)
        rows = [self._row(place, size, full) for place in range(first, len(self._records))]
        return {"records": rows, "earlier_records": first}

    def _add(self, record: Record) -> None:
        match record:
            case events.ToolCalled():
                self._open_calls[record.id] = len(self._records)
                self._records.append(record)
            case events.ToolReturned() if record.id in self._open_calls:
                self._results[self._open_calls.pop(record.id)] = record
            case events.Said() | events.Thought() | events.Steered() | events.Planned() | events.Printed():
                self._records.append(record)

    def _row(self, place: int, size: texts.Size, full: bool) -> Json:
        record = self._records[place]
        match record:
            case events.ToolCalled():
                return _call(record, self._results.get(place), size, full)
            case events.Planned():
                kind = "plan"
                text = "\n".join(map(wording.plan_item, record.items))
            case events.Printed():
                kind = "stderr" if record.is_error_output else "printed"
                text = record.text
            case _:
                assert isinstance(record, events.Said | events.Thought | events.Steered)
                kind = _KINDS[type(record)]
                text = record.text
        return {"kind": kind, "text": texts.cut(text, size.record)}


@lru_cache(_FOLLOWED_AT_ONCE)
def transcript_at(path: Path) -> FollowedTranscript:
    """An open panel asks again each second, and only what is new is read then."""
    return FollowedTranscript(path)


def _call(call: events.ToolCalled, result: events.ToolReturned | None, size: texts.Size, full: bool) -> Json:
    row: Json = {"kind": "call", "line": wording.doing(call)}
    if result:
        row |= {"line": wording.done(call, result), "has_failed": outcome_of(call, result) is Outcome.FAILED}
    if full:
        row["arguments"] = texts.cut(wording.arguments(call.arguments), size.record)
        row["text"] = texts.cut(result and result.output, size.record)
    return row
