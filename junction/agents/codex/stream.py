"""The events in the stream of Codex."""

import re
import shlex
from contextlib import suppress

from junction.agents import events
from junction.agents.cli.stream import Events, Json, Stream, plan_item, subject_of, text, text_of
from junction.agents.tools.codex import script_in
from junction.agents.usage import Usage

_ABOUT_WEBSOCKETS = re.compile(r"\bwss?://")
_REJECTION = re.compile(r"tools::router: error=(?:(patch rejected)|approval policy is Never)")


class CodexStream(Stream):
    def __init__(self, totals: Usage | None = None) -> None:
        super().__init__(totals)
        self._last_message = ""
        self._open_items: set[str] = set()

    def events_of(self, line: Json) -> Events:
        match line["type"]:
            case "thread.started":
                self._open_items.clear()
                yield events.InConversation(text(line["thread_id"]))
            case "item.started" | "item.updated" | "item.completed":
                yield from self._item(line["item"], is_complete=line["type"] == "item.completed")
            case "error":
                yield from _error(text(line["message"]))
            case "turn.failed":
                yield events.Erred(text(line["error"]["message"]))
            case "turn.completed":
                yield events.Ended(self._last_message)
                yield self._spent(line["usage"])

    def read_error(self, line: str) -> Events:
        if found := _REJECTION.search(line):
            tool = "a patch" if found[1] else "a command outside its sandbox"
            yield events.Denied(tool, "", needs="edit")

    def _item(self, item: Json, *, is_complete: bool) -> Events:
        match item["type"]:
            case "error":
                pass  # A warning, such as that it does not know the model.
            case "agent_message":
                if is_complete and item["text"].strip():
                    self._last_message = item["text"]
                    yield events.Said(item["text"])
            case "reasoning":
                if is_complete and item["text"].strip():
                    yield events.Thought(item["text"])
            case "todo_list":
                yield _plan(item["items"])
            case _:
                yield from self._tool(item, is_complete)

    def _tool(self, item: Json, is_complete: bool) -> Events:
        calls = _calls(item)
        if item["id"] not in self._open_items:
            self._open_items.add(item["id"])
            yield from calls
        if is_complete:
            self._open_items.remove(item["id"])
            has_failed = item.get("status") in ("failed", "declined")
            for call in calls:
                yield events.ToolReturned(call.id, _output(item), has_failed, item.get("exit_code"))

    def _spent(self, tokens: Json) -> events.Spent:
        """It counts from the start of the conversation."""
        read = tokens["input_tokens"] - (self.totals.input_tokens or 0)
        written = tokens["output_tokens"] - (self.totals.output_tokens or 0)
        return events.Spent(Usage(read, written), Usage(tokens["input_tokens"], tokens["output_tokens"]))


def _calls(item: Json) -> list[events.ToolCalled]:
    """A patch counts as one call for each of its files."""
    call_id = text(item["id"])
    tool = text(item.get("tool") or item["type"])
    match item["type"]:
        case "command_execution":
            command = _without_its_shell(text(item["command"]))
            return [events.ToolCalled(call_id, tool, "run", command, {"command": command})]
        case "file_change":
            return [
                events.ToolCalled(f"{call_id}.{number}", tool, "edit", text(change["path"]), change)
                for number, change in enumerate(item["changes"])
            ]
        case "web_search":
            return [events.ToolCalled(call_id, tool, "search", text(item["query"]), {"query": item["query"]})]
        case "collab_tool_call":
            prompt = text(item.get("prompt") or "")
            return [events.ToolCalled(call_id, tool, "delegate", prompt, {"prompt": prompt})]
    arguments = dict(item.get("arguments") or {})
    return [events.ToolCalled(call_id, tool, "other", subject_of(arguments), arguments)]


def _without_its_shell(command: str) -> str:
    with suppress(ValueError):
        return script_in(shlex.split(command)) or command
    return command


def _output(item: Json) -> str:
    if item.get("error"):
        return text(item["error"]["message"])
    if item.get("result"):
        return text_of(item["result"]["content"])
    if item.get("agents_states"):
        return "\n".join(state.get("message") or "" for state in item["agents_states"].values())
    return text(item.get("aggregated_output") or "")


def _plan(todos: list[Json]) -> events.Planned:
    items = []
    for number, todo in enumerate(todos):
        status = "completed" if todo["completed"] else "pending"
        items.append(plan_item(number, todo["text"], status))
    return events.Planned(items, is_whole=True)


def _error(message: str) -> Events:
    """It may be a mere warning. Only `turn.failed` is final."""
    if not message.startswith("Reconnecting"):
        yield events.Erred(message)
    # When WebSockets are refused, it goes on over HTTPS.
    elif not _ABOUT_WEBSOCKETS.search(message):
        yield events.Retrying(message)
