"""What a template may refer to at its place in a recipe."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Protocol

import jinja2
from jinja2 import nodes

from junction import templates
from junction.config.build.slips import slips_in
from junction.text import suggestion

STEP_FIELDS = (
    "output",
    "status",
    "agent",
    "exit_code",
    "error",
    "results",
    "changes",
    "independence",
    "branch",
    "work",
)
_FIXED_KEYS = {"run": ("id", "dir"), "git": ("repo", "branch")}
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
    """The names, inputs and steps that a template can see at one place in a recipe."""

    names: frozenset[str]
    inputs: Collection[str] = ()
    steps: Mapping[str, int] = field(default_factory=dict)
    """Each step's id and its bit in the masks below. Masks keep the check of a long recipe fast."""
    finished: int = 0
    """Steps that have run by then."""
    per_item: int = 0
    """Steps that ran once for each item of a finished `for_each`, and so have no one result."""
    step_fields: tuple[str, ...] = STEP_FIELDS

    def with_names(self, *names: str) -> "Visible":
        return replace(self, names=self.names.union(names))

    def check(self, source: str, complain: Complain, *, slips: bool = True) -> bool:
        """Report each fault of a template, and say whether it had none."""
        if not templates.has_markup(source):
            return True
        faults = list(self._faults(source, slips))
        for line, message in faults:
            complain(message, lines_in=line)
        return not faults

    def step_fault(self, step_id: str) -> str | None:
        """Why this step cannot be referred to here, or None if it can."""
        if step_id not in self.steps:
            return f"there is no step `{step_id}`{suggestion(step_id, self.steps)}"
        if not self.steps[step_id] & self.finished:
            return f"step `{step_id}` has not run by then; move it earlier, or name it in `needs`"
        return None

    def _faults(self, source: str, with_slips: bool) -> Iterator[tuple[int, str]]:
        """Each fault of a template, as its line and a message."""
        try:
            parsed = templates.parse(source)
        except jinja2.TemplateSyntaxError as error:
            reason = str(error.message).rstrip(".")
            yield error.lineno, f"template syntax: {reason}. To keep such text as it is, {_RAW_HINT}"
            return
        except RecursionError:
            yield 1, "the template is nested too deeply"
            return
        if with_slips:
            yield from slips_in(source, parsed)
        yield from self._reference_faults(parsed)

    def _reference_faults(self, parsed: list[nodes.Node]) -> Iterator[tuple[int, str]]:
        local_names = _names_defined_in(parsed)
        known_names = self.names | local_names | _JINJA_OWN_NAMES
        names_from_junction = self.names - local_names
        for node in parsed:
            if isinstance(node, nodes.Name) and node.name not in known_names:
                yield node.lineno, f"`{node.name}` is not defined here{self._hint_for(node.name)}"
                continue
            chain = _chain(node)
            if chain and chain[0] in names_from_junction:
                fault = self._key_fault(chain)
                if fault:
                    yield node.lineno, fault

    def _hint_for(self, undefined_name: str) -> str:
        if undefined_name in _WHERE_DEFINED:
            return f"; it exists only {_WHERE_DEFINED[undefined_name]}"
        choices = sorted(self.names)
        choices += [f"inputs.{name}" for name in self.inputs]
        return suggestion(undefined_name, choices)

    def _key_fault(self, chain: list[str]) -> str | None:
        """What is wrong with the last key of a chain such as `steps.build.output`, or None."""
        match chain:
            case ["inputs", name]:
                return _fault_if_unknown("there is no input", name, self.inputs)
            case ["steps", step_id] if step_id in self.steps or step_id not in _MAPPING_METHODS:
                if self.steps.get(step_id, 0) & self.per_item:
                    return f"step `{step_id}` runs once for each item; use the `output` or `results` of its group"
                return self.step_fault(step_id)
            case ["steps", _, key]:
                return _fault_if_unknown("a step has no", key, self.step_fields)
            case [name, key] if name in _FIXED_KEYS:
                return _fault_if_unknown(f"`{name}` has no", key, _FIXED_KEYS[name])
        return None


def _fault_if_unknown(opening_words: str, key: str, keys: Collection[str]) -> str | None:
    if key in keys or key in _MAPPING_METHODS:
        return None
    return f"{opening_words} `{key}`{suggestion(key, keys)}"


def _names_defined_in(parsed: list[nodes.Node]) -> set[str]:
    """The template's own macros and variables."""
    macros = {node.name for node in parsed if isinstance(node, nodes.Macro)}
    variables = {node.name for node in parsed if isinstance(node, nodes.Name) and node.ctx != "load"}
    return macros | variables


def _chain(node: nodes.Node) -> list[str]:
    """`a.b['c']` as [a, b, c]. Empty if any part is computed."""
    match node:
        case nodes.Name(name=name):
            return [name]
        case nodes.Getattr(node=owner, attr=key) | nodes.Getitem(node=owner, arg=nodes.Const(value=str(key))):
            start = _chain(owner)
            if start:
                return [*start, key]
    return []
