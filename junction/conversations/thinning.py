"""Keeping a very long conversation from taking long: of its middle, only what can still matter goes to the digest."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator

from junction.agents import events
from junction.agents.records import Record
from junction.transcripts.ranking import with_digits_alike

_FIRST_RECORDS = 1000
_LAST_RECORDS = 500
_MOST_OF_A_SHAPE = 2
_MOST_SHAPES = 20_000
_ALLOWANCES = {"said": 150_000, "thought": 20_000, "run": 300, "failed": 200, "read": 300, "edit": 300, "delegate": 100}
"""For the middle: characters of the first two, and calls of the others."""
_LONGEST_OUTPUT = 6000
_LONGEST_TELLING_OUTPUT = 2**16
_SHORT_OUTPUT = 700
_ROOM_FOR_FAILURES = 2**19
"""For the characters of all their outputs. Once it is used, each gives only its ends and a few lines."""
_SIGNS_OF_AN_ERROR = ("rror", "ERROR", "FAIL", "xception", "fatal", "panic")
_LONGEST_LINE = 1000
_LONG_PASTE = 16_000
_ROOM_FOR_PASTES = 3 * 2**20


class Thinning:
    def __init__(self) -> None:
        self.calls_left_out = 0
        self._allowances = dict(_ALLOWANCES)
        self._shapes: Counter[int] = Counter()
        self._failed: set[str] = set()
        """The commands that were passed on as failed. Whatever follows one must be passed on too."""
        self._room_for_failures = _ROOM_FOR_FAILURES
        self._room_for_pastes = _ROOM_FOR_PASTES
        self._calls: dict[str, events.ToolCalled] = {}

    def of(self, records: Iterable[Record]) -> Iterator[Record]:
        latest: deque[Record] = deque()
        previous: Record | None = None
        for number, record in enumerate(records):
            if isinstance(record, events.ToolReturned) and len(record.output) > _SHORT_OUTPUT:
                record = self._shortened(record, previous)
            elif isinstance(record, events.Steered) and len(record.text) > _LONG_PASTE:
                record = self._with_less_pasted(record)
            previous = record
            if number < _FIRST_RECORDS:
                yield from self._passed(record, is_thinned=False)
                continue
            latest.append(record)
            if len(latest) > _LAST_RECORDS:
                yield from self._passed(latest.popleft(), is_thinned=True)
        for record in latest:
            yield from self._passed(record, is_thinned=False)
        yield from self._calls.values()

    def _shortened(self, result: events.ToolReturned, previous: Record | None) -> Record:
        is_a_report = isinstance(previous, events.ToolCalled) and previous.action == "delegate"
        if result.has_failed is False and not is_a_report:
            return result._replace(output=_without_its_middle(result.output, _LONGEST_OUTPUT))
        if is_a_report or self._room_for_failures > 0:
            self._room_for_failures -= min(_LONGEST_TELLING_OUTPUT, len(result.output))
            return result._replace(output=_without_its_middle(result.output, _LONGEST_TELLING_OUTPUT))
        lines = [*_lines_with_errors(result.output), _without_its_middle(result.output, _SHORT_OUTPUT)]
        return result._replace(output="\n".join(lines))

    def _with_less_pasted(self, message: events.Steered) -> Record:
        self._room_for_pastes -= len(message.text)
        if self._room_for_pastes > 0:
            return message
        return events.Steered(_without_its_middle(message.text, _SHORT_OUTPUT))

    def _passed(self, record: Record, *, is_thinned: bool) -> tuple[Record, ...]:
        """A call is held back until its result shows whether it matters. One that is cut off by a prompt is dropped."""
        if isinstance(record, events.ToolCalled):
            self._calls[record.id] = record
            return ()
        if isinstance(record, events.ToolReturned):
            return self._action(record, is_thinned)
        if isinstance(record, events.Steered):
            self._calls.clear()
        elif is_thinned and isinstance(record, events.Said | events.Thought):
            kind = type(record).__name__.lower()
            if not self._allows(kind, record.text, cost=len(record.text)):
                return ()
        return (record,)

    def _action(self, result: events.ToolReturned, is_thinned: bool) -> tuple[Record, ...]:
        call = self._calls.pop(result.id, None)
        if call is None:
            return ()
        kind = call.action
        if kind == "run" and result.has_failed:
            kind = "failed"
        follows_a_failure = call.subject in self._failed and not result.has_failed
        if is_thinned and not follows_a_failure and not self._allows(kind, call.subject + result.output[-80:]):
            self.calls_left_out += 1
            return ()
        if kind == "failed":
            self._failed.add(call.subject)
        else:
            self._failed.discard(call.subject)
        return call, result

    def _allows(self, kind: str, text: str, cost: int = 1) -> bool:
        if self._allowances.get(kind, 0) <= 0:
            return False
        if len(self._shapes) > _MOST_SHAPES:
            self._shapes.clear()
        shape = hash(with_digits_alike(text))
        self._shapes[shape] += 1
        if self._shapes[shape] > _MOST_OF_A_SHAPE:
            return False
        self._allowances[kind] -= cost
        return True


def _lines_with_errors(output: str) -> Iterator[str]:
    """The first and the last line with each sign. A plain search finds them far faster than a pattern."""
    places = {place for sign in _SIGNS_OF_AN_ERROR for place in (output.find(sign), output.rfind(sign))}
    for start in sorted({output.rfind("\n", 0, place) + 1 for place in places if place >= 0}):
        line = output[start : start + _LONGEST_LINE].partition("\n")[0]
        if len(line) < _LONGEST_LINE:
            yield line


def _without_its_middle(text: str, longest: int) -> str:
    """It is cut between words, or half a secret could be left."""
    if len(text) <= longest:
        return text
    start = text[: longest // 2].rsplit(None, 1)[:-1]
    end = text[-longest // 2 :].split(None, 1)[1:]
    return "\n".join([*start, "[Its middle is left out here.]", *end])
