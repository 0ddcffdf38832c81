"""Sandboxed Jinja. A template is rendered once, and what it is given stays data."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from typing import Any, NamedTuple

import jinja2
from jinja2 import nodes
from jinja2.environment import TemplateExpression

from junction import shell
from junction.errors import JunctionError
from junction.templates import shapes
from junction.templates.sandbox import Meter, Sandbox, meter
from junction.templates.sandbox import as_text as as_text
from junction.templates.sandbox import text_pieces as text_pieces
from junction.templates.sandbox import to_json as to_json
from junction.text import one_line, suggestion

_PARSED_KEPT = 2**15
"""Enough that a long recipe's run finds the trees that its check has made."""
_COMPILED_KEPT = 1024
_NODES_THAT_LOAD_FILES = (nodes.Extends, nodes.Import, nodes.FromImport)


class TemplateError(JunctionError):
    pass


WITHOUT_STRICT = "without strict"
"""Given this name, which no template can spell, `strict` leaves a script as it was written."""


@jinja2.pass_context
def _strict(context: jinja2.runtime.Context, script: object) -> str:
    if WITHOUT_STRICT in context:
        return as_text(script)
    return shell.strict(as_text(script))


_sandbox = Sandbox()
_sandbox.filters["strict"] = _strict
BUILT_IN_NAMES = frozenset(_sandbox.globals)


def has_markup(source: str) -> bool:
    return "{{" in source or "{%" in source or "{#" in source


def sole_expression(source: str) -> str | None:
    """What stands between the braces, if the text is one `{{ }}` and nothing else."""
    found = re.fullmatch(r"\s*\{\{-?(.*?)-?\}\}\s*", source, re.DOTALL)
    if not found:
        return None
    inside = found[1]
    has_several_expressions = re.search(r"\}\}.*\{\{", inside, re.DOTALL)
    if has_several_expressions:
        return None
    return inside


def in_braces(expression: str) -> str:
    return "{{ " + expression.strip(" ") + " }}"


def parse(source: str) -> list[nodes.Node]:
    """All the nodes of a template. Raises jinja2.TemplateSyntaxError, also for an unknown filter or test."""
    found: list[nodes.Node] = []
    _gather(_tree(source).body, found)
    for node in found:
        if isinstance(node, nodes.Include):  # Where one may stand, its file has taken its place by now.
            raise jinja2.TemplateSyntaxError("`include` cannot stand here", node.lineno)
        if isinstance(node, _NODES_THAT_LOAD_FILES):
            raise jinja2.TemplateSyntaxError("a template cannot load another file, except by `include`", node.lineno)
        if isinstance(node, nodes.Filter):
            _check_exists(node, "filter", _sandbox.filters)
        elif isinstance(node, nodes.Test):
            _check_exists(node, "test", _sandbox.tests)
    return found


def _gather(parts: Iterable[Any], found: list[nodes.Node]) -> None:
    """In the order of Jinja's `find_all`, which takes half as long as the parsing."""
    for part in parts:
        if isinstance(part, nodes.Node):
            found.append(part)
            _gather([getattr(part, name) for name in part.fields], found)
        elif isinstance(part, list):
            _gather(part, found)


def _check_exists(node: nodes.Filter | nodes.Test, kind: str, known: Mapping[str, Any]) -> None:
    if node.name not in known:
        raise jinja2.TemplateSyntaxError(f"no {kind} `{node.name}`{suggestion(node.name, known)}", node.lineno)


class IncludeTag(NamedTuple):
    start: int
    end: int
    file: str | None
    """None unless the tag holds one fixed name and nothing else."""
    trims_left: bool
    trims_right: bool


def include_tags(source: str) -> list[IncludeTag]:
    """Each `{% include %}` of a template whose lines end in \\n. Raises jinja2.TemplateSyntaxError."""
    _tree(source)
    tags = []
    start = 0
    end = 0
    words: list[str] = []
    for _, kind, text in _sandbox.lex(source):
        # The lexer gives no positions, and leaves out the whitespace that a `-` trims.
        position = source.index(text, end)
        end = position + len(text)
        if kind == "block_begin":
            start = position
            words = []
        elif kind == "name":
            words.append(text)
        elif kind == "block_end" and words[0] == "include":
            tag = source[start:end].rstrip()
            file = _fixed_file(tag, has_options=len(words) > 1)
            tags.append(IncludeTag(start, start + len(tag), file, tag.startswith("{%-"), tag.endswith("-%}")))
    return tags


def _fixed_file(tag: str, *, has_options: bool) -> str | None:
    match _sandbox.parse(tag).body:
        case [nodes.Include(template=nodes.Const(value=str(file)))] if not has_options:
            return file
    return None


def lines_with_dollar_braces(source: str) -> list[int]:
    """Where a `$` stands right before the `{{` of an expression. The source must parse."""
    if "${{" not in source:
        return []
    lines = []
    text_before = ""
    for line, kind, text in _sandbox.lex(source):
        if kind == "variable_begin" and text_before.endswith("$"):
            lines.append(line)
        text_before = text
    return lines


def render(source: str, names: Mapping[str, Any]) -> str:
    if not has_markup(source):
        return source
    with _rendering(source):
        return _template(source)(names)


def evaluate(source: str, names: Mapping[str, Any]) -> Any:
    """The value of an expression, written with or without `{{ }}`."""
    with _rendering(source):
        expression = _expression(sole_expression(source) or source)
        value = expression(names)
        return json.loads(to_json(value))


def resolve(value: Any, names: Mapping[str, Any]) -> Any:
    """Render each string in a value. One that is a single `{{ }}` keeps its type."""
    if isinstance(value, str):
        if sole_expression(value):
            return evaluate(value, names)
        return render(value, names)
    if isinstance(value, list):
        return [resolve(item, names) for item in value]
    if isinstance(value, dict):
        return {key: resolve(item, names) for key, item in value.items()}
    return value


@lru_cache(_PARSED_KEPT)
def _tree(source: str) -> nodes.Template:
    """Nothing may change it."""
    return _sandbox.parse(source)


@lru_cache(_COMPILED_KEPT)
def _template(source: str) -> Callable[[Mapping[str, Any]], str]:
    has_statements = "{%" in source
    if "autoescape" in source:
        return _sandbox.compiled(_sandbox.parse(source), has_statements=has_statements).render
    template, values = _shared(_tree(source), has_statements=has_statements)
    return partial(template.render, **values)


@lru_cache(_COMPILED_KEPT)
def _expression(source: str) -> Callable[[Mapping[str, Any]], Any]:
    expression = _parsed_expression(source)
    if expression is None:
        return _sandbox.compile_expression(source, undefined_to_none=False)
    assignment = nodes.Assign(nodes.Name("result", "store"), expression, lineno=1)
    template, values = _shared(nodes.Template([assignment], lineno=1), has_statements=False)
    return partial(TemplateExpression(template, undefined_to_none=False), **values)


def _parsed_expression(source: str) -> nodes.Expr | None:
    """From the tree that its check has made. None if braces may have changed its meaning, or Jinja's complaint."""
    with suppress(jinja2.TemplateSyntaxError):
        match _tree(in_braces(source)).body:
            case [nodes.Output(nodes=[expression])] if not isinstance(expression, nodes.Tuple):
                return expression
    return None


def _shared(tree: nodes.Template, *, has_statements: bool) -> tuple[jinja2.Template, dict[str, Any]]:
    """The template of its shape, and the names that make it this one."""
    shape, values = shapes.take_apart(tree, has_statements=has_statements)
    return _compiled(shape, has_statements), {shapes.VALUES: values}


@lru_cache(_COMPILED_KEPT)
def _compiled(shape: shapes.Shape, has_statements: bool) -> jinja2.Template:
    return _sandbox.compiled(shapes.tree_of(shape), has_statements=has_statements)


@contextmanager
def _rendering(source: str) -> Iterator[None]:
    """Start a new meter, and turn whatever goes wrong into a TemplateError that shows the template."""
    meter.set(Meter())
    try:
        yield
    except Exception as error:  # A template is the user's program, so whatever it raises is theirs to mend.
        reason = str(error) or "it needs too much memory"
        raise TemplateError(f"{reason}, in the template `{one_line(source, 80)}`") from error
