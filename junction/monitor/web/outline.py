"""A run's work at one moment, as a tree: what each piece holds, how it stands, and which failures count."""

from collections import defaultdict
from functools import cached_property

from junction.journal import events, keys
from junction.journal.results import Result
from junction.monitor.web import Json, texts
from junction.monitor.web.watched import Attempt, WatchedRun

_STATUS_AFTER = {"ok": "succeeded", "running": "running", "interrupted": "interrupted"}
"""For the outcome of a task's last attempt. Any other is a failure."""


class Outline:
    def __init__(self, run: WatchedRun) -> None:
        self.run = run
        self.version = run.version
        self._finished = run.history.finished
        self.tasks: dict[str, list[Attempt]] = {}
        for attempt in run.attempts:
            self.tasks.setdefault(attempt.record.key, []).append(attempt)
        self.keys = dict.fromkeys([*self.tasks, *self._finished, *run.unfinished])

    def result(self, key: str) -> Result:
        if key in self._finished:
            return self._finished[key].result
        result = self.run.unfinished.get(key) or self._by_its_attempts(key)
        if result.status in ("running", "waiting") and self.run.history.status != "running":
            return Result("interrupted")
        return result

    def item(self, key: str) -> str:
        """That of the work, or of the nearest work around it, on one line."""
        for outer in _from_the_inside(key):
            if outer in self._finished and self._finished[outer].item is not events.NO_ITEM:
                return texts.line(self._finished[outer].item)
        if key in self.tasks and self.tasks[key][-1].item is not events.NO_ITEM:
            return texts.line(self.tasks[key][-1].item)
        return ""

    def row(self, key: str) -> Json:
        """What a list shows of a piece of work."""
        result = self.result(key)
        row = {"key": key, "name": keys.shown(key), "item": self.item(key), "status": result.status}
        if result.error:
            row["error"] = texts.line(result.error)
        return row

    @cached_property
    def parts(self) -> dict[str, list[str]]:
        """By key, the work right inside it."""
        parts = defaultdict(list)
        for key in self.keys:
            around = (outer for outer in _from_the_inside(key)[1:] if outer in self.keys)
            parts[next(around, "")].append(key)
        return parts

    @cached_property
    def keys_of_steps(self) -> dict[str, list[str]]:
        """By label. A step inside a loop has a key for each item and each round."""
        found = defaultdict(list)
        for key in self.keys:
            if keys.own_step(key) == key:
                found[keys.labels_around(key)[-1]].append(key)
        return found

    @cached_property
    def standing(self) -> set[str]:
        """The finished work that no later round or try has followed."""
        return set({keys.without_rounds(key): key for key in self._finished}.values())

    @cached_property
    def failures(self) -> list[str]:
        """The causes, without the work that has failed only because something inside it did."""
        failed = [key for key in self._finished if key in self.standing and self.result(key).status == "failed"]
        explained = set()
        for key in failed:
            if not self._finished[key].tolerated:
                explained.update(keys.all_around(key)[1:])
        return [key for key in failed if key not in explained]

    def _by_its_attempts(self, key: str) -> Result:
        """Between two attempts a task is still at work. A further try of a step never has a result of its own."""
        if key not in self.tasks:
            return Result("pending")
        if key in self.run.timeline.waiting:
            return Result("waiting")
        if self.run.history.status == "running" and keys.own_step(key) not in self._finished:
            return Result("running")
        outcome = self.tasks[key][-1].record.outcome
        return Result(_STATUS_AFTER.get(outcome, "failed"))


def _from_the_inside(key: str) -> list[str]:
    own, *outermost_first = keys.all_around(key)
    return [own, *reversed(outermost_first)]
