"""A conversation together with those that it was handed over from and to, in the order in which it all happened.

An earlier handover is never passed on. The conversations that it was made of are read again in its place.
"""

import math
from collections.abc import Iterator

from junction.agents import events
from junction.agents.records import Began, Record
from junction.conversations import marks, saved
from junction.conversations.finding import Conversations, not_understood
from junction.conversations.stores.store import Entry, Stored, Tally
from junction.errors import JunctionError
from junction.transcripts.handover.words import taken_apart
from junction.transcripts.store import FORMAT_VERSION

_ROUNDING_SECONDS = 1e-5


class Part:
    """One conversation of a story, and how far it has been read."""

    def __init__(self, stored: Stored, *, is_of_a_run: bool) -> None:
        self.stored = stored
        self.is_of_a_run = is_of_a_run
        self.tally = Tally()
        self.until = 0.0
        self.last_turn = 0
        self.error: tuple[float, str] | None = None
        """What it has ended in, and when."""
        self.mark: marks.Mark | None = None
        """The last handover that it got."""
        self.first_prompt: str | None = None
        self.is_being_read = False
        self.entries = stored.store.entries(stored, self.tally, heeds_rewinds=True)
        self.ahead: Entry | None = next(self.entries, None)


class Story:
    def __init__(self, conversations: Conversations, stored: Stored) -> None:
        self._conversations = conversations
        self._parts: dict[str, Part] = {}
        self._successors = conversations.successors(stored)
        self.chosen = self._part(stored)
        self.missing: list[str] = []
        """The names of the earlier conversations that their CLIs no longer have."""
        self._turn = 0
        self._has_work = False
        self._speaker: Part | None = None

    @property
    def parts(self) -> list[Part]:
        return list(self._parts.values())

    @property
    def sources(self) -> dict[str, float]:
        """For the mark of a handover. The other parts are found through these."""
        later = [self._parts[stored.name] for _, stored in self._successors if stored.name in self._parts]
        return {part.stored.name: part.until for part in [self.chosen, *later]}

    def records(self) -> Iterator[Record]:
        """Each change from one conversation to another is a `Began`, as each attempt is in a run."""
        chosen = self.chosen
        # A successor that it has not been told of comes in where it took over, up to where this one went on.
        for handed_over_at, successor in self._successors:
            yield from self._read(chosen, handed_over_at)
            went_on_at = chosen.ahead[0] if chosen.ahead else math.inf
            chosen.is_being_read = True
            yield from self._read(self._part(successor), went_on_at)
            chosen.is_being_read = False
        yield from self._read(chosen, math.inf)
        tally = chosen.tally
        if not self._turn and not tally.damaged:
            raise JunctionError(f"a rewind has left nothing to hand over in {chosen.stored.path}")
        has_lost_its_work = not self._has_work and tally.damaged > 1
        if not self._turn or chosen.first_prompt is None or has_lost_its_work or tally.shows_another_format:
            raise not_understood(chosen.stored, tally)

    def _part(self, stored: Stored) -> Part:
        if stored.name not in self._parts:
            self._parts[stored.name] = Part(stored, is_of_a_run=self._conversations.start(stored).is_of_a_run)
        return self._parts[stored.name]

    def _read(self, part: Part, until: float) -> Iterator[Record]:
        if part.is_being_read:
            return
        part.is_being_read = True
        while part.ahead and part.ahead[0] <= until + _ROUNDING_SECONDS:
            moment, record = part.ahead
            part.ahead = next(part.entries, None)
            part.until = max(part.until, moment)
            if isinstance(record, events.Erred):
                part.error = moment or part.stored.updated, record.error
            elif isinstance(record, events.Steered):
                part.first_prompt = part.first_prompt or record.text
                yield from self._prompt(part, record.text)
            else:
                if self._speaker is not part:
                    yield self._begin_turn(part)
                if isinstance(record, events.Said | events.Thought | events.ToolCalled):
                    part.error = None
                    self._has_work = True
                elif isinstance(record, events.Printed):  # A summary stands for the prompts that are not stored.
                    part.first_prompt = part.first_prompt or ""
                yield record
        part.is_being_read = False

    def _begin_turn(self, part: Part) -> Began:
        self._speaker = part
        self._turn += 1
        part.last_turn = self._turn
        return Began(part.stored.store.CLI, FORMAT_VERSION)

    def _prompt(self, part: Part, prompt: str) -> Iterator[Record]:
        marked = marks.taken_apart(prompt)
        if marked:
            part.mark = marked.mark
            prompt = marked.words
            yield from self._in_place_of(marked)
        if prompt.strip() and not part.is_of_a_run and not marks.is_a_notice(prompt):
            if self._speaker is not part:
                yield self._begin_turn(part)
            yield events.Steered(prompt)

    def _in_place_of(self, marked: marks.Marked) -> Iterator[Record]:
        for name, until in marked.mark.sources.items():
            source = self._conversations.named(name)
            if source:
                yield from self._read(self._part(source), until)
            elif name not in self.missing:
                self.missing.append(name)
                yield from self._what_is_left(marked, name)

    def _what_is_left(self, marked: marks.Marked, name: str) -> Iterator[Record]:
        """Of a conversation that is gone, there is only the handover."""
        messages, rest = taken_apart(saved.read(marked.mark.saved_as, saved.HANDOVER) or marked.handover)
        self._speaker = None
        self._turn += 1
        yield Began(name.partition("/")[0], FORMAT_VERSION)
        yield from map(events.Steered, messages)
        told = [line for line in rest.splitlines() if line.startswith(("- ", "  | "))]
        yield events.Printed("\n".join(told), is_error_output=False)
