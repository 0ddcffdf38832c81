"""A `coordinate` step: a list of tasks, workers that do them at once, and a summary."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from junction.config.recipe import Coordinate, Task
from junction.hub.connection import WAIT_SECONDS
from junction.hub.errors import Refusal
from junction.hub.messages import fields_of
from junction.journal.results import Result
from junction.runner.fan_out import fan_out
from junction.runner.pieces import run_piece, settled
from junction.runner.scope import Scope
from junction.runner.tasks.prepared import PreparedTask, prepare
from junction.runner.tasks.task import new_seat, prepare_and_run, run_in_seat, run_task
from junction.templates import to_json

_DEFAULT_COUNT = 4
_LIST_REQUEST = "\n\nGive the tasks as a JSON list. A worker sees one item and nothing else, so make each complete."
_QUERY = """\
You planned some work, and a worker has a query about it. Answer the query briefly, and do not do the work yourself.

You were asked:
{prompt}

Your plan:
{plan}

The query:
{query}"""


async def coordinate(action: Coordinate, scope: Scope) -> Result:
    if action.coordinator:
        work = await _plan_and_work(action, action.coordinator, scope)
    else:
        work = await _work(action, scope.listing("tasks", action.tasks or []), scope, coordinator=None)
    if not (work.ok and action.summary):
        return replace(work, output=work.results)
    summary = await run_piece(scope.part(":summary", results=work.results), partial(prepare_and_run, action.summary))
    return replace(summary, results=work.results, error=summary.error or work.error)


async def _plan_and_work(action: Coordinate, coordinator: Task, scope: Scope) -> Result:
    schema = coordinator.returns if isinstance(coordinator.returns, dict) else {}
    planning = prepare(replace(coordinator, returns=schema | {"type": "array"}), scope.part(":coordinator"))
    asking_for_a_list = replace(planning, prompt=planning.prompt + _LIST_REQUEST)
    async with new_seat(planning.role, scope.cwd, planning.scope) as seat:
        plan = await run_piece(planning.scope, lambda _: run_in_seat(asking_for_a_list, seat))
        if not plan.ok:
            return plan
        async with asyncio.TaskGroup() as group:
            answering = group.create_task(settled(_answer_queries(seat, planning, plan, scope)))
            work = await settled(_work(action, plan.output, scope, coordinator=seat))
            answering.cancel()
    return work


async def _work(action: Coordinate, tasks: list[Any], scope: Scope, *, coordinator: str | None) -> Result:
    async def do(part: Scope) -> Result:
        return await run_task(replace(prepare(action.workers, part), coordinator=coordinator))

    if action.count:
        at_once = scope.whole_number("count", action.count)
    else:
        at_once = await _default_count(action.workers, scope)
    return await fan_out(scope.part(":workers"), tasks, "task", at_once, do)


async def _default_count(workers: Task, scope: Scope) -> int:
    """Enough to keep every connected peer busy."""
    able = scope.agents.able(workers.agents, workers.role, access=None)
    connected = 0
    if scope.hub.is_lasting:
        for role in {agent.peer_role for agent in able if agent.peer_role}:
            await scope.hub.connect()
            connected += len(await scope.hub.seats.find_peers(role=role, seconds=0))
    return max(connected, _DEFAULT_COUNT)


async def _answer_queries(seat: str, planning: PreparedTask, plan: Result, scope: Scope) -> Result:
    """Wake the coordinator for each query that reaches its seat, one at a time."""
    while True:
        for mail in await scope.hub.call("read_messages", as_seat=seat, wait_seconds=WAIT_SECONDS):
            query = fields_of(mail["message"])
            if query.get("type", "query") != "query":
                continue
            answer = await _answer(mail, planning, plan, scope)
            response = {"type": "response", "query_id": mail["id"], "task_id": query.get("task_id")}
            if answer.ok:
                response["result"] = answer.output
            else:
                response["error"] = answer.error
            with suppress(Refusal):  # The worker may have finished meanwhile.
                await scope.hub.call("send_message", as_seat=seat, target_alias=mail["from"], message=response)


async def _answer(mail: dict[str, str], planning: PreparedTask, plan: Result, scope: Scope) -> Result:
    task = replace(
        planning,
        declared=replace(planning.declared, returns="text", verify=(), worktree=False, access="read"),
        scope=replace(planning.scope, key=f"{scope.key}:query-{mail['id']}"),
        prompt=_QUERY.format(prompt=planning.prompt, plan=to_json(plan.output), query=mail["message"]),
        candidates=sorted(planning.candidates, key=lambda agent: agent.name != plan.agent),
        # The worker that asks is waiting, and may hold the last place.
        stands_in_line=False,
    )
    # In a seat of its own, or it would find the other workers' queries in its inbox and answer them twice.
    async with new_seat("adviser", scope.cwd, task.scope) as seat:
        return await settled(run_in_seat(task, seat))
