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
    last: int
    """Indexes of its key's token, and of its value's last."""


class JsonText:
    """Raises ValueError for text that is not a JSON object, with or without comments and trailing commas."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._tokens = [token for token in _TOKEN.finditer(text) if not re.fullmatch(_COMMENT, token[0])]
        words = [token[0] for token in self._tokens]
        kept = (
            word for word, after in zip(words, [*words[1:], ""], strict=True) if word != "," or after not in ("]", "}")
        )
        try:
            self.value: dict[str, Any] = json.loads(" ".join(kept))
        except RecursionError:
            raise ValueError("it is nested too deeply") from None
        if not isinstance(self.value, dict):
            raise ValueError("it is not a JSON object")

    def with_member(self, path: tuple[str, ...], value: Any) -> "JsonText":
        opening = 0
        for depth, name in enumerate(path):
            if self._tokens[opening][0] != "{":
                raise ValueError(f"`{path[depth - 1]}` is not an object")
            member = self._find(opening, name)
            if member is None:
                for inner in reversed(path[depth + 1 :]):
                    value = {inner: value}
                return self._inserted(opening, depth + 1, name, value)
            opening = member.first + 2
        assert member is not None
        return self._spliced(self._tokens[opening].start(), self._tokens[member.last].end(), json.dumps(value))

    def without_member(self, path: tuple[str, ...]) -> "JsonText":
        """The member must exist."""
        opening = 0
        for name in path:
            member = self._find(opening, name)
            assert member is not None
            opening = member.first + 2
        assert member is not None
        before, after = self._tokens[member.first - 1], self._tokens[member.last + 1]
        start = len(self.text[: self._tokens[member.first].start()].rstrip())
        # A comment to the end of the line keeps its line break.
        start = self._tokens[member.first].start() if "//" in self.text[before.end() : start] else start
        if after[0] == ",":
            return self._spliced(start, after.end(), "")
        between = self.text[before.end() : start]
        return self._spliced(before.start(), self._tokens[member.last].end(), before[0].strip(",") + between)

    def _find(self, opening: int, name: str) -> _Member | None:
        """The last of that name, which is the one that counts."""
        found, depth, first = None, 0, opening + 1
        for index in range(opening + 1, len(self._tokens)):
            word = self._tokens[index][0]
            if depth == 0 and word in (",", "}"):
                if index > first and json.loads(self._tokens[first][0]) == name:
                    found = _Member(name, first, index - 1)
                if word == "}":
                    break
                first = index + 1
            depth += (word in ("{", "[")) - (word in ("}", "]"))
        return found

    def _inserted(self, opening: int, depth: int, name: str, value: Any) -> "JsonText":
        newline = "\r\n" if "\r\n" in self.text else "\n"
        step = found[1] if (found := re.search(r'\n([ \t]+)"', self.text)) else "  "
        member = f"\n{json.dumps(name)}: {json.dumps(value, indent=step)}".replace("\n", newline + step * depth)
        brace, following = self._tokens[opening], self._tokens[opening + 1]
        if following[0] != "}":
            member += ","
        elif "\n" not in self.text[brace.end() : following.start()]:
            member += newline + step * (depth - 1)
        return self._spliced(brace.end(), brace.end(), member)

    def _spliced(self, start: int, end: int, text: str) -> "JsonText":
        return JsonText(self.text[:start] + text + self.text[end:])
