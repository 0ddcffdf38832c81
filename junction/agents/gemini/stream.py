"""The events in the stream of Gemini CLI."""

from junction.agents import events
from junction.agents.stream import Events, Json, Stream, subject_of, text
from junction.agents.usage import Usage

_ACCESS_NEEDED = {"write_file": "edit", "replace": "edit", "web_fetch": "edit", "run_shell_command": "full"}


class GeminiStream(Stream):
    def __init__(self) -> None:
        super().__init__()
        self._message = ""
        self._retry_notice = ""
        self._calls: dict[str, Json] = {}

    def events_of(self, line: Json) -> Events:
        match line["type"]:
            case "init":
                yield events.InConversation(text(line["session_id"]))
            case "message" if line["role"] == "assistant":
                yield from self._piece(text(line["content"]))
            case "tool_use":
                yield from self._call(line)
            case "tool_result":
                yield from _outcome(self._calls.pop(line["tool_id"]), line.get("error") or {})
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
            yield events.Progressed("writing")
        self._message += piece
        yield events.Saying(self._message)

    def _call(self, line: Json) -> Events:
        if self._message.strip():
            yield events.Said(self._message)
        self._message = ""
        yield events.ToolUsed(text(line["tool_name"]))
        self._calls[line["tool_id"]] = line

    def _result(self, line: Json) -> Events:
        if line["status"] == "success":
            yield events.Ended(self._message)
        else:
            yield events.Ended(None)
            if "error" in line:
                yield events.Erred(f"{line['error'].get('type')}: {line['error']['message']}")
        usage = Usage(line["stats"]["input_tokens"], line["stats"]["output_tokens"])
        yield events.Spent(usage, Usage())


def _outcome(call: Json, error: Json) -> Events:
    tool = call["tool_name"]
    # A tool that is withheld does not exist for the model, as one that it has made up does not.
    is_withheld = error.get("type") == "tool_not_registered" and tool in _ACCESS_NEEDED
    is_refused = error.get("type") == "policy_violation" or "Path not in workspace" in error.get("message", "")
    if is_withheld or is_refused:
        yield events.Denied(tool, subject_of(call["parameters"]), needs=_ACCESS_NEEDED.get(tool, "full"))
