"""An agent's very long answer is on the disk already, in its transcript. The journal notes only where."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from junction import files

SHORTEST = 2**18
"""In characters. Below this, a second copy costs less than the wait for the disk."""
_FOLDER = "answers"
"""It has hard links to the transcripts, so that deleting those loses no answer."""


class Excerpt(NamedTuple):
    file: str
    positions: list[int]
    """Of the lines whose `text` makes up the answer."""
    length: int

    def read(self, run_folder: Path) -> str:
        pieces = []
        with (run_folder / _FOLDER / self.file).open("rb") as file:
            for position in self.positions:
                file.seek(position)
                pieces.append(_text_of(file.readline()))
        return "".join(pieces)[: self.length]


def secure(answer: str, transcript: Path, run_folder: Path) -> Excerpt | None:
    """None unless the transcript holds the whole answer, and will still do so after a power cut."""
    with suppress(OSError, ValueError):
        positions = _positions(answer, transcript)
        if positions:
            link = files.make_folder(run_folder / _FOLDER) / transcript.name
            link.hardlink_to(transcript)
            with link.open("ab") as file:
                os.fsync(file)
            return Excerpt(link.name, positions, len(answer))
    return None


def _positions(answer: str, transcript: Path) -> list[int]:
    """A CLI says its answer in one record, and a program prints it in many."""
    positions = []
    found = 0
    with transcript.open("rb") as file:
        for line in file:
            position = file.tell() - len(line)
            piece = _text_of(line)
            if piece.startswith(answer):
                return [position]
            piece = piece[: len(answer) - found]
            if piece and answer.startswith(piece, found):
                positions.append(position)
                found += len(piece)
    if found < len(answer):
        return []
    return positions


def _text_of(line: bytes) -> str:
    match json.loads(line):
        case {"text": str(text)}:
            return text
    return ""
