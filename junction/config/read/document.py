"""A file that has been read and held against the schema, and the fields through which the checks see it."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from junction.config.read import schema
from junction.config.read.problems import Problem, shown_path
from junction.config.read.schema import KeyPath
from junction.config.read.yaml_reader import Reader, Unreadable
from junction.errors import UsageError

MAX_FILE_BYTES = 8 * 2**20


class Sources:
    """The files that went into one recipe, and everything that is wrong with them."""

    def __init__(self, *, may_fetch: bool = False, is_saved: bool = False) -> None:
        self.may_fetch = may_fetch
        self.is_saved = is_saved
        """The recipe is a stored run's, and cannot be mended. So what is only a likely slip must not stop it."""
        self.texts: dict[Path, str] = {}
        self.found: dict[str, Path] = {}
        """Where each used recipe was found. With `texts`, it lets a resume load the very same recipe."""
        self.problems: list[Problem] = []
        self.notify_urls: list[str] = []
        """Those that are written out in any of the files, even under a `notify` that another file overrules."""

    def read(self, path: Path) -> str:
        if path not in self.texts:
            self.texts[path] = _read_text(path)
        return self.texts[path]


class Document:
    """One file. Making a Document reads the file, and adds its faults of syntax and schema to `sources`."""

    def __init__(self, path: Path, sources: Sources) -> None:
        self.path = path
        self.sources = sources
        text = sources.read(path)
        self.lines = text.split("\n")
        reader = Reader()
        self.places = reader.places
        self.rejected = reader.rejected
        data = self._parse(reader, text)
        self._check_schema(data)
        if () in self.rejected:
            data = None
        self.root = Field(self, (), data)
        urls = (entry.get("url") for entry in self.root["notify"].items())
        sources.notify_urls += [url for url in urls if isinstance(url, str)]

    def _parse(self, reader: Reader, text: str) -> Any:
        try:
            if self.path.suffix == ".json":
                _refuse_comments(text)
                text = _without_surrogate_pairs(text)
            data = reader.read(text)
        except Unreadable as error:
            self.complain(error.line, error.column, error.message)
            self.rejected.add(())
            data = None
        for node, message in reader.faults:
            self.complain(node.start_mark.line, node.start_mark.column, message)
        return data

    def _check_schema(self, data: Any) -> None:
        for violation in schema.violations(data):
            if violation.path not in self.rejected:
                Field(self, violation.path, None).complain(violation.message, about_key=violation.about_key)
            if violation.spoils_value:
                self.rejected.add(violation.path)

    def complain(self, line: int, column: int, message: str) -> None:
        self.sources.problems.append(Problem.at(self.path, self.lines, line, column, message))


@dataclass(slots=True)
class Field:
    """A place in a document. Its value is None if it is absent or was rejected, so checks meet only the right types."""

    document: Document
    path: KeyPath
    value: Any

    def __bool__(self) -> bool:
        return self.value is not None

    def __contains__(self, key: str) -> bool:
        """Whether the key is written, rightly or not."""
        return isinstance(self.value, dict) and key in self.value

    def __getitem__(self, key: str) -> "Field":
        if isinstance(self.value, dict) and key in self.value:
            return self._child(key, self.value[key])
        return Field(self.document, (*self.path, key), None)

    def get(self, key: str, default: Any = None) -> Any:
        """The value of a key, or the default if the key is absent, null or rejected."""
        if key not in self:
            return default
        value = self[key].value
        if value is None:
            return default
        return value

    def entries(self) -> Iterator[tuple[str, "Field"]]:
        """The keys of a mapping, each with its field."""
        for key in self.value or ():
            yield key, self[key]

    def items(self) -> list["Field"]:
        """The items of a list. A lone value counts as a list of one."""
        if self.value is None:
            return []
        if not isinstance(self.value, list):
            return [self]
        children = [self._child(index, value) for index, value in enumerate(self.value)]
        return [child for child in children if child]

    def texts(self) -> tuple[str, ...]:
        return tuple(item.value for item in self.items())

    @property
    def folder(self) -> Path:
        return self.document.path.parent

    def as_path(self) -> Path | None:
        """The value as a path, which is relative to the file that names it."""
        from os.path import expanduser

        if self.value is None:
            return None
        expanded: str = expanduser(self.value)  # noqa: PTH111 - this one never raises
        return self.folder / expanded

    def complain(self, message: str, *, about_key: bool = False, lines_in: int = 0) -> None:
        """Report a problem here. `lines_in` is the line within a block of text, from 1."""
        key, node = self.document.places[self.path]
        mark = key.start_mark if about_key else node.start_mark
        line = mark.line
        column = mark.column
        is_block_of_text = getattr(node, "style", None) == "|"
        if lines_in and is_block_of_text:
            line = min(line + lines_in, len(self.document.lines) - 1)
            text = self.document.lines[line]
            column = len(text) - len(text.lstrip())
        self.document.complain(line, column, message)

    @property
    def minds_slips(self) -> bool:
        """Whether to report what is valid, but almost certainly not meant."""
        return not self.document.sources.is_saved

    def refuse_keys(self, keys: set[str] | frozenset[str], reason: str) -> None:
        """Report keys that the schema knows, but that would have no effect here."""
        for key in keys.intersection(self.value or ()):
            if (*self.path, key) not in self.document.rejected:
                self[key].complain(f"`{key}` {reason}", about_key=True)

    def _child(self, key: str | int, value: Any) -> "Field":
        path = (*self.path, key)
        if path in self.document.rejected:
            value = None
        return Field(self.document, path, value)


def _refuse_comments(text: str) -> None:
    """Read as YAML, one would become part of the key or the item after it."""
    for found in re.finditer(r'"(?:[^"\\]|\\.)*+"|(?<![^\s,{\[\]}"\d])(?P<comment>//|/\*)', text):
        if found["comment"]:
            lines_before = text[: found.start()].split("\n")
            message = "JSON cannot hold a comment; remove it, or write the file as YAML, where `#` starts one"
            raise Unreadable(len(lines_before) - 1, len(lines_before[-1]), message)


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise UsageError(f"cannot read {shown_path(path)}: {cause}") from error
    if len(data) > MAX_FILE_BYTES:
        raise UsageError(f"{shown_path(path)} is over the limit of {MAX_FILE_BYTES // 2**20} MiB")
    try:
        return data.decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{shown_path(path)}:{line}:1: this is not UTF-8 text; save the file as UTF-8") from error


def _without_surrogate_pairs(text: str) -> str:
    """JSON escapes an emoji as two halves, which is the one thing in it that YAML does not read."""

    def joined(found: re.Match[str]) -> str:
        if not found["pair"]:
            return found[0]
        character: str = json.loads(f'"{found["pair"]}"')
        return character

    backslash_or_pair = r"\\\\|(?P<pair>\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})"
    return re.sub(backslash_or_pair, joined, text, flags=re.IGNORECASE)
