"""What a run's events add up to. The runner, a resume and every view read this, and keep no state of their own."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from itertools import chain, takewhile
from pathlib import Path
from typing import Any, NamedTuple

from junction.journal import events, forgetting, keys
from junction.journal.entries import Entry
from junction.journal.forgetting import Finished
from junction.journal.records import AttemptRecord, SteeringRecord, StepRecord, TaskRecord
from junction.journal.results import Result
from junction.journal.usage import TotalUsage

_RUNNING = events.RunFinished.without_result("running")


class _OpenStep(NamedTuple):
    step: str
    began: float


class _OpenAttempt(NamedTuple):
    step: str
    began: float
    record: AttemptRecord


class History:
    start: events.RunStarted
    """It is set once the run `has_begun`. After a reload it holds the edited recipe."""

    def __init__(self, entries: Iterable[Entry] = ()) -> None:
        self.runner: events.RunStarted | events.RunResumed | None = None
        """The first event of the latest process that ran it."""
        self.runner_began = 0.0
        self.end = _RUNNING
        self.steps: dict[str, StepRecord] = defaultdict(StepRecord)
        self.tasks: dict[str, TaskRecord] = defaultdict(TaskRecord)
        self.finished: dict[str, Finished] = {}
        """By key, the work that a resume must not repeat."""
        self.superseded: set[str] = set()
        """Failed tries of a step that another has followed. A resume never goes back into one."""
        self.forgiven: set[str] = set()
        """Those of them from before the run last failed."""
        self.lists: dict[str, list[str]] = {}
        """By the key of each step with items, their digests."""
        self.time_used: dict[str, float] = defaultdict(float)
        """Against each recipe's `limits.timeout`."""
        self.limit_reached: str | None = None
        self.agents: dict[str, TotalUsage] = defaultdict(TotalUsage)
        self.recipes: dict[str, TotalUsage] = defaultdict(TotalUsage)
        """By the key of each used recipe, and "" for the whole run."""
        self.questions: dict[str, str] = {}
        """By key, the approvals that are awaited."""
        self.choices: dict[str, list[str]] = {}
        self.approvals: dict[str, events.Approval] = {}
        self.agents_awaited: set[str] = set()
        self.quota: dict[str, dict[str, Any] | None] = {}
        """For each CLI that has worked, the last that was known."""
        self.remarks: list[str] = []
        """What the user must know about work that did not land, was denied a tool or was redacted."""
        self.steering: list[SteeringRecord] = []
        self._last_time = 0.0
        self._is_revised = False
        """By a reload or a retry."""
        self._rounds: dict[str, list[str]] = defaultdict(list)
        """The keys of the tasks that differ only in their round or try."""
        self._open_steps: dict[str, _OpenStep] = {}
        self._open_attempts: dict[str, _OpenAttempt] = {}
        self._workers: dict[tuple[str, str, str], list[AttemptRecord]] = defaultdict(list)
        for entry in entries:
            self.apply(entry)

    @property
    def has_begun(self) -> bool:
        return self.runner is not None

    @property
    def status(self) -> str:
        return self.end.status

    @property
    def total(self) -> TotalUsage:
        return self.recipes[""]

    @property
    def has_open_attempts(self) -> bool:
        return bool(self._open_attempts)

    @property
    def first_workspace(self) -> Path | None:
        """Where the run began. A run of junction 0.2.0 shows that only by the place of a worktree."""
        if self.start.workspace:
            return Path(self.start.workspace)
        for task in self.tasks.values():
            if task.worktrees:
                return Path(task.worktrees[0]).parents[4]
        return None

    def apply(self, entry: Entry) -> None:
        event = entry.event
        is_a_new_runner = isinstance(event, events.RunStarted | events.RunResumed)
        # The time between one runner's last event and the next one's first counts against nothing.
        if self.status == "running" and not is_a_new_runner:
            self.total.seconds += max(0, entry.time - self._last_time)
        self._apply_to_run(entry)
        self._apply_to_steps(entry)
        self._apply_to_tasks(entry)
        self._last_time = entry.time

    def close_if_running(self) -> bool:
        """For a run that no runner holds. Returns whether its runner has died."""
        if self.status != "running":
            return False
        self._close(events.RunFinished.without_result("interrupted", "its runner died"))
        return True

    def forgive_failures(self) -> None:
        """What has failed, and is not tolerated, gets another try."""
        self.forgiven = set(self.superseded)
        self.finished = forgetting.without_failures(self.finished)

    def workers(self, step_id: str, seen_from: str) -> set[tuple[str, str | None]]:
        """The agents, and their CLIs, that were given a step."""
        return {(attempt.agent, attempt.cli) for attempt in self.attempts_at_step(step_id, seen_from)}

    def attempts_at_step(self, step_id: str, seen_from: str) -> list[AttemptRecord]:
        """In all rounds, and for the same item if both are inside a `for_each`."""
        recipe = keys.own_recipe(seen_from)
        for items in keys.items_around(seen_from):
            if found := self._workers.get((recipe, step_id, items)):
                return found
        return []

    def rounds_until(self, key: str) -> list[str]:
        """The keys of a task in the earlier rounds and tries, and then its own."""
        earlier = takewhile(lambda other: other != key, self._rounds[keys.without_rounds(key)])
        return [*earlier, key]

    def attempts_at(self, task_keys: list[str]) -> list[AttemptRecord]:
        return list(chain.from_iterable(self.tasks[key].attempts for key in task_keys))

    def unfinished_tasks(self) -> list[str]:
        begun = (key for key, task in self.tasks.items() if task.is_counted and task.accepted is None)
        return [key for key in begun if self.finished.keys().isdisjoint(keys.all_around(key))]

    def name_for_a_transcript(self) -> str:
        """For the attempt that is about to start."""
        return f"{self.total.attempts + 1}.jsonl"

    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {
            "run": self.start.run,
            "status": self.status,
            "output": self.end.output,
            "error": self.end.error,
            "remarks": self.remarks,
            "quota": self.quota,
            "steps": {step: record.summary() for step, record in self.steps.items()},
            "usage": {
                "total": self.total.summary(),
                "steps": {step: record.usage.summary() for step, record in self.steps.items()},
                "agents": {agent: usage.summary() for agent, usage in self.agents.items()},
            },
        }

    def _apply_to_run(self, entry: Entry) -> None:
        key = entry.key
        event = entry.event
        match event:
            case events.RunStarted():
                self.start = event
                self.runner = event
                self.runner_began = entry.time
                self.steps.update({step: StepRecord() for step in event.steps})
            case events.RunResumed():
                self._resume()
                self.runner = event
                self.runner_began = entry.time
            case events.Reloaded():
                self._reload(event)
            case events.Retried():
                self._retry(event)
            case events.RunFinished():
                self._close(event)
            case events.TimeUsed():
                self.time_used[key] += event.seconds
            case events.QuotaKnown():
                self.quota[event.agent] = event.quota
            case events.LimitReached():
                self.limit_reached = event.text
            case events.Steered():
                said = SteeringRecord(event.text, event.tasks, event.step)
                said.has_reached_an_agent = any(map(said.is_for, self._open_attempts))
                self.steering.append(said)
            case events.Warning(about_work=True):
                self.remarks.append(f"{key}: {event.text}".removeprefix(": "))

    def _apply_to_steps(self, entry: Entry) -> None:
        key = entry.key
        event = entry.event
        match event:
            case events.StepStarted():
                self._open_steps[key] = _OpenStep(event.step, entry.time)
                self.steps[event.step].result = Result("running")
            case events.StepFinished():
                self.steps[event.step].result = event.result
                if opened := self._open_steps.pop(key, None):
                    self.steps[event.step].usage.seconds += entry.time - opened.began
                self._finish(key, Finished(event.result, event.step, event.tolerated))
            case events.PieceFinished():
                self._finish(key, Finished(event.result, step=None, tolerated=False, item=event.item))
            case events.Listed():
                self._list(key, event.digests)
            case events.Retrying():
                self.superseded.add(key)
            case events.StartedOver():
                self._move(forgetting.all_inside([key]))
            case events.ApprovalAsked():
                self.questions[key] = event.describe()
                self.choices[key] = event.choices or []
            case events.Approval():
                self.approvals[key] = event
                self.questions.pop(key, None)

    def _apply_to_tasks(self, entry: Entry) -> None:
        key = entry.key
        event = entry.event
        match event:
            case events.TaskQueued():
                self._queue_task(key)
            case events.TaskStarted():
                self.tasks[key].start = event
                self.tasks[key].unready_worktrees.discard(event.worktree or "")
            case events.Worktree():
                self.tasks[key].worktrees.append(event.path)
                self.tasks[key].unready_worktrees.add(event.path)
            case events.Accepted():
                self.tasks[key].accepted = event.result
            case events.Committed():
                self.tasks[key].committed = event
            case events.Merged():
                self.tasks[key].add_merge(event)
            case events.TaskParked():
                self.agents_awaited.update(event.agents)
                self.tasks[key].mail = event.mail
            case events.AttemptStarted():
                self._start_attempt(key, event, entry.time)
            case events.AttemptFinished():
                self._finish_attempt(key, event, entry.time)
            case events.InConversation():
                self._open_attempts[key].record.conversation = event
            case events.Note():
                self.tasks[key].notes.append(event.text)
            case events.Denied():
                self._open_attempts[key].record.denials.append(event)
                self.remarks.append(f"{key}: {event.describe()}")

    def _close(self, end: events.RunFinished) -> None:
        """Whatever is still open has ended with the run."""
        self.end = end
        for key, attempt in list(self._open_attempts.items()):
            self._finish_attempt(key, events.AttemptFinished.cut_short(attempt.record.agent), self._last_time)
        status_of_open_steps = end.status
        if end.status == "succeeded":
            status_of_open_steps = "failed"
        for opened in self._open_steps.values():
            record = self.steps[opened.step]
            record.usage.seconds += self._last_time - opened.began
            record.result = Result(status_of_open_steps)
        self._open_steps.clear()
        if self.limit_reached:
            for record in self.steps.values():
                if record.result.status == "parked":
                    record.result = replace(record.result, status="failed")

    def _resume(self) -> None:
        if self.status == "failed":
            self.finished = forgetting.without_a_fruitless_ending(self.finished)
            self.forgive_failures()
        self._close(events.RunFinished.without_result("interrupted"))
        self.end = _RUNNING
        self.agents_awaited.clear()
        self.limit_reached = None

    def _retry(self, retried: events.Retried) -> None:
        self._is_revised = True
        for key in [*retried.afresh, *retried.reopened]:
            for outer in keys.all_around(key):
                self.finished.pop(outer, None)
        self._move(forgetting.all_inside([*retried.afresh, *retried.outdated]))

    def _reload(self, reloaded: events.Reloaded) -> None:
        self._is_revised = True
        fields = reloaded._asdict()
        new_ids = fields.pop("renamed")
        self.start = self.start._replace(**fields)
        self.forgive_failures()
        self._move(partial(keys.renamed, new_ids=new_ids))
        new_label = partial(keys.renamed_label, new_ids=new_ids)
        forgetting.move_keys(self.steps, new_label)
        self.steps = defaultdict(StepRecord, {step: StepRecord() for step in reloaded.steps} | self.steps)
        self.finished = {
            key: done._replace(step=done.step and new_label(done.step)) for key, done in self.finished.items()
        }
        # An agent that went on in its conversation would never see an edited prompt.
        for attempt in self.attempts_at(self.unfinished_tasks()):
            attempt.conversation = None

    def _list(self, key: str, digests: list[str]) -> None:
        before = self.lists.get(key, digests)
        # Otherwise they are the same items, although the move of a workspace may have changed a path in them.
        if self._is_revised and before != digests:
            self._move(forgetting.following_items(key, before, digests))
        self.lists[key] = digests

    def _move(self, move: forgetting.Move) -> None:
        """Every table that is kept by key belongs here, so that no work is taken for other work."""
        tables: list[dict[str, Any]] = [
            self.finished,
            self.tasks,
            self.lists,
            self.time_used,
            self.recipes,
            self.questions,
            self.choices,
            self.approvals,
        ]
        for table in tables:
            forgetting.move_keys(table, move)
        self.superseded = set(forgetting.moved(self.superseded, move))
        self.forgiven = set(forgetting.moved(self.forgiven, move))
        for said in self.steering:
            said.tasks = forgetting.moved(said.tasks, move)
            if said.step:
                said.step = move(said.step) or said.step
        self._rounds.clear()
        self._workers.clear()
        for key, task in self.tasks.items():
            if task.is_counted:
                self._rounds[keys.without_rounds(key)].append(key)
            for attempt in task.attempts:
                attempt.key = key
                self._note_worker(attempt)

    def _finish(self, key: str, done: Finished) -> None:
        if done.result.status != "parked":
            self.finished.pop(key, None)  # So that the order is that of finishing.
            self.finished[key] = done

    def _queue_task(self, key: str) -> None:
        self.tasks[key].is_counted = True
        self._rounds[keys.without_rounds(key)].append(key)
        for recipe in keys.recipes_around(key):
            self.recipes[recipe].tasks += 1
        for said in self.steering:
            if not said.tasks and said.step is None:
                said.tasks = [key]

    def _start_attempt(self, key: str, event: events.AttemptStarted, time: float) -> None:
        record = AttemptRecord(event.agent, key, transcript=event.transcript, cli=event.cli)
        attempt = _OpenAttempt(event.step, time, record)
        self.tasks[key].attempts.append(attempt.record)
        self._open_attempts[key] = attempt
        for said in self.steering:
            said.has_reached_an_agent |= said.is_for(key)
        self.steps[event.step].attempts.append(attempt.record)
        for total in self._totals_of(key, attempt):
            total.attempts += 1
        self._note_worker(record)

    def _note_worker(self, attempt: AttemptRecord) -> None:
        for items in keys.items_around(attempt.key):
            for recipe, step_id in keys.steps_around(attempt.key):
                self._workers[recipe, step_id, items].append(attempt)

    def _finish_attempt(self, key: str, event: events.AttemptFinished, time: float) -> None:
        attempt = self._open_attempts.pop(key)
        self.agents[event.agent].seconds += time - attempt.began
        for total in self._totals_of(key, attempt):
            total.add(event.usage)
        self.tasks[key].add_attempt(event)

    def _totals_of(self, key: str, attempt: _OpenAttempt) -> list[TotalUsage]:
        """All that an attempt counts towards."""
        recipes = [self.recipes[recipe] for recipe in keys.recipes_around(key)]
        return [self.steps[attempt.step].usage, self.agents[attempt.record.agent], *recipes]
