"""A `broadcast` step. With a prompt, every healthy agent answers at once. With a message, every peer is told."""

import asyncio
from dataclasses import replace

from junction.config.recipe import BroadcastMessage, BroadcastPrompt
from junction.config.settings import Agent
from junction.journal import keys
from junction.journal.results import Result, parked, succeeded
from junction.runner.pieces import run_piece
from junction.runner.scope import Scope
from junction.runner.tasks.prepared import prepare
from junction.runner.tasks.task import run_task
from junction.runner.waiting import Stopwatch
from junction.text import count


async def tell_all(action: BroadcastMessage, scope: Scope) -> Result:
    text = scope.redact(scope.render(action.message))
    sent = await scope.hub.call("broadcast", message={"type": "broadcast", "message": text}, role=action.role)
    for refusal in sent.get("refused", {}).values():
        scope.warn(refusal)
    if not sent["to"] and not scope.hub.is_lasting:
        scope.warn("nobody was told; to reach people's open agents, set hub.url to a `junction serve`")
    return succeeded(sent["to"])


async def ask_all(action: BroadcastPrompt, scope: Scope) -> Result:
    task = prepare(action.task, scope)
    quorum = scope.whole_number("quorum", action.quorum)
    healthy = len(task.candidates) - len(scope.agents.rests(task.candidates))
    results: dict[str, Result] = {}
    stopwatch = Stopwatch()

    async def ask(agent: Agent, *, waits: bool) -> None:
        own = replace(task, scope=task.scope.part(f":{keys.escaped(agent.name)}"), candidates=[agent], may_wait=waits)
        results[agent.name] = await run_piece(own.scope, lambda _: run_task(own))
        if sum(result.ok for result in results.values()) >= quorum:
            stopwatch.end_the_waiting()  # Another agent's reset may be days away.

    async def ask_each(agents: list[Agent], *, waits: bool) -> None:
        async with asyncio.TaskGroup() as group:
            for agent in agents:
                group.create_task(ask(agent, waits=waits))

    def having(status: str) -> list[Agent]:
        return [agent for agent in task.candidates if results[agent.name].status == status]

    def is_worth_waiting() -> bool:
        """Only if nobody has answered, or too few were healthy at the start."""
        answered = len(having("succeeded"))
        can_reach_quorum = answered < quorum <= answered + len(having("parked"))
        return can_reach_quorum and (not answered or healthy < quorum)

    await ask_each(task.candidates, waits=False)
    if is_worth_waiting() and not scope.history.limit_reached:
        with stopwatch.running():
            await ask_each(having("parked"), waits=True)
    if scope.history.limit_reached:
        return parked(scope.history.limit_reached)
    if is_worth_waiting():
        return results[having("parked")[0].name]
    answers = {agent.name: results[agent.name].output for agent in having("succeeded")}
    if len(answers) >= quorum:
        return succeeded(answers)
    reasons = "".join(f" {result.error}" for result in results.values() if not result.ok)
    error = f"{count(len(answers), 'agent')} answered, but the quorum is {quorum}.{reasons}"
    return Result("failed", answers, error=error)
