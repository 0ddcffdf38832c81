"""Putting a recipe's `limits` into force."""

import asyncio
import math
from contextlib import suppress
from dataclasses import replace

from junction import durations
from junction.agents import driver_for
from junction.config.recipe import Number, Recipe
from junction.journal import events
from junction.journal.database import JournalError
from junction.journal.results import Result, failed
from junction.runner import waiting
from junction.runner.budget import Budget
from junction.runner.pieces import Perform
from junction.runner.scope import Scope

_HEARTBEAT_SECONDS = 10
"""The most that a kill can take off the time that counts against `timeout`."""


async def under_limits(recipe: Recipe, scope: Scope, perform: Perform) -> Result:
    limits: dict[str, float] = {}
    for given in recipe.limits:
        for name, limit in given.items():
            limits[name] = min(_value(name, limit, scope), limits.get(name, math.inf))
    if "max_cost_usd" in limits:
        _warn_of_unknown_cost(scope)
    budget = Budget(limits, scope.history.recipes[scope.key])
    scope = replace(scope, budgets=scope.budgets.with_another(budget))
    if "timeout" in limits:
        return await _timed(limits["timeout"], scope, perform)
    return await perform(scope)


def _value(name: str, limit: Number, scope: Scope) -> float:
    if name in ("timeout", "max_wait"):
        return scope.seconds(name, limit) or 0
    if name == "max_cost_usd":
        return scope.amount(name, limit)
    return scope.whole_number(name, limit)


def _warn_of_unknown_cost(scope: Scope) -> None:
    silent = [agent.name for agent in scope.settings.agents if agent.kind and not driver_for(agent.kind).REPORTS_COST]
    if silent:
        scope.warn(f"the cost of {', '.join(silent)} is unknown, and cannot count against limits.max_cost_usd")


async def _timed(limit: float, scope: Scope, perform: Perform) -> Result:
    stopwatch = waiting.Stopwatch()
    noted = 0.0

    def note_time() -> None:
        nonlocal noted
        seconds = stopwatch.seconds
        if seconds > noted:
            with suppress(JournalError):
                scope.record(events.TimeUsed(seconds - noted))
        noted = seconds

    async def keep_noting() -> None:
        while True:
            await asyncio.sleep(_HEARTBEAT_SECONDS)
            note_time()

    left = limit - scope.history.time_used[scope.key]
    if left > 0:
        noting = asyncio.create_task(keep_noting())
        try:
            with suppress(TimeoutError):
                async with waiting.timeout(left, stopwatch):
                    return await perform(scope)
        finally:
            noting.cancel()
            note_time()
    return failed(f"limits.timeout ({durations.spell(limit)}) is reached")
