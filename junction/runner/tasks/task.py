"""Running a task with failover. Every kind of step that involves an agent comes through here."""

import asyncio
import time
from contextlib import AsyncExitStack, nullcontext, suppress
from dataclasses import replace

from junction import durations
from junction.agents.driver import Conversation
from junction.config.recipe import Task
from junction.config.settings import Agent
from junction.failover.policy import PASSING_TROUBLES, Decision, Failure, Rest
from junction.git import Checkout
from junction.journal.results import Result, failed, parked
from junction.process import clock
from junction.runner import answers
from junction.runner.delivery.in_place import Conflict, InPlace
from junction.runner.safeguards import config_changes
from junction.runner.scope import Scope, settled
from junction.runner.tasks.attempt import Attempt, Outcome
from junction.runner.tasks.order import DEFAULT_MAX_WAIT_SECONDS, FailoverOrder, Wait
from junction.runner.tasks.prepared import PreparedTask
from junction.runner.tasks.takeover import hand_over

_CARRY_ON = "You were cut off by a passing fault. Carry on with the task."
_RECHECK_SECONDS = 2.0
"""How often a waiting task looks whether somebody has ended the rest."""


async def perform(task: Task, scope: Scope) -> Result:
    return await run_task(PreparedTask.prepare(task, scope))


async def run_task(job: PreparedTask, seat: str | None = None) -> Result:
    """In the given seat, or else in a new one."""
    scope = job.scope
    async with (
        nullcontext(seat) if seat else scope.run.post.seat(job.role, Checkout(scope.cwd).repo, scope.key) as alias
    ):
        return await _TaskRun(job, alias).run()


def _site_for(job: PreparedTask) -> InPlace:
    if job.task.worktree:
        from junction.runner.delivery.merged import Merged

        return Merged(job)
    return InPlace(job)


class _TaskRun:
    def __init__(self, job: PreparedTask, alias: str) -> None:
        self._job, self._scope, self._alias, self._site = job, job.scope, alias, _site_for(job)
        self._post, self._staff = job.scope.run.post, job.scope.run.staff
        self._record = job.scope.run.history.tasks[job.scope.key]
        max_wait = job.scope.budgets.strictest("max_wait", DEFAULT_MAX_WAIT_SECONDS) if job.may_wait else 0
        self._rotation = FailoverOrder(
            job.candidates, retries=job.retries, max_wait=max_wait, run_began=self._staff.began
        )
        self._feedback = ""
        """Why the last answer was not accepted."""
        self._sequel: tuple[Agent, Conversation, str] | None = None
        """Who could go on in its own conversation, and what it would be told."""

    async def run(self) -> Result:
        if not self._record.is_counted:
            if reached := self._scope.budgets.refuses_task():
                return self._halt(reached)
            item = self._scope.names.get("task", self._scope.names.get("item"))
            self._scope.emit("task_queued", **({} if item is None else {"item": item}))
        if mail := self._record.mail or self._job.mail:
            await self._post.seats.deliver(alias=self._alias, mail=mail)
        try:
            async with self._job.deadline:
                result = await settled(self._rotate())
        except TimeoutError:
            result = failed(f"timed out after {durations.spell(self._job.timeout or 0)}")
        if result.ok:
            await self._site.tidy()
            result = replace(result, changes=self._record.changes)
        elif result.status == "parked" and self._job.may_wait:
            mail = await self._post.seats.vacate(alias=self._alias)
            await hand_over(self._scope, self._site.baseline, mail, parked=True)
            self._scope.emit("task_parked", agents=self._rotation.awaited(self._rests()), mail=mail)
        elif kept := await self._site.kept():
            self._scope.emit("warning", text=f"its work is kept in {kept}")
            result = replace(result, error=f"{str(result.error).rstrip('.')}.\nIts work is kept in {kept}")
        return result

    def _rests(self) -> dict[str, Rest]:
        return self._staff.rests(self._job.candidates)

    def _halt(self, reason: str) -> Result:
        """Like parking, this lets the work under way finish and cannot be tolerated. The run then fails."""
        self._scope.emit("limit_reached", text=reason)
        return parked(reason)

    async def _rotate(self) -> Result:
        await self._site.find()
        if (accepted := self._record.accepted) and self._site.holds_the_work:
            with suppress(Conflict), config_changes.watching(self._scope):
                await self._site.deliver()
                return accepted
        while True:
            choice = self._rotation.next(self._rests(), time.time())
            if isinstance(choice, Result):
                return choice
            if isinstance(choice, Wait):
                await self._wait(choice)
                continue
            async with AsyncExitStack() as room:
                if self._job.stands_in_line:
                    await room.enter_async_context(self._staff.room[choice.name])
                    await room.enter_async_context(self._scope.budgets.room())
                # It may have failed at another task while this one stood in line.
                is_still_next = self._rotation.next(self._rests(), time.time()) is choice
                if is_still_next and (result := await self._turn(choice)):
                    return result

    async def _wait(self, wait: Wait) -> None:
        self._scope.emit("waiting", agent=wait.agent.name, kind=wait.rest.kind, until=wait.rest.until)
        began, before = clock.now(), self._rests()
        while wait.agent.name in before and self._rests().keys() >= before.keys():
            await asyncio.sleep(min(_RECHECK_SECONDS, max(0.01, wait.rest.until - time.time())))
            if time.time() >= wait.rest.until:
                break
        self._rotation.wait_left -= clock.now() - began

    async def _turn(self, agent: Agent) -> Result | None:
        """None if the task is to be tried again."""
        self._rotation.begin(agent)
        if down := await self._staff.probe(agent):
            self._agent_failed(agent, *down, source="probe")
            return None
        if reached := self._scope.budgets.refuses_attempt():
            return self._halt(reached)
        await self._site.enter()
        if self._job.timeout and self._job.deadline.when() is None:
            self._job.deadline.reschedule(asyncio.get_running_loop().time() + self._job.timeout)
        began = time.time()
        attempt, outcome = await self._attempt(agent)
        self._plan_sequel(attempt, outcome)
        if isinstance(outcome, Failure) and outcome.kind != "task":
            self._agent_failed(agent, outcome, await self._staff.failed(agent, outcome, began), source="task")
            return None
        await self._staff.succeeded(agent, began)
        if isinstance(outcome, Result):
            return outcome
        reason = outcome.reason if isinstance(outcome, Failure) else str(outcome)
        return None if self._rotation.try_again(agent, reason) else failed(f"{agent.name}: {reason}", agent.name)

    async def _attempt(self, agent: Agent) -> tuple[Attempt, Outcome]:
        job, form = self._job, answers.format_request(self._job.task.returns)
        if self._sequel and self._sequel[0] is agent:
            _, conversation, told = self._sequel
            attempt = Attempt(job, agent, self._alias, self._site, told + form, conversation)
            outcome = await attempt.run()
            # A CLI that has lost the conversation crashes before it does anything. That is not the agent's failure.
            if attempt.report.conversation or not (isinstance(outcome, Failure) and outcome.kind == "crash"):
                return attempt, outcome
        mail = await self._post.seats.vacate(alias=self._alias) if self._record.stopped else []
        handover = await hand_over(self._scope, self._site.baseline, mail)
        attempt = Attempt(job, agent, self._alias, self._site, handover + job.prompt + self._feedback + form, None)
        return attempt, await attempt.run()

    def _plan_sequel(self, attempt: Attempt, outcome: Outcome) -> None:
        told = None
        if isinstance(outcome, answers.Rejected):
            self._feedback = (
                f"\n\nAn earlier answer to this was:\n{attempt.last_words}\n\nIt was not accepted, because {outcome}"
            )
            # After a conflict the work goes on in another folder, and a conversation belongs to its folder.
            told = (
                None
                if isinstance(outcome, Conflict)
                else f"Your answer was not accepted, because {outcome}\n\nMend that."
            )
        elif isinstance(outcome, Failure) and outcome.kind in PASSING_TROUBLES:
            told = attempt.prompt if attempt.conversation and not attempt.report.conversation else _CARRY_ON
        conversation = attempt.report.conversation or attempt.conversation
        self._sequel = (attempt.agent, conversation, told) if conversation and told else None

    def _agent_failed(self, agent: Agent, failure: Failure, decision: Decision, *, source: str) -> None:
        rest = decision.health.last_rest
        details = {"source": source, "until": rest and rest.until, "switch": decision.switch, **vars(failure)}
        self._scope.emit("agent_resting", agent=agent.name, **details)
        self._rotation.agent_failed(agent, failure, switch=decision.switch)
