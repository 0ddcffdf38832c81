"""What the hooks of one conversation tell each other, and how often they may wake it."""

import hashlib
import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field

from junction import files

SHORTEST_GAP_SECONDS = 5
MOST_WAKE_UPS = 20
WINDOW_SECONDS = 12 * 3600
"""A conversation is woken at most `MOST_WAKE_UPS` times in this long, unless its user types."""
_STALE_SECONDS = 30 * 86400
_LOCK_SECONDS = 2


@dataclass
class Record:
    alias: str = ""
    key: str = ""
    """The peer's watch key. It is empty while the conversation is on no hub."""
    wait: str = ""
    """The id of the one wait that may wake it."""
    noticed: str = ""
    """The inbox's mark at the last notice."""
    woken_at: list[float] = field(default_factory=list)
    """The latest times since its user last typed."""
    rests_until: float = 0

    @property
    def was_woken(self) -> bool:
        return bool(self.woken_at)

    def is_at_a_limit(self) -> bool:
        return time.time() < self.rests_until

    def end_the_wait(self) -> None:
        self.wait = ""

    def note_typing(self) -> None:
        self.woken_at = []
        self.rests_until = 0

    def note_a_limit(self, rests_until: float) -> None:
        self.rests_until = rests_until
        self.noticed = ""  # The last notice may be what was refused.

    def note_a_notice(self, mark: str, now: float) -> None:
        self.noticed = mark
        self.woken_at = [*self.woken_at, now][-MOST_WAKE_UPS:]

    def may_wake_at(self) -> float:
        times = [self.rests_until]
        if self.woken_at:
            times.append(self.woken_at[-1] + SHORTEST_GAP_SECONDS)
        if len(self.woken_at) >= MOST_WAKE_UPS:
            times.append(self.woken_at[0] + WINDOW_SECONDS)
        return max(times)


class RecordFile:
    def __init__(self, cli: str, url: str, conversation_id: str) -> None:
        name = hashlib.sha256(json.dumps([cli, url, conversation_id]).encode()).hexdigest()[:32]
        self._folder = files.user_state_folder() / "waking"
        self._path = self._folder / f"{name}.json"

    def exists(self) -> bool:
        return self._path.exists()

    def read(self) -> Record:
        with suppress(OSError, ValueError, TypeError):
            return Record(**json.loads(self._path.read_bytes()))
        return Record()

    @contextmanager
    def editing(self) -> Iterator[Record]:
        with files.locked(self._folder / "records", _LOCK_SECONDS):
            record = self.read()
            yield record
            files.replace(self._path, json.dumps(asdict(record)), sync=False)

    def begin_a_wait(self) -> str:
        """Returns its id. Any earlier wait sees that it is over."""
        with self.editing() as record:
            record.wait = os.urandom(8).hex()
        return record.wait

    def delete_stale_others(self) -> None:
        for path in self._folder.glob("*.json"):
            with suppress(OSError):
                if path.stat().st_mtime < time.time() - _STALE_SECONDS:
                    path.unlink()
