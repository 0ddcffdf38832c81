"""The conversations of OpenCode. They are rows of one SQLite database."""

import json
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from junction.agents import events
from junction.agents.tools import Json, text
from junction.agents.tools.opencode import call_of, error_of, outcome_of
from junction.conversations.stores import store
from junction.conversations.stores.store import DAMAGE, Entry, Store, Stored, Tally, Told
from junction.errors import JunctionError

_TITLE_OF_A_RUNS = "junction"
_CONVERSATIONS = "SELECT id, time_updated, title FROM session WHERE directory = ? AND parent_id IS NULL"
_PARTS = """
    SELECT message.id, message.time_created, message.data, part.time_created, part.data
    FROM message LEFT JOIN part ON part.message_id = message.id
    WHERE message.session_id = ? ORDER BY message.time_created, message.id, part.id
"""


class OpenCodeStore(Store):
    CLI = "opencode"
    TITLE = "OpenCode"

    def find(self, folder: Path) -> Iterator[Stored]:
        path = self.home / "opencode/opencode.db"
        if not path.is_file():
            return
        for conversation, updated, title in _rows(path, _CONVERSATIONS, str(folder)):
            if store.is_an_id(conversation):
                yield Stored(self, conversation, path, updated / 1000, is_of_a_run=title == _TITLE_OF_A_RUNS)

    def entries(self, stored: Stored, tally: Tally, *, heeds_rewinds: bool) -> Iterator[Entry]:
        parse = store.parser()
        rewound_from = _first_rewound(stored)
        for message_id, began, message, moment, part in _rows(stored.path, _PARTS, stored.id):
            if message_id == rewound_from:
                return
            try:
                told = list(_read(parse(message), parse(part or '{"type": null}')))
            except DAMAGE:
                tally.damaged += 1
                continue
            tally.understood += 1
            for record in told:
                yield (moment or began) / 1000, record


def _rows(path: Path, query: str, value: str) -> Iterator[Any]:
    import sqlite3

    # With no log beside it nobody is writing, and SQLite would make one unless it is told so.
    mode = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?{mode}", uri=True)) as database:
            yield from database.execute(query, [value])
    except sqlite3.Error as error:
        raise JunctionError(f"junction does not understand OpenCode's conversations in {path}: {error}") from error


def _first_rewound(stored: Stored) -> str | None:
    """The messages from this one on are deleted only when the user sends the next."""
    for (rewind,) in _rows(stored.path, "SELECT revert FROM session WHERE id = ?", stored.id):
        try:
            return text(json.loads(rewind)["messageID"])
        except DAMAGE:
            break
    return None


def _read(message: Json, part: Json) -> Iterator[Told]:
    match message["role"], part["type"]:
        case "user", "text" if not (part.get("synthetic") or part.get("ignored")):
            yield events.Steered(text(part["text"]))
        case "assistant", "text" if message.get("summary") is not True and part["text"].strip():
            yield events.Said(part["text"])
        case "assistant", "reasoning" if part["text"].strip():
            yield events.Thought(part["text"])
        case "assistant", "tool":
            yield from _call(part)
        case role, _ if role not in ("user", "assistant"):
            raise ValueError("a message of an unknown role")
    if message.get("error"):
        yield events.Erred(error_of(message["error"]))


def _call(part: Json) -> Iterator[Told]:
    call = call_of(part)
    state = part["state"]
    yield call
    if state["status"] not in ("completed", "error"):
        return
    # A command that the user has typed has no exit code.
    if call.action == "run" and state["status"] == "completed" and "exit" not in state.get("metadata", {}):
        yield events.ToolReturned(call.id, text(state["output"]), has_failed=None)
        return
    yield from outcome_of(call, state)
    if call.tool == "question" and state["status"] == "completed":
        yield events.Steered(text(state["output"]))
