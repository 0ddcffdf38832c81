"""Reading the fields of a recipe that hold templates, each checked against what is visible at its place."""

import re
from typing import Any

from junction import templates
from junction.config.build import includes, values
from junction.config.build.references import Visible
from junction.config.read.document import Field
from junction.config.recipe import Number
from junction.config.settings import Command
from junction.errors import UsageError


def template(field: Field, visible: Visible) -> str | None:
    if not field:
        return None
    return includes.checked(field.value, field.document.path, field.complain, visible, field.document.sources)


def template_file(field: Field, visible: Visible) -> str | None:
    """The text of the template in the file that this field names."""
    path = field.as_path()
    if path is None:
        return None
    sources = field.document.sources
    try:
        text = sources.read(path)
    except UsageError as error:
        field.complain(str(error))
        return None
    return includes.checked(text, path, includes.complaints_about(path, sources), visible, sources)


def variables(field: Field, visible: Visible) -> dict[str, str | None]:
    return {name: values.variable(name, template(entry, visible)) for name, entry in field.entries()}


def command(field: Field, visible: Visible) -> Command:
    return values.command(field, lambda item: template(item, visible) or "")


def expression(field: Field, visible: Visible) -> str | None:
    """The source of an expression that is written with or without `{{ }}` around it."""
    if not field:
        return None
    written = str(field.value)
    source = templates.sole_expression(written) or written
    key = field.path[-1]
    if source.lstrip().startswith("${{"):
        field.complain(f"`${{{{ }}}}` is not junction's syntax; write `{key}` without the `$`")
    elif _has_stray_braces(source):
        field.complain(f"`{key}` is one expression: put {{{{ }}}} around all of it, or leave them out")
    else:
        visible.check(templates.in_braces(source), field.complain, slips=field.minds_slips)
    return source


def _has_stray_braces(source: str) -> bool:
    if source.lstrip().startswith("{{"):
        return True
    may_be_in_a_string = "'" in source or '"' in source
    return "{{" in source and not may_be_in_a_string


def listing(field: Field, visible: Visible) -> str | list[Any] | None:
    """A list whose strings are templates, or an expression that gives a list."""
    if not isinstance(field.value, list):
        return expression(field, visible)
    return list(nested(field, visible))


def nested(field: Field, visible: Visible) -> Any:
    """A value in which each string is a template, however deep it lies."""
    if isinstance(field.value, str):
        return template(field, visible)
    if isinstance(field.value, list):
        not_null = {item.path[-1]: nested(item, visible) for item in field.items()}
        return [not_null.get(index) for index in range(len(field.value))]
    if isinstance(field.value, dict):
        return {key: nested(entry, visible) for key, entry in field.entries()}
    return field.value


def number(field: Field, visible: Visible, default: Number) -> Number:
    if not field:
        return default
    value: Number = field.value
    if isinstance(value, str):
        # Where text is allowed, 0.50 was kept as it was written.
        if re.fullmatch(r"[0-9]+\.[0-9]+", value):
            return float(value)
        if not templates.sole_expression(value.removeprefix("$")):
            field.complain(f"`{field.path[-1]}` must be a number, or one {{{{ }}}} that gives one")
        template(field, visible)
    return value


def duration(field: Field, visible: Visible) -> Number | None:
    if isinstance(field.value, str) and templates.has_markup(field.value):
        return template(field, visible)
    return values.duration(field)
