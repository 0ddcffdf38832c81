"""A run's journal: its events, in order, in SQLite."""

import json
import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from junction import files
from junction.journal import outputs
from junction.journal.entries import Entry, Listener, Stored, decode, encode, with_each_result
from junction.journal.events import Event
from junction.journal.outputs import excerpts
from junction.journal.results import Fatal
from junction.redaction import Redactor

FORMAT_VERSION = 2
FILE_NAME = "journal.db"
_LAYOUT = f"""
    BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS events (number INTEGER PRIMARY KEY, event TEXT NOT NULL);
    CREATE TABLE IF NOT EXISTS {outputs.TABLE};
    PRAGMA user_version = {FORMAT_VERSION};
    COMMIT
"""
"""It also brings format 1 up to date, which lacks only the table `outputs`. Its events stay as they are."""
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


def _connect(path: Path, *, may_create: bool = True) -> sqlite3.Connection:
    mode = "rwc" if may_create else "rw"
    database = sqlite3.connect(f"{path.absolute().as_uri()}?mode={mode}", isolation_level=None, uri=True)
    # With WAL, NORMAL loses nothing when the process is killed, and spares each event a wait for the disk.
    database.executescript("PRAGMA synchronous = NORMAL; PRAGMA journal_mode = WAL")
    return database


class Journal:
    def __init__(self, folder: Path, redactor: Redactor, *, may_create: bool = True) -> None:
        self.path = folder / FILE_NAME
        self.listeners: list[Listener] = []
        self.on_restored: Callable[[], object] = object
        self.make_room: Callable[[], bool] = bool
        """Called when an event cannot be written. It says whether another try is worth it."""
        self._redactor = redactor
        self._outputs = outputs.Writer(self._write)
        self._has_written = False
        with self._explained():
            self._database = _connect(self.path, may_create=may_create)
            self._version = self._database.execute("PRAGMA user_version").fetchone()[0]
            if self._version > FORMAT_VERSION:
                raise JournalError(f"{self.path} was written by a newer junction; upgrade this one")
            if self._version == 0:
                self._bring_up_to_date()

    def record(self, event: Event, key: str | None = None) -> None:
        """Store the event, and tell the listeners. Both get it redacted."""
        stored = self.redacted(encode(event, time.time(), key))
        try:
            with self._explained():
                self._prepare_to_write()
                # The outputs are written first, so no kill can leave an event without them.
                text = json.dumps(self._outputs.put_aside(stored))
                self._write("INSERT INTO events (event) VALUES (?)", (text,))
        finally:
            # With a full disk, the caller still gets to see how the run ended.
            entry = decode(stored)
            for listener in self.listeners:
                listener(entry)

    def share_with_transcript(self, answer: object, transcript: Path) -> None:
        """Call this before the answer is recorded. If it is very long, the transcript's copy stays the only one."""
        if isinstance(answer, str) and len(answer) >= excerpts.SHORTEST:
            with self._explained():
                self._prepare_to_write()
                excerpt = excerpts.secure(answer, transcript, self.path.parent)
                if excerpt:
                    self._outputs.put_excerpt(answer, excerpt)

    def entries(self, skip: int = 0) -> Iterator[Entry]:
        large = outputs.Reader(self._database, self.path.parent)
        with self._explained():
            for (text,) in self._database.execute("SELECT event FROM events WHERE number > ? ORDER BY number", (skip,)):
                stored = json.loads(text)
                if '_digest"' in text:  # Most events have none, and are spared the search.
                    stored = large.put_back(stored)
                yield decode(stored)

    def ends(self) -> tuple[Entry, Entry] | None:
        """The first entry and the last, without any large output."""
        query = "SELECT event FROM events WHERE number IN (1, (SELECT max(number) FROM events)) ORDER BY number"
        with self._explained():
            found = [decode(json.loads(text)) for (text,) in self._database.execute(query)]
        if not found:
            return None
        return found[0], found[-1]

    def close(self) -> None:
        self._database.close()

    def _prepare_to_write(self) -> None:
        """Not at the opening, so that merely looking at an older run leaves it as it is."""
        if not self._has_written:
            if self._version < FORMAT_VERSION:
                self._bring_up_to_date()
            self._outputs.excerpted = outputs.Reader(self._database, self.path.parent).excerpted()
            self._has_written = True
        if not os.access(self.path, os.F_OK):
            self._restore()

    def _bring_up_to_date(self) -> None:
        self._database.executescript(_LAYOUT)
        self._version = FORMAT_VERSION

    def _write(self, statement: str, values: tuple[Any, ...]) -> None:
        try:
            self._database.execute(statement, values)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorname not in _NO_ROOM or not self.make_room():
                raise
            self._write(statement, values)

    def _restore(self) -> None:
        """A step has deleted the run's folder, as `rm -r .junction` does. The open file still has every event."""
        files.make_folder(self.path.parent)
        # Closing the old one may delete the log that has its name, so the new one gets that name only afterwards.
        copy = self.path.with_suffix(".restored")
        with closing(sqlite3.connect(copy)) as restored:
            self._database.backup(restored)
        self._database.close()
        self._database = _connect(copy.replace(self.path))
        self._outputs.replace_excerpts()
        self.on_restored()

    def redacted(self, fields: Stored) -> Stored:
        """A dummy key can be any word, even an agent's name, so the journal's own names are left alone."""
        redacted = dict(with_each_result(fields, self.redacted))
        for name in fields.keys() & _FOREIGN_FIELDS:
            if name in outputs.DIGEST_FIELDS:
                redacted[name] = self._redactor.lasting_data(fields[name])
            else:
                redacted[name] = self._redactor.data(fields[name])
        return redacted

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError, json.JSONDecodeError, UnicodeDecodeError) as error:
            raise JournalError(f"cannot use the run's journal {self.path}: {error}") from error
