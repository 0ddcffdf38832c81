"""Reading the fields of a recipe that hold templates, each checked against what is visible at its place."""

import re
from typing import Any

from junction import templates
from junction.config.build import values
from junction.config.build.references import Visible
from junction.config.read.document import Field
from junction.config.read.problems import Problem
from junction.config.recipe import Number
from junction.errors import UsageError


def template(field: Field, visible: Visible) -> str | None:
    if not field:
        return None
    text: str = field.value
    visible.check(text, field.complain, slips=field.minds_slips)
    return text


def template_file(field: Field, visible: Visible) -> str | None:
    if (path := field.as_path()) is None:
        return None
    sources = field.document.sources
    try:
        text = sources.read(path)
    except UsageError as error:
        field.complain(str(error))
        return None

    def complain(message: str, *, lines_in: int = 0) -> None:
        sources.problems.append(Problem.at(path, text.split("\n"), lines_in - 1, 0, message))

    visible.check(text, complain, slips=field.minds_slips)
    return text


def expression(field: Field, visible: Visible) -> str | None:
    if not field:
        return None
    source = templates.sole_expression(str(field.value)) or str(field.value)
    if source.lstrip().startswith("${{"):
        field.complain(f"`${{{{ }}}}` is not junction's syntax; write `{field.path[-1]}` without the `$`")
    elif source.lstrip().startswith("{{") or ("{{" in source and "'" not in source and '"' not in source):
        field.complain(f"`{field.path[-1]}` is one expression: put {{{{ }}}} around all of it, or leave them out")
    else:
        visible.check(f"{{{{ {source} }}}}", field.complain, slips=field.minds_slips)
    return source


def listing(field: Field, visible: Visible) -> str | list[Any] | None:
    """A list whose strings are templates, or an expression that gives a list."""
    if not isinstance(field.value, list):
        return expression(field, visible)
    check_strings(field, visible)
    return field.value


def check_strings(field: Field, visible: Visible) -> None:
    if isinstance(field.value, str):
        template(field, visible)
    elif isinstance(field.value, list | dict):
        for inner in field.items() if isinstance(field.value, list) else dict(field.entries()).values():
            check_strings(inner, visible)


def number(field: Field, visible: Visible, default: Number) -> Number:
    if isinstance(field.value, str):
        # Where text is allowed, 0.50 was kept as it was written.
        if re.fullmatch(r"[0-9]+\.[0-9]+", field.value):
            return float(field.value)
        if not templates.sole_expression(field.value.removeprefix("$")):
            field.complain(f"`{field.path[-1]}` must be a number, or one {{{{ }}}} that gives one")
        template(field, visible)
    return field.value if field else default


def duration(field: Field, visible: Visible) -> Number | None:
    if isinstance(field.value, str) and templates.has_markup(field.value):
        return template(field, visible)
    return values.duration(field)
