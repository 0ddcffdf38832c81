"""Changing one member of somebody's JSON file, and leaving every other byte, comments included, as it is."""

import json
import re
from dataclasses import dataclass
from typing import Any

_TOKEN = re.compile(r'//[^\n]*|/\*.*?\*/|/\*.*|"[^"\\]*+(?:\\.[^"\\]*+)*+"?|[^\s"/,:\[\]{}]+|\S', re.DOTALL)
_COMMENT = r"(?s)//.*|/\*.*\*/"


@dataclass(frozen=True)
class _Member:
    name: str
    first: int
    """The index of its key's token."""
    last: int
    """The index of its value's last token."""

    @property
    def value_start(self) -> int:
        """The index of its value's first token, which follows the key and the colon."""
        return self.first + 2


class JsonText:
    """The text of a JSON object, which may have comments and trailing commas. Other text raises ValueError."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._tokens = [token for token in _TOKEN.finditer(text) if not re.fullmatch(_COMMENT, token[0])]
        words = _without_trailing_commas([token[0] for token in self._tokens])
        try:
            self.value: dict[str, Any] = json.loads(" ".join(words))
        except RecursionError:
            raise ValueError("it is nested too deeply") from None
        if not isinstance(self.value, dict):
            raise ValueError("it is not a JSON object")

    def with_member(self, path: tuple[str, ...], value: Any) -> "JsonText":
        """A copy in which the member at this path has this value. Objects that are missing on the way are made."""
        opening = 0
        for depth, name in enumerate(path):
            if self._tokens[opening][0] != "{":
                raise ValueError(f"`{path[depth - 1]}` is not an object")
            member = self._find(opening, name)
            if member is None:
                for inner in reversed(path[depth + 1 :]):
                    value = {inner: value}
                return self._inserted(opening, depth + 1, name, value)
            opening = member.value_start
        assert member is not None
        start = self._tokens[member.value_start].start()
        end = self._tokens[member.last].end()
        return self._spliced(start, end, json.dumps(value))

    def without_member(self, path: tuple[str, ...]) -> "JsonText":
        """A copy without the member at this path, which must exist."""
        opening = 0
        for name in path:
            member = self._find(opening, name)
            assert member is not None
            opening = member.value_start
        assert member is not None
        before = self._tokens[member.first - 1]
        after = self._tokens[member.last + 1]
        key_start = self._tokens[member.first].start()
        start = len(self.text[:key_start].rstrip())
        # A comment to the end of the line keeps its line break.
        if "//" in self.text[before.end() : start]:
            start = key_start
        if after[0] == ",":
            return self._spliced(start, after.end(), "")
        # It is the last member, so the comma before it has to go too.
        kept = before[0].strip(",") + self.text[before.end() : start]
        return self._spliced(before.start(), self._tokens[member.last].end(), kept)

    def _find(self, opening: int, name: str) -> _Member | None:
        """A member of the object whose `{` is the token `opening`. Of several with one name, the last counts."""
        found = None
        depth = 0
        first = opening + 1
        for index in range(opening + 1, len(self._tokens)):
            word = self._tokens[index][0]
            if depth == 0 and word in (",", "}"):
                if index > first and json.loads(self._tokens[first][0]) == name:
                    found = _Member(name, first, index - 1)
                if word == "}":
                    break
                first = index + 1
            if word in ("{", "["):
                depth += 1
            elif word in ("}", "]"):
                depth -= 1
        return found

    def _inserted(self, opening: int, depth: int, name: str, value: Any) -> "JsonText":
        """A copy with a new first member in the object whose `{` is the token `opening`."""
        newline = "\r\n" if "\r\n" in self.text else "\n"
        indent = self._indent()
        member = f"\n{json.dumps(name)}: {json.dumps(value, indent=indent)}"
        member = member.replace("\n", newline + indent * depth)
        brace = self._tokens[opening]
        following = self._tokens[opening + 1]
        if following[0] != "}":
            member += ","
        elif "\n" not in self.text[brace.end() : following.start()]:
            member += newline + indent * (depth - 1)
        return self._spliced(brace.end(), brace.end(), member)

    def _indent(self) -> str:
        """One level of indentation, as this text has it."""
        found = re.search(r'\n([ \t]+)"', self.text)
        if found:
            return found[1]
        return "  "

    def _spliced(self, start: int, end: int, text: str) -> "JsonText":
        return JsonText(self.text[:start] + text + self.text[end:])


def _without_trailing_commas(words: list[str]) -> list[str]:
    kept = []
    for word, following in zip(words, [*words[1:], ""], strict=True):
        is_trailing_comma = word == "," and following in ("]", "}")
        if not is_trailing_comma:
            kept.append(word)
    return kept
