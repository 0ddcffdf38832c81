"""What the user says to a run's agents while they work. `junction steer` leaves it in a file for the runner."""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path

from junction import files
from junction.journal import events
from junction.journal.database import Journal, JournalError
from junction.journal.history import History
from junction.journal.runs import StoredRun
from junction.text import one_line

LONGEST = 8000
"""Claude Code would cut what a hook prints beyond about this."""
_LOOK_SECONDS = 0.1


def leave(stored: StoredRun, text: str, step: str | None) -> Path:
    """For the live runner. The file is gone once the text is in the journal."""
    path = files.make_folder(stored.steering) / f"{time.time_ns()}.json"
    files.replace(path, json.dumps({"text": text, "step": step}), sync=False)
    return path


class Steering:
    def __init__(self, stored: StoredRun, journal: Journal, history: History) -> None:
        self._folder = stored.steering
        self._journal = journal
        self._history = history
        self._arrival = asyncio.Event()

    async def watch(self) -> None:
        while True:
            await asyncio.sleep(_LOOK_SECONDS)
            for path in sorted(self._folder.glob("[0-9]*.json")):
                with suppress(OSError, ValueError, KeyError, TypeError):
                    left = json.loads(path.read_bytes())
                    self.record(str(left["text"]), left["step"])
                path.unlink(missing_ok=True)

    def record(self, text: str, step: str | None = None) -> None:
        """Without a step, it is for the steps of the tasks that are under way."""
        tasks = []
        if step is None:
            tasks = self._history.unfinished_tasks()
        self._journal.record(events.Steered(text, tasks, step))
        self._arrival.set()
        self._arrival = asyncio.Event()

    def remark_on_what_is_left(self) -> None:
        """For a run that cannot be resumed."""
        for said in self._history.steering:
            if not said.has_reached_an_agent:
                remark = f"this steering has reached no agent: {one_line(said.text, 100)}"
                with suppress(JournalError):
                    self._journal.record(events.Warning(remark, about_work=True))

    def texts(self, rounds: list[str]) -> list[str]:
        """All that is meant for the task with these keys, oldest first."""
        return [said.text for said in self._history.steering if any(map(said.is_for, rounds))]

    async def from_now_on(self, rounds: list[str], known: int) -> AsyncIterator[str]:
        while True:
            arrival = self._arrival
            for text in self.texts(rounds)[known:]:
                known += 1
                yield text
            await arrival.wait()
