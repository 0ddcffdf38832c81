"""A run's journal: its events, in order, in SQLite."""

import json
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from junction import files
from junction.journal.entries import Entry, Listener, decode, encode
from junction.journal.events import Event
from junction.journal.results import Fatal
from junction.redaction import Redactor

FORMAT_VERSION = 1
FILE_NAME = "journal.db"
_FOREIGN_FIELDS = {
    "choice",
    "choices",
    "config_text",
    "error",
    "files",
    "inputs",
    "item",
    "last_words",
    "mail",
    "output",
    "prompt",
    "reason",
    "text",
}
"""Those that can hold text from outside junction."""

_NO_ROOM = ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE")
"""A spent quota shows as an error in writing."""


class JournalError(Fatal):
    pass


class Journal:
    def __init__(self, folder: Path, redactor: Redactor, *, may_create: bool = True) -> None:
        self.path = folder / FILE_NAME
        self.listeners: list[Listener] = []
        self.on_restored: Callable[[], object] = object
        self.make_room: Callable[[], bool] = bool
        """Called when an event cannot be written. It says whether another try is worth it."""
        self._redactor = redactor
        mode = "rwc" if may_create else "rw"
        with self._explained():
            self._database = sqlite3.connect(
                f"{self.path.absolute().as_uri()}?mode={mode}", isolation_level=None, uri=True
            )
            version = self._database.execute("PRAGMA user_version").fetchone()[0]
            if version > FORMAT_VERSION:
                raise JournalError(f"{self.path} was written by a newer junction; upgrade this one")
            # With WAL, NORMAL loses nothing when the process is killed, and spares each event a wait for the disk.
            self._database.executescript("PRAGMA synchronous = NORMAL; PRAGMA journal_mode = WAL")
            if version == 0:
                self._database.executescript(
                    "BEGIN IMMEDIATE;"
                    "CREATE TABLE IF NOT EXISTS events (number INTEGER PRIMARY KEY, event TEXT NOT NULL);"
                    f"PRAGMA user_version = {FORMAT_VERSION}; COMMIT"
                )

    def record(self, event: Event, key: str | None = None) -> None:
        """Store the event, and tell the listeners. Both get it redacted."""
        stored = self.redacted(encode(event, time.time(), key))
        try:
            with self._explained():
                if not self.path.exists():
                    self._restore()
                self._insert(json.dumps(stored))
        finally:
            # With a full disk, the caller still gets to see how the run ended.
            entry = decode(stored)
            for listener in self.listeners:
                listener(entry)

    def entries(self, skip: int = 0) -> Iterator[Entry]:
        with self._explained():
            for (text,) in self._database.execute("SELECT event FROM events WHERE number > ? ORDER BY number", (skip,)):
                yield decode(json.loads(text))

    def ends(self) -> tuple[Entry, Entry] | None:
        """The first entry and the last."""
        query = "SELECT event FROM events WHERE number IN (1, (SELECT max(number) FROM events)) ORDER BY number"
        with self._explained():
            found = [decode(json.loads(text)) for (text,) in self._database.execute(query)]
        if not found:
            return None
        return found[0], found[-1]

    def close(self) -> None:
        self._database.close()

    def _insert(self, text: str) -> None:
        try:
            self._database.execute("INSERT INTO events (event) VALUES (?)", (text,))
        except sqlite3.OperationalError as error:
            if error.sqlite_errorname not in _NO_ROOM or not self.make_room():
                raise
            self._insert(text)

    def _restore(self) -> None:
        """A step has deleted the run's folder, as `rm -r .junction` does. The open file still has every event."""
        rows = self._database.execute("SELECT event FROM events ORDER BY number").fetchall()
        self._database.close()
        self._database = Journal(files.make_folder(self.path.parent), self._redactor)._database
        self._database.executemany("INSERT INTO events (event) VALUES (?)", rows)
        self.on_restored()

    def redacted(self, fields: dict[str, Any]) -> dict[str, Any]:
        """A dummy key can be any word, even an agent's name, so the journal's own names are left alone."""
        redacted = {key: self._redactor.data(fields[key]) for key in fields.keys() & _FOREIGN_FIELDS}
        if "result" in fields:
            redacted["result"] = self.redacted(fields["result"])
        if fields.get("results"):
            redacted["results"] = [self.redacted(row) for row in fields["results"]]
        return fields | redacted

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError, json.JSONDecodeError) as error:
            raise JournalError(f"cannot use the run's journal {self.path}: {error}") from error
