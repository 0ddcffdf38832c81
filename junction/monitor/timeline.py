"""What the live view and the web page show of a run beyond its history: seats and progress."""

import time
from collections import Counter
from dataclasses import dataclass

from junction.journal import events
from junction.journal.entries import Entry
from junction.journal.history import History
from junction.journal.results import Result
from junction.text import one_line

RUNNER = "runner"


@dataclass
class Lane:
    """One seat."""

    key: str
    seat: str
    agent: str
    activity: str = ""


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
            case events.AttemptStarted():
                self._take_seat(key, event)
            case events.Activity() | events.Action() if key in self.busy:
                self.busy[key].activity = one_line(event.text)
            case events.Note() if key in self.busy:
                self.busy[key].activity = one_line(event.text)
                self.flows[self.busy[key].seat, RUNNER] += 1
            case events.Mail():
                for sender, messages in event.senders.items():
                    self.flows[sender, self.lanes[key].seat] = messages
            case events.AttemptFinished():
                del self.busy[key]

    def close(self) -> None:
        """No runner is at work on what is open."""
        self.busy.clear()
        self.waiting.clear()

    def _count_item(self, key: str, result: Result) -> None:
        # A key may also end in the name of an agent, such as `opus[1m]`.
        progress = self.progress.get(key.rpartition("[")[0])
        if progress and key.endswith("]") and result.status != "parked":
            progress.done += 1
            if result.status == "failed":
                progress.failed += 1

    def _take_seat(self, key: str, event: events.AttemptStarted) -> None:
        self.lanes[key] = Lane(key, event.seat, event.agent)
        self.busy[key] = self.lanes[key]
