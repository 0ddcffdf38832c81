"""Doing the same for each of many items, several at once."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from junction.journal.results import Result
from junction.runner.scope import Scope, piece
from junction.text import count, one_line

_ERRORS_QUOTED = 3
_ROW_FIELDS = ("status", "output", "error", "agent", "changes")


async def fan_out(
    scope: Scope, items: list[Any], name: str, at_once: int, work: Callable[[Scope], Awaitable[Result]]
) -> Result:
    """Each item's work sees it under `name`. The output is the list of outputs."""
    done = sum(f"{scope.key}[{number + 1}]" in scope.run.history.finished for number in range(len(items)))
    scope.emit("fan_out", step=scope.label, total=len(items), done=done)
    results = [Result("pending")] * len(items)
    queue = iter(enumerate(items))
    items_scope = replace(scope, has_steps_inside=False)  # An item's steps are its own.
    parked: list[Result] = []

    async def drain() -> None:
        for index, item in queue:
            results[index] = await piece(items_scope.part(f"[{index + 1}]", **{name: item}), work, item=item)
            if results[index].status == "parked":
                parked.append(results[index])
            # With no agent left, the other items would only park too. One that waits for a person holds up none.
            if parked and (scope.run.history.agents_awaited or scope.run.history.limit_reached):
                return

    async with asyncio.TaskGroup() as group:
        for _ in range(min(at_once, len(items))):
            group.create_task(drain())

    rows = [
        {"item": item, **{name: getattr(result, name) for name in _ROW_FIELDS}}
        for item, result in zip(items, results, strict=True)
    ]
    status, error = "succeeded", None
    if parked:
        status, error = "parked", parked[0].error
    elif errors := [
        f"[{n}] {one_line(str(scope.run.redactor.data(row['item'])), 40)}: {one_line(row['error'], 300)}"
        for n, row in enumerate(rows, 1)
        if row["status"] == "failed"
    ]:
        error = f"{len(errors):,} of {count(len(items), name)} failed: {'; '.join(errors[:_ERRORS_QUOTED])}"
        status = "succeeded" if scope.tolerates_failure and len(errors) < len(items) else "failed"
    is_final = status == "failed" and all(result.is_final for result in results if not result.ok)
    return Result(status, [result.output for result in results], error=error, results=rows, is_final=is_final or None)
