"""What the live view and the web page show of a run beyond its history: seats, turns and progress."""

import time
from collections import Counter
from dataclasses import dataclass, field

from junction.journal import events
from junction.journal.entries import Entry
from junction.journal.history import History
from junction.journal.results import Result
from junction.text import one_line

RUNNER = "runner"


@dataclass
class Turn:
    """Its times are on the run's own clock, which stands still while the run is parked."""

    agent: str
    start: float
    events: list[int]
    """The numbers, in the journal, of the events that hold its handover, prompt and answer."""
    end: float | None = None
    outcome: str = "running"


@dataclass
class Lane:
    """One seat."""

    key: str
    seat: str = ""
    turns: list[Turn] = field(default_factory=list)
    activity: str = ""
    handover: list[int] = field(default_factory=list)


@dataclass
class Progress:
    total: int
    done: int = 0
    failed: int = 0


class Timeline:
    def __init__(self) -> None:
        self.history = History()
        self.entries_seen = 0
        self.lanes: dict[str, Lane] = {}
        self.busy: dict[str, Lane] = {}
        self.waiting: dict[str, events.Waiting] = {}
        self.progress: dict[str, Progress] = {}
        """By key."""
        self.latest_progress: dict[str, Progress] = {}
        """By step."""
        self.step_began: dict[str, float] = {}
        self.flows: Counter[tuple[str, str]] = Counter()
        """How many messages have gone from the one to the other."""
        self._last_time = 0.0

    @property
    def now(self) -> float:
        seconds = self.history.total.seconds
        if self.history.status == "running":
            seconds += max(0, time.time() - self._last_time)
        return seconds

    def step_seconds(self, step: str) -> float:
        record = self.history.steps[step]
        seconds = record.usage.seconds
        if record.result.status == "running":
            seconds += self.now - self.step_began[step]
        return seconds

    def apply(self, entry: Entry) -> None:
        self.history.apply(entry)
        self.entries_seen += 1
        self._last_time = entry.time
        key = entry.key
        event = entry.event
        self.waiting.pop(key, None)
        match event:
            case events.RunResumed() | events.RunFinished():
                self.close()
            case events.Reloaded():
                self.latest_progress.clear()  # Another step may now have the label.
            case events.StepStarted():
                self.step_began[event.step] = self.history.total.seconds
            case events.FanOut():
                self.progress[key] = Progress(event.total, event.done)
                self.latest_progress[event.step] = self.progress[key]
            case events.PieceFinished():
                self._count_item(key, event.result)
            case events.Waiting():
                self.waiting[key] = event
            case events.Handover() if key in self.lanes:
                self.lanes[key].handover = [self.entries_seen]
            case events.AttemptStarted():
                self._begin_turn(key, event)
            case events.Activity() | events.Action() if key in self.busy:
                self.busy[key].activity = one_line(event.text)
            case events.Note() if key in self.busy:
                self.busy[key].activity = one_line(event.text)
                self.flows[self.busy[key].seat, RUNNER] += 1
            case events.Mail():
                for sender, messages in event.senders.items():
                    self.flows[sender, self.lanes[key].seat] = messages
            case events.AttemptFinished():
                lane = self.busy.pop(key)
                self._end_turn(lane, event.outcome)
                lane.turns[-1].events.append(self.entries_seen)

    def close(self) -> None:
        """No runner is at work on what is open."""
        for lane in self.busy.values():
            self._end_turn(lane, "interrupted")
        self.busy.clear()
        self.waiting.clear()

    def _count_item(self, key: str, result: Result) -> None:
        # A key may also end in the name of an agent, such as `opus[1m]`.
        progress = self.progress.get(key.rpartition("[")[0])
        if progress and key.endswith("]") and result.status != "parked":
            progress.done += 1
            if result.status == "failed":
                progress.failed += 1

    def _begin_turn(self, key: str, event: events.AttemptStarted) -> None:
        lane = self.lanes.setdefault(key, Lane(key))
        lane.turns.append(Turn(event.agent, self.history.total.seconds, [*lane.handover, self.entries_seen]))
        lane.seat = event.seat
        lane.activity = ""
        lane.handover = []
        self.busy[key] = lane
        self.flows[RUNNER, lane.seat] += 1

    def _end_turn(self, lane: Lane, outcome: str) -> None:
        lane.turns[-1].end = self.history.total.seconds
        lane.turns[-1].outcome = outcome
