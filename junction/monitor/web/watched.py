"""A stored run that the page follows. The run may be live or over."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from junction.errors import JunctionError
from junction.journal import events
from junction.journal.entries import Entry
from junction.journal.records import AttemptRecord
from junction.journal.results import Result
from junction.journal.runs import StoredRun
from junction.monitor.timeline import Timeline
from junction.runner.request import Request, saved_recipe

_RUNNING = Result("running")


@dataclass
class Attempt:
    """Its times are on the run's own clock, which stands still while the run is parked."""

    number: int
    record: AttemptRecord
    item: Any
    prompt: str
    """With the handover in front."""
    handover: str
    start: float
    end: float | None = None
    last_words: str = ""


class WatchedRun:
    def __init__(self, stored: StoredRun) -> None:
        self.stored = stored
        self.timeline = Timeline()
        self.history = self.timeline.history
        self.began = 0.0
        self.attempts: list[Attempt] = []
        self.unfinished: dict[str, Result] = {}
        """By key, the steps that are running, and the steps and items that have parked."""
        self.rests: dict[str, events.AgentResting] = {}
        self.warnings: list[str] = []
        self._at_work: dict[str, Attempt] = {}
        self._items: dict[str, Any] = {}
        self._handovers: dict[str, str] = {}

    @property
    def version(self) -> str:
        return f"{self.timeline.entries_seen}-{self.history.status}"

    @cached_property
    def request(self) -> Request | None:
        """None if its recipe or its config can no longer be read."""
        with suppress(JunctionError):
            recipe, settings, sources = saved_recipe(self.history, self.stored.workspace, None)
            return Request(recipe, settings, sources, self.history.start.inputs, self.stored.workspace)
        return None

    def catch_up(self) -> None:
        # Asked first: a runner that is gone by then has written all that it ever will.
        is_live = self.stored.is_live()
        for entry in self.stored.entries(self.timeline.entries_seen):
            self.timeline.apply(entry)
            self._apply(entry)
        if not is_live and self.history.close_if_running():
            self.timeline.close()
            self._end_all_attempts()

    def _apply(self, entry: Entry) -> None:
        key = entry.key
        event = entry.event
        match event:
            case events.RunStarted():
                self.began = entry.time
            case events.RunResumed():
                self._end_all_attempts()
                self.unfinished.clear()
            case events.RunFinished():
                self._end_all_attempts()
            case events.Warning(about_work=False):
                self.warnings.append(f"{key}: {event.text}".removeprefix(": "))
            case events.StepStarted():
                self.unfinished[key] = _RUNNING
            case events.StepFinished() | events.PieceFinished() if event.result.status == "parked":
                self.unfinished[key] = event.result
            case events.StepFinished() | events.PieceFinished():
                self.unfinished.pop(key, None)
            case events.TaskQueued():
                self._items[key] = event.item
            case events.AgentResting():
                self.rests[event.agent] = event
            case events.Handover():
                self._handovers[key] = event.text or ""
            case events.AttemptStarted():
                self._begin_attempt(key, event)
            case events.AttemptFinished() if key in self._at_work:
                attempt = self._at_work.pop(key)
                attempt.end = self.history.total.seconds
                attempt.last_words = event.last_words

    def _begin_attempt(self, key: str, event: events.AttemptStarted) -> None:
        handover = self._handovers.pop(key, "")
        if not event.prompt.startswith(handover):  # It was saved when the task parked, and has not been needed.
            handover = ""
        self._at_work[key] = Attempt(
            number=len(self.attempts),
            record=self.history.tasks[key].attempts[-1],
            item=self._items.get(key, events.NO_ITEM),
            prompt=event.prompt,
            handover=handover,
            start=self.history.total.seconds,
        )
        self.attempts.append(self._at_work[key])
        self.rests.pop(event.agent, None)

    def _end_all_attempts(self) -> None:
        for attempt in self._at_work.values():
            attempt.end = self.history.total.seconds
        self._at_work.clear()
