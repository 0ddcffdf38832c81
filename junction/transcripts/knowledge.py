"""All that the agents at one task have learnt, from its first attempt on."""

from collections.abc import Callable, Iterator
from pathlib import Path

from junction.agents.driver import TranscriptCopy
from junction.agents.records import Began, Record
from junction.transcripts import copy
from junction.transcripts.digest import Digest
from junction.transcripts.store import FORMAT_VERSION, Reader


class Knowledge:
    def __init__(self, transcripts: Callable[[], list[Path]], new_folder: Callable[[], Path]) -> None:
        """`transcripts` gives those that there are so far, and `new_folder` a place for a copy of them."""
        self.digest = Digest()
        self.is_empty = True
        self._transcripts = transcripts
        self._new_folder = new_folder
        self._copy = copy.Copy(new_folder)

    def recall(self) -> None:
        """Read the transcripts from before a resume, or from earlier rounds."""
        for record in self._stored_records():
            self.add(record)

    def add(self, record: Record) -> None:
        self.is_empty = False
        self.digest.add(record)
        self._copy.add(record)

    def copy(self) -> TranscriptCopy | None:
        """None if there is nothing to copy, or no room for it."""
        if self.is_empty:
            return None
        path = self._copy.give()
        if path is None:
            self._copy.close()
            self._copy = copy.Copy(self._new_folder)
            for record in self._stored_records():
                self._copy.add(record)
            path = self._copy.give()
        if path is None:
            return None
        return TranscriptCopy(path, lambda: copy.as_text(self._stored_records()))

    def close(self) -> None:
        self._copy.close()

    def _stored_records(self) -> Iterator[Record]:
        for path in self._transcripts():
            for number, record in enumerate(Reader(path).records()):
                if number == 0 and not isinstance(record, Began):  # Its first line is damaged.
                    yield Began("an agent", FORMAT_VERSION)
                yield record
