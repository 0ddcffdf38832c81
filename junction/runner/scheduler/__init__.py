"""When each step runs, how often, and whether at all."""

import asyncio
import sys
from collections import ChainMap
from collections.abc import Iterable
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from itertools import count as count_up
from typing import Any

from junction import process, shell, templates
from junction.config import inputs, recipe
from junction.config.recipe import Group, Recipe, Step, Uses
from junction.journal import events, keys
from junction.journal.results import Result, failed, succeeded
from junction.journal.runs import RunNames
from junction.runner import needs
from junction.runner.fan_out import fan_out
from junction.runner.limits import under_limits
from junction.runner.pieces import finish_step, recall, run_piece, settled, within
from junction.runner.scheduler.siblings import Siblings, holds_up
from junction.runner.scope import BoundPreparation, Scope
from junction.runner.steps import perform
from junction.text import count


async def run_recipe(entered: Recipe, values: dict[str, Any], outer: Scope) -> Result:
    """Its steps see nothing of a recipe that uses it."""
    names = {
        "inputs": values,
        "run": RunNames(outer.stored),
        "workspace": str(outer.stored.workspace),
        "python": sys.executable,
        "shell": shell.program(),
        "here": str(entered.path.parent),
    }
    scope = _with_settings_of(entered, replace(outer, names=names, steps=_pending(entered.walk())))
    _warn_of_few_vendors(entered, scope)
    result = await under_limits(entered, scope, partial(_run_steps, entered.steps))
    if not result.ok:
        return result
    if result.stops:
        return succeeded(result.output)
    if entered.output is not None:
        result = succeeded(scope.render(entered.output))
    error = scope.render(entered.error or "").strip()
    if error:
        return replace(result, status="failed", error=error, is_final=True)
    return result


def _with_settings_of(entered: Recipe, scope: Scope) -> Scope:
    """Its `env` adds to that of a recipe that uses it, and its `worktrees` replaces theirs."""
    variables = scope.variables(entered.env)
    preparation = scope.preparation
    if entered.worktrees:
        names = {**scope.names, "here": str(entered.worktrees.folder)}
        preparation = BoundPreparation(entered.worktrees.setup, entered.worktrees.copy, names)
    return replace(
        scope,
        environment=process.environment(scope.environment, variables),
        recipe_variables={**scope.recipe_variables, **variables},
        preparation=preparation,
    )


def _pending(steps: Iterable[Step]) -> dict[str, dict[str, object]]:
    return dict.fromkeys((step.id for step in steps), vars(Result("pending")))


def _warn_of_few_vendors(entered: Recipe, scope: Scope) -> None:
    """Before the work is paid for."""
    picky = [step.id for step in entered.walk() if isinstance(step.action, recipe.Task) and step.action.unlike]
    vendors = {agent.vendor or agent.name for agent in scope.settings.agents if agent.kind}
    if picky and len(vendors) < 3:
        warning = f"no agent will be left for `{picky[0]}`, which needs one on another CLI"
        if len(vendors) == 2:
            warning = f"after a takeover {warning}"
        scope.warn(warning)


async def _run_steps(steps: tuple[Step, ...], scope: Scope) -> Result:
    return await Siblings(steps, scope, _run_step).run()


async def _run_step(step: Step, outer: Scope) -> Result:
    scope = replace(
        outer,
        key=keys.of_step(outer.key, step.id),
        step=step.id,
        tolerates_failure=step.continue_on_error,
        has_steps_inside=isinstance(step.action, Group),
    )
    if result := recall(scope):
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
            _publish(inner, replace(scope, key=keys.of_step(scope.key, inner.id), step=inner.id), result)
    return _publish(step, scope, result)


def _learn_secrets_again(finished: Step, scope: Scope) -> None:
    """Those that its commands were given, so that after a resume the same is redacted."""
    for step in finished.walk():
        if isinstance(step.action, recipe.Run):
            for name, value in step.action.env.items():
                with suppress(templates.TemplateError):
                    scope.variables({name: value})


def _publish(step: Step, scope: Scope, result: Result) -> Result:
    result = finish_step(scope, result, tolerated=step.continue_on_error)
    scope.steps[step.id] = vars(result)
    return result


async def _unless_skipped(step: Step, scope: Scope) -> Result:
    if step.condition is not None and not scope.holds(step.condition):
        return Result("skipped")
    scope.record(events.StepStarted(scope.label))
    if scope.snapshots and scope.snapshots.is_behind:
        await scope.snapshots.catch_up()
    async with _snapshots_around(step, scope):
        return await _run_items(step, scope)


def _snapshots_around(step: Step, scope: Scope) -> AbstractAsyncContextManager[None]:
    if scope.snapshots and needs.may_write(step, scope.settings):
        return scope.snapshots.around(scope.key)
    return nullcontext()


async def _run_items(step: Step, scope: Scope) -> Result:
    if step.for_each is None:
        return await _run_in_its_place(step, scope)

    async def run_item(item: Scope) -> Result:
        # Items that run at once must not see each other's steps.
        own = ChainMap(_pending(step.walk()), scope.steps)
        return await _run_in_its_place(step, replace(item, steps=own, has_steps_inside=scope.has_steps_inside))

    items = scope.listing("for_each", step.for_each)
    at_once = scope.whole_number("parallel", step.parallel)
    return await fan_out(scope, items, "item", at_once, run_item)


async def _run_in_its_place(step: Step, scope: Scope) -> Result:
    """All rounds and tries of an item share one tree."""
    if not (step.branch or step.worktree):
        return await _run_rounds(step, scope)
    from junction.runner.delivery.isolated import run_isolated

    # Its folder says which repository the tree is made from.
    outer = scope.inside(step.cwd)
    plain = replace(step, cwd=None, branch=None, worktree=False)

    async def run_inside(inner: Scope) -> Result:
        async with _snapshots_around(plain, inner):
            return await _run_rounds(plain, inner)

    return await run_isolated(step, outer, run_inside)


async def _run_rounds(step: Step, scope: Scope) -> Result:
    if step.until is None:
        return await _run_tries(step, scope)
    most = scope.whole_number("max_rounds", step.max_rounds)
    scope.steps.update(_pending(step.walk()))
    for number in range(1, most + 1):
        this_round = scope.part(f"#{number}", round=number)
        result = await run_piece(this_round, partial(_run_tries, step))
        scope.steps[step.id] = vars(result)
        if holds_up(step, result) or result.stops or this_round.holds(step.until):
            return result
    error = f"`until` was still false after {count(most, 'round')}"
    return replace(result, status="failed", error=error, is_final=result.ok)


async def _run_tries(step: Step, scope: Scope) -> Result:
    scope = scope.inside(step.cwd)
    left = scope.whole_number("retries", step.retries, least=0)
    is_after_a_failed_run = False
    for number in count_up(1):
        this_try = scope.part(f"~{number}") if number > 1 else scope
        if this_try.key in scope.history.forgiven:
            # The tries before a failure of the whole run do not count against those of its resume.
            is_after_a_failed_run = True
            continue
        if this_try.key in scope.history.superseded:
            left -= 1
            continue
        result = await within(scope.seconds("timeout", step.timeout), _perform(step.action, this_try))
        if result.status != "failed" or left <= 0 or (is_after_a_failed_run and result.is_final):
            break
        left -= 1
        this_try.record(events.Retrying(result.error or ""))
    return result


async def _perform(action: recipe.Action, scope: Scope) -> Result:
    """The two kinds of step that hold steps come back to the scheduler."""
    if isinstance(action, Group):
        return await _run_steps(action.steps, scope)
    if isinstance(action, Uses):
        assert action.recipe is not None
        given = templates.resolve(action.inputs, scope.visible)
        values = inputs.bind(action.recipe.inputs, given, how="it is null")
        return await run_recipe(action.recipe, values, replace(scope.part(">"), label_prefix=f"{scope.label}."))
    if scope.cancel:
        await scope.cancel()
    return await perform(action, scope)
