"""`junction steer`: getting a text to the runner of a live run."""

import time

from junction.errors import JunctionError, UsageError
from junction.journal import events, keys
from junction.journal.history import History
from junction.journal.records import without_its_item
from junction.journal.runs import StoredRun
from junction.runner import steering
from junction.text import suggestion

_PATIENCE_SECONDS = 30
_LOOK_SECONDS = 0.02


def check_text(text: str) -> None:
    if not text.strip():
        raise UsageError("the text is empty")
    if len(text) > steering.LONGEST:
        raise UsageError(
            f"the text is over the limit of {steering.LONGEST:,} characters; put it in a file, and name that"
        )


def steer(stored: StoredRun, text: str, step: str | None) -> list[str]:
    """Returns the keys of the tasks under way that get it."""
    check_text(text)
    history = stored.history()
    if history.status != "running":
        raise _not_live(stored, history.status)
    if step is not None:
        _check_step(step, history)
    path = steering.leave(stored, text, step)
    try:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while path.exists() and stored.is_live():
            if time.monotonic() > deadline:
                raise JunctionError(f"run {stored.id} has not taken the text within {_PATIENCE_SECONDS} s")
            time.sleep(_LOOK_SECONDS)
        if path.exists():
            raise _not_live(stored, stored.history().status)
    finally:
        path.unlink(missing_ok=True)
    return _addressees(stored)


def _addressees(stored: StoredRun) -> list[str]:
    """At the moment when the last steering was recorded."""
    history = History()
    addressees = []
    for entry in stored.entries():
        history.apply(entry)
        if isinstance(entry.event, events.Steered):
            addressees = [key for key in history.unfinished_tasks() if history.steering[-1].is_for(key)]
    return addressees


def _check_step(step: str, history: History) -> None:
    known = dict.fromkeys(history.steps)
    for key in history.tasks:
        known |= dict.fromkeys(map(keys.shown, keys.all_around(key)))
    whole_step = without_its_item(step)
    if whole_step not in known:
        raise UsageError(f"run {history.start.run} has no step or task `{step}`{suggestion(step, known)}")
    record = history.steps.get(whole_step)
    has_ended = record is not None and record.result.status in ("succeeded", "failed")
    if has_ended and not any(keys.is_named_by(key, whole_step) for key in history.tasks):
        raise UsageError(f"step `{whole_step}` has ended and had no task, so there is no agent to steer")


def _not_live(stored: StoredRun, status: str) -> UsageError:
    if status in ("succeeded", "cancelled"):
        return UsageError(f"run {stored.id} has ended ({status}), so no agent is left to steer")
    return UsageError(f"run {stored.id} is not running ({status}); use `junction resume {stored.id} --note TEXT`")
