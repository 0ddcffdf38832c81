"""Which step of an edited recipe is which step of the recipe that a run has had so far."""

import json
import re
from collections.abc import Callable
from typing import Any

from junction.config.recipe import Group, Recipe, Step, Task, Uses
from junction.errors import UsageError
from junction.journal import keys
from junction.journal.history import History
from junction.runner.stored.pairing import Pairing, Steps, has_an_id, may_be_one


class Matching:
    def __init__(self, history: History, masked: Callable[[Any], str]) -> None:
        """`masked` gives data as text, with its secrets hidden as they are in the old recipe."""
        self.renamed: dict[str, str | None] = {}
        """As in the event `Reloaded`."""
        self.warnings: list[str] = []
        self._masked = masked
        self._finished = {done.step for done in history.finished.values()}
        work = [key for key, done in history.finished.items() if done.result.status != "skipped"]
        work += [key for key, task in history.tasks.items() if task.accepted]
        self._with_work = {label for key in work for label in keys.labels_around(key)}
        lists = {key[: item.start()] for key in work for item in re.finditer(r"\[", key)}
        self._with_unknown_items = {keys.labels_around(key)[-1] for key in lists - history.lists.keys()}

    def match(self, old: Steps, new: Steps, prefix: str = "") -> None:
        """The steps of one recipe. Raises UsageError rather than take a finished step for another, or repeat it."""
        gone: list[Step] = []
        added: list[Step] = []
        self._match_siblings(old, new, prefix, gone, added)
        new_steps = [inner for step in added for inner in step.walk()]
        new_ids = {step.id for step in new_steps if has_an_id(step)}
        for step in gone:
            self._forget(step, prefix)
            for inner in step.walk():
                label = prefix + inner.id
                if label not in self._with_work:
                    continue
                if inner.id in new_ids or any(self._is_the_same(inner, other) for other in new_steps):
                    raise UsageError(f"`{label}` has finished work, and is now in another group; move it back")
            if prefix + step.id in self._with_work:
                self.warnings.append(f"`{prefix}{step.id}` is no longer in the recipe; what it has done stays done")

    def _match_siblings(self, old: Steps, new: Steps, prefix: str, gone: list[Step], added: list[Step]) -> None:
        with_work = {position for position, step in enumerate(old) if prefix + step.id in self._with_work}
        old_texts = [self._definition(step) for step in old]
        new_texts = [self._definition(step) for step in new]
        pairing = Pairing(old, new, old_texts, new_texts, with_work)
        if pairing.doubtful:
            label = prefix + old[pairing.doubtful[0]].id
            raise UsageError(
                f"`{label}` has finished work and no id, and it is unclear which step of the edited recipe it is. "
                "Leave it as it was, or give an id to each step that is new or still has to run"
            )
        gone += [step for position, step in enumerate(old) if position not in pairing.pairs]
        added += [step for position, step in enumerate(new) if position not in pairing.pairs.values()]
        for before, after in sorted(pairing.pairs.items()):
            if not self._carry_over(old[before], new[after], prefix):
                continue
            insides = steps_inside(old[before]), steps_inside(new[after])
            if isinstance(old[before].action, Uses):
                self.match(*insides, f"{prefix}{old[before].id}.")
            else:
                self._match_siblings(*insides, prefix, gone, added)

    def _carry_over(self, old: Step, new: Step, prefix: str) -> bool:
        """Returns whether the steps inside it are to be matched too."""
        label = prefix + old.id
        has_changed = self._definition(old) != self._definition(new)
        is_reshaped = _shape(old) != _shape(new)
        if label not in self._with_work:
            was_skipped = label in self._finished
            if is_reshaped or (has_changed and was_skipped):
                self._forget(old, prefix)
                return False
        elif has_changed:
            self._judge_change(old, new, label)
        if new.id != old.id:
            self.renamed[label] = new.id
        if is_reshaped:
            for inner in steps_inside(old):
                self._forget(inner, _prefix_inside(old, prefix))
        return not is_reshaped

    def _judge_change(self, old: Step, new: Step, label: str) -> None:
        name = f"`{label}`"
        if new.id != old.id:
            name += f" (now `{new.id}`)"
        if label in self._finished:
            self.warnings.append(f"{name} has changed since it finished, and is not run again")
        elif _shape(old) != _shape(new):
            raise UsageError(
                f"{name} is half done, so its kind and its keys `for_each`, `until`, `worktree` and `branch` must "
                "stay. To run all of it afresh, give it a new id"
            )
        elif label in self._with_unknown_items and _list(old) != _list(new):
            raise UsageError(f"{name} was begun by an older junction, so its list of items cannot change")
        elif not steps_inside(old):
            self.warnings.append(f"{name} has changed, and what has finished of it is not run again")

    def _forget(self, step: Step, prefix: str) -> None:
        self.renamed[prefix + step.id] = None
        for inner in steps_inside(step):
            self._forget(inner, _prefix_inside(step, prefix))

    def _is_the_same(self, old: Step, new: Step) -> bool:
        return may_be_one(old, new) and self._definition(old) == self._definition(new)

    def _definition(self, step: Step) -> str:
        return self._masked(json.loads(json.dumps(step, default=_what_defines)))


def steps_inside(step: Step) -> Steps:
    match step.action:
        case Group(steps) | Uses(Recipe(steps=steps)):
            return steps
    return ()


def _prefix_inside(step: Step, prefix: str) -> str:
    if isinstance(step.action, Uses):
        return f"{prefix}{step.id}."
    return prefix


def _what_defines(value: object) -> object:
    """Not where it stands, or what it is called."""
    if isinstance(value, Recipe):
        return [value.steps, value.output, value.error, value.env, value.inputs]
    return {name: field for name, field in vars(value).items() if name not in ("id", "waits_for", "description")}


def _shape(step: Step) -> object:
    """What decides the keys of the work inside it, and where that work is."""
    action = step.action
    kind = type(action).__name__
    if isinstance(action, Uses) and action.recipe:
        kind = action.recipe.path.name
    in_worktrees = [part.worktree for part in (step, action, *vars(action).values()) if isinstance(part, Step | Task)]
    return kind, step.for_each is None, step.until is None, step.branch is None, in_worktrees


def _list(step: Step) -> object:
    return step.for_each, getattr(step.action, "tasks", None)
