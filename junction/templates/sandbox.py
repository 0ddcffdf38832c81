"""Jinja's sandbox, with bounds on what one template may make. They catch a mistake before it fills the memory."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping
from contextvars import ContextVar
from dataclasses import dataclass
from functools import wraps
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.exceptions import SecurityError
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

from junction.templates.shapes import FixedText
from junction.text import suggestion

MAX_CHARACTERS = 128 * 2**20
"""Twice what an agent may print."""
MAX_ROUNDS = 1_000_000
"""The limit for all loops and calls together. It also bounds a width, and the items of lists that are added."""
MAX_NUMBER_BITS = 10_000

_WIDENING = frozenset({"center", "expandtabs", "indent", "ljust", "rjust", "slice", "tojson", "zfill"})
"""The filters and methods that make as much as a number tells them to."""
_ROUNDS_FILTER = "counted rounds"
"""No template can spell this name."""
_SHOWN_AS_JSON = (list, tuple, Mapping, Iterator)
_TOO_MUCH = f"the result is over the limit of {MAX_CHARACTERS:,} characters"


@dataclass(slots=True)
class Meter:
    """Counts what one rendering has printed and repeated, and stops it at the limits."""

    characters: int = 0
    rounds: int = 0

    def add(self, characters: int, rounds: int) -> None:
        self.characters += characters
        self.rounds += rounds
        if self.characters > MAX_CHARACTERS:
            raise SecurityError(_TOO_MUCH)
        if self.rounds > MAX_ROUNDS:
            raise SecurityError(f"the loops and calls are over the limit of {MAX_ROUNDS:,} rounds")


meter: ContextVar[Meter] = ContextVar("meter")
"""The meter of the template that is being rendered."""


def to_json(value: Any, indent: int | None = None) -> str:
    return _encoder(indent).encode(value)


def _encoder(indent: int | None = None) -> json.JSONEncoder:
    return json.JSONEncoder(indent=indent, ensure_ascii=False, default=_plain)


def as_text(value: Any) -> str:
    """How a value reads in a prompt or an argument: null as nothing, a list or a mapping as JSON."""
    if value is None:
        return ""
    if isinstance(value, _SHOWN_AS_JSON):
        return to_json(value)
    return str(value)


def text_pieces(value: Any) -> Iterable[str]:
    """The text of `as_text`, for a value that is too large to be copied."""
    if isinstance(value, _SHOWN_AS_JSON):
        return _encoder().iterencode(value)
    return [as_text(value)]


def _plain(value: Any) -> Any:
    """The JSON form of what `json` does not know: the lazy results of filters, and junction's own mappings."""
    if isinstance(value, Mapping):
        return dict(value)
    return list(value)  # An undefined value raises its own error here.


class _Undefined(jinja2.StrictUndefined):
    __slots__ = ()

    @property
    def _undefined_message(self) -> str:
        if isinstance(self._undefined_obj, dict) and self._undefined_hint is None:
            name = str(self._undefined_name)
            return f"there is no key `{name}`{suggestion(name, map(str, self._undefined_obj))}"
        return super()._undefined_message


class Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"+", "*", "**", "%"})

    def __init__(self) -> None:
        super().__init__(undefined=_Undefined, keep_trailing_newline=True, finalize=_printed, optimized=False)
        # Jinja's own `tojson` is made for HTML: it sorts keys and spells < > & ' as escapes.
        self.filters |= {"tojson": to_json, _ROUNDS_FILTER: _counted}
        widening_filters = self.filters.keys() & _WIDENING
        for name in (*widening_filters, "format", "join", "replace"):
            self.filters[name] = _bounded(name, self.filters[name])

    def compiled(self, tree: nodes.Template, *, has_statements: bool) -> jinja2.Template:
        """Compile a tree, which this uses up, so that the meter counts its loops and its text."""
        # Only a statement can repeat anything, and most templates have none.
        if has_statements:
            tree = _Metering().visit(tree)
        tree.set_environment(self)
        return self.from_string(tree)

    def make_globals(self, own: MutableMapping[str, Any] | None) -> MutableMapping[str, Any]:
        # Each rendering copies them, which is slow with Jinja's ChainMap.
        return {**self.globals, **(own or {})}

    def getattr(self, obj: Any, attribute: str) -> Any:
        # `output.items` means the key, if an answer has one of that name.
        if isinstance(obj, Mapping) and attribute in obj:
            return obj[attribute]
        return super().getattr(obj, attribute)

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        meter.get().add(characters=0, rounds=1)
        if getattr(function, "__name__", "") in _WIDENING:
            _check_widths(args)
        return _checked(super().call(context, function, *args, **kwargs))

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        match operator, left, right:
            case "*", int(), str() | list() | tuple():
                return self.call_binop(context, operator, right, left)
            case "*", str() | list() | tuple(), int() if len(as_text(left)) * right > MAX_CHARACTERS:
                raise SecurityError(_TOO_MUCH)
            case "+", list() | tuple(), list() | tuple() if len(left) + len(right) > MAX_ROUNDS:
                raise SecurityError(f"a list is over the limit of {MAX_ROUNDS:,} items")
            case "**", int(), int() if (left.bit_length() - 1) * right > MAX_NUMBER_BITS:
                raise SecurityError(f"a number is over the limit of {MAX_NUMBER_BITS:,} bits")
        return _checked(super().call_binop(context, operator, left, right))


class _Metering(NodeTransformer):
    """Jinja has no hook for a loop, for `~` or for fixed text. So these become filters and values, which have one."""

    def visit_For(self, loop: nodes.For) -> nodes.Node:
        self.generic_visit(loop)
        loop.iter = _filtered(loop.iter, _ROUNDS_FILTER)
        return loop

    def visit_TemplateData(self, text: nodes.TemplateData) -> nodes.Node:
        return nodes.Const(text.data, lineno=text.lineno)

    def visit_ScopedEvalContextModifier(self, autoescape: nodes.Node) -> nodes.Node:
        return autoescape  # As a value, its fixed text would be escaped.

    def visit_Concat(self, concat: nodes.Concat) -> nodes.Node:
        self.generic_visit(concat)
        return _filtered(nodes.List(concat.nodes), "join")


def _filtered(node: nodes.Node, name: str) -> nodes.Filter:
    return nodes.Filter(node, name, [], [], None, None, lineno=node.lineno or 1)


def _counted(items: Iterable[Any]) -> Iterator[Any]:
    add = meter.get().add
    for item in items:
        add(characters=0, rounds=1)
        yield item


@jinja2.pass_context  # Or it would be called while compiling, when there is no meter.
def _printed(context: Context, value: Any) -> str:
    if isinstance(value, FixedText):
        return value
    text = as_text(value)
    meter.get().add(characters=len(text), rounds=0)
    return text


def _bounded(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def bounded(value: Any, *args: Any, **kwargs: Any) -> Any:
        if name in _WIDENING:
            _check_widths([*args, *kwargs.values()])
        return _checked(function(value, *args, **kwargs))

    return bounded


def _check_widths(arguments: Iterable[Any]) -> None:
    if any(isinstance(argument, int) and argument > MAX_ROUNDS for argument in arguments):
        raise SecurityError(f"a width is over the limit of {MAX_ROUNDS:,}")


def _checked(value: Any) -> Any:
    if isinstance(value, str) and len(value) > MAX_CHARACTERS:
        raise SecurityError(_TOO_MUCH)
    if isinstance(value, int) and value.bit_length() > MAX_NUMBER_BITS:
        raise SecurityError(f"a number is over the limit of {MAX_NUMBER_BITS:,} bits")
    return value
