"""When each step runs, how often, and whether at all."""

import asyncio
import sys
from collections import ChainMap
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from graphlib import TopologicalSorter
from importlib import import_module
from itertools import count as count_up
from typing import Any

from junction import shell, templates
from junction.config import inputs, recipe
from junction.config.recipe import Group, Recipe, Step, Uses
from junction.journal.results import Result, failed, succeeded
from junction.runner import needs
from junction.runner.fan_out import fan_out
from junction.runner.limits import under_limits
from junction.runner.scope import Scope, piece, settled, within
from junction.text import count

# Imported when first needed, so that a run of commands alone loads nothing for agents.
_PERFORMERS = {
    recipe.Run: "steps.command",
    recipe.Task: "tasks.task",
    recipe.Coordinate: "steps.coordinate",
    recipe.Handoff: "steps.handoff",
    recipe.BroadcastPrompt: "steps.broadcast",
    recipe.BroadcastMessage: "steps.announce",
    recipe.Approve: "steps.approve",
}


def pending(steps: Iterable[Step]) -> dict[str, dict[str, object]]:
    return dict.fromkeys((step.id for step in steps), vars(Result("pending")))


async def run_recipe(entered: Recipe, values: dict[str, Any], outer: Scope) -> Result:
    """Its steps see nothing of a recipe that uses it."""
    run = outer.run
    names = {"inputs": values, "run": {"id": run.id}, "workspace": str(run.workspace), "python": sys.executable}
    names["shell"] = shell.program()
    scope = replace(outer, names=names | {"here": str(entered.path.parent)}, steps=pending(entered.walk()))
    _warn_of_few_vendors(entered, scope)
    result = await under_limits(entered, scope, partial(run_steps, entered.steps))
    if not result.ok:
        return result
    if entered.output is not None:
        result = succeeded(scope.render(entered.output))
    if error := scope.render(entered.error or "").strip():
        return replace(result, status="failed", error=error, is_final=True)
    return result


def _warn_of_few_vendors(entered: Recipe, scope: Scope) -> None:
    """Before the work is paid for."""
    picky = next((step for step in entered.walk() if isinstance(step.action, recipe.Task) and step.action.unlike), None)
    vendors = {agent.cli or agent.name for agent in scope.run.staff.tracker.settings.agents if agent.kind}
    if picky and len(vendors) < 3:
        when = "after a takeover " * (len(vendors) == 2)
        scope.emit("warning", text=f"{when}no agent will be left for `{picky.id}`, which needs one on another CLI")


async def run_steps(steps: tuple[Step, ...], scope: Scope) -> Result:
    """After a failure nothing new starts, but what is under way may finish. Parking holds up only dependants."""
    order = TopologicalSorter({position: step.waits_for for position, step in enumerate(steps)})
    order.prepare()
    results: dict[int, Result] = {}
    stops: list[Result] = []

    async def run(position: int) -> None:
        step = steps[position]
        result = results[position] = await _run_step(step, scope)
        if result.status == "parked" or not (result.ok or step.continue_on_error):
            stops.append(Result(result.status, error=f"{step.id}: {result.error}", is_final=result.is_final))
        if result.status != "parked":
            order.done(position)
            start_ready()

    def start_ready() -> None:
        if not any(stop.status == "failed" for stop in stops):
            for position in sorted(order.get_ready()):
                group.create_task(run(position))

    async with asyncio.TaskGroup() as group:
        start_ready()
    if stops:
        return min(stops, key=lambda stop: stop.status != "failed")
    last = results[len(steps) - 1]
    return succeeded(last.output, last.agent)


async def _run_step(step: Step, outer: Scope) -> Result:
    key = f"{outer.key}/{step.id}" if outer.key[-1:] not in ("", ">") else outer.key + step.id
    is_group = isinstance(step.action, Group)
    scope = replace(outer, key=key, step=step.id, tolerates_failure=step.continue_on_error, has_steps_inside=is_group)
    if result := scope.recall():
        scope.steps[step.id] = vars(result)
        _learn_secrets_again(step, scope)
        return result
    try:
        result = await settled(_unless_skipped(step, scope))
    except asyncio.CancelledError:
        # A run goes on after a group's timeout, and then sees this step.
        scope.steps[step.id] = vars(failed("it was stopped before its end"))
        raise
    if result.status == "skipped":
        for inner in list(step.walk())[1:]:
            _publish(inner, replace(scope, key=f"{key}/{inner.id}", step=inner.id), result)
    return _publish(step, scope, result)


def _learn_secrets_again(finished: Step, scope: Scope) -> None:
    """Those that its commands were given, so that after a resume the same is redacted."""
    for step in finished.walk():
        for name, value in step.action.env.items() if isinstance(step.action, recipe.Run) else ():
            with suppress(templates.TemplateError):
                scope.variables({name: value})


def _publish(step: Step, scope: Scope, result: Result) -> Result:
    result = scope.finish("step_finished", result, step=scope.label, tolerated=step.continue_on_error)
    scope.steps[step.id] = vars(result)
    return result


async def _unless_skipped(step: Step, scope: Scope) -> Result:
    if step.condition is not None and not scope.holds(step.condition):
        return Result("skipped")
    scope.emit("step_started", step=scope.label)
    snapshots = scope.run.snapshots
    if snapshots and needs.action_may_write(step.action, scope.run.staff.tracker.settings):
        async with snapshots.around(scope.key):
            return await _items(step, scope)
    return await _items(step, scope)


async def _items(step: Step, scope: Scope) -> Result:
    if step.for_each is None:
        return await _rounds(step, scope)

    async def run_item(item: Scope) -> Result:
        # Items that run at once must not see each other's steps.
        own = ChainMap(pending(step.walk()), scope.steps)
        return await _rounds(step, replace(item, steps=own, has_steps_inside=scope.has_steps_inside))

    items, at_once = scope.listing("for_each", step.for_each), scope.whole_number("parallel", step.parallel)
    return await fan_out(scope, items, "item", at_once, run_item)


async def _rounds(step: Step, scope: Scope) -> Result:
    if step.until is None:
        return await _tries(step, scope)
    most = scope.whole_number("max_rounds", step.max_rounds)
    scope.steps.update(pending(step.walk()))
    for number in range(1, most + 1):
        this_round = scope.part(f"#{number}", round=number)
        result = await piece(this_round, partial(_tries, step))
        scope.steps[step.id] = vars(result)
        if result.status == "parked" or not (result.ok or step.continue_on_error) or this_round.holds(step.until):
            return result
    return replace(
        result, status="failed", error=f"`until` was still false after {count(most, 'round')}", is_final=result.ok
    )


async def _tries(step: Step, scope: Scope) -> Result:
    scope = scope.inside(step.cwd)
    history, left = scope.run.history, scope.whole_number("retries", step.retries, least=0)
    is_after_a_failure = False
    for number in count_up(1):
        this_try = scope.part(f"~{number}") if number > 1 else scope
        if this_try.key in history.superseded:
            # The tries before a failure of the whole run do not count against those of its resume.
            is_after_a_failure |= this_try.key in history.forgiven
            left -= this_try.key not in history.forgiven
            continue
        result = await within(scope.seconds("timeout", step.timeout), _perform(step.action, this_try))
        if result.status != "failed" or left <= 0 or (is_after_a_failure and result.is_final):
            break
        left -= 1
        this_try.emit("retrying", reason=result.error)
    return result


async def _perform(action: recipe.Action, scope: Scope) -> Result:
    if isinstance(action, Group):
        return await run_steps(action.steps, scope)
    if isinstance(action, Uses):
        assert action.recipe is not None
        values = inputs.bind(action.recipe.inputs, templates.resolve(action.inputs, scope.visible), how="it is null")
        return await run_recipe(action.recipe, values, replace(scope.part(">"), label_prefix=f"{scope.label}."))
    result: Result = await import_module(f"junction.runner.{_PERFORMERS[type(action)]}").perform(action, scope)
    return result
