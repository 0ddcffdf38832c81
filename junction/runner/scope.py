"""All that a step is handed: what its run shares, and what it sees from its own place in the recipe."""

import asyncio
import math
import re
from collections.abc import Awaitable, Callable, Iterator, Mapping, MutableMapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from junction import durations, files, templates
from junction.agents.records import Record
from junction.config.lookup import absolute
from junction.config.read.schema import describe
from junction.config.recipe import Number
from junction.config.settings import Command, Settings
from junction.errors import JunctionError
from junction.failover.candidates import Candidates
from junction.git import Checkout
from junction.git.changes import Baselines
from junction.hub.connection import HubConnection
from junction.journal import events
from junction.journal.database import Journal
from junction.journal.history import History
from junction.journal.runs import StoredRun
from junction.redaction import MASK, Redactor
from junction.runner.budget import Budgets
from junction.runner.safeguards import config_changes, recipe_changes
from junction.runner.steering import Steering
from junction.runner.world import Work, World

if TYPE_CHECKING:
    from junction.agents.driver import TranscriptCopy
    from junction.runner.safeguards.snapshots import Snapshots
    from junction.worktrees.isolation import Isolation
    from junction.worktrees.reuse.spares import Spare

_LONGEST_FILE_NAME = 100


class BoundPreparation(NamedTuple):
    """A recipe's `worktrees`, with the names that its templates see."""

    setup: Command
    copy: tuple[str, ...]
    names: Mapping[str, Any]


@dataclass(frozen=True)
class Scope:
    # These are the same for the whole run.
    stored: StoredRun
    settings: Settings
    journal: Journal
    history: History
    hub: HubConnection
    agents: Candidates
    world: World
    steering: Steering
    on_record: Callable[[Record], None]
    """It is told each record of each transcript."""
    handover_template: str | None
    transcripts: tuple["TranscriptCopy", ...]
    """For a worker's task, those that its runner has sent along."""
    baselines: Baselines
    spares: "list[Spare]"

    # These change on the way down to a piece of work.
    cwd: Path
    budgets: Budgets
    environment: Mapping[str, str]
    """For commands."""
    snapshots: "Snapshots | None"
    """None if no task of the recipe may write."""
    recipe_variables: Mapping[str, str | None] = field(default_factory=dict)
    """The `env` of the recipes around this work. `environment` has it already."""
    cancel: Callable[[], Awaitable[None]] | None = None
    """If the run is taken up only for its `always` steps, any other step waits on this before it would work."""
    preparation: BoundPreparation | None = None
    isolation: "Isolation | None" = None
    """Of the worktree that this work is in."""
    names: Mapping[str, Any] = field(default_factory=dict)
    """What templates see, besides `steps` and `git`."""
    steps: MutableMapping[str, dict[str, Any]] = field(default_factory=dict)
    key: str = ""
    step: str = ""
    """The id of the step that this work belongs to."""
    label_prefix: str = ""
    """Inside a used recipe, the labels of the steps that use it."""
    tolerates_failure: bool = False
    """The step's `continue_on_error`."""
    has_steps_inside: bool = False

    @property
    def label(self) -> str:
        """The step's name in `--json`."""
        return self.label_prefix + self.step

    @property
    def work(self) -> Work:
        return Work(self.key, self.label)

    @property
    def redactor(self) -> Redactor:
        return self.agents.secrets.redactor

    @property
    def visible(self) -> dict[str, Any]:
        return {**self.names, "steps": self.steps, "git": Checkout(self.cwd)}

    @property
    def own_variables(self) -> dict[str, str]:
        return {"JUNCTION_RUN": self.stored.id, "JUNCTION_STEP": self.step}

    def part(self, suffix: str, **names: Any) -> "Scope":
        """For a piece of this work, whose key ends in the suffix."""
        return replace(self, key=self.key + suffix, names={**self.names, **names})

    def inside(self, folder: str | None) -> "Scope":
        if not folder:
            return self
        return replace(self, cwd=self.place(folder, is_folder=True))

    def place(self, template: str, *, is_folder: bool = False) -> Path:
        path = absolute(self.cwd / self.render(template))
        if self.isolation:
            path = self.isolation.counterpart(path)
        return self.world.path(path, is_folder=is_folder)

    def new_path(self, folder: Path, ending: str = "", *, key: str | None = None) -> Path:
        """An unused name there for something of this work's, or of that with another key."""
        files.make_folder(folder)
        name = re.sub(r"[^\w-]+", "-", key or self.key).strip("-")[-_LONGEST_FILE_NAME:]
        number = 1
        while (folder / f"{name}-{number}{ending}").exists():
            number += 1
        return folder / f"{name}-{number}{ending}"

    def record(self, event: events.Event) -> None:
        self.journal.record(event, self.key)

    def warn(self, text: str) -> None:
        self.record(events.Warning(text))

    def remark(self, text: str) -> None:
        """A warning about the work itself, which the run's summary repeats."""
        self.record(events.Warning(text, about_work=True))

    @contextmanager
    def watching_the_config(self) -> Iterator[None]:
        with (
            config_changes.watching(self.stored.workspace, self.settings.config_path, self.warn),
            recipe_changes.watching(self.stored, self.history),
        ):
            yield

    async def clear_away_spares(self) -> None:
        """Before work in the workspace itself, where a search through all folders would find their old files."""
        while self.spares and self.isolation is None:
            await asyncio.to_thread(files.remove_folder, self.spares.pop().path)

    def redact(self, text: str) -> str:
        return self.redactor.text(text)

    def passed_on(self, text: str) -> str:
        """An output as later steps get it."""
        redacted = self.redact(text)
        if redacted != text:
            self.remark_on_redaction()
        return redacted

    def remark_on_redaction(self) -> None:
        self.remark(f"its output held a secret, which later steps get as {MASK}")

    def render(self, source: str, **names: Any) -> str:
        if not templates.has_markup(source):
            return source
        return templates.render(source, self.visible | names)

    def variables(self, env: Mapping[str, str | None]) -> dict[str, str | None]:
        """A command's `env`, rendered. A value that is named like a credential is a secret from now on."""
        rendered = dict(env)
        for name, template in env.items():
            if template:
                value = self.render(template)
                self.redactor.learn_variable(name, value, in_a_recipe=True)
                rendered[name] = value
        return rendered

    def holds(self, expression: str) -> bool:
        return bool(templates.evaluate(expression, self.visible))

    def listing(self, name: str, value: str | list[Any]) -> list[Any]:
        if isinstance(value, str):
            items = templates.evaluate(value, self.visible)
        else:
            items = templates.resolve(value, self.visible)
        if items is None:
            return []
        if isinstance(items, list):
            return items
        problem = f"`{name}` must give a list, but gave {describe(items)}"
        if isinstance(items, str):
            problem += "; `returns: lines` or `returns: json` makes a step's output one"
        raise JunctionError(problem)

    def whole_number(self, name: str, value: Number, least: int = 1) -> int:
        number = value
        if isinstance(value, str):
            number = templates.resolve(value, self.visible)
        is_whole = str(number).strip().removesuffix(".0").isdecimal()
        if not is_whole or float(number) < least:
            raise JunctionError(f"`{name}` must be a whole number from {least} up, but is {describe(number)}")
        return int(float(number))

    def amount(self, name: str, value: Number) -> float:
        if isinstance(value, str):
            value = self.render(value)
        with suppress(ValueError):
            if 0 <= float(value) < math.inf:
                return float(value)
        raise JunctionError(f"`{name}` must be a number from 0 up, but is {describe(value)}")

    def seconds(self, name: str, value: Number | None) -> float | None:
        if not isinstance(value, str):
            return value
        try:
            return durations.parse_setting(name, self.render(value).strip())
        except ValueError as error:
            raise JunctionError(f"`{name}`: {error}") from error
