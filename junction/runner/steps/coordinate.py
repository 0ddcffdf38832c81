"""A `coordinate` step: a list of tasks, workers that do them at once, and a summary."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from junction.config.recipe import Coordinate, Task
from junction.git import Checkout
from junction.hub.connection import WAIT_SECONDS
from junction.hub.errors import Refusal
from junction.hub.messages import fields_of
from junction.journal.results import Result
from junction.runner.fan_out import fan_out
from junction.runner.scope import Scope, piece, settled
from junction.runner.tasks import task
from junction.runner.tasks.prepared import PreparedTask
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


async def perform(action: Coordinate, scope: Scope) -> Result:
    if action.coordinator:
        work = await _plan_and_work(action, action.coordinator, scope)
    else:
        work = await _work(action, scope.listing("tasks", action.tasks or []), scope, None)
    if not (work.ok and action.summary):
        return replace(work, output=work.results)
    summary = await piece(scope.part(":summary", results=work.results), partial(task.perform, action.summary))
    return replace(summary, results=work.results, error=summary.error or work.error)


async def _plan_and_work(action: Coordinate, coordinator: Task, scope: Scope) -> Result:
    schema = coordinator.returns if isinstance(coordinator.returns, dict) else {}
    job = PreparedTask.prepare(replace(coordinator, returns=schema | {"type": "array"}), scope.part(":coordinator"))
    async with scope.run.post.seat(job.role, Checkout(scope.cwd).repo, job.scope.key) as desk:
        plan = await piece(job.scope, lambda _: task.run_task(replace(job, prompt=job.prompt + _LIST_REQUEST), desk))
        if not plan.ok:
            return plan
        async with asyncio.TaskGroup() as group:
            attending = group.create_task(settled(_attend(desk, job, plan, scope)))
            work = await settled(_work(action, plan.output, scope, desk))
            attending.cancel()
    return work


async def _work(action: Coordinate, tasks: list[Any], scope: Scope, desk: str | None) -> Result:
    async def do(part: Scope) -> Result:
        return await task.run_task(replace(PreparedTask.prepare(action.workers, part), coordinator=desk))

    at_once = scope.whole_number("count", action.count) if action.count else await _default_count(action.workers, scope)
    return await fan_out(scope.part(":workers"), tasks, "task", at_once, do)


async def _default_count(workers: Task, scope: Scope) -> int:
    """Enough to keep every connected peer busy."""
    post, connected = scope.run.post, 0
    roles = {
        agent.peer_role for agent in scope.run.staff.candidates(workers.agents, workers.role, None) if agent.peer_role
    }
    for role in roles if post.is_lasting else ():
        await post.connect()
        connected += len(await post.seats.find_peers(role=role, seconds=0))
    return max(connected, _DEFAULT_COUNT)


async def _attend(desk: str, planning: PreparedTask, plan: Result, scope: Scope) -> Result:
    """Wake the coordinator for each query that reaches its seat, one at a time."""
    post = scope.run.post
    plain = replace(planning.task, returns="text", verify=(), worktree=False, access="read")
    while True:
        for mail in await post.call("read_messages", as_seat=desk, wait_seconds=WAIT_SECONDS):
            query = fields_of(mail["message"])
            if query.get("type", "query") != "query":
                continue
            job = replace(
                planning,
                task=plain,
                scope=replace(planning.scope, key=f"{scope.key}:query-{mail['id']}"),
                prompt=_QUERY.format(prompt=planning.prompt, plan=to_json(plan.output), query=mail["message"]),
                candidates=sorted(planning.candidates, key=lambda agent: agent.name != plan.agent),
                # The worker that asks is waiting, and may hold the last place.
                stands_in_line=False,
            )
            # In a seat of its own, or it would find the other workers' queries in its inbox and answer them twice.
            async with post.seat("adviser", Checkout(scope.cwd).repo, job.scope.key) as seat:
                answer = await settled(task.run_task(job, seat))
            outcome = {"result": answer.output} if answer.ok else {"error": answer.error}
            response = {"type": "response", "query_id": mail["id"], "task_id": query.get("task_id"), **outcome}
            with suppress(Refusal):  # The worker may have finished meanwhile.
                await post.call("send_message", as_seat=desk, target_alias=mail["from"], message=response)
