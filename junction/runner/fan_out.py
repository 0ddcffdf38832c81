"""Doing the same for each of many items, several at once."""

import asyncio
from dataclasses import replace
from typing import Any

from junction.journal import events
from junction.journal.results import Result
from junction.journal.runs import digest
from junction.runner.pieces import Perform, run_piece
from junction.runner.scope import Scope
from junction.templates import to_json
from junction.text import count, one_line

_ERRORS_QUOTED = 3
_ROW_FIELDS = ("status", "output", "error", "agent", "changes")
_FIELDS_OF_A_BRANCH = ("branch", "work")


async def fan_out(scope: Scope, items: list[Any], name: str, at_once: int, perform: Perform) -> Result:
    """Each item's work sees it under `name`. The output is the list of outputs."""
    history = scope.history
    scope.record(events.Listed([digest(to_json(item)) for item in items]))
    done = sum(f"{scope.key}[{index + 1}]" in history.finished for index in range(len(items)))
    scope.record(events.FanOut(scope.label, len(items), done))
    results = [Result("pending")] * len(items)
    queue = iter(enumerate(items))
    items_scope = replace(scope, has_steps_inside=False)  # An item's steps are its own.
    parked: list[Result] = []
    stops: list[Result] = []

    async def drain() -> None:
        for index, item in queue:
            results[index] = await run_piece(items_scope.part(f"[{index + 1}]", **{name: item}), perform, item)
            if results[index].stops:
                stops.append(results[index])
            if results[index].status == "parked":
                parked.append(results[index])
            # With no agent left, the other items would only park too. One that waits for a person holds up none.
            if stops or (parked and (history.agents_awaited or history.limit_reached)):
                return

    async with asyncio.TaskGroup() as group:
        for _ in range(min(at_once, len(items))):
            group.create_task(drain())

    rows = [_row(item, result) for item, result in zip(items, results, strict=True)]
    whole = Result("succeeded", [result.output for result in results], results=rows)
    if parked:
        return replace(whole, status="parked", error=parked[0].error)
    if stops:
        whole = replace(whole, output=stops[0].output, stops=True)
    errors = _errors(rows, scope)
    if not errors:
        return whole
    error = f"{len(errors):,} of {count(len(items), name)} failed: {'; '.join(errors[:_ERRORS_QUOTED])}"
    if scope.tolerates_failure and len(errors) < len(items):
        return replace(whole, error=error)
    is_final = all(result.is_final for result in results if not result.ok)
    return replace(whole, status="failed", error=error, is_final=is_final or None)


def _row(item: Any, result: Result) -> dict[str, Any]:
    fields: tuple[str, ...] = _ROW_FIELDS
    if result.work is not None:
        fields += _FIELDS_OF_A_BRANCH
    return {"item": item} | {name: getattr(result, name) for name in fields}


def _errors(rows: list[dict[str, Any]], scope: Scope) -> list[str]:
    errors = []
    for number, row in enumerate(rows, 1):
        if row["status"] == "failed":
            item = one_line(str(scope.redactor.data(row["item"])), 40)
            errors.append(f"[{number}] {item}: {one_line(row['error'], 300)}")
    return errors
