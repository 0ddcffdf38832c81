"""Running one list of steps: in which order, and which of them still run once one has failed."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from graphlib import TopologicalSorter

from junction.config.recipe import Step
from junction.errors import JunctionError
from junction.journal import events, keys
from junction.journal.results import Result, succeeded
from junction.runner.scope import Scope

RunStep = Callable[[Step, Scope], Awaitable[Result]]


def holds_up(step: Step, result: Result) -> bool:
    """Whether what comes after the step cannot go on."""
    return result.status == "parked" or not (result.ok or step.continue_on_error)


class Siblings:
    """After a failure nothing new starts, but what is under way may finish. Parking holds up only dependants."""

    def __init__(self, steps: tuple[Step, ...], scope: Scope, run_step: RunStep) -> None:
        self._steps = steps
        self._scope = scope
        self._run_step = run_step
        self._waits = {position: step.waits_for for position, step in enumerate(steps)}
        self._order = TopologicalSorter(self._waits)
        self._results: dict[int, Result] = {}
        self._failure: Result | None = None
        self._parking: Result | None = None
        self._stop: Result | None = None

    async def run(self) -> Result:
        self._order.prepare()
        try:
            async with asyncio.TaskGroup() as group:
                self._start_ready(group)
        except (asyncio.CancelledError, Exception):
            with suppress(JunctionError):  # The first trouble is the one to tell of.
                await self._clean_up()
            raise
        if self._failure or (self._parking and self._scope.history.limit_reached):
            await self._clean_up()
        elif self._stop and not self._parking:
            for position in self._always_steps_left():
                await self._run_one(position)
        return self._result()

    def _start_ready(self, group: asyncio.TaskGroup) -> None:
        if self._failure or self._stop:
            return
        for position in sorted(self._order.get_ready()):
            group.create_task(self._run_and_go_on(position, group))

    async def _run_and_go_on(self, position: int, group: asyncio.TaskGroup) -> None:
        result = await self._run_one(position)
        if result.status != "parked":
            self._order.done(position)
            self._start_ready(group)

    async def _run_one(self, position: int) -> Result:
        step = self._steps[position]
        result = await self._run_step(step, self._scope)
        self._results[position] = result
        if holds_up(step, result):
            obstacle = Result(result.status, error=f"{step.id}: {result.error}", is_final=result.is_final)
            if result.status == "failed":
                self._failure = self._failure or obstacle
            else:
                self._parking = self._parking or obstacle
        elif result.stops:
            self._stop = self._stop or result
        return result

    def _always_steps_left(self) -> list[int]:
        if not any(step.always for step in self._steps):
            return []
        in_order = TopologicalSorter(self._waits).static_order()
        return [position for position in in_order if self._steps[position].always and position not in self._results]

    async def _clean_up(self) -> None:
        scope = replace(self._scope, cancel=None)
        for position in self._always_steps_left():
            step = self._steps[position]
            # In a task of its own, since this one may have been cancelled.
            await asyncio.ensure_future(self._run_step(step, scope))
            # A resume may make a new mess, so the step keeps its turn.
            replace(scope, key=keys.of_step(scope.key, step.id)).record(events.StartedOver())

    def _result(self) -> Result:
        obstacle = self._failure or self._parking
        if obstacle:
            return obstacle
        if self._stop:
            return Result("succeeded", self._stop.output, stops=True)
        last = self._results[len(self._steps) - 1]
        return succeeded(last.output, last.agent)
