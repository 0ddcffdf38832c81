"""Putting a recipe's `limits` into force."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace

from junction import agents, durations
from junction.config.recipe import Recipe
from junction.journal.database import JournalError
from junction.journal.results import Result, failed
from junction.process import clock
from junction.runner.budget import Budget, Budgets
from junction.runner.scope import Scope

_HEARTBEAT_SECONDS = 10
"""The most that a kill can take off the time that counts against `timeout`."""

Work = Callable[[Scope], Awaitable[Result]]


async def under_limits(recipe: Recipe, scope: Scope, work: Work) -> Result:
    limits: dict[str, float] = {}
    for name, limit in (entry for given in recipe.limits for entry in given.items()):
        read = {"timeout": scope.seconds, "max_wait": scope.seconds, "max_cost_usd": scope.amount}
        limits[name] = min(read.get(name, scope.whole_number)(name, limit) or 0, limits.get(name, math.inf))
    if "max_cost_usd" in limits:
        known = scope.run.staff.tracker.settings.agents
        silent = ", ".join(agent.name for agent in known if agent.kind and agent.kind not in agents.REPORT_COST)
        unknown = silent or "an attempt that is cut short"
        scope.emit("warning", text=f"the cost of {unknown} is unknown, and cannot count against limits.max_cost_usd")
    scope = replace(scope, budgets=Budgets((*scope.budgets.all, Budget(limits, scope.run.history.recipes[scope.key]))))
    return await (_timed(limits["timeout"], scope, work) if "timeout" in limits else work(scope))


async def _timed(limit: float, scope: Scope, work: Work) -> Result:
    noted = clock.now()

    def note_time() -> None:
        nonlocal noted
        before, noted = noted, clock.now()
        with suppress(JournalError):
            scope.emit("time_used", seconds=noted - before)

    async def keep_noting() -> None:
        while True:
            await asyncio.sleep(_HEARTBEAT_SECONDS)
            note_time()

    if (left := limit - scope.run.history.time_used[scope.key]) > 0:
        noting = asyncio.create_task(keep_noting())
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(left):
                    return await work(scope)
        finally:
            noting.cancel()
            note_time()
    return failed(f"limits.timeout ({durations.spell(limit)}) is reached")
