"""The tasks whose conversations the user has opened while their run was stopped, and what they said and did there.

It is taken in when the run is resumed, so nothing is lost if `junction open` is killed.
"""

import json
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from junction import files
from junction.errors import JunctionError, UsageError
from junction.journal import events, keys
from junction.journal.history import History
from junction.journal.records import AttemptRecord
from junction.journal.runs import StoredRun
from junction.process import system
from junction.redaction import Redactor
from junction.runner import steering

_INTRODUCTION = "While the run was stopped, the user opened {agent}'s conversation on this task, and said this there."
_ROOM_FOR_THE_INTRODUCTION = 400


def note(stored: StoredRun, attempt: AttemptRecord, home: Path, pid: int) -> None:
    """The CLI with that process id has the attempt's conversation open. `home` is that of its store."""
    assert attempt.conversation is not None
    visits = _visits(stored)
    visit = visits.setdefault(attempt.conversation.id, {"since": time.time(), "home": str(home)})
    visit.update(pid=pid, alive_at=time.time())
    files.replace(_file(stored), json.dumps(visits))


def refuse_if_open(stored: StoredRun) -> None:
    """The CLI may have outlived `junction open`, and so the run's lock."""
    for visit in _visits(stored).values():
        if system.still_running(visit["pid"], visit["alive_at"]):
            raise UsageError(f"a task of run {stored.id} is open in its CLI (process {visit['pid']}); close that first")


def take_in(stored: StoredRun, history: History, redactor: Redactor, tell: Callable[[str], None]) -> list[events.Keyed]:
    """Add what was done to each task's transcript. Returns the user's words, as steering for those tasks."""
    visits = _visits(stored)
    attempts = reversed(history.attempts_at(list(history.tasks)))
    said: list[events.Keyed] = []
    for attempt in attempts:
        visit = attempt.conversation and visits.pop(attempt.conversation.id, None)
        if not visit:
            continue
        try:
            words = _read(stored, attempt, visit, redactor)
        except (JunctionError, OSError) as error:
            tell(f"what you said to {attempt.agent} in `junction open` is not passed on: {error}")
            continue
        if words and history.tasks[attempt.key].accepted is None:
            text = f"{_INTRODUCTION.format(agent=attempt.agent)} What it has done since is in place.\n\n{words}"
            said.append((events.Steered(text, [], keys.shown(keys.without_rounds(attempt.key))), None))
    _file(stored).unlink(missing_ok=True)
    return said


def _read(stored: StoredRun, attempt: AttemptRecord, visit: dict[str, Any], redactor: Redactor) -> str:
    from junction.agents.events import Erred, Steered
    from junction.conversations import stores
    from junction.conversations.secrets import Scrubber
    from junction.conversations.stores.store import Tally
    from junction.transcripts.handover.words import Words
    from junction.transcripts.store import Transcript

    assert attempt.conversation is not None and attempt.transcript is not None
    store = stores.store_at(attempt.cli or "", Path(visit["home"]))
    conversation = store.get(attempt.conversation.id, Path(attempt.conversation.folder))
    if conversation is None:
        raise JunctionError(f"{store.TITLE} no longer has that conversation")
    words = Words()
    scrubber = Scrubber(redactor)
    with closing(Transcript(stored.transcripts / attempt.transcript, redactor, goes_on=True)) as transcript:
        for moment, told in store.entries(conversation, Tally(), heeds_rewinds=True):
            if moment < visit["since"] or isinstance(told, Erred):
                continue
            record = scrubber.record(told)
            transcript.write(record)
            if isinstance(record, Steered):
                words.add(record.text, turn=1)
    return words.within(steering.LONGEST - _ROOM_FOR_THE_INTRODUCTION, after_turn=0)


def _visits(stored: StoredRun) -> dict[str, dict[str, Any]]:
    """By the id of the conversation."""
    with suppress(FileNotFoundError, ValueError):
        return dict(json.loads(_file(stored).read_bytes()))
    return {}


def _file(stored: StoredRun) -> Path:
    return stored.folder / "opened.json"
