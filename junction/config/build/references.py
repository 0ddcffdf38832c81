"""What a template may refer to at its place in a recipe."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Protocol

import jinja2
from jinja2 import nodes

from junction import templates
from junction.config.build.slips import slips_in
from junction.text import suggestion

STEP_FIELDS = ("output", "status", "agent", "exit_code", "error", "results", "changes")
_FIXED_KEYS = {"run": ("id",), "git": ("repo", "branch")}
_MAPPING_METHODS = ("get", "items", "keys", "values")
_JINJA_OWN_NAMES = templates.BUILT_IN_NAMES | {"loop", "self", "caller", "varargs", "kwargs"}
_RAW_HINT = "put it between {% raw %} and {% endraw %}"
_WHERE_DEFINED = {
    "item": "in a step with `for_each`",
    "round": "in a step with `until`",
    "task": "in the `workers` of a `coordinate` step",
    "results": "in the `summary` of a `coordinate` step",
}


class Complain(Protocol):
    def __call__(self, message: str, *, lines_in: int = 0) -> None: ...


@dataclass(frozen=True)
class Visible:
    names: frozenset[str]
    inputs: Collection[str] = ()
    steps: Mapping[str, int] = field(default_factory=dict)
    """Each step's id and its bit in the masks below. Masks keep the check of a long recipe fast."""
    finished: int = 0
    per_item: int = 0
    """Steps that ran once for each item of a finished `for_each`, and so have no one result."""
    step_fields: tuple[str, ...] = STEP_FIELDS

    def with_names(self, *names: str) -> "Visible":
        return replace(self, names=self.names.union(names))

    def check(self, source: str, complain: Complain, *, slips: bool = True) -> bool:
        """Report each fault of a template, and say whether it had none."""
        faults = list(self._faults(source, slips)) if templates.has_markup(source) else []
        for line, message in faults:
            complain(message, lines_in=line)
        return not faults

    def step_fault(self, step_id: str) -> str | None:
        if step_id not in self.steps:
            return f"there is no step `{step_id}`{suggestion(step_id, self.steps)}"
        if not self.steps[step_id] & self.finished:
            return f"step `{step_id}` has not run by then; move it earlier, or name it in `needs`"
        return None

    def _faults(self, source: str, with_slips: bool) -> Iterator[tuple[int, str]]:
        try:
            found = templates.parse(source)
        except jinja2.TemplateSyntaxError as error:
            yield (
                error.lineno,
                f"template syntax: {str(error.message).rstrip('.')}. To keep such text as it is, {_RAW_HINT}",
            )
            return
        except RecursionError:
            yield 1, "the template is nested too deeply"
            return
        if with_slips:
            yield from slips_in(source, found)
        local = {n.name for n in found if isinstance(n, nodes.Macro) or (isinstance(n, nodes.Name) and n.ctx != "load")}
        known = self.names | local | _JINJA_OWN_NAMES
        for node in found:
            if isinstance(node, nodes.Name) and node.name not in known:
                where = _WHERE_DEFINED.get(node.name)
                choices = [*sorted(self.names), *(f"inputs.{name}" for name in self.inputs)]
                hint = f"; it exists only {where}" if where else suggestion(node.name, choices)
                yield node.lineno, f"`{node.name}` is not defined here{hint}"
            elif (chain := _chain(node)) and chain[0] in self.names - local and (fault := self._key_fault(chain)):
                yield node.lineno, fault

    def _key_fault(self, chain: list[str]) -> str | None:
        def unknown(noun: str, key: str, keys: Collection[str]) -> str | None:
            return None if key in keys or key in _MAPPING_METHODS else f"{noun} `{key}`{suggestion(key, keys)}"

        match chain:
            case ["inputs", name]:
                return unknown("there is no input", name, self.inputs)
            case ["steps", step_id] if step_id in self.steps or step_id not in _MAPPING_METHODS:
                if self.steps.get(step_id, 0) & self.per_item:
                    return f"step `{step_id}` runs once for each item; use the `output` or `results` of its group"
                return self.step_fault(step_id)
            case ["steps", _, key]:
                return unknown("a step has no", key, self.step_fields)
            case [name, key] if name in _FIXED_KEYS:
                return unknown(f"`{name}` has no", key, _FIXED_KEYS[name])
        return None


def _chain(node: nodes.Node) -> list[str]:
    """`a.b['c']` as [a, b, c]. Empty if any part is computed."""
    match node:
        case nodes.Name(name=name):
            return [name]
        case nodes.Getattr(node=owner, attr=key) | nodes.Getitem(node=owner, arg=nodes.Const(value=str(key))):
            start = _chain(owner)
            return start and [*start, key]
    return []
