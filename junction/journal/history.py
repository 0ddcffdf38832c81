"""What a run's events add up to. The runner, a resume and every view read this, and keep no state of their own."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

from junction.journal import keys
from junction.journal.database import Event
from junction.journal.results import Result
from junction.journal.usage import TotalUsage

REJECTIONS = ("wrong_answer", "verify_failed", "conflict")


@dataclass
class StepRecord:
    result: Result = field(default_factory=lambda: Result("pending"))
    attempts: list[dict[str, Any]] = field(default_factory=list)
    tally: TotalUsage = field(default_factory=TotalUsage)


@dataclass
class TaskRecord:
    is_counted: bool = False
    start: Event | None = None
    """Its latest `task_started`."""
    worktrees: list[str] = field(default_factory=list)
    accepted: Result | None = None
    """An answer that has passed its checks. From then on only the merge is left to do."""
    is_merged: bool = False
    changes: list[str] | None = None
    """The files that its merge has changed."""
    notes: list[str] = field(default_factory=list)
    last_words: str = ""
    last_agent: str = ""
    stopped: dict[str, str] | None = None
    """The last agent that worked on the task and did not get to its end: {agent, kind, reason}."""
    passed_over: list[str] = field(default_factory=list)
    """The agents after that one, which failed before they showed any work."""
    mail: list[dict[str, str]] = field(default_factory=list)
    """What its seat held when it parked."""


class Finished(NamedTuple):
    result: Result
    step: str | None
    """None for a piece of a step."""
    tolerated: bool


class History:
    def __init__(self, events: Iterable[Event] = ()) -> None:
        self.start: Event = {}
        self.runner: Event = {}
        """The `run_started` or `run_resumed` of the latest process that ran it."""
        self.end: Event = {"status": "running"}
        self.steps: dict[str, StepRecord] = defaultdict(StepRecord)
        self.tasks: dict[str, TaskRecord] = defaultdict(TaskRecord)
        self.finished: dict[str, Finished] = {}
        """By key, the work that a resume must not repeat."""
        self.superseded: set[str] = set()
        """Failed tries of a step that another has followed. A resume never goes back into one."""
        self.forgiven: set[str] = set()
        """Those of them from before the run last failed."""
        self.time_used: dict[str, float] = defaultdict(float)
        """Against each recipe's `limits.timeout`."""
        self.limit_reached: str | None = None
        self.agents: dict[str, TotalUsage] = defaultdict(TotalUsage)
        self.recipes: dict[str, TotalUsage] = defaultdict(TotalUsage)
        """By the key of each used recipe, and "" for the whole run."""
        self.questions: dict[str, str] = {}
        """By key, the approvals that are awaited."""
        self.approvals: dict[str, Event] = {}
        self.agents_awaited: set[str] = set()
        self.remarks: list[str] = []
        """What the user must know about work that did not land, was denied a tool or was redacted."""
        self._last_time = 0.0
        self._open_steps: dict[str, Event] = {}
        self._open_attempts: dict[str, tuple[Event, dict[str, Any]]] = {}
        self._workers: dict[tuple[str, str, str], set[tuple[str, str | None]]] = defaultdict(set)
        for event in events:
            self.apply(event)

    def apply(self, event: Event) -> None:
        key = event.get("key", "")
        # The time between one runner's last event and the next one's first counts against nothing.
        if event["type"] not in ("run_started", "run_resumed") and self.end["status"] == "running":
            self.recipes[""].seconds += max(0, event["time"] - self._last_time)
        match event["type"]:
            case "run_started":
                self.start = self.runner = event
                self.steps.update({step: StepRecord() for step in event["steps"]})
            case "run_resumed":
                self._resume(event)
            case "run_finished":
                self.close(event)
            case "step_started":
                self._open_steps[key] = event
                self.steps[event["step"]].result = Result("running")
            case "step_finished" | "piece_finished":
                self._finish(key, event)
            case "task_queued":
                self.tasks[key].is_counted = True
                for recipe in keys.recipes_around(key):
                    self.recipes[recipe].tasks += 1
            case "task_started":
                self.tasks[key].start = event
            case "worktree":
                self.tasks[key].worktrees.append(event["path"])
            case "accepted":
                self.tasks[key].accepted = Result(**event["result"])
            case "merged":
                self.tasks[key].is_merged = not event["conflicts"]
                self.tasks[key].changes = event.get("changes")
                if event["conflicts"]:
                    self.tasks[key].accepted = self.tasks[key].start = None
            case "retrying":
                self.superseded.add(key)
            case "time_used":
                self.time_used[key] += event["seconds"]
            case "limit_reached":
                self.limit_reached = event["text"]
            case "attempt_started":
                self._start_attempt(key, event)
            case "attempt_finished":
                self._finish_attempt(key, event)
            case "note":
                self.tasks[key].notes.append(event["text"])
            case "denied":
                denial = {name: event[name] for name in ("agent", "tool", "text", "setting")}
                self._open_attempts[key][1].setdefault("denials", []).append(denial)
                self.remarks.append(f"{key}: {denial_text(event)}")
            case "task_parked":
                self.agents_awaited.update(event["agents"])
                self.tasks[key].mail = event["mail"]
            case "warning" if event.get("about_work"):
                self.remarks.append(f"{key}: {event['text']}")
            case "approval_asked":
                self.questions[key] = event["text"]
            case "approval":
                self.approvals[key] = event
                self.questions.pop(key, None)
        self._last_time = event["time"]

    def close(self, end: Event) -> None:
        """Also for a runner that died without saying so."""
        self.end = end
        for key in list(self._open_attempts):
            self._finish_attempt(key, {"time": self._last_time, "outcome": "interrupted", "reason": ""})
        for started in self._open_steps.values():
            record = self.steps[started["step"]]
            record.tally.seconds += self._last_time - started["time"]
            record.result = Result("failed" if end["status"] == "succeeded" else end["status"])
        self._open_steps.clear()
        for record in self.steps.values() if self.limit_reached else ():
            if record.result.status == "parked":
                record.result = replace(record.result, status="failed")

    @property
    def first_workspace(self) -> Path | None:
        """Where the run began. A run of junction 0.2.0 shows that only by the place of a worktree."""
        if "workspace" in self.start:
            return Path(self.start["workspace"])
        worktrees = (path for task in self.tasks.values() for path in task.worktrees)
        return next((Path(path).parents[4] for path in worktrees), None)

    @property
    def has_open_attempts(self) -> bool:
        return bool(self._open_attempts)

    def close_if_running(self) -> bool:
        """For a run that no runner holds."""
        if has_died := self.end["status"] == "running":
            self.close({"status": "interrupted", "error": "its runner died"})
        return bool(has_died)

    def workers(self, step_id: str, seen_from: str) -> set[tuple[str, str | None]]:
        """The agents, and their CLIs, that worked on a step: for the same item, if both are inside a `for_each`."""
        recipe = keys.own_recipe(seen_from)
        found = (self._workers.get((recipe, step_id, items)) for items in keys.items_around(seen_from))
        return next(filter(None, found), set())

    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {
            "run": self.start["run"],
            "status": self.end["status"],
            "output": self.end.get("output"),
            "error": self.end.get("error"),
            "remarks": self.remarks,
            "steps": {step: _step_summary(record) for step, record in self.steps.items()},
            "usage": {
                "total": self.recipes[""].summary(),
                "steps": {step: record.tally.summary() for step, record in self.steps.items()},
                "agents": {agent: tally.summary() for agent, tally in self.agents.items()},
            },
        }

    def _resume(self, event: Event) -> None:
        if self.end["status"] == "failed":
            # What made the run fail gets another try.
            self._forget_fruitless_ending()
            self.forgiven = set(self.superseded)
            self.finished = {key: done for key, done in self.finished.items() if done.result.ok or done.tolerated}
        self.close({"status": "interrupted"})
        self.runner, self.end = event, {"status": "running"}
        self.agents_awaited.clear()
        self.limit_reached = None

    def _forget_fruitless_ending(self) -> None:
        """A tolerated step whose items have all failed has done no work. It stands only if later work builds on it."""
        ending = list(takewhile(lambda key: self.finished[key].result.status != "succeeded", reversed(self.finished)))
        if any(self.finished[key].result.results for key in ending):
            for key in ending:
                done = self.finished[key]
                if done.result.results or done.result.status == "skipped":
                    del self.finished[key]

    def _finish(self, key: str, event: Event) -> None:
        result, step = Result(**event["result"]), event.get("step")
        if step:
            self.steps[step].result = result
        if step and (started := self._open_steps.pop(key, None)):
            self.steps[step].tally.seconds += event["time"] - started["time"]
        if result.status != "parked":
            self.finished.pop(key, None)  # So that the order is that of finishing.
            self.finished[key] = Finished(result, step, event.get("tolerated", False))

    def _start_attempt(self, key: str, event: Event) -> None:
        attempt: dict[str, Any] = {"agent": event["agent"], "outcome": "running"}
        self._open_attempts[key] = event, attempt
        self.steps[event["step"]].attempts.append(attempt)
        for tally in self._tallies(event):
            tally.attempts += 1
        for items in keys.items_around(key):
            for recipe, step_id in keys.steps_around(key):
                self._workers[recipe, step_id, items].add((event["agent"], event["cli"]))

    def _finish_attempt(self, key: str, event: Event) -> None:
        (started, attempt), task = self._open_attempts.pop(key), self.tasks[key]
        outcome = attempt["outcome"] = event["outcome"]
        self.agents[started["agent"]].seconds += event["time"] - started["time"]
        for tally in self._tallies(started) if "usage" in event else ():
            tally.add(event["usage"])
        if event.get("is_idle") and (task.stopped or task.last_words):
            task.passed_over.append(f"{started['agent']} ({outcome}: {event['reason']})")
            task.stopped = task.stopped or {
                "agent": task.last_agent,
                "kind": "task",
                "reason": "its answer was not accepted",
            }
            return
        task.passed_over, task.last_agent = [], started["agent"]
        if outcome not in ("ok", *REJECTIONS):
            task.stopped = {
                "agent": started["agent"],
                "kind": outcome,
                "reason": event["reason"] or "the run was stopped",
            }
        task.last_words = event.get("last_words") or task.last_words

    def _tallies(self, started: Event) -> list[TotalUsage]:
        recipes = (self.recipes[recipe] for recipe in keys.recipes_around(started["key"]))
        return [self.steps[started["step"]].tally, self.agents[started["agent"]], *recipes]


def denial_text(event: Event) -> str:
    what = f"{event['tool']} ({event['text']})" if event["text"] else event["tool"]
    return f"{event['agent']} was denied {what}. To allow that, {event['setting']}"


def _step_summary(record: StepRecord) -> dict[str, Any]:
    always = ("output", "agent")
    summary = {name: value for name, value in vars(record.result).items() if value is not None or name in always}
    summary.pop("is_final", None)
    return summary | {"attempts": record.attempts}
