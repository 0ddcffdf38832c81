"""The tools of OpenCode."""

from collections.abc import Iterator

from junction.agents import events
from junction.agents.tools import Json, text, tool_call, whole_plan

_ACTIONS = {
    "bash": "run",
    "read": "read",
    **dict.fromkeys(["edit", "write", "apply_patch", "patch"], "edit"),
    **dict.fromkeys(["grep", "glob", "websearch"], "search"),
    "webfetch": "fetch",
    "task": "delegate",
    "todowrite": "plan",
}


def call_of(part: Json) -> events.ToolCalled:
    return tool_call(part["callID"], part["tool"], part["state"]["input"], _ACTIONS)


def outcome_of(call: events.ToolCalled, state: Json) -> Iterator[events.ToolReturned | events.Planned]:
    exit_code = state.get("metadata", {}).get("exit")
    error = text(state.get("error", ""))
    has_failed = state["status"] == "error" or (call.action == "run" and exit_code != 0)
    yield events.ToolReturned(call.id, error or text(state.get("output", "")), has_failed, exit_code)
    if call.tool == "todowrite" and not has_failed:
        yield whole_plan(call.arguments["todos"], "content")


def error_of(error: Json) -> str:
    data = error.get("data") or {}
    headers = data.get("responseHeaders") or {}
    parts = [error.get("name"), data.get("responseBody") or data.get("message")]
    if data.get("statusCode"):
        parts.append(f"status {data['statusCode']}")
    if headers.get("retry-after"):
        parts.append(f"retry-after: {headers['retry-after']}")
    return " ".join(filter(None, parts))
