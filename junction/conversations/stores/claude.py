"""The conversations of Claude Code. Each is a file of lines, which name the line before them."""

import json
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, TypedDict

from junction.agents import events
from junction.agents.tools import Json, text, text_of, tool_call, whole_plan
from junction.agents.tools.claude import ACTIONS, change_of_plan, result_of
from junction.conversations.stores import store
from junction.conversations.stores.store import DAMAGE, Entry, Store, Stored, Tally, Told

_LONGEST_SLUG = 200
_LINES_WITH_THE_FOLDER = 50
_BULK = (b'{"type":"api-request', b'{"type":"file-history', b'{"type":"call-started"')
_KNOWN_TYPES = ("assistant", "system", "progress", "api-request", "api-request-blob")
"""Those that may hold a message which is of no use."""
_WORK = re.compile(rb'"(?:role":"assistant|tool_use_id|type":"tool_result)"')
_HEAD_BYTES = 400
_LINES_BEFORE_A_PROMPT = 3
"""A rewind leads back to one of these. A resume leaves out the last, if that is bookkeeping."""
_INJECTED = re.compile(r"<(system-reminder|ide_\w+|user-prompt-submit-hook)>.*?</\1>", re.DOTALL)
_NOT_THE_USERS = ("<command-name>", "<local-command-", "[Request interrupted by user", "<teammate-message")
_OWN_COMMAND = re.compile(r"<command-message>.*<command-name>(.*)</command-name>(?:\s*<command-args>(.*)<)?", re.DOTALL)
_REFUSAL = re.compile(r"The user doesn't want to proceed with this tool use\..{0,300}? the user said:\s(.*)", re.DOTALL)
_NO_MODEL = "<synthetic>"
_IN_THE_BACKGROUND = "Async agent launched"


class _Link(TypedDict, total=False):
    type: Any
    uuid: Any
    parentUuid: Any
    logicalParentUuid: Any
    compactMetadata: Any
    isSidechain: Any
    cwd: Any


class _Message(TypedDict, total=False):
    content: Any
    model: Any


class _Attachment(TypedDict, total=False):
    type: Any
    prompt: Any
    origin: Any
    commandMode: Any


class _Line(TypedDict, total=False):
    type: Any
    uuid: Any
    timestamp: Any
    message: _Message
    attachment: _Attachment
    origin: Any
    isSidechain: Any
    isMeta: Any
    isCompactSummary: Any
    isApiErrorMessage: Any
    error: Any
    quotaLimits: Any


class ClaudeStore(Store):
    CLI = "claude"
    TITLE = "Claude Code"
    GOES_ON_BY_ITSELF = True

    def find(self, folder: Path) -> Iterator[Stored]:
        slug = _slug(folder)
        projects = [self.home / "projects" / slug]
        if len(slug) > _LONGEST_SLUG:
            projects = list(self.home.glob(f"projects/{slug[:_LONGEST_SLUG]}*"))
        for project in projects:
            for name, updated in store.files_in(project):
                path = Path(name)
                if store.is_an_id(path.stem) and not path.stem.startswith("agent-"):
                    yield Stored(self, path.stem, path, updated)

    def is_elsewhere(self, stored: Stored, folder: Path) -> bool:
        """The folders `a-b` and `a/b` have the same slug."""
        parse = store.parser(_Link)
        for _, line in islice(store.lines_of(stored.path), _LINES_WITH_THE_FOLDER):
            with suppress(*DAMAGE):
                began_in = Path(parse(line)["cwd"])
                return began_in.resolve() != folder and _slug(began_in)[:_LONGEST_SLUG] == _slug(folder)[:_LONGEST_SLUG]
        return False

    def entries(self, stored: Stored, tally: Tally, *, heeds_rewinds: bool) -> Iterator[Entry]:
        rewound = []
        if heeds_rewinds:
            rewound = _rewound(stored.path)
        lines = store.outside(rewound, _without_bulk(stored.path))
        return store.read_each(lines, store.parser(_Line), _Reader().read, tally)

    def state_of(self, stored: Stored, folder: Path) -> str | None:
        for name, written in store.files_in(self.home / "sessions", ".json"):
            with suppress(OSError, *DAMAGE):
                about = json.loads(Path(name).read_bytes())
                if about["sessionId"] == stored.id and _is_running(about["pid"], written):
                    return "busy" if about.get("status") == "busy" else "idle"
        return None


def _is_running(pid: int, alive_at: float) -> bool:
    from junction.process import system

    return system.still_running(pid, alive_at) is not None


def _slug(folder: Path) -> str:
    """JavaScript counts a character beyond the first 65,536 twice."""
    return re.sub(r"[^A-Za-z0-9]", lambda found: "-" * (1 + (ord(found[0]) > 0xFFFF)), str(folder))


def _without_bulk(path: Path) -> Iterator[tuple[int, bytes]]:
    return (numbered for numbered in store.lines_of(path) if not numbered[1].startswith(_BULK))


def _around_prompts(path: Path) -> Iterator[tuple[int, bytes]]:
    """Of each run of calls, results and replies only the last few lines, since no rewind leads to the others."""
    work: deque[tuple[int, bytes]] = deque(maxlen=_LINES_BEFORE_A_PROMPT)
    for numbered in _without_bulk(path):
        if _WORK.search(numbered[1], 0, _HEAD_BYTES):
            work.append(numbered)
        else:
            yield from work
            work.clear()
            yield numbered


def _rewound(path: Path) -> list[tuple[int, int]]:
    """The spans that rewinds have removed. Each runs from a prompt to a line that follows on what came before that.

    Parallel calls fork the chain of lines too, so it is not enough to follow it back from its end.
    """
    parse = store.parser(_Link)
    spans = []
    prompt_after: dict[int, int] = {}
    prompts: set[int] = set()
    recent: deque[str | None] = deque([None], maxlen=_LINES_BEFORE_A_PROMPT)
    is_chained = False
    for offset, line in _around_prompts(path):
        try:
            link = parse(line)
            own = hash(link["uuid"])
            parent = _parent_of(link, recent[-1])
            target = prompt_after.get(hash(parent))
        except DAMAGE:
            continue
        if link.get("isSidechain") or own in prompts or own in prompt_after:
            continue
        is_a_prompt = link.get("type") == "user" and b'"tool_use_id"' not in line
        may_follow_a_rewind = is_a_prompt or (link.get("type") not in ("user", "assistant") and parent is not None)
        if target is not None and parent != recent[-1] and is_chained and may_follow_a_rewind:
            spans.append((target, offset))
            recent = deque([parent], maxlen=_LINES_BEFORE_A_PROMPT)
        if is_a_prompt:
            prompts.add(own)
            for before in recent:
                prompt_after.setdefault(hash(before), offset)
        is_chained = is_chained or parent is not None
        recent.append(link["uuid"])
    return spans


def _parent_of(link: Json, previous: str | None) -> Any:
    """A compaction starts a new chain. Only one that the user has asked for can come right after a rewind."""
    if "compactMetadata" not in link and "logicalParentUuid" not in link:
        return link["parentUuid"]
    if link.get("compactMetadata", {}).get("trigger") == "manual":
        return link.get("logicalParentUuid") or previous
    return previous


class _Reader:
    def __init__(self) -> None:
        self._calls: dict[str, events.ToolCalled] = {}
        self._has_begun = False

    def read(self, line: Json) -> Iterator[Told]:
        if line.get("isSidechain") or line.get("isMeta"):
            return
        match line["type"]:
            case "assistant" if line.get("isApiErrorMessage"):
                yield _error(line)
            case "assistant" if line["message"].get("model") != _NO_MODEL:
                self._has_begun = True
                yield from self._from_the_model(line["message"]["content"])
            case "user" if line.get("isCompactSummary"):
                if not self._has_begun:  # Otherwise all that it sums up has been read.
                    yield events.Printed(text_of(line["message"]["content"]), is_error_output=False)
            case "user":
                yield from self._to_the_model(line["message"]["content"], line.get("origin"))
            case "attachment":
                attachment = line["attachment"]
                if attachment["type"] == "queued_command":
                    yield from self._to_the_model(attachment["prompt"], attachment.get("origin"))
            case other if other not in _KNOWN_TYPES and "message" in line:
                raise ValueError("a message of an unknown type")

    def _from_the_model(self, content: Any) -> Iterator[Told]:
        for block in _blocks(content):
            match block["type"]:
                case "text" if block["text"].strip():
                    yield events.Said(block["text"])
                case "thinking" if block["thinking"].strip():
                    yield events.Thought(block["thinking"])
                case "tool_use":
                    call = tool_call(block["id"], block["name"], block.get("input"), ACTIONS)
                    self._calls[call.id] = call
                    yield call
                    if call.tool == "TodoWrite":
                        yield whole_plan(call.arguments.get("todos", []), "content")
                    if call.tool == "ExitPlanMode" and call.arguments.get("plan"):
                        yield events.Said(text(call.arguments["plan"]))

    def _to_the_model(self, content: Any, origin: Json | None) -> Iterator[Told]:
        blocks = _blocks(content)
        results = [block for block in blocks if block["type"] == "tool_result"]
        for block in results:
            call = self._calls.pop(block["tool_use_id"], None)
            if call:
                yield from _outcome(call, block)
        if results:
            return
        said = "\n".join(block["text"] for block in blocks if block["type"] == "text")
        said = _INJECTED.sub("", said).strip()
        if said.startswith("<task-notification>"):
            for result in re.findall(r"<result>(.*)</result>", said, re.DOTALL):
                yield from store.report(result)
        elif said and (origin or {}).get("kind", "human") == "human":
            yield from _typed(said)


def _blocks(content: Any) -> list[Json]:
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return list(content)


def _typed(said: str) -> Iterator[Told]:
    command = _OWN_COMMAND.match(said)
    if command:
        yield events.Steered(f"{command[1]} {command[2] or ''}")
    elif said.startswith("<bash-input>"):
        script = said.removeprefix("<bash-input>").removesuffix("</bash-input>")
        yield events.ToolCalled("typed", "Bash", "run", script, {"command": script})
    elif said.startswith(("<bash-stdout>", "<bash-stderr>")):
        yield events.ToolReturned("typed", re.sub(r"</?bash-std\w+>", "\n", said), has_failed=None)
    elif not said.startswith(_NOT_THE_USERS):
        yield events.Steered(said)


def _outcome(call: events.ToolCalled, block: Json) -> Iterator[Told]:
    """The user's answer to a question, and their reason for refusing a call, come as its result."""
    result = result_of(call, block)
    if call.action == "delegate" and result.output.startswith(_IN_THE_BACKGROUND):
        result = result._replace(output="")
    yield result
    if result.has_failed:
        refusal = _REFUSAL.match(result.output)
        is_its_own_message = result.exit_code is None and not call.tool.startswith("mcp__")
        if refusal and is_its_own_message:
            yield events.Steered(_INJECTED.sub("", refusal[1]))
    elif call.tool == "AskUserQuestion":
        yield events.Steered(_INJECTED.sub("", result.output))
    else:
        yield from change_of_plan(call, result.output)


def _error(line: Json) -> events.Erred:
    details = [str(line.get("error"))]
    resets_at = (line.get("quotaLimits") or {}).get("resetsAt")
    if resets_at:
        details.append(f"resets_at: {resets_at:.0f}")
    return events.Erred(f"{text_of(line['message']['content'])} ({', '.join(details)})")
