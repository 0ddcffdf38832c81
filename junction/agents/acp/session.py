"""One conversation with an agent: the greeting, the session, and the turns until there is an answer."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

from junction import durations, process
from junction.agents import events
from junction.agents.acp import known
from junction.agents.acp.errors import Refused, failure_of
from junction.agents.acp.permissions import Permissions, option_for
from junction.agents.acp.stream import AcpStream
from junction.agents.cli.stream import Json
from junction.agents.driver import AgentError, Assignment
from junction.agents.steering import as_message
from junction.text import one_line

if TYPE_CHECKING:
    from junction.agents.acp.link import Link

GREETING_SECONDS = 60.0
"""Enough for `npx` to fetch the agent."""
_QUIET_SECONDS = 0.3
_MOST_NUDGES = 20
_NUDGE = "That call is not allowed in this task. Go on without it, and end with your whole answer."


class Session:
    def __init__(self, assignment: Assignment, emit: events.Emit) -> None:
        self.incoming: asyncio.Queue[Json | None] = asyncio.Queue()
        """The agent's requests and replies. None follows the last."""
        self.stray_output = process.Tail()
        self.has_greeted = False
        self._assignment = assignment
        self._emit = emit
        self._permissions = Permissions(assignment)
        totals = assignment.conversation.totals if assignment.conversation else None
        self._stream = AcpStream(self.incoming.put_nowait, totals)
        self._id = ""
        self._lines_read = 0
        self._unheard: list[str] = []
        self._steering_is_due = asyncio.Event()
        self._was_just_denied = False
        self._has_warned = False

    def read(self, line: str) -> None:
        """A line of the agent's output. What this raises ends the agent at once."""
        self._lines_read += 1
        self._pass_on(self._stream.read(line))

    async def steer(self, text: str) -> None:
        self._unheard.append(text)

    def answer_request(self, request: Json) -> str | None:
        """The id of the option that answers a permission request."""
        call = self._stream.call_in(request["toolCall"])
        call.has_asked = True
        if self._steering_is_due.is_set():  # The protocol wants this while a turn is being cancelled.
            return None
        self._pass_on(self._stream.announce(call))
        denial = self._permissions.denial_of(call)
        self._was_just_denied = denial is not None
        if denial:
            self._emit(denial)
        return option_for(request["options"], is_allowed=denial is None)

    async def converse(self, link: "Link", prompt: str) -> str:
        try:
            await self._open(link, await self._greet(link))
            return await self._take_turns(link, prompt)
        except Refused as refused:
            raise refused.as_a_failure() from refused
        finally:
            self._pass_on(self._stream.finish_message())

    def not_the_protocol(self, what_it_did: str) -> process.StartError:
        message = f"it does not speak the Agent Client Protocol: it {what_it_did}"
        if self.stray_output.text:
            message += f", and printed `{one_line(self.stray_output.text)}`"
        return process.StartError(f"{message}. Most agents need a flag for that, such as --acp")

    async def _greet(self, link: "Link") -> Json:
        """Returns the agent's capabilities."""
        try:
            async with asyncio.timeout(GREETING_SECONDS):
                reply = await link.initialize()
        except TimeoutError:
            raise self.not_the_protocol(f"did not answer within {durations.spell(GREETING_SECONDS)}") from None
        except Refused as refused:
            if refused.meaning:
                raise
            raise self.not_the_protocol(f"refused the greeting ({refused})") from refused
        version = reply.get("protocolVersion")
        if version != link.VERSION:
            raise process.StartError(f"it speaks version {version} of the protocol, and junction {link.VERSION}")
        self.has_greeted = True
        self._stream.habits = known.habits_of(reply)
        match reply:
            case {"agentCapabilities": dict(offers)}:
                return offers
        return {}

    async def _open(self, link: "Link", offers: Json) -> None:
        reply = await link.open_session(self._assignment, offers)
        session_id = reply.get("sessionId")
        if not isinstance(session_id, str):
            raise AgentError("opened a session that has no id")
        self._id = session_id
        if offers.get("loadSession"):
            self._emit(events.InConversation(session_id))
        if self._assignment.conversation:
            await self._until_the_replay_is_over()
        if self._assignment.agent.model:
            await self._choose_model(link, reply, self._assignment.agent.model)

    async def _until_the_replay_is_over(self) -> None:
        """It should be over before the reply to `session/load`, but Gemini CLI does not wait for it."""
        lines_read = None
        while lines_read != self._lines_read:
            lines_read = self._lines_read
            await asyncio.sleep(_QUIET_SECONDS)

    async def _choose_model(self, link: "Link", session: Json, model: str) -> None:
        option = _model_option(session)
        try:
            if option:
                await link.set_option(self._id, option, model)
            elif session.get("models"):
                await link.set_model(self._id, model)
            else:
                raise process.StartError("it offers no choice of model; leave out `model`, and use its own arguments")
        except Refused as refused:
            raise process.StartError(f"it refuses the model `{model}`: {refused}") from refused

    async def _take_turns(self, link: "Link", prompt: str) -> str:
        nudges = 0
        while True:
            answer = await self._turn(link, prompt)
            if self._unheard:
                prompt = as_message(self._unheard)
                if self._steering_is_due.is_set():  # The protocol does not say that a cancelled turn is remembered.
                    prompt = f"The task is still this:\n\n{self._assignment.task}\n\n{prompt}"
                for text in self._unheard:
                    self._emit(events.Steered(text))
                self._unheard = []
            elif answer.strip():
                self._emit(events.Ended(answer))
                return answer
            elif self._was_just_denied and nudges < _MOST_NUDGES:
                # Some agents end their turn at a denial, to hear what the person at the keyboard wants instead.
                nudges += 1
                prompt = _NUDGE
            else:
                raise AgentError("gave an empty answer")

    async def _turn(self, link: "Link", prompt: str) -> str:
        """What the agent said after its last tool call. Empty if the turn was cancelled for the steering."""
        self._was_just_denied = False
        self._steering_is_due.clear()
        self._stream.begin_turn(self._id)
        cancelling = asyncio.create_task(self._cancel_when_steering_is_due(link))
        try:
            reply = await link.prompt(self._id, prompt)
        except Refused:
            if not self._steering_is_due.is_set():
                raise
            reply = {}  # Some agents report the cancellation as an error.
        finally:
            cancelling.cancel()
        error = self._stream.take_disguised_error(self._assignment.env)
        self._pass_on(self._stream.end_turn(reply))
        if self._steering_is_due.is_set():
            return ""
        if error:
            raise AgentError("reported an error", error, is_a_cli=True)
        if reply.get("stopReason") != "end_turn":
            raise failure_of(reply.get("stopReason"))
        return self._stream.answer

    async def _cancel_when_steering_is_due(self, link: "Link") -> None:
        """The protocol has no way to add to a turn."""
        await self._steering_is_due.wait()
        with suppress(ConnectionError):
            await link.cancel(self._id)

    def _pass_on(self, told: Iterable[events.AgentEvent]) -> None:
        for event in told:
            if isinstance(event, events.Unreadable) and not event.is_json:
                self.stray_output(f"{event.line}\n".encode())
            self._emit(event)
            if isinstance(event, events.ToolReturned):
                self._check_that_it_asked(event.id)
                if self._unheard and self._may_be_interrupted:
                    self._steering_is_due.set()

    @property
    def _may_be_interrupted(self) -> bool:
        """Only between tool calls, so that none is left half done."""
        return not (self._stream.has_open_calls or self._stream.habits.forgets_a_cancelled_turn)

    def _check_that_it_asked(self, call_id: str) -> None:
        call = self._stream.calls[call_id]
        if self._has_warned or not self._permissions.was_taken_unasked(call):
            return
        access = self._assignment.access
        complaint = f"it does not ask first, so `access: {access}` cannot hold it ({call.action}: {call.subject})"
        if access == "read":
            raise process.StartError(f"{complaint}. Set it to ask, or give it more access")
        self._has_warned = True
        self._emit(events.Warned(one_line(complaint)))


def _model_option(session: Json) -> str | None:
    options = session.get("configOptions")
    if isinstance(options, list):
        for option in options:
            match option:
                case {"category": "model", "id": str(option_id)}:
                    return option_id
    return None
