"""A recipe as a Mermaid flowchart."""

import re
from collections.abc import Iterable, Iterator, Mapping

from junction.config import recipe
from junction.config.recipe import Recipe, Step, Task
from junction.text import one_line


def mermaid(drawn: Recipe) -> str:
    lines = ["flowchart TD"]
    lines += _indented(_steps(drawn.steps, "s"))
    return "\n".join(lines)


def _steps(steps: tuple[Step, ...], prefix: str) -> Iterator[str]:
    # Nodes are named by position, since an id may be one of Mermaid's own words, such as `end`.
    for position, step in enumerate(steps):
        node = f"{prefix}{position}"
        yield from _step(step, node)
        for earlier in _direct_waits(step, steps):
            yield f"{prefix}{earlier} --> {node}"


def _step(step: Step, node: str) -> Iterator[str]:
    """The lines of one step: a subgraph if it has parts, or else a box."""
    flow = {"if": step.condition, "for each of": step.for_each, "until": step.until}
    remarks = [f"{word} {value}" for word, value in flow.items() if value is not None]
    inner_lines = list(_inside(step.action, f"{node}_"))
    if inner_lines:
        label = _label(", ".join([step.id, *remarks]))
        yield f"subgraph {node}[{label}]"
        yield from _indented(inner_lines)
        yield "end"
    else:
        label = _label(step.id, _caption(step.action), *remarks)
        yield f"{node}[{label}]"


def _direct_waits(step: Step, siblings: tuple[Step, ...]) -> list[int]:
    """The positions that a step waits for, without those that one of them has already waited for."""
    implied: set[int] = set()
    for earlier in step.waits_for:
        implied.update(siblings[earlier].waits_for)
    return [earlier for earlier in step.waits_for if earlier not in implied]


def _indented(lines: Iterable[str]) -> list[str]:
    return [f"  {line}" for line in lines]


def _inside(action: recipe.Action, prefix: str) -> Iterator[str]:
    match action:
        case recipe.Group(steps) | recipe.Uses(Recipe(steps=steps)):
            yield from _steps(steps, prefix)
        case recipe.Coordinate():
            workers = "workers"
            if action.count:
                workers = f"{action.count} workers"
            parts = {"coordinator": action.coordinator, workers: action.workers, "summary": action.summary}
            yield _chain(parts, prefix)
        case recipe.Handoff():
            yield _chain({"from": action.sender, "to": action.receiver}, prefix)


def _chain(parts: Mapping[str, Task | str | None], prefix: str) -> str:
    """One line that leads through the parts of a step, leaving out those that it does not have."""
    labels = []
    for name, part in parts.items():
        if isinstance(part, Task):
            labels.append(_label(name, _who(part)))
        elif part:
            labels.append(_label(name, "ready text"))
    return " --> ".join(f"{prefix}{number}([{label}])" for number, label in enumerate(labels))


def _caption(action: recipe.Action) -> str:
    match action:
        case recipe.Run(str() as script):
            return f"$ {script}"
        case recipe.Run(arguments):
            return "$ " + " ".join(arguments)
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
    text = "<br>".join(_escaped(one_line(line, 60)) for line in lines)
    return f'"{text}"'


def _escaped(text: str) -> str:
    """The text, with a numeric code for each character that could mean something to Mermaid."""
    return re.sub(r"[^\w ,.:$/=-]", lambda found: f"#{ord(found[0])};", text)
