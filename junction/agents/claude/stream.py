"""The events in the stream of Claude Code."""

import time
from dataclasses import replace
from http import HTTPStatus

from junction.agents import events
from junction.agents.claude import limits
from junction.agents.cli import windows
from junction.agents.cli.stream import (
    SERVER_NAME,
    Events,
    Json,
    Stream,
    subject_of,
    text,
    tool_call,
    whole_plan,
)
from junction.agents.tools.claude import ACTIONS, EDITING_TOOLS, change_of_plan, result_of
from junction.agents.usage import Usage

_BOOKKEEPING_TOOLS = ("TodoWrite", "TaskUpdate", f"mcp__{SERVER_NAME}__")
_RETRIES_TO_REFRESH = 2
"""With a sign-in it reports a 401, and only then refreshes its token."""
_INPUT_KINDS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


class ClaudeStream(Stream):
    def __init__(
        self, totals: Usage | None = None, *, has_a_billed_variable: bool = False, needs_a_sandbox: bool = False
    ) -> None:
        super().__init__(totals)
        self._needs_a_sandbox = needs_a_sandbox
        self._cost_at_the_start = self.totals.cost_usd or 0
        self._usage = Usage()
        self._is_billed = has_a_billed_variable
        """It reports a price under a subscription too. A token or a cloud also shows as no key."""
        self._key_source: str | None = None
        self._calls: dict[str, events.ToolCalled] = {}
        self._error_code = ""
        self._model = ""
        self._reset = ""
        self._reply = ""
        self._earlier_parts = ""
        """Of an answer that was cut off at the output limit, and that the model goes on with."""
        self._closing_words = ""
        """What it has said since its last tool call that did any work."""

    def events_of(self, line: Json) -> Events:
        match line["type"], line.get("subtype"):
            case "system", "init":
                self._key_source = line.get("apiKeySource")
                self._model = str(line.get("model") or "")
                yield events.InConversation(text(line["session_id"]))
                # An organisation's settings go before junction's.
                if self._needs_a_sandbox and line.get("sandbox_enabled") is False:
                    yield events.SandboxFailed("`access: shell` needs a sandbox, and Claude Code's is turned off")
            case "system", "api_retry":
                yield from self._retry(line)
            case "rate_limit_event", _:
                yield from self._limit(line["rate_limit_info"])
            case "assistant", _:
                yield from self._from_the_model(line)
            case "user", _:
                yield from self._to_the_model(line)
            case "result", _:
                yield from self._result(line)

    def _retry(self, line: Json) -> Events:
        status = line.get("error_status")
        can_refresh = status == HTTPStatus.UNAUTHORIZED and self._key_source != "ANTHROPIC_API_KEY"
        if can_refresh and line.get("attempt", 1) <= _RETRIES_TO_REFRESH:
            return
        if status:
            yield events.Retrying(f"API error {status}: {line.get('error')}")
        else:
            yield events.Retrying("API connection error")

    def _limit(self, info: Json) -> Events:
        now = time.time()
        resets_at = windows.reset_time(info.get("resetsAt"), now)
        self._reset = ""
        if info.get("isUsingOverage"):
            self._is_billed = True
        elif info.get("status") == "rejected" and resets_at:
            self._reset = f"resets_at: {resets_at:.0f}"
        quota = limits.of_an_event(info, self._model, now)
        if quota:
            yield events.QuotaRead(quota)

    def _from_the_model(self, line: Json) -> Events:
        if isinstance(line.get("error"), str):
            self._error_code = line["error"]
            return
        is_a_sub_agent = line.get("parent_tool_use_id") is not None
        for block in line["message"]["content"]:
            if block["type"] == "text":
                yield from self._words(text(block["text"]), is_a_sub_agent)
            elif block["type"] == "thinking" and block["thinking"].strip():
                yield events.Thought(block["thinking"])
            elif block["type"] == "tool_use":
                yield from self._call(block, is_a_sub_agent)

    def _words(self, words: str, is_a_sub_agent: bool) -> Events:
        if not is_a_sub_agent:
            self._reply += words
            self._closing_words = self._earlier_parts + self._reply
        if words.strip():
            yield events.Said(words)

    def _call(self, block: Json, is_a_sub_agent: bool) -> Events:
        call = tool_call(block.get("id", ""), block["name"], block.get("input"), ACTIONS)
        self._calls[call.id] = call
        if not is_a_sub_agent and not call.tool.startswith(_BOOKKEEPING_TOOLS):
            self._closing_words = ""
        yield call
        if call.tool == "TodoWrite" and not is_a_sub_agent:
            yield whole_plan(call.arguments.get("todos", []), "content")

    def _to_the_model(self, line: Json) -> Events:
        if line.get("parent_tool_use_id") is None:
            # It has the model go on with an answer that was cut off, and then reports only the last part.
            if line.get("isSynthetic") and "Output token limit hit" in str(line["message"]):
                self._earlier_parts += self._reply
            else:
                self._earlier_parts = ""
            self._reply = ""
        content = line["message"]["content"]
        if isinstance(content, str):
            return
        for block in content:
            call = self._calls.pop(block.get("tool_use_id", ""), None)
            if call:
                yield from _outcome(call, block)

    def _result(self, line: Json) -> Events:
        """After a sub-agent in the background there is a second."""
        # A failed run's subtype is "success" too.
        if line["is_error"] is False and line["subtype"] == "success":
            # With a Stop hook, some versions leave this field empty.
            if line.get("result"):
                self._closing_words = self._earlier_parts + str(line["result"])
            self._reply = ""
            yield events.Ended(self._closing_words)
        else:
            yield events.Ended(None)
            yield events.Erred(self._error(line))
        for denial in line.get("permission_denials") or ():
            yield _denial(text(denial["tool_name"]), denial.get("tool_input") or {})
        yield self._spent(line["usage"], line.get("total_cost_usd"))

    def _error(self, line: Json) -> str:
        said = line.get("result") or " ".join(line.get("errors") or [])
        details = [self._error_code, line["subtype"].removeprefix("success"), self._reset]
        if status := line.get("api_error_status"):
            details.insert(0, f"status {status}")
        if any(details):
            return f"{said} ({', '.join(filter(None, details))})"
        return str(said)

    def _spent(self, tokens: Json, total_cost: float | None) -> events.Spent:
        """The tokens are those since the last result, and the cost is the whole conversation's."""
        read = (self._usage.input_tokens or 0) + sum(tokens.get(kind) or 0 for kind in _INPUT_KINDS)
        written = (self._usage.output_tokens or 0) + tokens["output_tokens"]
        usage = replace(self._usage, input_tokens=read, output_tokens=written)
        if total_cost is not None:
            cost = max(0, total_cost - self._cost_at_the_start)
            if self._is_billed or self._key_source != "none":
                usage = replace(usage, cost_usd=cost, estimated_cost_usd=None)
            else:
                usage = replace(usage, cost_usd=0.0, estimated_cost_usd=cost)
            self.totals = Usage(cost_usd=total_cost)
        self._usage = usage
        return events.Spent(usage, self.totals)


def _outcome(call: events.ToolCalled, block: Json) -> Events:
    result = result_of(call, block)
    yield result
    # Under `read` the other tools are left out, and so are missing from the result's own list.
    if result.has_failed and "is disabled for this session" in result.output:
        yield _denial(call.tool, call.arguments)
    if not result.has_failed:
        yield from change_of_plan(call, result.output)


def _denial(tool: str, arguments: Json) -> events.Denied:
    if tool in EDITING_TOOLS:
        return events.Denied(tool, subject_of(arguments), needs="edit")
    if tool == "Bash":
        return events.Denied(tool, subject_of(arguments), needs="shell", can_be_listed=True)
    return events.Denied(tool, subject_of(arguments))
