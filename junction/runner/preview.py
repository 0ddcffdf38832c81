"""`--dry-run`: each step, who would take it and its prompt. Nothing runs, and nothing is written."""

import shlex
import sys
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from junction import shell, templates
from junction.config import recipe
from junction.config.recipe import Recipe, Step, Task
from junction.config.settings import Command
from junction.failover.candidates import Candidates
from junction.failover.health import HealthTracker
from junction.git import Checkout
from junction.runner.request import Request


class _Later(str):
    """A value that only the run will know. It prints as its own name."""

    def __getitem__(self, key: object) -> "_Later":
        return _Later(f"{self.removesuffix('>')}.{key}>")

    def __iter__(self) -> Iterator["_Later"]:
        yield self["N"]


def preview(request: Request, tracker: HealthTracker) -> str:
    tracker.state_file.keep_in_memory()
    names = {"run": _Later("<run>"), "workspace": str(request.workspace), "git": Checkout(request.workspace)}
    lines = _View(Candidates(tracker), names | {"python": sys.executable, "shell": shell.program()}).lines(
        request.recipe, request.inputs
    )
    request.teach(tracker.secrets.redactor)
    return tracker.secrets.redactor.text("\n".join(lines))


@dataclass(frozen=True)
class _View:
    staff: Candidates
    names: dict[str, Any]

    def lines(self, shown: Recipe, inputs: dict[str, Any]) -> Iterator[str]:
        later = {name: _Later(f"<{name}>") for name in ("steps", "item", "round", "task", "results")}
        view = replace(self, names=self.names | later | {"inputs": inputs, "here": str(shown.path.parent)})
        for step in shown.steps:
            yield from view._step(step)

    def _step(self, step: Step) -> Iterator[str]:
        flow = {"if": step.condition, "for each of": step.for_each, "until": step.until, "in": step.cwd}
        yield step.id + "".join(
            f", {word} {templates.as_text(value)}" for word, value in flow.items() if value is not None
        )
        yield from (textwrap.indent(line, "  ") for line in self._action(step.action))

    def _action(self, action: recipe.Action) -> Iterator[str]:
        match action:
            case recipe.Run():
                yield f"$ {self._command(action.command)}"
            case Task():
                yield from self._task("agent", action)
            case recipe.Coordinate():
                yield from self._task("coordinator", action.coordinator)
                at_once = f", {self._text(str(action.count))} at once" if action.count else ""
                yield from self._task(f"workers{at_once}", action.workers)
                yield from self._task("summary", action.summary)
            case recipe.Handoff(sender=str(text)):
                yield from ("from this text:", self._quoted(text), *self._task("to", action.receiver))
            case recipe.Handoff(sender=Task() as sender):
                yield from (*self._task("from", sender), *self._task("to", action.receiver))
            case recipe.BroadcastPrompt():
                yield from self._task("each of", action.task, joint=", ")
            case recipe.BroadcastMessage():
                yield from (f"tell every {action.role or 'peer'}:", self._quoted(action.message))
            case recipe.Approve():
                yield from ("ask a person:", self._quoted(action.question))
            case recipe.Group():
                yield from (line for inner in action.steps for line in self._step(inner))
            case recipe.Uses(recipe=Recipe() as used):
                given = {name: self._value(value) for name, value in action.inputs.items()}
                yield from self.lines(used, {name: wanted.default for name, wanted in used.inputs.items()} | given)

    def _task(self, title: str, task: Task | None, joint: str = ", then ") -> Iterator[str]:
        if task:
            rests = self.staff.rests(candidates := self.staff.candidates(task.agents, task.role, task.access))
            able = sorted(candidates, key=lambda agent: agent.name in rests)
            who = joint.join(agent.name + " (resting)" * (agent.name in rests) for agent in able) or "nobody"
            unlike = f"; unlike whoever works on {', '.join(task.unlike)}" if task.unlike else ""
            yield f"{title}: {who}{unlike}{'; in a worktree' * task.worktree}"
            yield self._quoted(task.prompt)
            yield from [f"verify: {self._command(task.verify)}"] if task.verify else []

    def _command(self, command: Command) -> str:
        return command if isinstance(command, str) else shlex.join(map(self._text, command))

    def _quoted(self, source: str) -> str:
        return textwrap.indent(self._text(source).rstrip("\n"), "  | ", lambda line: True)

    def _text(self, source: str) -> str:
        """A template that computes with what is not known yet is shown as written."""
        with suppress(templates.TemplateError):
            return templates.render(source, self.names)
        return source

    def _value(self, value: Any) -> Any:
        with suppress(templates.TemplateError):
            return templates.resolve(value, self.names)
        return value
