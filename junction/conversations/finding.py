"""Finding the user's conversations in a folder. Only the start of each is read, and only when it is needed."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from junction.agents import events
from junction.conversations import marks
from junction.conversations.stores.store import Store, Stored, Tally
from junction.errors import JunctionError, UsageError
from junction.text import count, one_line

_MOST_SEARCHED_FOR_SUCCESSORS = 20
_LONGEST_START = 4000


class Start(NamedTuple):
    """What the first prompt of a conversation tells."""

    prompt: str = ""
    mark: marks.Mark | None = None
    is_of_a_run: bool = False
    is_empty: bool = False
    """Nothing was said in it, or it belongs to another folder."""


class Conversations:
    def __init__(self, stores: Iterable[Store], folder: Path, warn: Callable[[str], None]) -> None:
        self.folder = folder
        self._starts: dict[Stored, Start] = {}
        self._all: list[Stored] = []
        for store in stores:
            try:
                self._all += store.find(folder)
            except JunctionError as error:
                warn(str(error))
        self._all.sort(key=lambda stored: stored.updated, reverse=True)

    def of_the_user(self) -> Iterator[Stored]:
        """The latest first."""
        return filter(self._is_the_users, self._all)

    def choose(self, wanted: str | None) -> Stored:
        """By its id, or a part that only its id holds. Without one, the latest."""
        fitting = [stored for stored in self._all if (wanted or "") in stored.name]
        exact = [stored for stored in fitting if wanted in (stored.id, stored.name)]
        chosen = filter(self._is_the_users, exact or fitting)
        first = next(chosen, None)
        if first is None:
            raise self._none_found(wanted, fitting)
        if wanted:
            other = next((stored for stored in chosen if stored.name != first.name), None)
            if other:
                raise UsageError(f"`{wanted}` could be {first.id} or {other.id}; `junction continue --list` shows them")
        return first

    def named(self, name: str) -> Stored | None:
        return next((stored for stored in self._all if stored.name == name and not self.start(stored).is_empty), None)

    def successors(self, stored: Stored) -> list[tuple[float, Stored]]:
        """The recent conversations that began with a handover from this one, each after its time, oldest first."""
        found = []
        for other in islice(self._all, self._all.index(stored) + _MOST_SEARCHED_FOR_SUCCESSORS):
            mark = self.start(other).mark
            if mark and stored.name in mark.sources and other.name != stored.name:
                found.append((mark.sources[stored.name], other))
        return sorted(found, key=lambda entry: (entry[0], entry[1].updated))

    def start(self, stored: Stored) -> Start:
        if stored not in self._starts:
            self._starts[stored] = Start()  # One that cannot be read is not passed over: choosing it gives the error.
            with suppress(OSError, JunctionError):
                self._starts[stored] = self._read_start(stored)
        return self._starts[stored]

    def _is_the_users(self, stored: Stored) -> bool:
        if stored.is_of_a_run:
            return False
        start = self.start(stored)
        return not (start.is_of_a_run or start.is_empty)

    def _read_start(self, stored: Stored) -> Start:
        if stored.store.is_elsewhere(stored, self.folder):
            return Start(is_empty=True)
        tally = Tally()
        has_work = False
        for _, record in stored.store.entries(stored, tally, heeds_rewinds=False):
            if isinstance(record, events.Steered):
                marked = marks.taken_apart(record.text)
                is_of_a_run = stored.is_of_a_run or marks.is_of_a_run(record.text)
                return Start(record.text[:_LONGEST_START], marked and marked.mark, is_of_a_run)
            has_work = has_work or isinstance(record, events.Said | events.Printed)
        return Start(is_empty=not (has_work or tally.damaged))

    def _none_found(self, wanted: str | None, fitting: list[Stored]) -> JunctionError:
        if wanted and any(self.start(stored).is_of_a_run for stored in fitting):
            return UsageError(f"`{wanted}` is the conversation of a run's task; `junction open` opens those")
        if wanted:
            return UsageError(
                f"{self.folder} has no conversation `{one_line(wanted)}`; `junction continue --list` shows them"
            )
        return UsageError(
            f"found no conversation of yours with Claude Code, Codex, Gemini CLI or OpenCode in {self.folder}. "
            "Run this in the folder where you started the agent, or name that with -C DIR"
        )


def not_understood(stored: Stored, tally: Tally) -> JunctionError:
    return JunctionError(
        f"junction does not understand {stored.path}, and could not read {count(tally.damaged, 'line')} of "
        f"{tally.damaged + tally.understood:,}. {stored.store.TITLE} may have changed its format, so try a later "
        "junction. `junction continue --list` shows the other conversations"
    )
