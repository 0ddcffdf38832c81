"""What every store of conversations gives, and the reading of lines that they share."""

import json
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from junction.agents import events
from junction.agents.records import Deed
from junction.agents.tools import WRONG_SHAPE, Json

BUFFER_BYTES = 2**18
DAMAGE = (*WRONG_SHAPE, RecursionError)
_MOST_STRANGE_LINES = 5
_MOST_STRANGE_SHARE = 0.2
_ID = re.compile(r"\w[\w-]*")

Told = Deed | events.Steered | events.Erred
"""The records of a transcript, in which the user's words are `Steered`. `Erred` is an error of the model's API."""
Entry = tuple[float, Told]
"""With its time, which is 0 if that is not stored."""


class Stored(NamedTuple):
    """A conversation."""

    store: "Store"
    id: str
    path: Path
    updated: float
    is_of_a_run: bool = False
    """If that is known without reading it."""

    @property
    def name(self) -> str:
        return f"{self.store.CLI}/{self.id}"


class Tally:
    """Of the lines of a conversation."""

    def __init__(self) -> None:
        self.understood = 0
        self.damaged = 0
        self.strange = 0
        """Those of the damaged that are whole, but have an unknown shape."""

    @property
    def shows_another_format(self) -> bool:
        return self.strange > max(_MOST_STRANGE_LINES, self.understood * _MOST_STRANGE_SHARE)


class Store(ABC):
    CLI: str
    TITLE: str
    GOES_ON_BY_ITSELF = False
    """After a limit, if the conversation is still open."""

    def __init__(self, home: Path) -> None:
        self.home = home

    @abstractmethod
    def find(self, folder: Path) -> Iterable[Stored]:
        """The conversations in that folder, in any order, and none of a sub-agent. It reads no more than their ends."""

    @abstractmethod
    def entries(self, stored: Stored, tally: Tally, *, heeds_rewinds: bool) -> Iterator[Entry]:
        """Without `heeds_rewinds` the first one comes at once, but may be one that a rewind has removed."""

    def get(self, conversation: str, folder: Path) -> Stored | None:
        fitting = [stored for stored in self.find(folder) if stored.id == conversation]
        return max(fitting, key=lambda stored: stored.updated, default=None)

    def is_elsewhere(self, stored: Stored, folder: Path) -> bool:
        """Whether it belongs to another folder after all, if only reading it shows that."""
        return False

    def state_of(self, stored: Stored, folder: Path) -> str | None:
        """`busy` or `idle` if it is open, `unsure` if the CLI is open in the folder, and None if it is closed."""
        import psutil

        for process in psutil.process_iter():
            with suppress(psutil.Error):
                programs = [Path(word).stem for word in process.cmdline()[:2]]
                if self.CLI in programs and process.cwd() == str(folder):
                    return "unsure"
        return None


def is_an_id(text: str) -> bool:
    """It goes into a command line."""
    return _ID.fullmatch(text) is not None


def files_in(folder: str | Path, suffix: str = ".jsonl") -> Iterator[tuple[str, float]]:
    """The path of each, and when it was last written. Without `pathlib`, which is slow over thousands."""
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            with suppress(OSError):
                if entry.name.endswith(suffix) and entry.is_file():
                    yield entry.path, entry.stat().st_mtime


def parser(shape: Any = dict) -> Callable[[bytes | str], Json]:
    """With a TypedDict for a shape, all other keys are passed over without being built. It raises ValueError."""
    decode = msgspec.json.Decoder(shape).decode

    def parse(line: bytes | str) -> Json:
        try:
            fields: Json = decode(line)
        except (msgspec.DecodeError, UnicodeError):
            # JavaScript cuts a text in the middle of a character, which only this parser takes.
            if isinstance(line, bytes):
                line = line.decode(errors="replace")
            fields = json.loads(line)
        if not isinstance(fields, dict):
            raise ValueError("not an object")
        return fields

    return parse


def lines_of(path: Path) -> Iterator[tuple[int, bytes]]:
    """Each with its offset."""
    offset = 0
    with path.open("rb", buffering=BUFFER_BYTES) as file:
        for line in file:
            if not line.isspace():
                yield offset, line
            offset += len(line)


def outside(spans: list[tuple[int, int]], lines: Iterator[tuple[int, bytes]]) -> Iterator[bytes]:
    """The lines that are in none of these spans of offsets."""
    ahead = sorted(spans, reverse=True)
    for offset, line in lines:
        while ahead and ahead[-1][1] <= offset:
            ahead.pop()
        if not ahead or offset < ahead[-1][0]:
            yield line


def read_each(
    lines: Iterable[bytes], parse: Callable[[bytes], Json], read: Callable[[Json], Iterable[Told]], tally: Tally
) -> Iterator[Entry]:
    """`read` takes the shape of a line for granted. One that has another is counted as damaged."""
    moment = 0.0
    for line in lines:
        fields = None
        try:
            fields = parse(line)
            told = list(read(fields))
        except DAMAGE:
            tally.damaged += 1
            tally.strange += fields is not None
            continue
        tally.understood += 1
        if told:
            moment = _seconds(fields.get("timestamp")) or moment
        for record in told:
            yield moment, record


def report(text: str) -> Iterator[Told]:
    """Of a sub-agent that has worked in the background."""
    yield events.ToolCalled("report", "a sub-agent", "delegate", "to a sub-agent", {})
    yield events.ToolReturned("report", text, has_failed=False)


def _seconds(iso_time: Any) -> float:
    try:
        return datetime.fromisoformat(iso_time).timestamp()
    except (TypeError, ValueError, OverflowError):
        return 0
