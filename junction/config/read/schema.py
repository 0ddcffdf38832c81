"""The JSON Schema, and its verdicts in words that name the key and the fix."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import jsonschema_rs

from junction import files
from junction.text import one_line, suggestion

Schema = dict[str, Any]
KeyPath = tuple[str | int, ...]

_TYPE_WORDS = {
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "array": "a list",
    "object": "a mapping",
    "null": "null",
}
_NAMES_IN_OTHER_RUNNERS = {
    "needs": "dependson depends dependencies deps after runafter requires waitfor",
    "if": "when condition onlyif",
    "for_each": "loop withitems items each for matrix strategy",
    "run": "cmd cmds command commands script shell bash exec",
    "cwd": "workingdirectory workingdir workdir dir chdir",
    "env": "environment variables",
    "continue_on_error": "ignoreerror ignoreerrors allowfailure",
    "timeout": "timeoutminutes",
    "steps": "jobs tasks stages",
    "id": "name",
}


@dataclass(frozen=True)
class Violation:
    path: KeyPath
    message: str
    about_key: bool = False
    spoils_value: bool = True
    """False where the value is only incomplete, so that the rest of it can still be checked."""


def source() -> str:
    return (files.shipped("schemas") / "junction.schema.json").read_text(encoding="utf-8")


@cache
def root() -> Schema:
    schema: Schema = json.loads(source())
    return schema


def child(schema: Schema, key: str | int) -> Schema:
    """The schema of a key or an item."""
    if isinstance(key, int):
        found = schema.get("items")
    else:
        found = schema.get("properties", {}).get(key) or schema.get("additionalProperties")
    return _followed(found or {})


def types(schema: Schema) -> frozenset[str]:
    named = schema.get("type", ())
    if isinstance(named, str):
        return frozenset([named])
    return frozenset(named)


def violations(data: Any) -> Iterator[Violation]:
    for error in _validator().iter_errors(data):
        path: KeyPath = ()
        value = data
        schema = root()
        for part in error.instance_path:
            # The validator reports a key such as "1" as a number.
            key = str(part) if isinstance(value, dict) else int(part)
            path += (key,)
            value = value[key]
            schema = child(schema, key)
        yield from _explain(error, path, value, schema)


def describe(value: Any) -> str:
    """How an error message speaks of a value."""
    if value is None:
        return "empty"
    if isinstance(value, list):
        return _TYPE_WORDS["array"]
    if isinstance(value, dict):
        return _TYPE_WORDS["object"]
    if not isinstance(value, str):
        value = json.dumps(value)
    return f"`{one_line(value, 60)}`"


def type_words(names: list[str] | frozenset[str]) -> str:
    return " or ".join(word for name, word in _TYPE_WORDS.items() if name in names)


@cache
def _validator() -> jsonschema_rs.Validator:
    return jsonschema_rs.validator_for(root(), offline=True)


def _followed(schema: Schema) -> Schema:
    """The schema, joined with the one that its `$ref` names."""
    if "$ref" not in schema:
        return schema
    return _referenced_schema(schema["$ref"]) | schema


@cache
def _referenced_schema(reference: str) -> Schema:
    schema = root()
    for key in reference.split("/")[1:]:
        schema = schema[key]
    return _followed(schema)


def _explain(error: jsonschema_rs.ValidationError, path: KeyPath, value: Any, schema: Schema) -> Iterator[Violation]:
    subject = _subject(path)
    details = error.kind.as_dict()
    match error.kind.name:
        case "additionalProperties":
            for key in details["unexpected"]:
                message = f"unknown key `{key}`{_key_suggestion(key, schema)}"
                yield Violation((*path, key), message, about_key=True)
        case "oneOf" if isinstance(value, dict):
            yield from _explain_choice_of_keys(path, value, schema)
        case "oneOf":
            pass  # Its type is reported.
        case "required":
            key = details["property"]
            if not _has_misspelt(value, [key], schema):
                yield _explain_missing_key(path, key, schema)
        case "propertyNames":
            key = details["error"].instance
            message = f"`{key}` {schema['propertyNames']['patternErrorMessage']}"
            yield Violation((*path, key), message, about_key=True)
        case "type":
            yield _explain_wrong_type(path, value, schema)
        case "enum":
            options = map(str, details["options"])
            yield Violation(path, f"{subject} cannot be {describe(value)}{suggestion(str(value), options)}")
        case "pattern":
            yield Violation(path, f"{subject} {schema['patternErrorMessage']}, but is {describe(value)}")
        case "minimum":
            yield Violation(path, f"{subject} must be at least {details['limit']:,.12g}, but is {value}")
        case "maximum":
            yield Violation(path, f"{subject} must be at most {details['limit']:,.12g}, but is {value}")
        case "minLength" | "minItems" | "minProperties":
            yield Violation(path, f"{subject} cannot be empty")
        case _:
            yield Violation(path, f"{subject}: {error.message}")


def _explain_choice_of_keys(path: KeyPath, value: dict[str, Any], schema: Schema) -> Iterator[Violation]:
    """The mapping must have exactly one of some keys, and it has several or none."""
    subject = _subject(path)
    options = schema.get("then", schema)["oneOf"]
    keys = [option["required"][0] for option in options]
    present = [key for key in value if key in keys]
    if present:
        message = f"`{present[1]}` cannot stand beside `{present[0]}`; {subject} takes one of them"
        yield Violation((*path, present[1]), message, about_key=True)
    elif not _has_misspelt(value, keys, schema):
        choices = ", ".join(f"`{key}`" for key in keys)
        yield Violation(path, f"{subject} needs one of {choices}", about_key=True, spoils_value=False)


def _explain_missing_key(path: KeyPath, key: str, schema: Schema) -> Violation:
    for other_key, needs in schema.get("dependentRequired", {}).items():
        if key in needs:
            return Violation((*path, other_key), f"`{other_key}` needs `{key}`", about_key=True, spoils_value=False)
    return Violation(path, f"{_subject(path)} needs `{key}`", about_key=True, spoils_value=False)


def _explain_wrong_type(path: KeyPath, value: Any, schema: Schema) -> Violation:
    wanted = types(schema)
    # A number's place takes text only for the sake of a template or a unit.
    if "integer" in wanted:
        wanted -= {"string"}
    message = f"{_subject(path)} must be {type_words(wanted)}, but is {describe(value)}"
    if "string" in wanted and isinstance(value, dict):
        message += "; text that holds `: ` must be in quotes"
    elif isinstance(value, str) and value.isdecimal():
        message += ", in quotes"
    return Violation(path, message)


def _key_suggestion(typed: str, schema: Schema) -> str:
    plain = re.sub(r"[-_]", "", str(typed)).lower()
    for key, others in _NAMES_IN_OTHER_RUNNERS.items():
        if key in schema["properties"] and plain in others.split():
            return f"; did you mean `{key}`?"
    return suggestion(typed, schema["properties"])


def _has_misspelt(value: dict[str, Any], keys: list[str], schema: Schema) -> bool:
    """Whether the missing key is one that is already reported as misspelt."""
    for typed in value:
        if typed in schema["properties"]:
            continue
        hint = _key_suggestion(typed, schema)
        if any(f"did you mean `{key}`" in hint for key in keys):
            return True
    return False


def _subject(path: KeyPath) -> str:
    """How an error message speaks of a place in the file."""
    if not path:
        return "the file"
    last = path[-1]
    if isinstance(last, int):
        return f"item {last + 1} of `{path[-2]}`"
    return f"`{last}`"
