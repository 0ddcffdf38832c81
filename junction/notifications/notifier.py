"""Sending a run's notices while it works. Whatever goes wrong here is only a warning."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from junction.config.settings import Settings
from junction.failover.candidates import Candidates
from junction.journal import events
from junction.journal.database import Journal, JournalError
from junction.journal.entries import Entry, decode, encode
from junction.journal.history import History
from junction.notifications import sending
from junction.notifications.notices import Notice, Notices
from junction.process.signals import on_stop

_CHECK_SECONDS = 5
"""How long the start of a run waits for the checks. A slower one goes on beside the work."""
_TURN_SECONDS = 3
"""How long a notice waits for the one before it. So they come in order, and one that hangs loses no other."""
_CLOSING_SECONDS = 10

_Job = Callable[[], Coroutine[Any, Any, str | None]]


class Notifier:
    def __init__(self, settings: Settings, workspace: Path, history: History, agents: Candidates) -> None:
        self._settings = settings
        self._history = history
        self._agents = agents
        self._journal: Journal | None = None
        self._recipients = {sending.name_of(number, entry): entry for number, entry in enumerate(settings.notify, 1)}
        self.notices = Notices(history, workspace, settings.config_path, self._earliest_reset)
        self._under_way: dict[asyncio.Task[None], str] = {}
        """Each job, with the words that open a warning about it."""
        self._latest: dict[str, asyncio.Task[None]] = {}

    @property
    def is_listening(self) -> bool:
        return self._journal is not None

    def listen_to(self, journal: Journal) -> None:
        """Tell of its events from now on, and warn there."""
        if self._recipients:
            self._journal = journal
            journal.listeners.append(self._listen)

    async def check(self) -> None:
        """Warn of each entry that cannot work, while the user may still be looking."""
        if not self.is_listening:
            return
        for name, recipient in self._recipients.items():
            self._begin(name, f"{name} cannot be told", partial(sending.check, recipient, self._agents.secrets))
        await asyncio.wait(self._under_way, timeout=_CHECK_SECONDS)

    def tell(self, notice: Notice) -> None:
        for name, recipient in self._recipients.items():
            if notice.event in recipient.events:
                job = partial(sending.send, recipient, notice, self._agents.secrets)
                self._begin(name, f"{name} was not told `{notice.event}`", job)

    async def close(self) -> None:
        """Give what is under way a last while, or until a signal comes, and leave nothing of it running."""
        if not self._under_way:
            return
        waiting = asyncio.create_task(asyncio.wait(list(self._under_way), timeout=_CLOSING_SECONDS))
        on_stop(waiting.cancel)
        await asyncio.wait([waiting])
        for task, opening in self._under_way.items():
            if task.cancel():
                self._warn(f"{opening}: it had not finished when the run ended, and was stopped")
        await asyncio.gather(*self._under_way, return_exceptions=True)

    def _listen(self, entry: Entry) -> None:
        notice = self.notices.of(entry)
        if notice:
            self.tell(notice)

    def _begin(self, name: str, opening: str, job: _Job) -> None:
        task = asyncio.create_task(self._do(job, opening, after=self._latest.get(name)))
        self._latest[name] = task
        self._under_way[task] = opening
        task.add_done_callback(self._under_way.pop)

    async def _do(self, job: _Job, opening: str, after: asyncio.Task[None] | None) -> None:
        if after:
            await asyncio.wait([after], timeout=_TURN_SECONDS)
        trouble = await job()
        if trouble:
            self._warn(f"{opening}: {trouble}")

    def _warn(self, text: str) -> None:
        if self._journal is None:
            return
        warning = events.Warning(text)
        if self._history.status == "running":
            with suppress(JournalError):
                self._journal.record(warning)
            return
        # A run's status is read from its last event, so one that comes after the end is shown and not stored.
        entry = decode(encode(warning, time.time(), None))
        for listener in self._journal.listeners:
            listener(entry)

    def _earliest_reset(self) -> float | None:
        awaited = [agent for agent in self._settings.agents if agent.name in self._history.agents_awaited]
        return min((rest.until for rest in self._agents.rests(awaited).values()), default=None)
