"""The tools of Claude Code."""

import re
from collections.abc import Iterator

from junction.agents import events
from junction.agents.tools import Json, plan_item, text_of

EDITING_TOOLS = ("Edit", "MultiEdit", "Write", "NotebookEdit")
ACTIONS = {
    "Bash": "run",
    "PowerShell": "run",
    "Read": "read",
    **dict.fromkeys(EDITING_TOOLS, "edit"),
    **dict.fromkeys(["Grep", "Glob", "WebSearch"], "search"),
    "WebFetch": "fetch",
    **dict.fromkeys(["Task", "Agent"], "delegate"),
    **dict.fromkeys(["TodoWrite", "TaskCreate", "TaskUpdate"], "plan"),
}
_EXIT_CODE = re.compile(r"Exit code (\d{1,10})\n?")


def result_of(call: events.ToolCalled, block: Json) -> events.ToolReturned:
    output = text_of(block.get("content"))
    has_failed = bool(block.get("is_error"))
    exit_code = _EXIT_CODE.match(output)
    if has_failed and exit_code:
        return events.ToolReturned(call.id, output[exit_code.end() :], has_failed, int(exit_code[1]))
    if call.arguments.get("run_in_background") and not has_failed:
        return events.ToolReturned(call.id, output, has_failed=None)
    return events.ToolReturned(call.id, output, has_failed)


def change_of_plan(call: events.ToolCalled, output: str) -> Iterator[events.Planned]:
    subject = call.arguments.get("subject", "")
    if call.tool == "TaskCreate":
        number = re.findall(r"#(\w+)", output)[0]
        yield events.Planned([plan_item(number, subject, "pending")], is_whole=False)
    elif call.tool == "TaskUpdate":
        item = plan_item(call.arguments["taskId"], subject, call.arguments.get("status", ""))
        yield events.Planned([item], is_whole=False)
