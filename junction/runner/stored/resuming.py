"""Going on with a stored run: a resume, an approval, and a restart from `tick`."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

from junction.config.read.problems import shown_path
from junction.errors import UsageError
from junction.journal.entries import Entry, Listener
from junction.journal.events import Approval, Keyed, StepFinished
from junction.journal.history import History
from junction.journal.runs import Runs, StoredRun
from junction.runner import needs, request, run
from junction.runner.request import Request
from junction.runner.safeguards import config_changes, death, recipe_changes
from junction.runner.stored import opened
from junction.runner.world import Answer
from junction.text import listing, printable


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
    reload: bool = False
    retry_failed: bool = False
    accepts_change: Callable[[str, str], bool] = lambda what, change: False
    """Asked with `config` or `recipe` and the change, if that has changed while a task was working."""
    tell: Callable[[str], None] = lambda text: None


def resume(stored: StoredRun, how: Resumption, listener: Listener) -> History:
    opened.refuse_if_open(stored)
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
        if status == "succeeded" and not how.retry_failed:
            how.tell(f"run {stored.id} has succeeded, so there is nothing to resume")
            return history
        restored, revisions = _revised(stored, history, how)
        if how.retry_failed and not revisions:
            return history
        needs.check(restored)
        _confirm(stored, how, "config", config_changes.suspicious_change(stored, history, restored))
        if how.reload:
            _confirm(stored, how, "recipe", recipe_changes.suspicious_change(stored, history, restored))
            recipe_changes.accept(stored)
        if how.verdict:
            approval = Approval(*how.verdict.answer)
            stored.append(approval, key, listeners=[history.apply, listener])
        revisions = [*opened.take_in(stored, history, restored.redactor(), how.tell), *revisions]
        return run.resume(replace(restored, wait=how.wait), stored, lock, history, listener, how.note, revisions)


def clean_up(stored: StoredRun, lock: ExitStack, history: History, warn: Callable[[str], None]) -> None:
    """Run the `always` steps of a run that is being cancelled. Whatever hinders that does not hinder the cancel."""

    def tell_of_failures(entry: Entry) -> None:
        if isinstance(entry.event, StepFinished) and entry.event.result.status == "failed":
            warn(printable(f"{entry.key}: {entry.event.result.error}"))

    try:
        restored = request.restore(history, stored.workspace, None, {})
        if not any(step.always for step in needs.all_steps(restored.recipe)):
            return
        needs.check(restored)
        if config_changes.suspicious_change(stored, history, restored):
            raise UsageError("its config changed while a task was working")
    except UsageError as error:
        warn(f"its `always` steps are not run: {error}")
        return
    run.cancel(restored, stored, lock, history, tell_of_failures)


def _revised(stored: StoredRun, history: History, how: Resumption) -> tuple[Request, list[Keyed]]:
    """What the run goes on with, and the events of a retry and a reload. Nothing is recorded yet."""
    if how.reload:
        from junction.runner.stored import reloading

        restored = request.as_edited(history, stored.workspace, how.config, how.inputs)
        earlier = reloading.earlier_recipe(history, restored)
    else:
        _tell_of_edits(stored, history, how)
        restored = request.restore(history, stored.workspace, how.config, how.inputs)
        earlier = restored.recipe
    revisions = []
    if how.retry_failed:
        from junction.runner.stored import retrying

        revisions = retrying.retry(history, earlier)
        if not revisions:
            how.tell(f"run {stored.id} has no failed item or tolerated failure, so there is nothing to retry")
    if how.reload and (revisions or history.status != "succeeded"):
        revisions += reloading.reload(_foreseen(stored, restored, revisions), earlier, restored)
    return restored, revisions


def _foreseen(stored: StoredRun, restored: Request, revisions: list[Keyed]) -> History:
    """The history as a reload will find it."""
    history = History(stored.entries())
    for event, key in [(restored.run_resumed(stored.id, family=""), None), *revisions]:
        history.apply(Entry(0, key or "", event, {}))
    history.forgive_failures()
    return history


def _tell_of_edits(stored: StoredRun, history: History, how: Resumption) -> None:
    edited = list(map(shown_path, request.edited_files(history, stored.workspace)))
    if edited:
        how.tell(
            f"The run keeps the recipe that it has saved, and not the edits to {listing(edited)}. "
            f"`junction resume {stored.id} --reload` takes those."
        )


def _confirm(stored: StoredRun, how: Resumption, what: str, change: str | None) -> None:
    if change and not how.accepts_change(what, change):
        raise UsageError(f"run {stored.id} is not resumed. If that change is yours, add --accept-config")


def _question(history: History, verdict: Verdict) -> str:
    waiting = [key for key in history.questions if verdict.step in (None, key)]
    if history.status == "succeeded" or not history.questions:
        raise UsageError(f"run {history.start.run} is not waiting for an approval")
    if len(waiting) != 1:
        raise UsageError(f"name the approval with --step: {', '.join(history.questions)}")
    return waiting[0]
