"""What an agent is told when its turn begins, and whether that goes on in a conversation of its own."""

import asyncio
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from junction.agents.driver import Conversation, TranscriptCopy
from junction.agents.secrets import SecretError
from junction.agents.steering import as_mail, is_steering, with_introduction
from junction.config.settings import Agent
from junction.failover.policy import PASSING_TROUBLES
from junction.journal import events
from junction.journal.records import REJECTIONS, AttemptRecord, Stop
from junction.runner import answers
from junction.runner.delivery import Delivery
from junction.runner.scope import Scope
from junction.runner.tasks.handover import Handover, Handovers
from junction.runner.tasks.prepared import PreparedTask
from junction.transcripts.knowledge import Knowledge

LOSES_A_CONVERSATION = ("crash", "hang", "config", "task")
"""An agent that ends so before it has done anything could not go on in its conversation, which may be gone."""
_CARRY_ON = "Carry on with the task. You have its text from earlier in this conversation."


class Opening(NamedTuple):
    prompt: str
    conversation: Conversation | None
    transcripts: tuple[TranscriptCopy, ...]
    steering_to_mail: list[str]


def knowledge_of(scope: Scope, keys: list[str]) -> Knowledge:
    """For the tasks with these keys. It knows nothing until it is told to `recall`."""

    def transcripts() -> list[Path]:
        attempts = scope.history.attempts_at(keys)
        return [scope.stored.transcripts / attempt.transcript for attempt in attempts if attempt.transcript]

    return Knowledge(transcripts, lambda: scope.new_path(scope.stored.transcript_copies))


class Openings:
    """Of one task. They follow from the history, and so are the same after a resume."""

    def __init__(self, task: PreparedTask, seat: str, delivery: Delivery) -> None:
        scope = task.scope
        self._task = task
        self._scope = scope
        self._seat = seat
        self._delivery = delivery
        self._record = scope.history.tasks[scope.key]
        self._attempts_before_resume = len(self._record.attempts)
        self.rounds = [scope.key]
        if task.declared.remember:
            self.rounds = scope.history.rounds_until(scope.key)
        self.knowledge = knowledge_of(scope, self.rounds)
        self._handovers = Handovers(scope, delivery, self.knowledge, self.rounds)

    async def recall(self) -> None:
        if self._scope.history.attempts_at(self.rounds):
            await asyncio.to_thread(self.knowledge.recall)

    async def for_agent(self, agent: Agent) -> Opening:
        own = await self._own_attempt(agent)
        if own and own.conversation:
            handover, prompt = await self._going_on(agent, own)
            conversation = Conversation(own.conversation.id, own.conversation.usage)
        else:
            handover = await self._handover()
            prompt = self._task.prompt + self._feedback()
            conversation = None
        in_the_inbox = await self._steering_in_the_inbox()
        steering = self._scope.steering.texts(self.rounds)
        if steering:
            prompt += f"\n\n{with_introduction(steering)}"
        prompt += answers.format_request(self._task.declared.returns)
        to_mail = [text for text in steering if as_mail(text) not in in_the_inbox]
        transcripts = self._task.transcripts
        if handover.copy:
            transcripts += (handover.copy,)
        return Opening(handover.text + prompt, conversation, transcripts, to_mail)

    async def save_for_parking(self, mail: events.Messages) -> None:
        if self._record.stopped:
            await self._handovers.for_a_successor(self._record.stopped, mail, parked=True)

    async def mail(self) -> events.Messages:
        """All that the seat was sent, which is unread again. The steering is kept apart from that."""
        mail = await self._scope.hub.seats.vacate(alias=self._seat)
        return [message for message in mail if not is_steering(message["message"])]

    async def _steering_in_the_inbox(self) -> list[str]:
        """A seat keeps its mail from one agent to the next."""
        if not self._scope.steering.texts(self.rounds):
            return []
        return [message["message"] for message in await self._scope.hub.seats.vacate(alias=self._seat)]

    async def _own_attempt(self, agent: Agent) -> AttemptRecord | None:
        """The agent's last attempt, if it can go on in the conversation of that."""
        for attempt in reversed(self._scope.history.attempts_at(self.rounds)):
            if attempt.agent != agent.name:
                continue
            if attempt.outcome == "task":  # Such as a conversation that has grown too long.
                return None
            if attempt.conversation:
                return attempt if await self._can_go_on(agent, attempt.conversation) else None
            if attempt.outcome in LOSES_A_CONVERSATION:
                return None
        return None

    async def _can_go_on(self, agent: Agent, conversation: events.InConversation) -> bool:
        # In another folder, some CLIs would silently work in the old one.
        if conversation.folder != str(self._delivery.folder):
            return False
        secrets = self._scope.agents.secrets
        with suppress(SecretError):
            await secrets.environment(agent)
        return conversation.account == secrets.account(agent, self._delivery.folder, self._scope.stored.id)

    async def _going_on(self, agent: Agent, own: AttemptRecord) -> tuple[Handover, str]:
        last = self._last_at_work() or own
        is_this_round = any(attempt is own for attempt in self._record.attempts)
        if not is_this_round:
            prompt = self._task.prompt + self._feedback()
        elif last is not own:
            prompt = _CARRY_ON + self._feedback()
        elif own.outcome in REJECTIONS:
            return Handover(), f"Your answer was not accepted, because {own.reason}\n\nMend that."
        elif own.outcome in PASSING_TROUBLES and len(self._record.attempts) > self._attempts_before_resume:
            return Handover(), "You were cut off by a passing fault. Carry on with the task."
        else:
            prompt = _CARRY_ON
        if last is own and own.outcome == "ok":
            return Handover(), prompt
        return await self._handovers.for_a_return(agent.name, last.stop(), await self.mail()), prompt

    async def _handover(self) -> Handover:
        stop = self._stop_before()
        if stop is None:
            return Handover()
        return await self._handovers.for_a_successor(stop, await self.mail())

    def _stop_before(self) -> Stop | None:
        """Whom an agent that starts afresh takes over from."""
        last = self._last_at_work()
        if last is None:
            return self._record.stopped
        if not any(attempt is last for attempt in self._record.attempts):
            return last.stop()
        # What a conversation held is worth a handover even if only its answer was wrong. A conflict undoes its work.
        if last.conversation and last.outcome != "conflict":
            return last.stop()
        return self._record.stopped

    def _last_at_work(self) -> AttemptRecord | None:
        at_work = [attempt for attempt in self._scope.history.attempts_at(self.rounds) if not attempt.is_idle]
        return at_work[-1] if at_work else None

    def _feedback(self) -> str:
        rejected = self._record.rejected
        if rejected is None:
            return ""
        answer = f"An earlier answer to this was:\n{rejected.last_words}"
        return f"\n\n{answer}\n\nIt was not accepted, because {rejected.reason}"
