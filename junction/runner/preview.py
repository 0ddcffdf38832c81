"""`--dry-run`: each step, who would take it and its prompt. Nothing runs, and nothing is written."""

import shlex
import sys
import textwrap
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, assert_never

from junction import shell, templates
from junction.config import recipe
from junction.config.recipe import Recipe, Step, Task
from junction.config.settings import Command
from junction.failover.candidates import Candidates
from junction.git import Checkout
from junction.runner.request import Request


class _Later(str):
    """A value that only the run will know. It prints as its own name."""

    def __getitem__(self, key: object) -> "_Later":
        return _Later(f"{self.removesuffix('>')}.{key}>")

    def __iter__(self) -> Iterator["_Later"]:
        yield self["N"]


def preview(request: Request, warn: Callable[[str], None]) -> str:
    agents = Candidates(request.settings, warn)
    agents.leave_the_state_file_alone()
    names = {
        "run": _Later("<run>"),
        "workspace": str(request.workspace),
        "git": Checkout(request.workspace),
        "python": sys.executable,
        "shell": shell.program(),
    }
    text = "\n".join(_View(agents, names).lines(request.recipe, request.inputs))
    return request.redactor().text(text)


@dataclass(frozen=True)
class _View:
    agents: Candidates
    names: dict[str, Any]

    def lines(self, shown: Recipe, inputs: dict[str, Any]) -> Iterator[str]:
        later = {name: _Later(f"<{name}>") for name in ("steps", "item", "round", "task", "results")}
        view = replace(self, names=self.names | later | {"inputs": inputs, "here": str(shown.path.parent)})
        for step in shown.steps:
            yield from view._step(step)

    def _step(self, step: Step) -> Iterator[str]:
        flow = {"if": step.condition, "for each of": step.for_each, "until": step.until, "in": step.cwd}
        remarks = [f"{word} {templates.as_text(value)}" for word, value in flow.items() if value is not None]
        if step.branch:
            remarks.append(f"as the branch {self._text(step.branch.name)}")
        if step.worktree:
            remarks.append("in a worktree")
        if step.always:
            remarks.append("always")
        yield ", ".join([step.id, *remarks])
        for line in self._action(step.action):
            yield textwrap.indent(line, "  ")

    def _action(self, action: recipe.Action) -> Iterator[str]:
        match action:
            case recipe.Run():
                yield f"$ {self._command(action.command)}"
            case Task():
                yield from self._task("agent", action)
            case recipe.Coordinate():
                workers = "workers"
                if action.count:
                    workers += f", {self._text(str(action.count))} at once"
                yield from self._task("coordinator", action.coordinator)
                yield from self._task(workers, action.workers)
                yield from self._task("summary", action.summary)
            case recipe.Handoff():
                if isinstance(action.sender, str):
                    yield "from this text:"
                    yield self._quoted(action.sender)
                else:
                    yield from self._task("from", action.sender)
                yield from self._task("to", action.receiver)
            case recipe.BroadcastPrompt():
                yield from self._task("each of", action.task, joint=", ")
            case recipe.BroadcastMessage():
                yield f"tell every {action.role or 'peer'}:"
                yield self._quoted(action.message)
            case recipe.Approve():
                yield "ask a person:"
                yield self._quoted(action.question)
                if action.choices:
                    yield f"choices: {', '.join(map(self._text, action.choices))}"
            case recipe.Diff():
                yield f"show what {action.step} has changed"
            case recipe.Fail():
                yield "fail with:"
                yield self._quoted(action.message)
            case recipe.Stop():
                yield "stop with:"
                yield self._quoted(action.message)
            case recipe.Group():
                for inner in action.steps:
                    yield from self._step(inner)
            case recipe.Uses():
                used = action.recipe
                assert used is not None
                defaults = {name: wanted.default for name, wanted in used.inputs.items()}
                given = {name: self._value(value) for name, value in action.inputs.items()}
                yield from self.lines(used, defaults | given)
            case _:
                assert_never(action)

    def _task(self, title: str, task: Task | None, joint: str = ", then ") -> Iterator[str]:
        if task is None:
            return
        head = f"{title}: {joint.join(self._who(task)) or 'nobody'}"
        if task.unlike:
            head += f"; unlike whoever works on {', '.join(task.unlike)}"
        if task.prefer_unlike:
            head += f"; if possible unlike whoever works on {', '.join(task.prefer_unlike)}"
        if task.worktree:
            head += "; in a worktree"
        yield head
        yield self._quoted(task.prompt)
        if task.verify:
            yield f"verify: {self._command(task.verify)}"

    def _who(self, task: Task) -> list[str]:
        able = self.agents.able(task.agents, task.role, task.access)
        rests = self.agents.rests(able)
        ready = [agent.name for agent in able if agent.name not in rests]
        return ready + [f"{name} (resting)" for name in rests]

    def _command(self, command: Command) -> str:
        if isinstance(command, str):
            return command
        return shlex.join(map(self._text, command))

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
