"""Going on with a stored run: a resume, an approval, and a restart from `tick`."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from junction.errors import UsageError
from junction.journal.entries import Listener
from junction.journal.events import Approval
from junction.journal.history import History
from junction.journal.runs import Runs, StoredRun
from junction.runner import needs, request, run
from junction.runner.safeguards import config_changes, death
from junction.runner.world import Answer


@dataclass(frozen=True)
class Verdict:
    answer: Answer
    step: str | None


@dataclass(frozen=True)
class Resumption:
    config: Path | None = None
    inputs: dict[str, str] = field(default_factory=dict)
    verdict: Verdict | None = None
    note: str | None = None
    """For the agents, as `junction steer` would say it."""
    unattended: bool = False
    wait: bool | None = None
    """As in `Request`."""
    accepts_config: Callable[[str], bool] = lambda change: False
    """Asked with the change, if the config has changed while a task was working."""


def resume(stored: StoredRun, how: Resumption, listener: Listener) -> History:
    with stored.lock() as lock:
        death.tidy(stored)
        death.tidy_all(Runs(stored.workspace))
        history = History(stored.entries())
        status = history.status
        # Only a person may have an interrupted command run again.
        if status == "cancelled" or (how.unattended and status != "parked"):
            raise UsageError(f"run {stored.id} is {status}, and is not resumed")
        key = None
        if how.verdict:
            key = _question(history, how.verdict)
            how.verdict.answer.check(history.choices[key])
        if status == "succeeded":
            return history
        restored = request.restore(history, stored.workspace, how.config, how.inputs)
        needs.check(restored)
        change = config_changes.suspicious_change(stored, history, restored)
        if change and not how.accepts_config(change):
            raise UsageError(f"run {stored.id} is not resumed. If that change is yours, add --accept-config")
        if how.verdict:
            approval = Approval(*how.verdict.answer)
            stored.append(approval, key, listeners=[history.apply, listener])
        return run.resume(replace(restored, wait=how.wait), stored, lock, history, listener, how.note)


def _question(history: History, verdict: Verdict) -> str:
    waiting = [key for key in history.questions if verdict.step in (None, key)]
    if history.status == "succeeded" or not history.questions:
        raise UsageError(f"run {history.start.run} is not waiting for an approval")
    if len(waiting) != 1:
        raise UsageError(f"name the approval with --step: {', '.join(history.questions)}")
    return waiting[0]
