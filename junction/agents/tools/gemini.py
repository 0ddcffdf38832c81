"""The tools of Gemini CLI."""

import re

from junction.agents import events

ACTIONS = {
    "run_shell_command": "run",
    "read_file": "read",
    **dict.fromkeys(["write_file", "replace"], "edit"),
    **dict.fromkeys(["grep_search", "search_file_content", "glob", "google_web_search"], "search"),
    "web_fetch": "fetch",
    **dict.fromkeys(["invoke_agent", "codebase_investigator"], "delegate"),
    "write_todos": "plan",
}
_BAD_ENDING = re.compile(r"^(?:Exit Code: (\d{1,10})|Signal: \w+)\n(?:\w[\w ]*: .*\n)*?Process Group PGID: \d+", re.M)


def result_of(call: events.ToolCalled, shown: str, told: str | None) -> events.ToolReturned:
    """`shown` is what the user saw of it, and `told` what the model was told."""
    if call.action != "run":
        return events.ToolReturned(call.id, told or shown, has_failed=False)
    if told is None:
        return events.ToolReturned(call.id, shown, has_failed=None)
    ending = _BAD_ENDING.search(told)
    if ending is None:
        return events.ToolReturned(call.id, shown, has_failed=False, exit_code=0)
    exit_code = int(ending[1]) if ending[1] else None
    return events.ToolReturned(call.id, shown, has_failed=True, exit_code=exit_code)
