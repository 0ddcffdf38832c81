"""A `broadcast` step with a prompt: every healthy agent answers at once."""

import asyncio
from dataclasses import replace

from junction.config.recipe import BroadcastPrompt
from junction.config.settings import Agent
from junction.journal import keys
from junction.journal.results import Result, parked, succeeded
from junction.runner.scope import Scope, piece
from junction.runner.tasks.prepared import PreparedTask
from junction.runner.tasks.task import run_task
from junction.text import count


async def perform(action: BroadcastPrompt, scope: Scope) -> Result:
    job, quorum = PreparedTask.prepare(action.task, scope), scope.whole_number("quorum", action.quorum)
    healthy = len(job.candidates) - len(scope.run.staff.rests(job.candidates))
    results: dict[str, Result] = {}

    async def ask(agent: Agent, *, waits: bool) -> None:
        results[agent.name] = await piece(
            job.scope.part(f":{keys.escaped(agent.name)}"),
            lambda part: run_task(replace(job, scope=part, candidates=[agent], may_wait=waits)),
        )

    def having(status: str) -> list[Agent]:
        return [agent for agent in job.candidates if results[agent.name].status == status]

    def is_worth_waiting() -> bool:
        """Only if nobody has answered, or too few were healthy at the start."""
        answered = len(having("succeeded"))
        return answered < quorum <= answered + len(having("parked")) and (not answered or healthy < quorum)

    async def ask_all(agents: list[Agent], *, waits: bool) -> None:
        async with asyncio.TaskGroup() as group:
            for agent in agents:
                group.create_task(ask(agent, waits=waits))

    await ask_all(job.candidates, waits=False)
    if is_worth_waiting() and not scope.run.history.limit_reached:
        await ask_all(having("parked"), waits=True)
    if reached := scope.run.history.limit_reached:
        return parked(reached)
    if is_worth_waiting():
        return results[having("parked")[0].name]
    answers = {agent.name: results[agent.name].output for agent in having("succeeded")}
    if len(answers) >= quorum:
        return succeeded(answers)
    reasons = "".join(f" {result.error}" for result in results.values() if not result.ok)
    return Result(
        "failed", answers, error=f"{count(len(answers), 'agent')} answered, but the quorum is {quorum}.{reasons}"
    )
