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
    kind = field.get("type") or _TYPE_NAMES.get(type(field.get("default")), "string")
    wanted = Input(name, kind, field.get("description", ""), "default" not in field, None, ())
    wanted = replace(wanted, choices=tuple(check(wanted, choice) for choice in field["enum"].items()))
    return replace(wanted, default=check(wanted, field["default"]))


def check(wanted: Input, given: Field) -> Any:
    """A value from a file, in the input's type."""
    try:
        return convert(wanted, given.value) if given else None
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
            try:
                given[name] = Path(value[1:]).expanduser().read_bytes().decode("utf-8-sig", errors="replace")
            except (OSError, RuntimeError) as error:
                cause = getattr(error, "strerror", error)
                raise UsageError(f"input `{name}`: cannot read {value[1:]}: {cause} (@@ is a plain @)") from error
        else:
            given[name] = os.fsencode(value.removeprefix("@")).decode(errors="replace")
    return given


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
            about = f" ({wanted.description})" if wanted.description else ""
            faults.append(f"input `{name}` is required{about}; {how.replace('NAME', name)}")
        else:
            values[name] = wanted.default
    if faults:
        raise UsageError("\n".join(faults))
    return values


def convert(wanted: Input, given: Any) -> Any:
    value = given
    if wanted.type == "string" and isinstance(given, int | float):
        value = json.dumps(given)
    elif wanted.type != "string" and isinstance(given, str):
        with suppress(ValueError, KeyError, RecursionError):
            value = _from_text(wanted.type, given.strip())
    kind = _TYPE_NAMES.get(type(value))
    if not (kind == wanted.type or (kind, wanted.type) == ("integer", "number")) or _is_endless(value):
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
        return int(text) if text.lstrip("+-").isdigit() else float(text)
    # One line with a comma could be one item or several, so it has to be JSON.
    if kind == "array" and not text.startswith("[") and ("\n" in text or "," not in text):
        return [line for line in text.splitlines() if line.strip()]
    return json.loads(text)


def _is_endless(value: Any) -> bool:
    return isinstance(value, float) and not math.isfinite(value)
