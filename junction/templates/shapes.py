"""Templates that differ only in their fixed text, constants and keys have one shape, and share its compiled code.

Compiling costs several times as much as parsing and rendering together, and a long recipe has few shapes.
"""

from typing import Any, NamedTuple

from jinja2 import nodes

VALUES = "the template's own values"
"""The name under which a rendering is given what fills the gaps. No template can spell it."""


class FixedText(str):
    """Text that no statement can repeat, and that the meter therefore need not count."""

    __slots__ = ()


class _Gap(NamedTuple):
    number: int

    def __repr__(self) -> str:
        """Jinja puts a constant or a key into the code as its `repr`. So this is the code that fetches the value."""
        return f"context[{VALUES!r}][{self.number}]"


Shape = tuple[Any, ...]
"""A node's class, its line and its fields. A list of nodes has the class `list`, and a gap has `_Gap`."""


def take_apart(tree: nodes.Node, *, has_statements: bool) -> tuple[Shape, list[Any]]:
    """The shape, and the values for its gaps. Not for a tree with `autoescape`, whose constants steer the compiler."""
    values: list[Any] = []

    def gap(value: Any) -> Shape:
        values.append(value)
        return _Gap, None, len(values) - 1

    def shape(part: Any) -> Any:
        kind = type(part)
        if kind is nodes.Const:
            return kind, part.lineno, gap(part.value)
        if kind is nodes.Getattr:
            return kind, part.lineno, shape(part.node), gap(part.attr), part.ctx
        if kind is nodes.TemplateData and has_statements:
            return nodes.Const, part.lineno, gap(part.data)
        if kind is nodes.TemplateData:
            return nodes.Const, part.lineno, gap(FixedText(part.data))
        if kind is list:
            return kind, None, *map(shape, part)
        if isinstance(part, nodes.Node):
            return kind, part.lineno, *[shape(getattr(part, name)) for name in part.fields]
        return part

    return shape(tree), values


def tree_of(shape: Any) -> Any:
    """A new tree, with gaps."""
    if not isinstance(shape, tuple):
        return shape
    kind, line, *fields = shape
    parts = list(map(tree_of, fields))
    if kind is list:
        return parts
    if kind is _Gap:
        return _Gap(*parts)
    return kind(*parts, lineno=line)
