"""A recipe's typed inputs: their declarations, and the values given for them."""

import json
import math
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from junction.config.read import schema
from junction.config.read.document import Field
from junction.config.recipe import Input
from junction.errors import UsageError
from junction.text import suggestion

_TYPE_NAMES = {str: "string", bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}
_TRUTH = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}
_EXAMPLES = {"array": ' in JSON, such as ["a", "b"], or with one item a line', "object": ' in JSON, such as {"a": 1}'}


def declare(name: str, field: Field) -> Input:
    """Build an input from its declaration in a recipe. Without a `type`, it has the type of its default."""
    type_of_default = _TYPE_NAMES.get(type(field.get("default")), "string")
    wanted = Input(
        name=name,
        type=field.get("type") or type_of_default,
        description=field.get("description", ""),
        required="default" not in field,
        default=None,
        choices=(),
    )
    choices = tuple(check(wanted, choice) for choice in field["enum"].items())
    wanted = replace(wanted, choices=choices)
    return replace(wanted, default=check(wanted, field["default"]))


def check(wanted: Input, given: Field) -> Any:
    """Convert a value from a file to the input's type. One that does not fit is reported, and gives None."""
    if not given:
        return None
    try:
        return convert(wanted, given.value)
    except UsageError as error:
        given.complain(str(error))
        return None


def parse_assignments(assignments: Iterable[str]) -> dict[str, str]:
    """Read `NAME=VALUE`, `NAME=@FILE` and `NAME=@@text`."""
    given = {}
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise UsageError(f"-i takes NAME=VALUE, but got `{assignment}`")
        if value.startswith("@") and not value.startswith("@@"):
            given[name] = _read_input_file(name, value.removeprefix("@"))
        else:
            as_typed = os.fsencode(value.removeprefix("@"))
            given[name] = as_typed.decode(errors="replace")
    return given


def _read_input_file(name: str, file: str) -> str:
    try:
        content = Path(file).expanduser().read_bytes()
    except (OSError, RuntimeError) as error:
        cause = getattr(error, "strerror", error)
        raise UsageError(f"input `{name}`: cannot read {file}: {cause} (@@ is a plain @)") from error
    return content.decode("utf-8-sig", errors="replace")


def bind(
    inputs: Mapping[str, Input], given: Mapping[str, Any], how: str = "give it with -i NAME=VALUE"
) -> dict[str, Any]:
    """The value of every input. Reports all that is wrong at once."""
    faults = [f"there is no input `{name}`{suggestion(name, inputs)}" for name in given if name not in inputs]
    values = {}
    for name, wanted in inputs.items():
        if given.get(name) is not None:
            try:
                values[name] = convert(wanted, given[name])
            except UsageError as error:
                faults.append(str(error))
        elif wanted.required:
            fault = f"input `{name}` is required"
            if wanted.description:
                fault += f" ({wanted.description})"
            advice = how.replace("NAME", name)
            faults.append(f"{fault}; {advice}")
        else:
            values[name] = wanted.default
    if faults:
        raise UsageError("\n".join(faults))
    return values


def convert(wanted: Input, given: Any) -> Any:
    """The given value in the input's type. Raises UsageError if it does not fit the type or the choices."""
    value = given
    if wanted.type == "string" and isinstance(given, int | float):
        value = json.dumps(given)
    elif wanted.type != "string" and isinstance(given, str):
        with suppress(ValueError, KeyError, RecursionError):
            value = _from_text(wanted.type, given.strip())
    if wanted.type == "integer" and isinstance(value, float) and value.is_integer():
        value = int(value)
    if not _has_type(value, wanted.type):
        expected = schema.type_words([wanted.type]) + _EXAMPLES.get(wanted.type, "")
        raise UsageError(f"input `{wanted.name}` must be {expected}, but is {schema.describe(given)}")
    if wanted.choices and value not in wanted.choices:
        hint = suggestion(str(value), map(str, wanted.choices))
        raise UsageError(f"input `{wanted.name}` cannot be {schema.describe(value)}{hint}")
    return value


def _from_text(kind: str, text: str) -> Any:
    if kind == "boolean":
        return _TRUTH[text.lower()]
    if kind in ("integer", "number"):
        if text.lstrip("+-").isdigit():
            return int(text)
        return float(text)
    # One line with a comma could be one item or several, so it has to be JSON.
    if kind == "array" and not text.startswith("[") and ("\n" in text or "," not in text):
        return [line.strip() for line in text.splitlines() if line.strip()]
    return json.loads(text)


def _has_type(value: Any, wanted_type: str) -> bool:
    if isinstance(value, float) and not math.isfinite(value):
        return False
    actual_type = _TYPE_NAMES.get(type(value))
    if wanted_type == "number":
        return actual_type in ("integer", "number")
    return actual_type == wanted_type
