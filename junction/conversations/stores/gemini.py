"""The conversations of Gemini CLI. Each is a log, whose later lines replace and remove earlier messages."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, TypedDict

from junction.agents import events
from junction.agents.tools import Json, text, tool_call, whole_plan
from junction.agents.tools.gemini import ACTIONS, result_of
from junction.conversations.stores import store
from junction.conversations.stores.store import DAMAGE, Entry, Store, Stored, Tally, Told

_ID = re.compile(rb'"sessionId": ?"([\w-]+)"')
_HEAD_BYTES = 512
_NOT_THE_USERS = ("<session_context>", "<hook_context>", "<state_snapshot>", "System: ", "[System]")
_AFTER_A_SUMMARY = b"Got it. Thanks for the additional context!"
_ONLY_FOR_SHOW = ("info", "warning")
_ATTACHED = "\n--- Content from referenced files ---"
_TYPED_COMMAND = re.compile(r"I ran the following shell command:\n```sh\n(.*?)\n```\n.*?```\n(.*)```", re.DOTALL)
_HINT = re.compile(r"User steering update:\n<user_input>\n(.*)\n</user_input>", re.DOTALL)
_FRAME = re.compile(r"\A(?:<untrusted_context>\n)?Output: |\nProcess Group PGID: \d+|\n</untrusted_context>\Z")


class _Patch(TypedDict, total=False):
    removeIds: Any


_Change = TypedDict("_Change", {"id": Any, "type": Any, "$rewindTo": Any, "$patch": _Patch}, total=False)


class _Call(TypedDict, total=False):
    id: Any
    name: Any
    args: Any
    status: Any
    result: Any


class _Message(TypedDict, total=False):
    id: Any
    type: Any
    timestamp: Any
    content: Any
    displayContent: Any
    thoughts: Any
    toolCalls: list[_Call]


class GeminiStore(Store):
    CLI = "gemini"
    TITLE = "Gemini CLI"

    def find(self, folder: Path) -> Iterator[Stored]:
        for project in self._projects(folder):
            for name, updated in store.files_in(project / "chats"):
                with suppress(OSError), Path(name).open("rb", buffering=0) as file:
                    found = _ID.search(file.read(_HEAD_BYTES))
                    conversation = found[1].decode() if found else Path(name).stem.rpartition("-")[2]
                    if store.is_an_id(conversation):
                        yield Stored(self, conversation, Path(name), updated)

    def entries(self, stored: Stored, tally: Tally, *, heeds_rewinds: bool) -> Iterator[Entry]:
        lines: Iterator[bytes] = (line for _, line in store.lines_of(stored.path))
        if heeds_rewinds:
            lines = _lines_at(stored.path, _Replay(stored.path, tally).offsets())
        return store.read_each(lines, store.parser(_Message), _read, tally)

    def _projects(self, folder: Path) -> set[Path]:
        """Its list of them may lack one, which it then finds by a file in the project's own folder."""
        projects = set()
        with suppress(OSError, *DAMAGE):
            listed = json.loads((self.home / ".gemini/projects.json").read_bytes())["projects"]
            projects.add(self.home / ".gemini/tmp" / listed[str(folder)])
        for marker in self.home.glob(".gemini/tmp/*/.project_root"):
            with suppress(OSError, ValueError):
                if marker.read_text(encoding="utf-8").strip() == str(folder):
                    projects.add(marker.parent)
        return projects


class _Replay:
    """Which lines hold the messages as they are in the end. Those that a compaction has summed up are kept."""

    def __init__(self, path: Path, tally: Tally) -> None:
        self._offsets: dict[int, int] = {}
        """By the hash of each message's id, in their order."""
        self._prompt = (0, 0)
        """The latest message of the user's, as in that table."""
        self._unanswered: list[int] = []
        """A prompt that meets a limit is rewound too. It is kept, until the user sends another."""
        self._copies: list[int] | None = None
        """The messages since a summary, until its compaction is complete."""
        self._originals: dict[int, int] = {}
        parse = store.parser(_Change)
        for offset, line in store.lines_of(path):
            try:
                self._apply(parse(line), offset, line)
            except DAMAGE:
                tally.damaged += 1

    def offsets(self) -> list[int]:
        return [*self._offsets.values(), *self._unanswered]

    def _apply(self, change: Json, offset: int, line: bytes) -> None:
        if "$rewindTo" in change:
            self._rewind(self._original(change["$rewindTo"]))
        elif "$patch" in change:
            self._remove(change["$patch"].get("removeIds", []))
        elif change.get("type") == "gemini" and _AFTER_A_SUMMARY in line[:_HEAD_BYTES]:
            self._offsets.pop(self._prompt[0], None)
            self._copies = []
        elif "id" in change and change["type"] not in _ONLY_FOR_SHOW:
            self._add(hash(change["id"]), offset, change["type"] == "user" and b'"functionResponse"' not in line)
        elif not change and not re.search(rb'"(?:\$set|sessionId)"', line[:_HEAD_BYTES]):
            raise ValueError("a line of an unknown kind")

    def _add(self, message: int, offset: int, is_a_prompt: bool) -> None:
        self._offsets[message] = offset
        if self._copies is not None:
            self._copies.append(message)
        if is_a_prompt:
            self._prompt = message, offset
            self._unanswered = []

    def _remove(self, ids: list[str]) -> None:
        """A rewind removes the last messages. A compaction removes all, after it has stored the last ones anew."""
        removed = [message for message in map(self._original, ids) if message in self._offsets]
        if not removed:
            return
        if self._ends_in(removed):
            if self._prompt[0] in removed:
                self._rewind(self._prompt[0])
        else:
            for copy, original in zip(reversed(self._copies or []), reversed(removed), strict=False):
                self._offsets.pop(copy, None)
                self._originals[copy] = original
        self._copies = None

    def _original(self, message_id: str) -> int:
        return self._originals.get(hash(message_id), hash(message_id))

    def _ends_in(self, messages: list[int]) -> bool:
        return next(reversed(self._offsets), None) in messages

    def _rewind(self, target: int) -> None:
        self._unanswered = []
        if target == self._prompt[0] and self._ends_in([target]):
            self._unanswered = [self._prompt[1]]
        while target in self._offsets:
            self._offsets.popitem()


def _lines_at(path: Path, offsets: list[int]) -> Iterator[bytes]:
    with path.open("rb") as file:
        for offset in offsets:
            file.seek(offset)
            yield file.readline()


def _read(message: Json) -> Iterator[Told]:
    if "id" not in message:
        return
    match message["type"]:
        case "user":
            yield from _from_the_user(_texts(message.get("displayContent") or message["content"]))
        case "gemini":
            for thought in message.get("thoughts") or ():
                yield events.Thought(text(thought["description"]))
            said = "".join(_texts(message["content"]))
            if said.strip():
                yield events.Said(said)
            for call in message.get("toolCalls") or ():
                yield from _call(call)
        case "error":
            yield events.Erred("".join(_texts(message["content"])))
        case other if other not in _ONLY_FOR_SHOW:
            raise ValueError("a message of an unknown type")


def _texts(content: Any) -> list[str]:
    if isinstance(content, str):
        return [content]
    return [text(part["text"]) for part in content if "text" in part and not part.get("thought")]


def _from_the_user(texts: list[str]) -> Iterator[Told]:
    said = "\n".join(part for part in texts if not part.startswith(_NOT_THE_USERS)).partition(_ATTACHED)[0]
    command = _TYPED_COMMAND.match(said)
    hint = _HINT.match(said)
    if command:
        yield events.ToolCalled("typed", "run_shell_command", "run", command[1], {"command": command[1]})
        yield events.ToolReturned("typed", command[2], has_failed=None)
    elif hint:
        yield events.Steered(hint[1])
    elif said.strip():
        yield events.Steered(said)


def _call(stored: Json) -> Iterator[Told]:
    call = tool_call(stored.get("id", ""), stored["name"], stored.get("args"), ACTIONS)
    yield call
    status = stored.get("status")
    if status not in ("success", "error", "cancelled"):
        return
    told = ""
    for part in stored.get("result") or ():
        response = part.get("functionResponse", {}).get("response", {})
        told += str(response.get("error") or response.get("output") or "")
    if status != "success":
        yield events.ToolReturned(call.id, told, has_failed=True)
        return
    yield result_of(call, _FRAME.sub("", told), told)
    if call.tool == "write_todos":
        yield whole_plan(call.arguments["todos"], "description")
