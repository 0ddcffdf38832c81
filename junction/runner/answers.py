"""Turning what was printed into the form that `returns` asks for."""

import json
import math
import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, NamedTuple

import jsonschema_rs

from junction.config.recipe import Returns
from junction.errors import JunctionError
from junction.text import ending

MAX_DEPTH = 100
_FAULTS_TOLD = 10

_FENCED = re.compile(r"^[ \t]*```\w*[ \t]*\r?\n(.*?)(?:^[ \t]*```|\Z)", re.MULTILINE | re.DOTALL)
_OPENING = re.compile(r"""\{\s*+["}]|\[\s*+(?:["\[\]{\d]|-\d|true|false|null)""")
_LEADS_IN = re.compile(r"(?:^|\n|:)[\s`*_]*\Z")
_NOTHING_MORE = re.compile(r"[\s`*_.]*")
_STRING_OR_BRACKET = re.compile(r'"[^"\\\n]*+(?:\\.[^"\\\n]*+)*+"?|[\[\]{}]')


class Rejected(JunctionError):
    """The agent is well, but its work will not do. The message is what it is told."""

    outcome = "wrong_answer"


class _Candidate(NamedTuple):
    value: Any
    start: int
    end: int


def format_request(returns: Returns) -> str:
    """What to add to a prompt so that the answer has the right form."""
    if isinstance(returns, dict):
        schema = json.dumps(returns, ensure_ascii=False)
        return f"\n\nAnswer with JSON only, which must satisfy this JSON Schema:\n{schema}"
    if returns == "json":
        return "\n\nAnswer with JSON only."
    return ""


def parse(text: str, returns: Returns, *, chatty: bool) -> Any:
    """A `chatty` answer, as a model gives, may have words or a code fence around its JSON."""
    if returns == "text":
        return text.rstrip("\r\n")
    if returns == "lines":
        return [line.removesuffix("\r") for line in text.split("\n") if line.strip()]
    schema = returns if isinstance(returns, dict) else {}
    validator = jsonschema_rs.validator_for(schema, offline=True)
    value = _find_json(text, validator.is_valid, chatty)
    faults = [_fault(error) for error in islice(validator.iter_errors(value), _FAULTS_TOLD)]
    if faults:
        raise Rejected(f"the output does not satisfy its schema: {'; '.join(faults)}")
    return value


def _fault(error: jsonschema_rs.ValidationError) -> str:
    place = "".join(f"/{part}" for part in error.instance_path) or "the top"
    return f"at {place}, {ending(error.message, 300)}"


def _find_json(text: str, fits: Callable[[Any], bool], chatty: bool) -> Any:
    """If nothing in the text fits, the likeliest value that does not, so that its faults can be told."""
    try:
        return _load(text.removeprefix("\ufeff"))
    except ValueError as error:
        candidates = _candidates(text) if chatty else []
        if not candidates:
            raise Rejected(f"the output is not JSON: {error}") from error
    fitting = [candidate for candidate in candidates if fits(candidate.value)]
    if not fitting:
        return candidates[-1].value
    last = fitting[-1]
    before = text[: last.start]
    rest = text[last.end :]
    is_the_last_word = _LEADS_IN.search(before[-80:]) and _NOTHING_MORE.fullmatch(rest)
    has_rivals = len({json.dumps(candidate.value, sort_keys=True) for candidate in fitting}) > 1
    has_rivals = has_rivals or (len(fitting) == len(candidates) == 1 and _has_another_try(before, last.value))
    if (has_rivals and not is_the_last_word) or _has_another_try(rest, last.value):
        raise Rejected("it holds several JSON values, and which is the answer is not clear. Give only the answer")
    return last.value


def _has_another_try(text: str, value: Any) -> bool:
    """Whether the text sets one of the value's keys again. That is another answer, though a broken one."""
    if not isinstance(value, dict):
        return False
    keys = map(re.escape, filter(None, value))
    return any(re.search(rf"""(?m)(?:[{{,]\s*|^)["']?{key}["']?\s*:""", text) for key in keys)


def _load(text: str) -> Any:
    too_deep = ValueError(f"it is nested more than {MAX_DEPTH} deep")
    try:
        value = json.loads(text, parse_constant=_finite, parse_float=_finite)
        json.dumps(value, ensure_ascii=False).encode()  # Half of a surrogate pair is valid JSON, but no text.
    except RecursionError:
        raise too_deep from None
    level = [value]
    for _ in range(MAX_DEPTH):
        level = _one_level_down(level)
        if not level:
            return value
    raise too_deep


def _one_level_down(values: list[Any]) -> list[Any]:
    inner: list[Any] = []
    for value in values:
        if isinstance(value, dict):
            inner += value.values()
        elif isinstance(value, list):
            inner += value
    return inner


def _finite(word: str) -> float:
    if not math.isfinite(float(word)):
        raise ValueError(f"{word} is not a number that JSON can hold")
    return float(word)


def _candidates(text: str) -> list[_Candidate]:
    """The JSON values in the text, in their order."""
    found = []
    position = 0
    for fence in _FENCED.finditer(text):
        found += _in_prose(text, position, fence.start())
        try:
            found.append(_Candidate(_load(fence[1]), *fence.span()))
        except ValueError:
            found += _in_prose(text, *fence.span(1))
        position = fence.end()
    return found + _in_prose(text, position, len(text))


def _in_prose(text: str, begin: int, stop: int) -> list[_Candidate]:
    found: list[_Candidate] = []
    for start, end in _bracketed(text, begin, stop):
        before = text[max(0, start - 80) : start]
        span = text[start:end]
        # Prose has brackets of its own, as in "- [ ] a box", "steps[0]" and a citation's "[1]".
        is_set_apart = re.search(r"(?:^|\n|:)\s*$", before) and re.match(r"\.?[ \t\r]*(?:\n|$)", text[end : end + 80])
        is_an_index = span[0] == "[" and before[-1:].isalnum()
        if is_set_apart or (re.search('[",]', span) and not is_an_index):
            try:
                found.append(_Candidate(_load(span), start, end))
            except ValueError:
                # What came before must not stand in for a longer value that is cut off or broken.
                found = [earlier for earlier in found if len(json.dumps(earlier.value)) > len(span)]
    return found


def _bracketed(text: str, position: int, stop: int) -> Iterator[tuple[int, int]]:
    while opening := _OPENING.search(text, position, stop):
        depth = 0
        position = stop
        for token in _STRING_OR_BRACKET.finditer(text, opening.start(), stop):
            depth += {"[": 1, "{": 1, "]": -1, "}": -1}.get(token[0], 0)
            if depth == 0:
                position = token.end()
                break
        yield opening.start(), position
