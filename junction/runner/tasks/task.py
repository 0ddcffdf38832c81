"""Running a task with failover. Every kind of step that involves an agent comes through here."""

import asyncio
import math
import time
from contextlib import AbstractAsyncContextManager, AsyncExitStack, ExitStack, closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from junction import durations
from junction.config.recipe import Task
from junction.config.settings import Agent
from junction.failover.policy import Decision, Failure, Health
from junction.git import Checkout
from junction.journal import events
from junction.journal.results import Result, failed, parked
from junction.process import clock
from junction.runner import waiting
from junction.runner.delivery import Conflict, Delivery
from junction.runner.delivery.in_place import InPlace
from junction.runner.delivery.kept import with_its_place
from junction.runner.pieces import settled
from junction.runner.scope import Scope
from junction.runner.tasks.attempt import Attempt, Outcome
from junction.runner.tasks.opening import Openings
from junction.runner.tasks.order import FailoverOrder, Rests, Wait
from junction.runner.tasks.prepared import PreparedTask, prepare

_RECHECK_SECONDS = 2.0
"""How often a waiting task looks whether somebody has ended the rest."""


async def prepare_and_run(task: Task, scope: Scope) -> Result:
    return await run_task(prepare(task, scope))


async def run_task(task: PreparedTask) -> Result:
    async with new_seat(task.role, task.scope.cwd, task.scope) as seat:
        return await run_in_seat(task, seat)


async def run_in_seat(task: PreparedTask, seat: str) -> Result:
    return await _FailoverLoop(task, seat).run()


def new_seat(role: str, folder: Path, scope: Scope) -> AbstractAsyncContextManager[str]:
    """Gives the seat's alias."""
    return scope.hub.seat(role, Checkout(folder).repo, scope.key)


def _delivery_for(task: PreparedTask) -> Delivery:
    if task.declared.worktree:
        from junction.runner.delivery.merged import Merged

        return Merged(task.scope, remembers=task.declared.remember)
    return InPlace(task.scope, task.declared)


class _FailoverLoop:
    def __init__(self, task: PreparedTask, seat: str) -> None:
        self._task = task
        self._scope = task.scope
        self._seat = seat
        self._delivery = _delivery_for(task)
        self._record = task.scope.history.tasks[task.scope.key]
        max_wait = 0.0
        if task.may_wait:
            max_wait = task.scope.budgets.strictest("max_wait", math.inf)
        self._order = FailoverOrder(
            task.candidates,
            retries=task.retries,
            max_wait=max_wait,
            wait=task.scope.budgets.wait,
            run_began=task.scope.agents.began,
        )
        self._stopwatch = waiting.Stopwatch()
        self._openings = Openings(task, seat, self._delivery)

    async def run(self) -> Result:
        with closing(self._openings.knowledge):
            return await self._run()

    async def _run(self) -> Result:
        scope = self._scope
        if not self._record.is_counted:
            if reached := scope.budgets.refuses_task():
                return self._halt(reached)
            scope.record(events.TaskQueued(self._item()))
        mail = self._record.mail or self._task.mail
        if mail:
            await scope.hub.seats.deliver(alias=self._seat, mail=mail)
        try:
            async with self._stopwatch.keeping(self._task.deadline):
                result = await settled(self._try_agents())
        except TimeoutError:
            result = failed(f"timed out after {durations.spell(self._task.timeout or 0)}")
        if result.status == "parked" and self._task.may_wait:
            await self._park()
            return result
        kept = await self._delivery.close(succeeded=result.ok)
        if result.ok:
            return replace(result, changes=self._record.changes)
        if kept:
            return with_its_place(result, kept, scope)
        return result

    def _item(self) -> object:
        item = self._scope.names.get("task", self._scope.names.get("item"))
        return events.NO_ITEM if item is None else item

    def _rests(self) -> Rests:
        return self._scope.agents.rests(self._task.candidates)

    def _next(self) -> Agent | Wait | Result:
        nearly_empty = self._scope.agents.nearly_empty(self._task.candidates)
        return self._order.next(self._rests(), nearly_empty, time.time())

    def _halt(self, reason: str) -> Result:
        """Like parking, this lets the work under way finish and cannot be tolerated. The run then fails."""
        self._scope.record(events.LimitReached(reason))
        return parked(reason)

    async def _park(self) -> None:
        mail = await self._openings.mail()
        await self._openings.save_for_parking(mail)
        self._scope.record(events.TaskParked(self._order.awaited(self._rests()), mail))

    async def _try_agents(self) -> Result:
        await self._delivery.recover()
        accepted = self._record.accepted
        if accepted and self._delivery.holds_the_work:
            with suppress(Conflict), self._scope.watching_the_config():
                await self._delivery.deliver()
                return accepted
        await self._openings.recall()
        while True:
            choice = self._next()
            if isinstance(choice, Result):
                return choice
            if isinstance(choice, Wait):
                if not await self._wait(choice):
                    return self._order.parking(choice, self._rests())
            elif result := await self._turn_when_there_is_room(choice):
                return result

    async def _wait(self, wait: Wait) -> bool:
        """Until that rest is over, or any other has ended. False if the task is to park instead."""
        began = clock.now()
        before = {**self._rests(), wait.agent.name: wait.rest}
        must_park = asyncio.Event()
        with ExitStack() as stack:
            if self._scope.budgets.wait:
                stack.enter_context(waiting.for_agents(must_park))
            self._scope.record(events.Waiting(wait.agent.name, wait.rest.kind, wait.rest.until))
            # By the wall clock and in short naps, since the loop's own clock stands still while the machine sleeps.
            while self._rests().keys() >= before.keys() and time.time() < wait.rest.until:
                left = max(0.01, wait.rest.until - time.time())
                with suppress(TimeoutError):
                    await asyncio.wait_for(must_park.wait(), min(_RECHECK_SECONDS, left))
                if must_park.is_set():
                    return False
        resting = self._rests()
        ended = {name: rest for name, rest in before.items() if name not in resting}
        self._order.waited(wait, clock.now() - began, ended)
        return True

    async def _turn_when_there_is_room(self, agent: Agent) -> Result | None:
        async with AsyncExitStack() as room:
            room.enter_context(waiting.at_work())
            await self._scope.agents.identify(agent)
            if self._task.stands_in_line:
                tell = partial(self._scope.warn, f"other runs have all the places of {agent.name}, so it waits for one")
                await room.enter_async_context(self._scope.agents.room(agent, tell))
                await room.enter_async_context(self._scope.budgets.room())
            # It may have failed at another task while this one stood in line.
            if self._next() is not agent:
                return None
            return await self._turn(agent)

    async def _turn(self, agent: Agent) -> Result | None:
        """None if the task is to be tried again."""
        agents = self._scope.agents
        self._order.begin(agent)
        if down := await agents.probe(agent):
            self._agent_failed(agent, *down, source="probe")
            return None
        if reached := self._scope.budgets.refuses_attempt():
            return self._halt(reached)
        await self._delivery.begin()
        self._stopwatch.allow(self._task.timeout)
        began = time.time()
        outcome = await self._attempt(agent)
        if isinstance(outcome, Failure) and outcome.kind != "task":
            decision = Decision(switch=True, health=Health())
            if not self._task.may_have_caused(outcome, agent):
                decision = await agents.record_failure(agent, outcome, began)
            self._agent_failed(agent, outcome, decision, source="task")
            return None
        await agents.record_success(agent, began)
        if isinstance(outcome, Result):
            return outcome
        reason = outcome.reason if isinstance(outcome, Failure) else str(outcome)
        if self._order.try_again(agent, reason):
            return None
        return failed(f"{agent.name}: {reason}", agent.name)

    async def _attempt(self, agent: Agent) -> Outcome:
        while True:
            opening = await self._openings.for_agent(agent)
            attempt = Attempt(self._task, agent, self._seat, self._delivery, self._openings, opening)
            outcome = await attempt.run()
            # That is not the agent's failure. The next opening begins a new conversation, with a handover.
            if not attempt.has_lost_its_conversation(outcome):
                return outcome

    def _agent_failed(self, agent: Agent, failure: Failure, decision: Decision, *, source: str) -> None:
        rest = decision.health.last_rest
        until = rest.until if rest else None
        self._scope.record(events.AgentResting(agent.name, source, until, decision.switch, **vars(failure)))
        self._order.agent_failed(agent, failure, switch=decision.switch)
