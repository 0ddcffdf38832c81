"""The JSON Schema, and its verdicts in words that name the key and the fix."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, reduce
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
    return frozenset([named] if isinstance(named, str) else named)


def violations(data: Any) -> Iterator[Violation]:
    for error in _validator().iter_errors(data):
        path: KeyPath = ()
        value = data
        for part in error.instance_path:
            # The validator reports a key such as "1" as a number.
            path += (str(part) if isinstance(value, dict) else int(part),)
            value = value[path[-1]]
        yield from _explain(error, path, value, reduce(child, path, root()))


def describe(value: Any) -> str:
    if isinstance(value, list | dict):
        return _TYPE_WORDS["array" if isinstance(value, list) else "object"]
    return "empty" if value is None else f"`{one_line(value if isinstance(value, str) else json.dumps(value), 60)}`"


def type_words(names: list[str] | frozenset[str]) -> str:
    return " or ".join(word for name, word in _TYPE_WORDS.items() if name in names)


@cache
def _validator() -> jsonschema_rs.Validator:
    return jsonschema_rs.validator_for(root(), offline=True)


def _followed(schema: Schema) -> Schema:
    return _target(schema["$ref"]) | schema if "$ref" in schema else schema


@cache
def _target(reference: str) -> Schema:
    return _followed(reduce(dict.__getitem__, reference.split("/")[1:], root()))


def _explain(error: jsonschema_rs.ValidationError, path: KeyPath, value: Any, schema: Schema) -> Iterator[Violation]:
    subject, details = _subject(path), error.kind.as_dict()
    match error.kind.name:
        case "additionalProperties":
            for key in details["unexpected"]:
                message = f"unknown key `{key}`{_key_suggestion(key, schema)}"
                yield Violation((*path, key), message, about_key=True)
        case "oneOf" if isinstance(value, dict):
            keys = [option["required"][0] for option in schema.get("then", schema)["oneOf"]]
            present = [key for key in value if key in keys]
            if present:
                message = f"`{present[1]}` cannot stand beside `{present[0]}`; {subject} takes one of them"
                yield Violation((*path, present[1]), message, about_key=True)
            elif not _has_misspelt(value, keys, schema):
                message = f"{subject} needs one of {', '.join(f'`{key}`' for key in keys)}"
                yield Violation(path, message, about_key=True, spoils_value=False)
        case "oneOf":
            pass  # Its type is reported.
        case "required":
            key = details["property"]
            cause = next((k for k, needs in schema.get("dependentRequired", {}).items() if key in needs), None)
            if not _has_misspelt(value, [key], schema):
                message = f"`{cause}` needs `{key}`" if cause else f"{subject} needs `{key}`"
                yield Violation((*path, cause) if cause else path, message, about_key=True, spoils_value=False)
        case "propertyNames":
            key = details["error"].instance
            message = f"`{key}` {schema['propertyNames']['patternErrorMessage']}"
            yield Violation((*path, key), message, about_key=True)
        case "type":
            # A number's place takes text only for the sake of a template or a unit.
            wanted = types(schema) - {"string"} if "integer" in types(schema) else types(schema)
            message = f"{subject} must be {type_words(wanted)}, but is {describe(value)}"
            if "string" in wanted and isinstance(value, dict):
                message += "; text that holds `: ` must be in quotes"
            elif isinstance(value, str) and value.isdecimal():
                message += ", in quotes"
            yield Violation(path, message)
        case "enum":
            options = map(str, details["options"])
            yield Violation(path, f"{subject} cannot be {describe(value)}{suggestion(str(value), options)}")
        case "pattern":
            yield Violation(path, f"{subject} {schema['patternErrorMessage']}, but is {describe(value)}")
        case "minimum" | "maximum" as bound:
            side = "least" if bound == "minimum" else "most"
            yield Violation(path, f"{subject} must be at {side} {details['limit']:,.12g}, but is {value}")
        case "minLength" | "minItems" | "minProperties":
            yield Violation(path, f"{subject} cannot be empty")
        case _:
            yield Violation(path, f"{subject}: {error.message}")


def _key_suggestion(typed: str, schema: Schema) -> str:
    plain = re.sub(r"[-_]", "", str(typed)).lower()
    for key, others in _NAMES_IN_OTHER_RUNNERS.items():
        if key in schema["properties"] and plain in others.split():
            return f"; did you mean `{key}`?"
    return suggestion(typed, schema["properties"])


def _has_misspelt(value: dict[str, Any], keys: list[str], schema: Schema) -> bool:
    """Whether the missing key is one that is already reported as misspelt."""
    unknown = (key for key in value if key not in schema["properties"])
    return any(f"did you mean `{key}`" in _key_suggestion(typed, schema) for typed in unknown for key in keys)


def _subject(path: KeyPath) -> str:
    if not path:
        return "the file"
    return f"item {path[-1] + 1} of `{path[-2]}`" if isinstance(path[-1], int) else f"`{path[-1]}`"
