"""One agent's turn in a seat: its work, and then the checks on that work."""

import json
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from junction import agents, process
from junction.agents.driver import Assignment, Conversation, Denial, Report, Seat
from junction.config.settings import Agent
from junction.failover.classifier import providers_message
from junction.failover.policy import Failure
from junction.failover.supervision import supervise
from junction.hub.messages import fields_of
from junction.journal.results import Result, succeeded
from junction.runner import answers
from junction.runner.delivery.in_place import InPlace
from junction.runner.safeguards import config_changes
from junction.runner.steps.command import run_command
from junction.runner.tasks.prepared import PreparedTask
from junction.text import ending, one_line

DEFAULT_IDLE_SECONDS = 15 * 60.0
QUOTED_LENGTH = 8000
"""Of an agent's last words, and of what `verify` printed."""

Outcome = Result | Failure | answers.Rejected


class VerifyFailed(answers.Rejected):
    outcome = "verify_failed"


@dataclass
class Attempt:
    job: PreparedTask
    agent: Agent
    alias: str
    site: InPlace
    prompt: str
    conversation: Conversation | None
    report: Report = field(default_factory=Report)
    last_words: str = ""
    _has_shown_work: bool = False
    _denials: set[Denial] = field(default_factory=set)

    async def run(self) -> Outcome:
        scope, outcome = self.job.scope, None
        who = {"agent": self.agent.name, "cli": self.agent.cli, "seat": self.alias}
        scope.emit("attempt_started", step=scope.label, prompt=self.prompt, **who)
        try:
            with config_changes.watching(scope):
                with scope.run.post.listening(self.alias, self._take_note):
                    answer = await self._work()
                    await self._leave_seat()
                outcome = answer if isinstance(answer, Failure) else await self._check(answer)
            return outcome
        finally:
            self._record(outcome)

    async def _work(self) -> str | Failure:
        job, scope, post, report = self.job, self.job.scope, self.job.scope.run.post, self.report
        # A program may well print nothing until its end.
        agent, idle_timeout = self.agent, job.idle_timeout or (None if self.agent.run else DEFAULT_IDLE_SECONDS)
        if scope.run.stage:
            agent, idle_timeout = scope.run.stage.cast(agent, scope, self.prompt)
        report.on_activity = self._note_activity
        report.on_denied = self._note_denial
        report.on_warning = lambda warning: scope.emit("warning", text=f"{agent.name}: {warning}")
        report.on_assigned = lambda peer: scope.emit("assigned", peer=peer)
        report.on_message = self._take_note

        async def work() -> str:
            own = await scope.run.staff.tracker.secrets.environment(agent)
            env = process.environment(own, scope.own_variables, self.site.variables)
            message = {"type": "task_assignment", "task_id": scope.key, "instructions": self.prompt}
            given = await post.seats.assign(alias=self.alias, assignment=json.dumps(message))
            assignment = Assignment(
                agent=agent,
                prompt=json.loads(given["assignment"])["instructions"],
                cwd=self.site.folder,
                env=env,
                access=job.task.access or agent.access,
                is_access_required=job.task.access is not None,
                seat=Seat(given["token"], self.alias, job.role, post, job.coordinator),
                conversation=self.conversation,
                in_worktree=job.task.worktree,
            )
            return await agents.driver_for(agent.kind or "")(assignment, report)

        # A peer that only reads its mail is not at work, so just what it tells the runner counts.
        idle_on_hub = None if agent.peer_role else partial(post.seats.idle_seconds, alias=self.alias)
        return await supervise(work, report, scope.run.redactor, idle_timeout=idle_timeout, idle_on_hub=idle_on_hub)

    async def _leave_seat(self) -> None:
        scope, post = self.job.scope, self.job.scope.run.post
        senders = Counter(
            mail["from"] for mail in await post.seats.vacate(alias=self.alias) if mail["from"] != post.alias
        )
        await post.catch_up()
        if senders:
            scope.emit("mail", senders=senders)
        # Most CLIs carry on without a word when an MCP server is missing.
        if self.report.conversation and not await post.seats.has_called(alias=self.alias):
            self.report.on_warning("it worked without the hub, so it could send no notes and read no mail")

    async def _check(self, answer: str) -> Result | answers.Rejected:
        answer = self.job.scope.passed_on(answer)
        self.report.last_words = lambda: answer
        try:
            output = answers.parse(answer, self.job.task.returns, chatty=True)
            if self.job.task.verify:
                await self._verify(self.site.folder)
            result = succeeded(output, self.agent.name)
            self.job.scope.emit("accepted", result=vars(result))
            await self.site.deliver()
        except answers.Rejected as rejected:
            return rejected
        return result

    async def _verify(self, folder: Path) -> None:
        scope = replace(self.job.scope.part(":verify"), cwd=folder)
        # It runs code that any of the run's agents may have written.
        is_alone = scope.run.history.agents.keys() == {self.agent.name}
        withheld = dict.fromkeys(scope.run.staff.tracker.secrets.routed(but_to=self.agent if is_alone else None))
        command = self.job.task.verify
        as_text = command if isinstance(command, str) else " ".join(map(scope.render, command))
        finished = await self.site.verify(lambda own: run_command(command, scope, {**withheld, **own}), as_text)
        if finished.code != 0:
            said = (
                ending(scope.run.redactor.text(stream.text), QUOTED_LENGTH)
                for stream in (finished.stdout, finished.stderr)
            )
            raise VerifyFailed("\n".join([f"the check afterwards {finished.ending}.", *filter(None, said)]))

    def _record(self, outcome: Outcome | None) -> None:
        match outcome:
            case Result():
                word, reason = "ok", ""
            case Failure():
                word, reason = outcome.kind, outcome.reason
            case None:
                word, reason = "timeout" if self.job.deadline.expired() else "interrupted", ""
            case _:
                word, reason = outcome.outcome, str(outcome)
        scope = self.job.scope
        self.last_words = ending(scope.run.redactor.text(self.report.last_words()), QUOTED_LENGTH)
        details = {"outcome": word, "reason": reason, "last_words": self.last_words, "usage": vars(self.report.usage)}
        is_idle = isinstance(outcome, Failure) and not self._has_worked()
        scope.emit("attempt_finished", agent=self.agent.name, is_idle=is_idle, **details)

    def _has_worked(self) -> bool:
        """As far as can be told. A program that prints nothing but a provider's refusal has not."""
        printed = self.report.output().strip()
        return self._has_shown_work or bool(printed and printed != providers_message(printed))

    def _note_activity(self, activity: str) -> None:
        self._has_shown_work = True
        self.job.scope.emit("activity", text=self._line(activity))

    def _note_denial(self, denial: Denial) -> None:
        details = {
            "tool": self._line(denial.tool),
            "text": self._line(denial.subject),
            "setting": self._line(denial.setting),
        }
        if denial in self._denials:
            return
        self._denials.add(denial)
        self.job.scope.emit("denied", agent=self.agent.name, **details)

    def _line(self, text: str) -> str:
        return one_line(self.job.scope.run.redactor.text(text))

    def _take_note(self, message: str) -> None:
        self._has_shown_work = True
        note = fields_of(message).get("note")
        self.job.scope.emit("note", text=note if isinstance(note, str) else message)
