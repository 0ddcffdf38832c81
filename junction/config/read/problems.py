"""What is wrong with a file, and where."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from junction.errors import UsageError
from junction.redaction import MASK, Redactor

_SHOWN_WIDTH = 160
_NOTIFY_KEY = re.compile(r"""notify["']? *:""")
_AFTER_A_SCHEME = re.compile(r"""(?<=://)\S*[^\s"'`,\]}]""")


@dataclass(frozen=True, order=True)
class Problem:
    file: str
    line: int
    column: int
    message: str
    source_line: str = ""

    @classmethod
    def at(cls, path: Path, lines: list[str], line: int, column: int, message: str) -> "Problem":
        """The problem at a line and a column that count from 0, with any secrets masked."""
        redactor = Redactor(os.environ)
        source_line = ""
        if line < len(lines):
            source_line = lines[line]
        # A file with a fault may not parse, so there is no telling which of its URLs are secrets.
        if any(_NOTIFY_KEY.search(text) for text in lines):
            message = _AFTER_A_SCHEME.sub(MASK, message)
            source_line = _AFTER_A_SCHEME.sub(MASK, source_line)
        return cls(shown_path(path), line + 1, column + 1, redactor.text(message), redactor.text(source_line))

    def __str__(self) -> str:
        head = f"{self.file}:{self.line}:{self.column}: {self.message}"
        if not self.source_line.strip():
            return head
        start = 0
        if len(self.source_line) > _SHOWN_WIDTH:
            start = max(0, self.column - _SHOWN_WIDTH // 2)
        shown = self.source_line[start : start + _SHOWN_WIDTH].replace("\t", " ")
        pointer = " " * (self.column - 1 - start) + "^"
        return f"{head}\n    {shown}\n    {pointer}"


class InvalidFile(UsageError):
    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = sorted(set(problems))
        super().__init__("\n".join(map(str, self.problems)))


def shown_path(path: Path) -> str:
    """A path as messages show it: relative to the current folder, if it lies inside that."""
    current_folder = Path.cwd()
    if path.is_relative_to(current_folder):
        return str(path.relative_to(current_folder))
    return str(path)
