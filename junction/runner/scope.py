"""What all steps of a run share, and what one of them sees."""

import asyncio
import math
import re
from collections.abc import Awaitable, Callable, Mapping, MutableMapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from junction import durations, files, templates
from junction.config.lookup import absolute
from junction.config.read.schema import describe
from junction.config.recipe import Number, Recipe
from junction.errors import JunctionError
from junction.failover.candidates import Candidates
from junction.git import Checkout
from junction.git.changes import Baselines
from junction.hub.connection import HubConnection
from junction.hub.errors import HubUnreachable, StoreDown
from junction.journal import keys
from junction.journal.database import Journal
from junction.journal.history import History
from junction.journal.results import Fatal, Result, failed
from junction.journal.runs import StoredRun
from junction.redaction import MASK, Redactor
from junction.runner.budget import Budgets

if TYPE_CHECKING:
    from junction.drills.script import Script
    from junction.runner.safeguards.snapshots import Snapshots

_LONGEST_FILE_NAME = 100


@dataclass(frozen=True)
class Run:
    stored: StoredRun
    recipe: Recipe
    journal: Journal
    history: History
    staff: Candidates
    post: HubConnection
    environment: Mapping[str, str]
    """For commands."""
    baselines: Baselines
    snapshots: "Snapshots | None"
    """None if no task of the recipe may write."""
    stage: "Script | None"
    """In a drill, it puts scripted programs in the place of agents and commands."""

    @property
    def id(self) -> str:
        return self.stored.id

    @property
    def workspace(self) -> Path:
        return self.stored.workspace

    @property
    def redactor(self) -> Redactor:
        return self.staff.tracker.secrets.redactor


@dataclass(frozen=True)
class Scope:
    run: Run
    cwd: Path
    names: Mapping[str, Any]
    steps: MutableMapping[str, dict[str, Any]]
    budgets: Budgets = field(default_factory=Budgets)
    key: str = ""
    step: str = ""
    """The id of the step that this work belongs to."""
    label_prefix: str = ""
    """Inside a used recipe, the labels of the steps that use it."""
    tolerates_failure: bool = False
    """The step's `continue_on_error`."""
    has_steps_inside: bool = False

    def part(self, suffix: str, **names: Any) -> "Scope":
        return replace(self, key=self.key + suffix, names={**self.names, **names})

    def inside(self, folder: str | None) -> "Scope":
        return replace(self, cwd=self.place(folder, is_folder=True)) if folder else self

    def place(self, template: str, *, is_folder: bool = False) -> Path:
        path = absolute(self.cwd / self.render(template))
        return self.run.stage.confine(path, is_folder=is_folder) if self.run.stage else path

    def new_path(self, folder: Path, ending: str = "") -> Path:
        """An unused name there for something of this work's."""
        files.make_folder(folder)
        name = re.sub(r"[^\w-]+", "-", self.key).strip("-")[-_LONGEST_FILE_NAME:]
        return next(path for number in count(1) if not (path := folder / f"{name}-{number}{ending}").exists())

    @property
    def label(self) -> str:
        """The step's name in `--json`."""
        return self.label_prefix + self.step

    def recall(self) -> Result | None:
        """How this work ended before a resume, if it did. The steps inside it become visible as they were."""
        finished = self.run.history.finished
        if self.key not in finished:
            return None
        for key, (result, label, _) in finished.items() if self.has_steps_inside else ():
            if (
                label
                and keys.is_inside(key, self.key)
                and (step := label.removeprefix(self.label_prefix)) in self.steps
            ):
                self.steps[step] = vars(result)
        return finished[self.key].result

    def emit(self, kind: str, /, **details: Any) -> None:
        self.run.journal.emit(kind, key=self.key, **details)

    def passed_on(self, text: str) -> str:
        """An output as later steps get it."""
        redacted = self.run.redactor.text(text)
        if redacted != text:
            self._warn_of_redaction()
        return redacted

    def finish(self, kind: str, result: Result, **details: Any) -> Result:
        """Record how this work ended. Returns the result as it is recorded, which is what a resume would find."""
        redacted = Result(**self.run.journal.redacted(vars(result)))
        if (redacted.output, redacted.results) != (result.output, result.results):
            self._warn_of_redaction()
        recorded = redacted
        # At a limit the work stops as if it parked, so that nothing tolerates or retries it. But it has failed.
        if result.status == "parked" and self.run.history.limit_reached:
            recorded, details = replace(redacted, status="failed"), details | {"tolerated": False}
        self.emit(kind, result=vars(recorded), **details)
        return redacted

    def _warn_of_redaction(self) -> None:
        self.emit("warning", text=f"its output held a secret, which later steps get as {MASK}", about_work=True)

    def variables(self, env: Mapping[str, str | None]) -> dict[str, str | None]:
        """A command's `env`, rendered. A value that is named like a credential is a secret from now on."""
        rendered = {name: value and self.render(value) for name, value in env.items()}
        for name, value in rendered.items():
            self.run.redactor.learn_variable(name, value or "", in_a_recipe=True)
        return rendered

    @property
    def visible(self) -> dict[str, Any]:
        return {**self.names, "steps": self.steps, "git": Checkout(self.cwd)}

    @property
    def own_variables(self) -> dict[str, str]:
        return {"JUNCTION_RUN": self.run.id, "JUNCTION_STEP": self.step}

    def render(self, source: str, **names: Any) -> str:
        return templates.render(source, self.visible | names) if templates.has_markup(source) else source

    def holds(self, expression: str) -> bool:
        return bool(templates.evaluate(expression, self.visible))

    def listing(self, name: str, value: str | list[Any]) -> list[Any]:
        visible = self.visible
        items = templates.evaluate(value, visible) if isinstance(value, str) else templates.resolve(value, visible)
        if items is not None and not isinstance(items, list):
            hint = "; `returns: lines` or `returns: json` makes a step's output one" if isinstance(items, str) else ""
            raise JunctionError(f"`{name}` must give a list, but gave {describe(items)}{hint}")
        return items or []

    def whole_number(self, name: str, value: Number, least: int = 1) -> int:
        number = templates.resolve(value, self.visible) if isinstance(value, str) else value
        if isinstance(number, bool) or not str(number).strip().removesuffix(".0").isdecimal() or float(number) < least:
            raise JunctionError(f"`{name}` must be a whole number from {least} up, but is {describe(number)}")
        return int(float(number))

    def amount(self, name: str, value: Number) -> float:
        text = self.render(value) if isinstance(value, str) else value
        with suppress(ValueError):
            if 0 <= float(text) < math.inf:
                return float(text)
        raise JunctionError(f"`{name}` must be a number from 0 up, but is {describe(text)}")

    def seconds(self, name: str, value: Number | None) -> float | None:
        if not isinstance(value, str):
            return value
        try:
            return durations.parse_setting(name, self.render(value).strip())
        except ValueError as error:
            raise JunctionError(f"`{name}`: {error}") from error


async def settled(work: Awaitable[Result]) -> Result:
    """The work's result, with a fault of the recipe's turned into a failure."""
    try:
        return await work
    except (Fatal, HubUnreachable, StoreDown):
        raise
    except JunctionError as error:
        return failed(str(error))


async def piece(scope: Scope, work: Callable[[Scope], Awaitable[Result]], **about: Any) -> Result:
    """A piece of a step that the journal records on its own: an item, a round or one of several tasks."""
    if result := scope.recall():
        return result
    return scope.finish("piece_finished", await settled(work(scope)), **about)


async def within(seconds: float | None, work: Awaitable[Result]) -> Result:
    try:
        async with asyncio.timeout(seconds):
            return await work
    except TimeoutError:
        return failed(f"timed out after {durations.spell(seconds or 0)}")
