"""The events in the stream of OpenCode."""

import re

from junction.agents import events
from junction.agents.cli.stream import CUT_OFF, Events, Json, Stream, text
from junction.agents.tools.opencode import call_of, error_of, outcome_of
from junction.agents.usage import Usage

_REFUSAL = re.compile(
    r"Model tried to call unavailable tool|The user has specified a rule|The user rejected permission"
)
# A "small" request is a side job, such as a title.
_RETRY = re.compile(r'message="stream error".* small=false .*?error\.error="(.*)')
_SEE_THE_LOG = "Check server logs"
_LOGGED_ERROR = re.compile(r'message=failed ref=\w+ error="((?:[^"\\]|\\.)*)"')
"""Such as that it does not know the model. Its event then says only to look here."""


class OpenCodeStream(Stream):
    def __init__(self) -> None:
        super().__init__()
        self._conversation_id = ""
        self._words_of_the_step = ""
        self._usage = Usage()

    def events_of(self, line: Json) -> Events:
        conversation_id = line.get("sessionID")
        if conversation_id and conversation_id != self._conversation_id:
            self._conversation_id = text(conversation_id)
            yield events.InConversation(conversation_id)
        match line["type"]:
            case "step_start":
                self._words_of_the_step = ""
            case "text":
                self._words_of_the_step += line["part"]["text"]
                if line["part"]["text"].strip():
                    yield events.Said(line["part"]["text"])
            case "reasoning" if line["part"]["text"].strip():
                yield events.Thought(line["part"]["text"])
            case "tool_use":
                yield from _call(line["part"])
            case "step_finish":
                yield from self._end_of_step(line["part"])
            case "error":
                yield events.Ended(None)
                error = error_of(line["error"])
                if _SEE_THE_LOG not in error:
                    yield events.Erred(error)

    def read_error(self, line: str) -> Events:
        if found := _RETRY.search(line):
            yield events.Retrying(found[1].removesuffix('"'))
        logged = _LOGGED_ERROR.search(line)
        if logged:
            yield events.Erred(logged[1])

    def _end_of_step(self, part: Json) -> Events:
        if part["reason"] == "stop":
            yield events.Ended(self._words_of_the_step)
        else:
            yield events.Ended(None)
        if part["reason"] == "length":
            yield events.Erred(CUT_OFF)
        tokens = part["tokens"]
        read = (self._usage.input_tokens or 0) + tokens["input"] + sum(tokens["cache"].values())
        written = (self._usage.output_tokens or 0) + tokens["output"] + tokens["reasoning"]
        cost = (self._usage.cost_usd or 0) + (part.get("cost") or 0)
        # It reports 0 for a model whose price it does not know.
        self._usage = Usage(read, written, cost or None)
        yield events.Spent(self._usage, Usage())


def _call(part: Json) -> Events:
    """It tells of a call only once that has ended."""
    call = call_of(part)
    yield call
    yield from outcome_of(call, part["state"])
    error = text(part["state"].get("error", ""))
    if _REFUSAL.match(error):
        needs = "edit" if call.action == "edit" else "full"
        yield events.Denied(call.tool, call.subject, needs, can_be_listed=call.action == "run")
