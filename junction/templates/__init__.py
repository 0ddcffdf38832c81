"""Sandboxed Jinja. A template is rendered once, and what it is given stays data."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from itertools import pairwise
from typing import Any

import jinja2
from jinja2 import nodes

from junction import shell
from junction.errors import JunctionError
from junction.templates.sandbox import Meter, Sandbox, meter
from junction.templates.sandbox import as_text as as_text
from junction.templates.sandbox import to_json as to_json
from junction.text import one_line, suggestion

_COMPILED_KEPT = 1024
_LOADING = (nodes.Include, nodes.Extends, nodes.Import, nodes.FromImport)
_NAMED = (nodes.Filter, nodes.Test)


class TemplateError(JunctionError):
    pass


_sandbox = Sandbox()
_sandbox.filters["strict"] = lambda script: shell.strict(as_text(script))
BUILT_IN_NAMES = frozenset(_sandbox.globals)


def has_markup(source: str) -> bool:
    return "{{" in source or "{%" in source or "{#" in source


def sole_expression(source: str) -> str | None:
    """What stands between the braces, if the text is one `{{ }}` and nothing else."""
    found = re.fullmatch(r"\s*\{\{-?(.*?)-?\}\}\s*", source, re.DOTALL)
    return found[1] if found and not re.search(r"\}\}.*\{\{", found[1], re.DOTALL) else None


def parse(source: str) -> list[nodes.Node]:
    """All its nodes. Raises jinja2.TemplateSyntaxError, also for a filter or a test that does not exist."""
    found = list(_sandbox.parse(source).find_all(nodes.Node))
    for node in found:
        if isinstance(node, _LOADING):
            raise jinja2.TemplateSyntaxError("a template cannot load another file", node.lineno)
        if isinstance(node, _NAMED):
            kind, known = ("filter", _sandbox.filters) if isinstance(node, nodes.Filter) else ("test", _sandbox.tests)
            if node.name not in known:
                raise jinja2.TemplateSyntaxError(f"no {kind} `{node.name}`{suggestion(node.name, known)}", node.lineno)
    return found


def lines_with_dollar_braces(source: str) -> list[int]:
    """Where a `$` stands right before the `{{` of an expression. The source must parse."""
    if "${{" not in source:
        return []
    pairs = pairwise(_sandbox.lex(source))
    return [line for (_, _, text), (line, kind, _) in pairs if kind == "variable_begin" and text.endswith("$")]


def render(source: str, names: Mapping[str, Any]) -> str:
    if not has_markup(source):
        return source
    with _rendering(source):
        return _template(source).render(names)


def evaluate(source: str, names: Mapping[str, Any]) -> Any:
    """The value of an expression, written with or without `{{ }}`."""
    with _rendering(source):
        return json.loads(to_json(_expression(sole_expression(source) or source)(names)))


def resolve(value: Any, names: Mapping[str, Any]) -> Any:
    """Render each string in a value. One that is a single `{{ }}` keeps its type."""
    if isinstance(value, str):
        return evaluate(value, names) if sole_expression(value) else render(value, names)
    if isinstance(value, list):
        return [resolve(item, names) for item in value]
    if isinstance(value, dict):
        return {key: resolve(item, names) for key, item in value.items()}
    return value


@lru_cache(_COMPILED_KEPT)
def _template(source: str) -> jinja2.Template:
    return _sandbox.metered(source)


@lru_cache(_COMPILED_KEPT)
def _expression(source: str) -> Callable[[Mapping[str, Any]], Any]:
    return _sandbox.compile_expression(source, undefined_to_none=False)


@contextmanager
def _rendering(source: str) -> Iterator[None]:
    meter.set(Meter())
    try:
        yield
    except Exception as error:  # A template is the user's program, so whatever it raises is theirs to mend.
        raise TemplateError(
            f"{str(error) or 'it needs too much memory'}, in the template `{one_line(source, 80)}`"
        ) from error
