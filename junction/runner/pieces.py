"""Doing a piece of work once: its result goes into the journal, and a resume takes it from there."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from junction import durations
from junction.errors import JunctionError
from junction.hub.errors import HubUnreachable, StoreDown
from junction.journal import events, keys
from junction.journal.results import Fatal, Result, failed
from junction.runner import waiting
from junction.runner.scope import Scope

Perform = Callable[[Scope], Awaitable[Result]]


async def run_piece(scope: Scope, perform: Perform, item: Any = events.NO_ITEM) -> Result:
    """For an item, a round, or one of a step's several tasks."""
    if result := recall(scope):
        return result
    result = _redacted(scope, await settled(perform(scope)))
    scope.record(events.PieceFinished(_failed_at_a_limit(scope, result) or result, item))
    return result


def finish_step(scope: Scope, result: Result, *, tolerated: bool) -> Result:
    """Returns the result as it is recorded, which is what a resume would find."""
    result = _redacted(scope, result)
    if failure := _failed_at_a_limit(scope, result):
        scope.record(events.StepFinished(scope.label, failure, tolerated=False))
    else:
        scope.record(events.StepFinished(scope.label, result, tolerated))
    return result


def recall(scope: Scope) -> Result | None:
    """How this work ended before a resume, if it did. The steps inside it become visible as they were."""
    finished = scope.history.finished
    if scope.key not in finished:
        return None
    recall_inner_steps(scope)
    return finished[scope.key].result


def recall_inner_steps(scope: Scope) -> None:
    if not scope.has_steps_inside:
        return
    for key, inner in scope.history.finished.items():
        if inner.step and keys.is_inside(key, scope.key):
            step_id = inner.step.removeprefix(scope.label_prefix)
            if step_id in scope.steps:
                scope.steps[step_id] = vars(inner.result)


async def settled(work: Awaitable[Result]) -> Result:
    """The work's result, with a fault of the recipe's turned into a failure."""
    try:
        return await work
    except (Fatal, HubUnreachable, StoreDown):
        raise
    except JunctionError as error:
        return failed(str(error))


async def within(seconds: float | None, work: Awaitable[Result]) -> Result:
    if seconds is None:
        return await work
    try:
        async with waiting.timeout(seconds):
            return await work
    except TimeoutError:
        return failed(f"timed out after {durations.spell(seconds or 0)}")


def _redacted(scope: Scope, result: Result) -> Result:
    redacted = Result(**scope.journal.redacted(vars(result)))
    if (redacted.output, redacted.results) != (result.output, result.results):
        scope.remark_on_redaction()
    return redacted


def _failed_at_a_limit(scope: Scope, result: Result) -> Result | None:
    """At a limit the work stops as if it parked, so that nothing tolerates or retries it. But it has failed."""
    if result.status == "parked" and scope.history.limit_reached:
        return replace(result, status="failed")
    return None
