"""An attempt's transcript on disk: one JSON record a line, each written at once, so that a kill loses none."""

import json
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from junction import files
from junction.agents import events, records
from junction.agents.records import Record
from junction.errors import JunctionError
from junction.redaction import Redactor

FORMAT_VERSION = 1
LONGEST_TEXT = 2**20
MOST_PRINTED = 16 * 2**20
"""Of a `run` agent, which may print for hours."""


class Transcript:
    def __init__(self, path: Path, redactor: Redactor, *, goes_on: bool = False) -> None:
        """If it `goes_on`, what the file holds is kept."""
        self.failure: str | None = None
        """Why the file ends early. The agent's work is worth more than its record, and goes on."""
        self._path = path
        self._redactor = redactor
        self._file: BinaryIO | None = None
        self._printed = 0
        self._goes_on = goes_on

    def write(self, record: Record) -> Record | None:
        """Returns the record as it is stored. None if there is no room for more of its kind."""
        if isinstance(record, events.Printed):
            if self._printed > MOST_PRINTED:
                return None
            self._printed += len(record.text)
            if self._printed > MOST_PRINTED:
                record = record._replace(text=f"{record.text}\n[What it printed after this is not recorded.]\n")
        record = records.shortened(records.redacted(record, self._redactor), LONGEST_TEXT)
        if self.failure is None:
            self._append(json.dumps({"time": time.time(), **records.encode(record)}) + "\n")
        return record

    def close(self) -> None:
        if self._file:
            with suppress(OSError):
                self._file.close()

    def _open(self) -> BinaryIO:
        if not self._goes_on:
            return self._path.open("wb")
        file = self._path.open("ab")
        file.write(b"\n")  # A kill may have cut its last line short.
        return file

    def _append(self, line: str) -> None:
        try:
            if self._file is None:
                files.make_folder(self._path.parent)
                self._file = self._open()
            self._file.write(line.encode())
            self._file.flush()
        except OSError as error:
            self.failure = f"the transcript {self._path} is not whole: {error.strerror}"


class Reader:
    """It can follow a transcript that is still being written."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._position = 0

    def records(self, until: float = float("inf")) -> Iterator[Record]:
        """Those that are new since the last call, up to a time. A transcript that has been deleted has none."""
        with suppress(FileNotFoundError), self._path.open("rb") as file:
            file.seek(self._position)
            for line in file:
                if not line.endswith(b"\n"):
                    return  # It is being written, or a kill has cut it short.
                moment, record = self._parse(line)
                if moment > until:
                    return
                self._position += len(line)
                if record is not None:
                    yield record

    def _parse(self, line: bytes) -> tuple[float, Record | None]:
        try:
            stored = json.loads(line)
            moment = float(stored["time"])
            record = records.decode(stored)
        except (ValueError, TypeError, KeyError):
            return 0, None  # One damaged line must not cost a successor all the others.
        if isinstance(record, records.Began) and record.version > FORMAT_VERSION:
            raise JunctionError(f"{self._path} was written by a newer junction; upgrade this one")
        return moment, record
