"""What a history knows of one step, one task and one attempt."""

import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from junction.agents.usage import Usage
from junction.journal import events, keys
from junction.journal.results import Result
from junction.journal.usage import TotalUsage

REJECTIONS = ("wrong_answer", "verify_failed", "conflict")
"""The outcomes of an attempt whose agent is well, but whose work was not accepted."""


class Stop(NamedTuple):
    """Why an agent is no longer at a task."""

    agent: str
    kind: str
    reason: str


@dataclass
class AttemptRecord:
    agent: str
    key: str
    """Of its task."""
    outcome: str = "running"
    reason: str = ""
    is_idle: bool = False
    """Whether the agent failed before it showed any work."""
    denials: list[events.Denied] = field(default_factory=list)
    transcript: str | None = None
    conversation: events.InConversation | None = None
    usage: Usage = field(default_factory=Usage)
    cli: str | None = None

    def stop(self) -> Stop:
        if self.outcome == "ok":
            return Stop(self.agent, "finished", "it gave its answer for an earlier round")
        if self.outcome in REJECTIONS:
            return Stop(self.agent, "task", "its answer was not accepted")
        return Stop(self.agent, self.outcome, self.reason or "the run was stopped")

    def summary(self) -> dict[str, Any]:
        summary: dict[str, Any] = {"agent": self.agent, "outcome": self.outcome}
        if self.denials:
            summary["denials"] = [denial._asdict() for denial in self.denials]
        return summary


@dataclass
class StepRecord:
    result: Result = field(default_factory=lambda: Result("pending"))
    attempts: list[AttemptRecord] = field(default_factory=list)
    usage: TotalUsage = field(default_factory=TotalUsage)

    @property
    def agents(self) -> list[str]:
        """Those that worked on it, in order."""
        return list(dict.fromkeys(attempt.agent for attempt in self.attempts))

    def summary(self) -> dict[str, Any]:
        always = ("output", "agent")
        summary = {name: value for name, value in vars(self.result).items() if value is not None or name in always}
        summary.pop("is_final", None)
        summary.pop("stops", None)
        summary["attempts"] = [attempt.summary() for attempt in self.attempts]
        return summary


@dataclass
class SteeringRecord:
    text: str
    tasks: list[str]
    """It is for all tasks of their steps: in each round, each try and each item."""
    step: str | None
    """A step's label or any key, which may end in the number of an item."""
    has_reached_an_agent: bool = False

    def is_for(self, key: str) -> bool:
        if self.step is None:
            return _step_of(key) in map(_step_of, self.tasks)
        in_any_round = keys.without_rounds(key)
        if keys.is_named_by(key, self.step) or keys.is_named_by(in_any_round, self.step):
            return True
        step = without_its_item(self.step)
        last_part = re.split(r"[./>]", self.step)[-1]
        parts = [re.split(r"[/>]", outer)[-1] for outer in keys.all_around(in_any_round)]
        return keys.is_named_by(in_any_round, step) and last_part in parts


def without_its_item(name: str) -> str:
    return re.sub(r"\[[1-9]\d*\]$", "", name)


def _step_of(key: str) -> str:
    return re.sub(r"\[[^\]]*\]", "", keys.without_rounds(keys.own_step(key)))


@dataclass
class TaskRecord:
    is_counted: bool = False
    """Against `limits.max_tasks`."""
    start: events.TaskStarted | None = None
    worktrees: list[str] = field(default_factory=list)
    unready_worktrees: set[str] = field(default_factory=set)
    """Those that were still being made or prepared, so that nobody has worked in them."""
    accepted: Result | None = None
    """An answer that has passed its checks. From then on only the merge is left to do."""
    committed: events.Committed | None = None
    is_merged: bool = False
    changes: list[str] | None = None
    """The files that its merge has changed."""
    attempts: list[AttemptRecord] = field(default_factory=list)
    rejected: events.AttemptFinished | None = None
    """The last attempt whose answer was not accepted."""
    notes: list[str] = field(default_factory=list)
    last_words: str = ""
    last_agent: str = ""
    stopped: Stop | None = None
    """Of the last agent that worked on the task and did not get to its end."""
    passed_over: list[str] = field(default_factory=list)
    """The agents after that one, which failed before they showed any work."""
    mail: events.Messages = field(default_factory=list)
    """What its seat held when it parked."""

    def add_merge(self, merge: events.Merged) -> None:
        self.is_merged = not merge.conflicts
        self.changes = merge.changes
        if merge.conflicts:
            self.accepted = None
            self.start = None

    def add_attempt(self, attempt: events.AttemptFinished) -> None:
        record = self.attempts[-1]
        record.outcome = attempt.outcome
        record.reason = attempt.reason
        record.usage = attempt.usage
        record.is_idle = bool(attempt.is_idle)
        has_a_predecessor = self.stopped or self.last_words
        if attempt.is_idle and has_a_predecessor:
            self.passed_over.append(f"{attempt.agent} ({attempt.outcome}: {attempt.reason})")
            if self.stopped is None:
                self.stopped = Stop(self.last_agent, "task", "its answer was not accepted")
            return
        self.passed_over = []
        self.last_agent = attempt.agent
        if attempt.outcome in REJECTIONS:
            self.rejected = attempt
        elif attempt.outcome != "ok":
            self.stopped = record.stop()
        if attempt.last_words:
            self.last_words = attempt.last_words
