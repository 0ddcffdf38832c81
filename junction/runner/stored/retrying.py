"""`resume --retry-failed`: which failed work starts afresh, and what that means for the steps after it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from junction.config.recipe import Recipe, Step
from junction.journal import events, keys
from junction.journal.history import History
from junction.runner.stored.matching import steps_inside

_ITEM = re.compile(r"\[\d+\]")
_STALE = "it is not run again, so it has not seen the results of the retry"


class _Place(NamedTuple):
    """Of a step that holds some work."""

    outer: str
    """What stands before its id in a key."""
    siblings: tuple[Step, ...]
    position: int

    @property
    def step(self) -> Step:
        return self.siblings[self.position]


def retry(history: History, recipe: Recipe) -> list[events.Keyed]:
    """The events that bring it about. There are none if there is nothing to retry."""
    afresh, reopened = _Failures(history, recipe).to_retry()
    retried = [*afresh, *reopened]
    if not retried:
        return []
    unfinished = _all_around(retried)
    later = {later for key in retried for later in _steps_after(key, recipe)}
    dependants = {key: done for key, done in history.finished.items() if key in later and key not in unfinished}
    skipped = [key for key, done in dependants.items() if done.result.status == "skipped"]
    # A coordinator's summary is its step's output, which would otherwise still tell of the failures.
    summaries = {key.rpartition(":")[0] + ":summary" for key in afresh if re.search(r":workers\[\d+\]$", key)}
    retrying = events.Retried(afresh, reopened, outdated=[*skipped, *sorted(summaries)])
    stale = [(events.Warning(_STALE, about_work=True), key) for key in dependants if key not in skipped]
    return [(retrying, None), *stale]


class _Failures:
    def __init__(self, history: History, recipe: Recipe) -> None:
        self._history = history
        self._recipe = recipe
        self._finished = history.finished
        self._failed = [key for key, done in history.finished.items() if done.result.status == "failed"]
        self._begun = _all_around([*history.finished, *history.tasks, *history.questions])
        self._around_items = _all_around([key for key in history.finished if _is_an_item(key)])
        self._around_failures = {outer for key in self._failed for outer in keys.all_around(key)[1:]}

    def to_retry(self) -> tuple[list[str], list[str]]:
        """The work that starts afresh, and the steps in which only the failed parts do."""
        afresh: set[str] = set()
        reopened: set[str] = set()
        for key in sorted(self._failed, key=len):
            around = keys.all_around(key)
            if any(map(self._lacks_only_its_delivery, around[1:])):
                continue
            if not afresh.isdisjoint(around) or self._is_overtaken(key) or self._is_delivered(key):
                continue
            if self._lacks_only_its_delivery(key):
                reopened.add(key)
            elif _is_an_item(key):
                afresh.add(key)
            elif self._finished[key].tolerated or not reopened.isdisjoint(around):
                if self._keeps_its_items(key):
                    reopened.add(key)
                else:
                    afresh.add(key)
        return [key for key in self._failed if key in afresh], [key for key in self._failed if key in reopened]

    def _lacks_only_its_delivery(self, key: str) -> bool:
        """As when a hook has refused the commit. The work has passed its checks, and is not paid for again."""
        tree = self._history.tasks.get(keys.of_its_tree(key))
        return tree is not None and tree.accepted is not None and not tree.is_merged

    def _keeps_its_items(self, key: str) -> bool:
        """Unless it would then fail again at once."""
        is_a_loop = f"{key}#1" in self._begun
        is_a_verdict = self._finished[key].result.is_final and key not in self._around_failures
        return key in self._around_items and not is_a_loop and not is_a_verdict

    def _is_overtaken(self, key: str) -> bool:
        """Whether another round or another try has followed the one that it is in."""
        for this_round in re.finditer(r"#(\d+)", key):
            if f"{key[: this_round.start()]}#{int(this_round[1]) + 1}" in self._begun:
                return True
        return any(key[: inside.start()] in self._history.superseded for inside in re.finditer("[/>:]", key))

    def _is_delivered(self, key: str) -> bool:
        """Whether it was in a tree whose work has been merged or has become a branch."""
        for place in _places(key, self._recipe):
            if place.step.branch or place.step.worktree:
                whole = place.outer + place.step.id
                if item := _ITEM.match(key, len(whole)):
                    whole += item[0]
                if whole in self._finished and self._finished[whole].result.ok:
                    return True
        return False


def _is_an_item(key: str) -> bool:
    return bool(re.search(rf"{_ITEM.pattern}$", key))


def _all_around(inner: list[str]) -> set[str]:
    return {outer for key in inner for outer in keys.all_around(key)}


def _steps_after(key: str, recipe: Recipe) -> Iterator[str]:
    """The keys of those that wait for this work. They may have used its output, or its files."""
    for place in _places(key, recipe):
        reached = {place.position}
        while True:
            waiting = {position for position, step in enumerate(place.siblings) if reached.intersection(step.waits_for)}
            if waiting <= reached:
                break
            reached |= waiting
        for position in reached - {place.position}:
            yield place.outer + place.siblings[position].id


def _places(key: str, recipe: Recipe) -> Iterator[_Place]:
    """From the outermost step in."""
    siblings = recipe.steps
    for found in keys.STEP_ID.finditer(key):
        positions = {step.id: position for position, step in enumerate(siblings)}
        if found[0] not in positions:  # A reload has changed a finished step around it.
            return
        place = _Place(key[: found.start()], siblings, positions[found[0]])
        yield place
        siblings = steps_inside(place.step)
