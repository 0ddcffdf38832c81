"""What the live view and the web page show of a run beyond its history: seats, turns and progress."""

import time
from collections import Counter
from dataclasses import dataclass, field

from junction.journal.database import Event
from junction.journal.history import History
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
        self.events = 0
        self.lanes: dict[str, Lane] = {}
        self.busy: dict[str, Lane] = {}
        self.waiting: dict[str, Event] = {}
        self.progress: dict[str, Progress] = {}
        """By key."""
        self.latest_progress: dict[str, Progress] = {}
        """By step."""
        self.step_began: dict[str, float] = {}
        self.flows: Counter[tuple[str, str]] = Counter()
        self._last_time = 0.0

    @property
    def now(self) -> float:
        is_live = self.history.end["status"] == "running"
        return self.history.recipes[""].seconds + (max(0, time.time() - self._last_time) if is_live else 0)

    def step_seconds(self, step: str) -> float:
        record = self.history.steps[step]
        return record.tally.seconds + (self.now - self.step_began[step] if record.result.status == "running" else 0)

    def apply(self, event: Event) -> None:
        self.history.apply(event)
        self.events, self._last_time = self.events + 1, event["time"]
        key, clock = event.get("key", ""), self.history.recipes[""].seconds
        self.waiting.pop(key, None)
        match event["type"]:
            case "run_resumed" | "run_finished":
                self.close()
            case "step_started":
                self.step_began[event["step"]] = clock
            case "fan_out":
                progress = self.progress.setdefault(key, Progress(event["total"]))
                progress.done, progress.failed = event["done"], 0
                self.latest_progress[event["step"]] = progress
            case "piece_finished" if key.endswith("]") and event["result"]["status"] != "parked":
                # A key may also end in the name of an agent, such as `opus[1m]`.
                if items := self.progress.get(key.rpartition("[")[0]):
                    items.done += 1
                    items.failed += event["result"]["status"] == "failed"
            case "waiting":
                self.waiting[key] = event
            case "handover" if key in self.lanes:
                self.lanes[key].handover = [self.events]
            case "attempt_started":
                lane = self.busy[key] = self.lanes.setdefault(key, Lane(key))
                lane.turns.append(Turn(event["agent"], clock, [*lane.handover, self.events]))
                lane.seat, lane.activity, lane.handover = event["seat"], "", []
                self.flows[RUNNER, lane.seat] += 1
            case "activity" | "note" if key in self.busy:
                self.busy[key].activity = one_line(event["text"])
                self.flows[self.busy[key].seat, RUNNER] += event["type"] == "note"
            case "mail":
                for sender, messages in event["senders"].items():
                    self.flows[sender, self.lanes[key].seat] = messages
            case "attempt_finished":
                turn = self.busy.pop(key).turns[-1]
                turn.end, turn.outcome = clock, event["outcome"]
                turn.events.append(self.events)

    def close(self) -> None:
        """No runner is at work on what is open."""
        for lane in self.busy.values():
            lane.turns[-1].end, lane.turns[-1].outcome = self.history.recipes[""].seconds, "interrupted"
        self.busy.clear()
        self.waiting.clear()
