"""The events in the stream of Gemini CLI."""

import re
from collections.abc import Callable

from junction.agents import events
from junction.agents.cli.stream import Events, Json, Stream, text, tool_call, whole_plan
from junction.agents.gemini.hooks import STOPPED_BY_THE_SANDBOX
from junction.agents.tools.gemini import ACTIONS, result_of
from junction.agents.usage import Usage

_LINK_IN_THE_WAY = re.compile(r"(?:^|Details: )bwrap: Can't mount on symlink destination (.*)")
_ACCESS_NEEDED = {"write_file": "edit", "replace": "edit", "web_fetch": "edit", "run_shell_command": "shell"}


class GeminiStream(Stream):
    def __init__(self, told_to_the_model: Callable[[events.ToolCalled], str | None] = lambda call: None) -> None:
        """Its lines lack a command's exit code and a file's text. `told_to_the_model` gives a call's real result."""
        super().__init__()
        self._told_to_the_model = told_to_the_model
        self._usage = Usage()
        self._message = ""
        self._retry_notice = ""
        self._calls: dict[str, events.ToolCalled] = {}

    def events_of(self, line: Json) -> Events:
        match line["type"]:
            case "init":
                yield events.InConversation(text(line["session_id"]))
            case "message" if line["role"] == "assistant":
                yield from self._piece(text(line["content"]))
            case "tool_use":
                yield from self._call(line)
            case "tool_result":
                yield from self._outcome(line)
            case "error" if line["severity"] == "error":
                yield events.Erred(text(line["message"]))
            case "result":
                yield from self._result(line)

    def read_error(self, line: str) -> Events:
        # Only the whole notice, up to "Retrying", tells a minute's limit from a day's.
        if self._retry_notice or line.startswith("Attempt "):
            self._retry_notice += line + "\n"
            if "Retrying" in line or "Max attempts" in line:
                yield events.Retrying(self._retry_notice)
                self._retry_notice = ""

    def _piece(self, piece: str) -> Events:
        if not self._message:
            yield events.Progressed("writing", is_in_the_transcript=True)
        self._message += piece
        yield events.Saying(self._message)

    def _end_of_message(self) -> Events:
        if self._message.strip():
            yield events.Said(self._message)
        self._message = ""

    def _call(self, line: Json) -> Events:
        yield from self._end_of_message()
        call = tool_call(line["tool_id"], line["tool_name"], line["parameters"], ACTIONS)
        self._calls[call.id] = call
        yield call

    def _outcome(self, line: Json) -> Events:
        call = self._calls.pop(line["tool_id"])
        error = line.get("error") or {}
        if error:
            yield events.ToolReturned(call.id, text(error["message"]), has_failed=True)
        else:
            yield result_of(call, text(line.get("output") or ""), self._told_to_the_model(call))
        link = _LINK_IN_THE_WAY.search(error.get("message") or line.get("output") or "")
        if link:
            yield events.SandboxFailed(
                f"Gemini CLI's sandbox cannot start with a link that leads out of the working folder: {link[1]}"
            )
        if call.tool == "write_todos" and not error:
            yield whole_plan(call.arguments["todos"], "description")
        # A tool that is withheld does not exist for the model, as one that it has made up does not.
        is_withheld = error.get("type") == "tool_not_registered" and call.tool in _ACCESS_NEEDED
        is_refused = error.get("type") == "policy_violation" or "Path not in workspace" in error.get("message", "")
        is_stopped = STOPPED_BY_THE_SANDBOX in error.get("message", "")
        if is_withheld or is_refused or is_stopped:
            needs = _ACCESS_NEEDED.get(call.tool, "full")
            yield events.Denied(call.tool, call.subject, needs, can_be_listed=call.action == "run")

    def _result(self, line: Json) -> Events:
        answer = self._message
        yield from self._end_of_message()
        if line["status"] == "success":
            yield events.Ended(answer)
        else:
            yield events.Ended(None)
            if "error" in line:
                yield events.Erred(f"{line['error'].get('type')}: {line['error']['message']}")
        read = (self._usage.input_tokens or 0) + line["stats"]["input_tokens"]
        written = (self._usage.output_tokens or 0) + line["stats"]["output_tokens"]
        self._usage = Usage(read, written)
        yield events.Spent(self._usage, Usage())
