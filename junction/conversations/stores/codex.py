"""The conversations of Codex. Each is a file of lines, and after a rewind a further file that names its start."""

import glob
import json
import os
import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, TypedDict

from junction.agents import events
from junction.agents.tools import Json, subject_of, text, text_of, whole_plan
from junction.agents.tools.codex import script_in
from junction.conversations.stores import store
from junction.conversations.stores.store import DAMAGE, Entry, Store, Stored, Tally, Told

_NAME = re.compile(r"rollout-[\d-]+T\d\d-\d\d-\d\d-([^\W_][^_]*)(?:_.*)?\.jsonl")
_HEAD_BYTES = 2048
_END_BYTES = 2**18
_MOST_ENDS_READ = 20
_FOLDER = re.compile(rb'"cwd": ?("(?:[^"\\]|\\.)*+")')
_FOLDER_OF_A_TURN = re.compile(rb'"type": ?"turn_context".*?' + _FOLDER.pattern)
_OF_A_SUB_AGENT = re.compile(rb'"thread_source": ?"subagent"|"source": ?\{"(?:subagent|internal)"')
_OTHER_TYPES = ("session_meta", "turn_context", "compacted")
_START_OF_A_LINE = 250
_REPEAT = re.compile(rb'"(?:role":"assistant|type":"(?:reasoning|(?P<result>function_call_output)))"')
_EXIT_CODE = re.compile(r"^(?:Process exited with code|Exit code:) (-?\d{1,10})$", re.MULTILINE)
_INJECTED = ("<", "# AGENTS.md")
_SHELL_TOOLS = ("exec_command", "shell", "shell_command")
_FROM_AN_EDITOR = re.compile(r"\A# Context from my IDE setup:.*?^## My request for Codex:\n", re.DOTALL | re.MULTILINE)
_FULL_PERCENT = 100


class _Payload(TypedDict, total=False):
    type: Any
    item: Any
    name: Any
    call_id: Any
    arguments: Any
    input: Any
    output: Any
    role: Any
    content: Any
    message: Any
    text: Any
    error: Any
    rate_limits: Any


class _Line(TypedDict, total=False):
    type: Any
    timestamp: Any
    payload: _Payload


_parse_arguments = store.parser()


class CodexStore(Store):
    CLI = "codex"
    TITLE = "Codex"

    def find(self, folder: Path) -> Iterator[Stored]:
        """Its files are kept by day, so only their first bytes tell their folder."""
        latest: dict[str, tuple[str, float]] = {}
        for day, _, _ in os.walk(self.home / "sessions"):
            for name, updated in store.files_in(day):
                found = _NAME.fullmatch(name.rpartition(os.sep)[2])
                if found and store.is_an_id(found[1]):
                    latest[found[1]] = max(latest.get(found[1], ("", 0)), (name, updated))
        by_age = sorted(latest.items(), key=lambda entry: entry[1][1], reverse=True)
        for age, (conversation, (name, updated)) in enumerate(by_age):
            with suppress(OSError, ValueError):
                if _is_in(folder, name, may_have_moved=age < _MOST_ENDS_READ):
                    yield Stored(self, conversation, Path(name), updated)

    def entries(self, stored: Stored, tally: Tally, *, heeds_rewinds: bool) -> Iterator[Entry]:
        reader = _Reader()
        parse = store.parser(_Line)
        moment = 0.0
        for path, end in self._files_of(stored.path, sys.maxsize, set()):
            rewound = [(end, sys.maxsize)]
            if heeds_rewinds:
                rewound += _rolled_back(path)
            lines = filter(reader.may_need, store.outside(rewound, store.lines_of(path)))
            for moment, record in store.read_each(lines, parse, reader.read, tally):
                yield moment, record
        for call in reader.open_calls.values():
            yield moment, call
        if reader.has_sent_a_prompt and not reader.has_told_a_prompt:
            tally.damaged += 1

    def state_of(self, stored: Stored, folder: Path) -> str | None:
        if sys.platform == "win32":
            return None
        import fcntl

        with suppress(OSError), (self.home / "thread-writer-locks" / f"{stored.id}.lock").open("rb") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                turns = re.findall(rb'"type":"(task_started|task_complete|turn_aborted)"', _end_of(stored.path))
                return "busy" if turns[-1:] == [b"task_started"] else "idle"
        return None

    def _files_of(self, path: Path, end: int, later: set[Path]) -> list[tuple[Path, int]]:
        """The file and those that it goes on from, oldest first, each with the offset up to which it counts."""
        later = later | {path}
        with suppress(StopIteration, *DAMAGE):
            base = json.loads(next(store.lines_of(path))[1])["payload"]["history_base"]
            for earlier in self.home.glob(f"*sessions/**/rollout-*[-_]{glob.escape(base['thread_id'])}.jsonl"):
                if earlier not in later:
                    return [*self._files_of(earlier, int(base["end_byte_offset"]), later), (path, end)]
        return [(path, end)]


def _is_in(folder: Path, name: str, *, may_have_moved: bool) -> bool:
    """One that was resumed in another folder belongs to both."""
    with open(name, "rb", buffering=0) as file:  # noqa: PTH123 - a Path for each of thousands takes as long as reading
        head = file.read(_HEAD_BYTES)
        named = _FOLDER.findall(head)[:1] or _FOLDER.findall(file.read(_END_BYTES))[:1]
    if _OF_A_SUB_AGENT.search(head):
        return False
    if may_have_moved:
        named += _FOLDER_OF_A_TURN.findall(_end_of(Path(name)))[-1:]
    return str(folder) in map(json.loads, named)


def _end_of(path: Path) -> bytes:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _END_BYTES))
        return file.read()


def _rolled_back(path: Path) -> list[tuple[int, int]]:
    """The spans that rewinds have removed, in a file of the older kind, where a line says how many turns went."""
    spans = []
    prompts: list[int] = []
    for offset, line in store.lines_of(path):
        start = line[:_START_OF_A_LINE]
        if b'"history_mode":"paginated"' in line[-_HEAD_BYTES:] and offset == 0:
            break
        if b'"user_message"' in start or b'"UserMessage"' in line[:_HEAD_BYTES]:
            prompts.append(offset)
        elif b'"thread_rolled_back"' in start:
            with suppress(*DAMAGE):
                kept = max(0, len(prompts) - json.loads(line)["payload"]["num_turns"])
                spans.append((prompts[kept], offset))
                del prompts[kept:]
    return spans


class _Reader:
    """Most things are stored twice. An event tells more, but some calls are only in what the model was sent."""

    def __init__(self) -> None:
        self.open_calls: dict[str, events.ToolCalled] = {}
        self.has_sent_a_prompt = False
        self.has_told_a_prompt = False
        self._rate_limits: Json = {}

    def may_need(self, line: bytes) -> bool:
        """Half of a file repeats the other half, and is passed over before it is parsed."""
        repeat = _REPEAT.search(line, 0, _START_OF_A_LINE)
        if repeat is None or not line.endswith(b"}\n"):
            return True
        return bool(repeat["result"] and self.open_calls)

    def read(self, line: Json) -> Iterator[Told]:
        payload = line["payload"]
        if line["type"] == "event_msg":
            return self._event(payload)
        if line["type"] == "response_item":
            return self._sent(payload)
        if line["type"] not in _OTHER_TYPES and "content" in payload:
            raise ValueError("a message of an unknown type")
        return iter(())

    def _event(self, payload: Json) -> Iterator[Told]:
        match payload["type"]:
            case "item_completed":
                self.open_calls.pop(payload["item"].get("id"), None)
                yield from self._item(payload["item"])
            case "user_message":
                yield from self._prompt(payload["message"])
            case "agent_message":
                yield events.Said(text(payload["message"]))
            case "agent_reasoning":
                yield events.Thought(text(payload["text"]))
            case "token_count":
                self._rate_limits = payload.get("rate_limits") or self._rate_limits
            case "task_complete" if payload.get("error"):
                yield self._error(payload["error"])

    def _prompt(self, said: str) -> Iterator[Told]:
        self.has_told_a_prompt = True
        self.open_calls.clear()
        yield events.Steered(_FROM_AN_EDITOR.sub("", said))

    def _item(self, item: Json) -> Iterator[Told]:
        match item["type"]:
            case "UserMessage":
                yield from self._prompt("\n".join(part["text"] for part in item["content"] if "text" in part))
            case "AgentMessage":
                yield events.Said(text_of(item["content"]))
            case "Plan":
                yield events.Said(text(item["text"]))
            case "Reasoning" if item.get("summary_text"):
                yield events.Thought("\n".join(item["summary_text"]))
            case "CommandExecution":
                call = _running(item.get("id", ""), item["command"])
                exit_code = item.get("exit_code")
                yield call
                yield events.ToolReturned(
                    call.id, text(item.get("aggregated_output") or ""), _has_failed(item) or bool(exit_code), exit_code
                )
            case "FileChange":
                for path, change in item["changes"].items():
                    yield events.ToolCalled(path, "apply_patch", "edit", path, _edit(change))
                    yield events.ToolReturned(path, "", _has_failed(item))
            case "McpToolCall":
                call = _using(item["id"], item["tool"], item.get("arguments"))
                yield call
                result = item.get("result") or {}
                yield events.ToolReturned(call.id, text_of(result.get("content")), _has_failed(item))
            case "CollabAgentToolCall":
                for state in (item.get("agents_states") or {}).values():
                    yield from _report(state)

    def _sent(self, payload: Json) -> Iterator[Told]:
        match payload["type"]:
            case "function_call":
                yield from self._call(
                    payload["call_id"], payload["name"], _parse_arguments(payload["arguments"] or "{}")
                )
            case "custom_tool_call":
                yield from self._call(payload["call_id"], payload["name"], {"command": payload["input"]})
            case "function_call_output" | "custom_tool_call_output":
                call = self.open_calls.pop(payload["call_id"], None)
                # In code mode, the commands that a script has run are told one by one.
                if call and call.tool != "exec":
                    yield call
                    yield _result(call, text_of(payload["output"]))
            case "message" if payload["role"] == "user":
                sent = text_of(payload["content"])
                self.has_sent_a_prompt |= not sent.startswith(_INJECTED)
                notice = re.match(r"<subagent_notification>(.*)</", sent, re.DOTALL)
                if notice:
                    yield from _report(json.loads(notice[1])["status"])

    def _call(self, call_id: str, tool: str, arguments: Json) -> Iterator[Told]:
        if tool == "update_plan":
            yield whole_plan(arguments["plan"], "step")
        elif tool in _SHELL_TOOLS:
            self.open_calls[call_id] = _running(call_id, arguments.get("cmd") or arguments["command"])
        else:
            self.open_calls[call_id] = _using(call_id, tool, arguments)

    def _error(self, error: Json) -> events.Erred:
        """Its own message gives only the minute."""
        windows = [self._rate_limits.get(place) or {} for place in ("primary", "secondary")]
        resets = [window.get("resets_at") or 0 for window in windows if window.get("used_percent", 0) >= _FULL_PERCENT]
        if error.get("codex_error_info") == "usage_limit_exceeded" and any(resets):
            return events.Erred(f"{error['message']} (resets_at: {max(resets):.0f})")
        return events.Erred(text(error["message"]))


def _running(call_id: str, command: str | list[str]) -> events.ToolCalled:
    if isinstance(command, list):
        command = script_in(command) or shlex.join(command)
    return events.ToolCalled(call_id, "exec_command", "run", text(command), {"command": command})


def _using(call_id: str, tool: str, arguments: Json | None) -> events.ToolCalled:
    return events.ToolCalled(text(call_id), text(tool), "other", subject_of(arguments), dict(arguments or {}))


def _has_failed(item: Json) -> bool:
    return item.get("status") in ("failed", "declined")


def _result(call: events.ToolCalled, told: str) -> events.ToolReturned:
    head, divider, output = told.partition("Output:\n")
    exit_code = _EXIT_CODE.search(head)
    if divider and exit_code:
        return events.ToolReturned(call.id, output, int(exit_code[1]) != 0, int(exit_code[1]))
    return events.ToolReturned(call.id, told, has_failed=None)


def _edit(change: Json) -> Json:
    """As the other CLIs' tools take it."""
    if change.get("type") == "delete":
        return {"old_string": text(change.get("content", ""))}
    lines = text(change.get("unified_diff", "")).splitlines()
    old = [line[1:] for line in lines if line.startswith("-")]
    new = [line[1:] for line in lines if line.startswith("+")]
    return {"old_string": "\n".join(old), "new_string": "\n".join(new) or text(change.get("content", ""))}


def _report(state: object) -> Iterator[Told]:
    match state:
        case {"completed": str(answer)}:
            yield from store.report(answer)
