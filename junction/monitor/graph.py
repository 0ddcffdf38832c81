"""A recipe as a Mermaid flowchart."""

import re
from collections.abc import Iterator, Mapping

from junction.config import recipe
from junction.config.recipe import Recipe, Step, Task
from junction.text import one_line


def mermaid(drawn: Recipe) -> str:
    return "\n".join(["flowchart TD", *(f"  {line}" for line in _steps(drawn.steps, "s"))])


def _steps(steps: tuple[Step, ...], prefix: str) -> Iterator[str]:
    # Nodes are named by position, since an id may be one of Mermaid's own words, such as `end`.
    for position, step in enumerate(steps):
        node = f"{prefix}{position}"
        flow = {"if": step.condition, "for each of": step.for_each, "until": step.until}
        remarks = [f"{word} {value}" for word, value in flow.items() if value is not None]
        if inner := list(_inside(step.action, f"{node}_")):
            yield f"subgraph {node}[{_label(', '.join([step.id, *remarks]))}]"
            yield from (f"  {line}" for line in inner)
            yield "end"
        else:
            yield f"{node}[{_label(step.id, _caption(step.action), *remarks)}]"
        implied = {before for earlier in step.waits_for for before in steps[earlier].waits_for}
        yield from (f"{prefix}{earlier} --> {node}" for earlier in step.waits_for if earlier not in implied)


def _inside(action: recipe.Action, prefix: str) -> Iterator[str]:
    match action:
        case recipe.Group(steps) | recipe.Uses(Recipe(steps=steps)):
            yield from _steps(steps, prefix)
        case recipe.Coordinate():
            parts = {
                "coordinator": action.coordinator,
                f"{action.count} workers" if action.count else "workers": action.workers,
                "summary": action.summary,
            }
            yield _chain(parts, prefix)
        case recipe.Handoff():
            yield _chain({"from": action.sender, "to": action.receiver}, prefix)


def _chain(parts: Mapping[str, Task | str | None], prefix: str) -> str:
    present = ((name, _who(part) if isinstance(part, Task) else "ready text") for name, part in parts.items() if part)
    return " --> ".join(f"{prefix}{number}([{_label(*lines)}])" for number, lines in enumerate(present))


def _caption(action: recipe.Action) -> str:
    match action:
        case recipe.Run(command):
            return "$ " + (command if isinstance(command, str) else " ".join(command))
        case Task():
            return _who(action)
        case recipe.BroadcastPrompt(task):
            return f"ask all: {_who(task)}"
        case recipe.BroadcastMessage():
            return f"tell every {action.role or 'peer'}"
        case recipe.Approve():
            return "a person approves"
    return type(action).__name__.lower()


def _who(task: Task) -> str:
    return ", ".join(task.agents) or task.role or "any agent"


def _label(*lines: str) -> str:
    escaped = (re.sub(r"[^\w ,.:$/=-]", lambda odd: f"#{ord(odd[0])};", one_line(line, 60)) for line in lines)
    return f'"{"<br>".join(escaped)}"'
