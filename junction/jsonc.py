"""Changing one member of somebody's JSON file, and leaving every other byte, comments included, as it is."""

import json
import re
from dataclasses import dataclass
from typing import Any

_TOKEN = re.compile(r'//[^\n]*|/\*.*?\*/|/\*.*|"[^"\\]*+(?:\\.[^"\\]*+)*+"?|[^\s"/,:\[\]{}]+|\S', re.DOTALL)
_COMMENT = r"(?s)//.*|/\*.*\*/"


@dataclass(frozen=True)
class _Member:
    name: str | int
    """Its key, or its position in a list."""
    first: int
    """The index of its first token."""
    last: int
    """The index of its value's last token."""

    @property
    def value_start(self) -> int:
        """The index of its value's first token, which follows any key and colon."""
        if isinstance(self.name, int):
            return self.first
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

    def with_last_item(self, path: tuple[str, ...], value: Any) -> "JsonText":
        """A copy in which the list at this path, which must exist, ends with this value."""
        opening = self._member_at(path).value_start
        if self._tokens[opening][0] != "[":
            raise ValueError(f"`{path[-1]}` is not a list")
        item = self._on_new_lines(json.dumps(value, indent=self._indent()), len(path) + 1)
        end = self._tokens[opening].end()
        earlier = self._members(opening)
        if earlier:
            item = f",{item}"
            end = self._tokens[earlier[-1].last].end()
        return self._spliced(end, end, item)

    def without_member(self, path: tuple[str | int, ...]) -> "JsonText":
        """A copy without the member at this path, which must exist. A number is a position in a list."""
        member = self._member_at(path)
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

    def is_empty_at(self, path: tuple[str | int, ...]) -> bool:
        """Whether the object or the list at this path, which must exist, holds nothing, not even a comment."""
        member = self._member_at(path)
        inside = self.text[self._tokens[member.value_start].end() : self._tokens[member.last].start()]
        return not inside.strip()

    def _member_at(self, path: tuple[str | int, ...]) -> _Member:
        opening = 0
        for name in path:
            member = self._find(opening, name)
            assert member is not None
            opening = member.value_start
        assert member is not None
        return member

    def _find(self, opening: int, name: str | int) -> _Member | None:
        """Of several members with one name, the last counts."""
        by_name = {member.name: member for member in self._members(opening)}
        return by_name.get(name)

    def _members(self, opening: int) -> list[_Member]:
        """Those of the object or the list whose bracket is the token `opening`."""
        is_list = self._tokens[opening][0] == "["
        members: list[_Member] = []
        depth = 0
        first = opening + 1
        for index in range(opening + 1, len(self._tokens)):
            word = self._tokens[index][0]
            if depth == 0 and word in (",", "}", "]"):
                if index > first:
                    name = len(members) if is_list else json.loads(self._tokens[first][0])
                    members.append(_Member(name, first, index - 1))
                if word != ",":
                    break
                first = index + 1
            if word in ("{", "["):
                depth += 1
            elif word in ("}", "]"):
                depth -= 1
        return members

    def _inserted(self, opening: int, depth: int, name: str, value: Any) -> "JsonText":
        """A copy with a new first member in the object whose `{` is the token `opening`."""
        member = self._on_new_lines(f"{json.dumps(name)}: {json.dumps(value, indent=self._indent())}", depth)
        brace = self._tokens[opening]
        following = self._tokens[opening + 1]
        if following[0] != "}":
            member += ","
        elif "\n" not in self.text[brace.end() : following.start()]:
            member += self._on_new_lines("", depth - 1)
        return self._spliced(brace.end(), brace.end(), member)

    def _on_new_lines(self, text: str, depth: int) -> str:
        newline = "\r\n" if "\r\n" in self.text else "\n"
        return f"\n{text}".replace("\n", newline + self._indent() * depth)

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
