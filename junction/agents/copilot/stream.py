"""The events in the stream of Copilot CLI."""

from http import HTTPStatus

from junction.agents import events
from junction.agents.cli.stream import Events, Json, Stream, text, tool_call

_ACTIONS = {
    **dict.fromkeys(["bash", "powershell"], "run"),
    "view": "read",
    **dict.fromkeys(["create", "edit", "apply_patch"], "edit"),
    **dict.fromkeys(["grep", "rg", "glob", "web_search"], "search"),
    "web_fetch": "fetch",
    "task": "delegate",
}


class CopilotStream(Stream):
    def __init__(self, conversation_id: str) -> None:
        super().__init__()
        self._conversation_id = conversation_id
        self._calls: dict[str, events.ToolCalled] = {}
        self._words = ""
        self._answer = ""

    def events_of(self, line: Json) -> Events:
        data = line.get("data", {})
        is_a_sub_agents = bool(line.get("agentId") or data.get("parentToolCallId"))
        match line["type"]:
            case "user.message" if not is_a_sub_agents:
                self._answer = ""
                yield events.InConversation(self._conversation_id)
            case "assistant.message_delta" if not is_a_sub_agents:
                self._words += text(data["deltaContent"])
                yield events.Saying(self._words)
            case "assistant.message" if not is_a_sub_agents:
                self._words = ""
                self._answer = "" if data.get("toolRequests") else text(data["content"])
                if data["content"].strip():
                    yield events.Said(data["content"])
            case "assistant.reasoning" if data["content"].strip():
                yield events.Thought(data["content"])
            case "tool.execution_start":
                call = tool_call(data["toolCallId"], data["toolName"], data.get("arguments"), _ACTIONS)
                self._calls[call.id] = call
                yield call
            case "tool.execution_complete":
                yield from self._result(data)
            case "model.call_failure" if _may_be_retried_for_long(data):
                yield events.Retrying(_error(data.get("errorMessage"), data))
            case "session.error":
                yield events.Erred(_error(data["message"], data))
            case "result":
                yield events.Ended(self._answer if line["exitCode"] == 0 else None)

    def _result(self, data: Json) -> Events:
        call = self._calls.pop(data["toolCallId"])
        error = data.get("error") or {}
        output = error.get("message") or (data.get("result") or {}).get("content", "")
        exit_code = (data.get("shellExecution") or {}).get("exitCode")
        yield events.ToolReturned(call.id, text(output), not data["success"] or bool(exit_code), exit_code)
        if error.get("code") == "denied":
            needs = "edit" if call.action == "edit" else "full"
            yield events.Denied(call.tool, call.subject, needs, can_be_listed=call.action == "run")


def _may_be_retried_for_long(failure: Json) -> bool:
    """Any other failure is mended at once, as by a fresh token or a shorter request, or it ends the turn."""
    status = failure.get("statusCode") or HTTPStatus.BAD_GATEWAY
    is_passing = status == HTTPStatus.TOO_MANY_REQUESTS or status >= HTTPStatus.INTERNAL_SERVER_ERROR
    return is_passing and failure.get("source", "top_level") == "top_level"


def _error(message: object, data: Json) -> str:
    words = text(message or "")
    if data.get("statusCode"):
        words += f" (status {data['statusCode']})"
    return words
