"""The events in the stream of Codex."""

import re

from junction.agents import events
from junction.agents.stream import Events, Json, Stream, text
from junction.agents.usage import Usage

_ABOUT_WEBSOCKETS = re.compile(r"\bwss?://")
_REJECTION = re.compile(r"tools::router: error=(?:(patch rejected)|approval policy is Never)")


class CodexStream(Stream):
    def __init__(self, totals: Usage | None = None) -> None:
        super().__init__(totals)
        self._last_message = ""
        self._items_told: set[str] = set()

    def events_of(self, line: Json) -> Events:
        match line["type"]:
            case "thread.started":
                yield events.InConversation(text(line["thread_id"]))
            case "item.started":
                yield from self._item(line["item"])
            case "item.completed" if line["item"]["type"] == "agent_message":
                yield from self._message(text(line["item"]["text"]))
            case "item.completed":
                yield from self._item(line["item"])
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

    def _message(self, message: str) -> Events:
        if message.strip():
            self._last_message = message
            yield events.Said(message)

    def _item(self, item: Json) -> Events:
        if item["type"] != "error" and item["id"] not in self._items_told:
            self._items_told.add(item["id"])
            yield events.ToolUsed(str(item.get("command") or item.get("tool") or item["type"]))

    def _spent(self, tokens: Json) -> events.Spent:
        """It counts from the start of the conversation."""
        read = tokens["input_tokens"] - (self.totals.input_tokens or 0)
        written = tokens["output_tokens"] - (self.totals.output_tokens or 0)
        return events.Spent(Usage(read, written), Usage(tokens["input_tokens"], tokens["output_tokens"]))


def _error(message: str) -> Events:
    """It may be a mere warning. Only `turn.failed` is final."""
    if not message.startswith("Reconnecting"):
        yield events.Erred(message)
    # When WebSockets are refused, it goes on over HTTPS.
    elif not _ABOUT_WEBSOCKETS.search(message):
        yield events.Retrying(message)
