"""Large outputs and items. The journal holds each of them once, however many events have it.

An item's output comes again in its step's list and rows, in the groups around that, and in the run's end. So an event
has the field `output_digest` in the place of a large `output`, and the table `outputs` has the value under that digest.
A list is stored without its large members, and `members` gives the digest for each of their positions.
The `form` of the content is `text`, `json`, or `excerpt` for a text that `excerpts.py` finds in a transcript.
"""

import hashlib
import json
import sqlite3
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from junction.journal.entries import Stored, with_each_result
from junction.journal.outputs.excerpts import Excerpt

TABLE = "outputs (digest TEXT PRIMARY KEY, form TEXT NOT NULL, members TEXT NOT NULL, content BLOB NOT NULL)"
DIGEST_FIELDS = {"output": "output_digest", "item": "item_digest"}
_INSERT = "INSERT OR IGNORE INTO outputs VALUES (?, ?, ?, ?)"
_LARGE = 1024
"""In characters."""
_ANY_TEXT = "surrogatepass"
"""A file's name or an agent's JSON can hold half of a surrogate pair."""
_to_json = json.JSONEncoder(ensure_ascii=False).encode


class Writer:
    def __init__(self, write: Callable[[str, tuple[Any, ...]], None]) -> None:
        self._write = write
        self._written: dict[int, tuple[Any, str]] = {}
        """By its `id`, each value with its digest. Nothing changes an output, and the history holds it anyway."""
        self.excerpted: dict[str, str] = {}
        """By its digest, the text of each excerpt."""

    def put_excerpt(self, text: str, excerpt: Excerpt) -> None:
        digest = _digest_of_text(text)
        self._write(_INSERT, (digest, "excerpt", "{}", json.dumps(excerpt).encode()))
        self._written[id(text)] = text, digest
        self.excerpted[digest] = text

    def replace_excerpts(self) -> None:
        """By their texts, when their files are gone."""
        for digest, text in self.excerpted.items():
            content = text.encode(errors=_ANY_TEXT)
            self._write("UPDATE outputs SET form = 'text', content = ? WHERE digest = ?", (content, digest))
        self.excerpted.clear()

    def put_aside(self, fields: Stored) -> Stored:
        """Write the large values, and return the fields with digests in their places."""
        smaller = {}
        for name, value in with_each_result(fields, self.put_aside).items():
            digest = name in DIGEST_FIELDS and self._keep(value)
            if digest:
                smaller[DIGEST_FIELDS[name]] = digest
            else:
                smaller[name] = value
        return smaller

    def _keep(self, value: Any) -> str | None:
        """Its digest, or None if it is small."""
        if not isinstance(value, str | list | dict):
            return None
        if isinstance(value, str) and len(value) < _LARGE:
            return None
        if id(value) in self._written:
            return self._written[id(value)][1]
        form, members, text = self._taken_apart(value)
        if len(text) < _LARGE and not members:
            return None
        row = (form, json.dumps(members), text.encode(errors=_ANY_TEXT))
        digest = _digest(*row)
        self._write(_INSERT, (digest, *row))
        self._written[id(value)] = value, digest
        return digest

    def _taken_apart(self, value: Any) -> tuple[str, dict[int, str], str]:
        if isinstance(value, str):
            return "text", {}, value
        if isinstance(value, dict):
            return "json", {}, _to_json(value)
        rest = list(value)
        members = {}
        for position, member in enumerate(value):
            digest = self._keep(member)
            if digest:
                members[position] = digest
                rest[position] = None
        return "json", members, _to_json(rest)


def _digest(form: str, members: str, content: bytes) -> str:
    digest = hashlib.sha256(f"{form} {members}".encode())
    digest.update(content)
    return digest.hexdigest()[:32]


def _digest_of_text(text: str) -> str:
    return _digest("text", "{}", text.encode(errors=_ANY_TEXT))


class Reader:
    """All events that have the same value get the same object, so the memory too holds it once."""

    def __init__(self, database: sqlite3.Connection, run_folder: Path) -> None:
        self._run_folder = run_folder
        self._database = database
        self._read: dict[str, Any] = {}
        self._names = {digest_field: name for name, digest_field in DIGEST_FIELDS.items()}

    def put_back(self, fields: Stored) -> Stored:
        whole = {}
        for name, value in with_each_result(fields, self.put_back).items():
            if name in self._names:
                whole[self._names[name]] = self._value(value)
            else:
                whole[name] = value
        return whole

    def excerpted(self) -> dict[str, str]:
        rows = self._database.execute("SELECT digest FROM outputs WHERE form = 'excerpt'").fetchall()
        return {digest: self._value(digest) for (digest,) in rows}

    def _value(self, digest: str) -> Any:
        if digest not in self._read:
            self._read[digest] = self._load(digest)
        return self._read[digest]

    def _load(self, digest: str) -> Any:
        query = "SELECT form, members, content FROM outputs WHERE digest = ?"
        row = self._database.execute(query, (digest,)).fetchone()
        if row is None:
            raise sqlite3.DatabaseError("an output is missing from it")
        form, members, content = row
        text = content.decode(errors=_ANY_TEXT)
        if form == "text":
            return text
        value = json.loads(text)
        if form == "excerpt":
            return self._text_of(Excerpt(*value), digest)
        for position, member in json.loads(members).items():
            value[int(position)] = self._value(member)
        return value

    def _text_of(self, excerpt: Excerpt, digest: str) -> str:
        with suppress(ValueError):
            text = excerpt.read(self._run_folder)
            if _digest_of_text(text) == digest:
                return sys.intern(text)  # A resume reads it for the history and again for the writer.
        raise sqlite3.DatabaseError(f"the transcript {excerpt.file}, which holds one of its answers, has been changed")
