"""The events in an agent's `session/update` notifications."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace

from junction.agents import events
from junction.agents.acp.calls import Call
from junction.agents.acp.known import Habits
from junction.agents.cli.stream import Events, Json, Stream, text, whole_plan
from junction.agents.usage import Usage

_MESSAGES: dict[str, Callable[[str], events.AgentEvent]] = {
    "agent_message_chunk": events.Said,
    "agent_thought_chunk": events.Thought,
}


class AcpStream(Stream):
    """Updates are read here as they come, so they keep their order. Requests and replies go to `pass_on`."""

    def __init__(self, pass_on: Callable[[Json], None], totals: Usage | None) -> None:
        super().__init__(totals)
        self.habits = Habits()
        self.calls: dict[str, Call] = {}
        self.answer = ""
        """What it has said in this turn since its last tool call."""
        self._pass_on = pass_on
        self._earlier_cost = self.totals.cost_usd or 0
        self._usage = Usage()
        self._session_id: str | None = None
        """None until the first turn. What comes before is the replay of an earlier conversation."""
        self._message = ""
        self._message_kind = ""
        self._message_id: object = None
        self._possible_error = ""

    @property
    def has_open_calls(self) -> bool:
        return any(not call.has_ended for call in self.calls.values())

    def events_of(self, line: Json) -> Events:
        if line.get("method") == "session/update":
            if self._session_id is not None:
                yield from self._update(line["params"]["update"], line["params"]["sessionId"] == self._session_id)
        elif "id" in line:
            if not isinstance(line.get("error") or {}, dict):
                line["error"] = {"message": str(line["error"])}
            self._pass_on(line)

    def begin_turn(self, session_id: str) -> None:
        self._session_id = session_id
        self.calls = {}
        self.answer = ""

    def end_turn(self, reply: Json) -> Events:
        yield from self.finish_message()
        with suppress(LookupError, TypeError, ValueError):
            yield from self._count_tokens(int(reply["usage"]["inputTokens"]), int(reply["usage"]["outputTokens"]))

    def take_disguised_error(self, env: Mapping[str, str]) -> str:
        """At the end of a turn: the error that the agent has sent as if the model had said it, if there is one."""
        error = self._possible_error
        if not error or self.habits.was_said_by_the_model(error, self._session_id or "", env):
            return ""
        self._message = self._message.removesuffix(error)
        return error

    def call_in(self, fields: Json) -> Call:
        """The call that these fields tell of, with them added."""
        call_id = text(fields["toolCallId"])
        call = self.calls.setdefault(call_id, Call(call_id, self.habits.titles_are_commands))
        call.update(fields)
        return call

    def announce(self, call: Call) -> Events:
        if not call.is_announced:
            call.is_announced = True
            yield from self._end_of_the_words()
            yield events.ToolCalled(call.id, call.tool or call.kind, call.action, call.subject, call.arguments)

    def finish_message(self) -> Events:
        message = self._message
        self._message = ""
        self._possible_error = ""
        if message.strip():
            yield _MESSAGES[self._message_kind](message)

    def _end_of_the_words(self) -> Events:
        yield from self.finish_message()
        self.answer = ""

    def _update(self, update: Json, is_own: bool) -> Events:
        """Of a sub-agent's session, only the tool calls count."""
        match update["sessionUpdate"]:
            case "tool_call" | "tool_call_update":
                yield from self._tool_call(update)
            case _ if not is_own:
                return
            case kind if kind in _MESSAGES and update["content"]["type"] == "text":
                yield from self._chunk(kind, update.get("messageId"), text(update["content"]["text"]))
            case "plan":
                yield whole_plan(update["entries"], "content")
            case "usage_update" if update.get("cost") and update["cost"]["currency"] == "USD":
                yield from self._count_cost(update["cost"]["amount"])

    def _chunk(self, kind: str, message_id: object, words: str) -> Events:
        if words.startswith(self.habits.notices):
            return
        if (kind, message_id) != (self._message_kind, self._message_id):
            yield from self.finish_message()
            self._message_kind = kind
            self._message_id = message_id
        self._message += words
        if kind == "agent_message_chunk":
            self.answer += words
            self._possible_error = words if words.startswith(self.habits.errors) else ""
            yield events.Saying(self._message)

    def _tool_call(self, update: Json) -> Events:
        earlier = self.calls.get(update["toolCallId"])
        if earlier and earlier.has_ended:
            if update["sessionUpdate"] == "tool_call_update":
                return
            del self.calls[earlier.id]  # Some models use one id again and again.
        call = self.call_in(update)
        # While a call is pending, its arguments may still be on their way.
        if call.status != "pending" or call.command:
            yield from self.announce(call)
        if call.has_ended:
            yield events.ToolReturned(call.id, call.output, _has_failed(call), call.exit_code)
        if call.status == "completed" and call.action == "plan" and "todos" in call.arguments:
            yield whole_plan(call.arguments["todos"], "content")

    def _count_cost(self, total: float) -> Events:
        """It counts from the start of the conversation, and is 0 for a model whose price is unknown."""
        if total > self._earlier_cost:
            self._usage = replace(self._usage, cost_usd=total - self._earlier_cost)
            self.totals = Usage(cost_usd=total)
            yield events.Spent(self._usage, self.totals)

    def _count_tokens(self, read: int, written: int) -> Events:
        if self.habits.tokens_cover == "request":
            return
        if self.habits.tokens_cover == "turn":
            read += self._usage.input_tokens or 0
            written += self._usage.output_tokens or 0
        self._usage = replace(self._usage, input_tokens=read, output_tokens=written)
        yield events.Spent(self._usage, self.totals)


def _has_failed(call: Call) -> bool | None:
    """A command is `completed` whatever its exit code."""
    if call.status == "failed":
        return True
    if call.action != "run":
        return False
    if call.exit_code is None:
        return None
    return call.exit_code != 0
