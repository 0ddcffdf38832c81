"""One agent's turn in a seat: its work, and then the checks on that work."""

import json
from collections import Counter
from contextlib import closing
from dataclasses import replace
from functools import partial

from junction import process
from junction.agents import driver_for
from junction.agents.driver import Assignment, Conversation, Seat
from junction.agents.events import AgentEvent, Noted, Steered
from junction.agents.report import Report
from junction.config.settings import Agent
from junction.failover.classifier import providers_message
from junction.failover.policy import Failure
from junction.failover.supervision import Supervisor
from junction.journal import events
from junction.journal.results import Result, failed, succeeded
from junction.runner import answers
from junction.runner.delivery import Delivery
from junction.runner.tasks import models
from junction.runner.tasks.opening import LOSES_A_CONVERSATION, Opening, Openings
from junction.runner.tasks.prepared import PreparedTask
from junction.runner.tasks.progress import ProgressLog
from junction.runner.tasks.quota import QuotaWatch
from junction.runner.tasks.verify import verify
from junction.text import ending
from junction.transcripts.digest import LAST_WORDS_LENGTH

DEFAULT_IDLE_SECONDS = 15 * 60.0

Outcome = Result | Failure | answers.Rejected


class Attempt:
    def __init__(
        self, task: PreparedTask, agent: Agent, seat: str, delivery: Delivery, openings: Openings, opening: Opening
    ) -> None:
        scope = task.scope
        self._task = task
        self._scope = scope
        self._agent = agent
        self._seat = seat
        self._delivery = delivery
        self._opening = opening
        self._rounds = openings.rounds
        self._steering_passed_on = len(scope.steering.texts(self._rounds))
        """The opening holds all that there is so far."""
        self._access = task.access_of(agent)
        self._model = task.models.get(agent.name)
        self._report = Report(opening.conversation)
        self._supervisor = Supervisor(scope.redactor)
        self._log = ProgressLog(scope, agent, self._access, delivery.folder, openings.knowledge)
        self._quota = QuotaWatch(scope, agent, self._report, self._supervisor.give_up)
        self._recorded_conversation: Conversation | None = None
        self._account = ""
        self._answer: str | None = None

    async def run(self) -> Outcome:
        scope = self._scope
        agent = self._agent
        prompt = self._opening.prompt
        scope.record(
            events.AttemptStarted(scope.label, prompt, agent.name, agent.vendor, self._seat, self._log.transcript_name)
        )
        self._quota.tell()
        outcome: Outcome | None = None
        try:
            with scope.watching_the_config(), closing(self._log):
                with scope.hub.listening(self._seat, lambda message: self._notice(Noted(message))):
                    answer = await self._supervised_work()
                    await self._leave_seat()
                if isinstance(answer, Failure):
                    outcome = self._blame(answer)
                else:
                    outcome = await self._check(answer)
            return outcome
        finally:
            self._record_end(outcome)

    def has_lost_its_conversation(self, outcome: Outcome) -> bool:
        if self._opening.conversation is None or self._report.conversation:
            return False
        return isinstance(outcome, Failure) and outcome.kind in LOSES_A_CONVERSATION

    def _blame(self, failure: Failure) -> Failure | Result:
        """If the task's own model is refused, a standby that took over would only hide the mistake."""
        if self._model and models.is_refused(self._model, failure):
            name = self._agent.name
            return failed(f"{name} cannot use the task's model `{self._model}`: {failure.reason}", name)
        return failure

    def _notice(self, event: AgentEvent) -> None:
        self._report.add(event)
        self._supervisor.notice(event)
        # First, so that a kill cannot leave work in the transcript whose conversation is unknown.
        self._record_conversation()
        self._log.notice(event)
        self._quota.notice(event)
        if isinstance(event, Steered):
            self._steering_passed_on += 1

    def _record_conversation(self) -> None:
        conversation = self._report.conversation
        if conversation is None or conversation == self._recorded_conversation:
            return
        self._recorded_conversation = conversation
        secrets = self._scope.agents.secrets
        self._account = self._account or secrets.account(self._agent, self._delivery.folder, self._scope.stored.id)
        folder = str(self._delivery.folder)
        self._scope.record(events.InConversation(conversation.id, self._account, folder, conversation.totals))

    async def _supervised_work(self) -> str | Failure:
        scope = self._scope
        idle_timeout = self._task.idle_timeout
        # A program may well print nothing until its end.
        if not idle_timeout and not self._agent.run:
            idle_timeout = DEFAULT_IDLE_SECONDS
        agent, idle_timeout = scope.world.agent(self._agent, idle_timeout, self._opening.prompt, scope.work)
        idle_on_hub = None
        # A peer that only reads its mail is not at work, so just what it tells the runner counts.
        if not agent.peer_role:
            idle_on_hub = partial(scope.hub.seats.idle_seconds, alias=self._seat)
        return await self._supervisor.watch(self._work(agent), idle_timeout, idle_on_hub)

    async def _work(self, agent: Agent) -> str:
        scope = self._delivery.inner_scope
        recipe_variables = {name: value for name, value in scope.recipe_variables.items() if name not in agent.env}
        own_variables = await scope.agents.secrets.environment(agent)
        env = process.environment(own_variables, recipe_variables, scope.own_variables)
        if scope.isolation is None:
            return await self._drive(agent, env)
        with scope.isolation.entered(env) as redirection:
            return await self._drive(agent, process.environment(env, redirection.variables))

    async def _drive(self, agent: Agent, env: dict[str, str]) -> str:
        scope = self._delivery.inner_scope
        task = self._task
        message = {"type": "task_assignment", "task_id": scope.key, "instructions": self._opening.prompt}
        given = await scope.hub.seats.assign(alias=self._seat, assignment=json.dumps(message))
        assignment = Assignment(
            agent=agent,
            prompt=json.loads(given["assignment"])["instructions"],
            cwd=self._delivery.folder,
            env=env,
            task=task.prompt,
            verify=task.verify_told_to(self._agent),
            is_verify_allowed=bool(task.declared.verify),
            access=self._access,
            is_access_required=task.declared.access is not None,
            seat=Seat(given["token"], self._seat, task.role, scope.hub, task.coordinator),
            conversation=self._opening.conversation,
            inbox=scope.steering.from_now_on(self._rounds, self._steering_passed_on),
            steering=self._opening.steering_to_mail,
            transcripts=self._opening.transcripts,
            run_folder=scope.stored.files if scope.stored.files.is_dir() else None,
            in_worktree=scope.isolation is not None,
        )
        driver = driver_for(agent.kind)(assignment, self._notice)
        return await driver.work()

    async def _leave_seat(self) -> None:
        hub = self._scope.hub
        mail = await hub.seats.vacate(alias=self._seat)
        await hub.catch_up()
        senders = Counter(message["from"] for message in mail if message["from"] != hub.alias)
        if senders:
            self._scope.record(events.Mail(senders))
        # Most CLIs carry on without a word when an MCP server is missing.
        if self._report.conversation and not await hub.seats.has_called(alias=self._seat):
            self._scope.warn(f"{self._agent.name}: it worked without the hub, so it could send and read no mail")

    async def _check(self, answer: str) -> Result | answers.Rejected:
        declared = self._task.declared
        self._answer = self._scope.passed_on(answer)
        try:
            output = answers.parse(self._answer, declared.returns, chatty=True)
            if declared.verify:
                await verify(declared.verify, self._delivery.inner_scope, self._agent)
            self._remark_on_late_steering()
            result = succeeded(output, self._agent.name)
            independence = self._task.independence.get(self._agent.name)
            if independence:
                result = replace(result, independence=independence.words)
            transcript = self._scope.stored.transcripts / self._log.transcript_name
            self._scope.journal.share_with_transcript(output, transcript)
            self._scope.record(events.Accepted(result))
            await self._delivery.deliver()
        except answers.Rejected as rejected:
            return rejected
        return result

    def _remark_on_late_steering(self) -> None:
        if len(self._scope.steering.texts(self._rounds)) > self._steering_passed_on:
            self._scope.remark(f"the last steering came too late: {self._agent.name} had given its answer")

    def _record_end(self, outcome: Outcome | None) -> None:
        """None if it was stopped."""
        reason = ""
        match outcome:
            case Result(status="failed"):
                word = "task"
                reason = outcome.error or ""
            case Result():
                word = "ok"
            case Failure():
                word = outcome.kind
                reason = outcome.reason
            case answers.Rejected():
                word = outcome.outcome
                reason = str(outcome)
            case None if self._task.deadline.expired():
                word = "timeout"
            case None:
                word = "interrupted"
        words = self._report.last_words if self._answer is None else self._answer
        last_words = ending(self._scope.redact(words), LAST_WORDS_LENGTH)
        has_failed = isinstance(outcome, Failure) or word == "task"
        is_idle = has_failed and not self._has_worked()
        self._scope.record(
            events.AttemptFinished(self._agent.name, word, reason, last_words, self._report.usage, is_idle)
        )

    def _has_worked(self) -> bool:
        """As far as can be told. A program that prints nothing but a provider's refusal has not."""
        if self._report.has_progressed or self._log.has_sent_a_note:
            return True
        printed = self._report.output.text.strip()
        return bool(printed) and printed != providers_message(printed)
