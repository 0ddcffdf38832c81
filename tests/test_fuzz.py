"""junction's own parsers, on text made of the pieces that they look for: no traceback, and no hang."""

import json
import random
import subprocess
import sys
from contextlib import suppress
from functools import partial

import pytest

from junction import durations
from junction.agents.claude.stream import ClaudeStream
from junction.agents.codex.stream import CodexStream
from junction.agents.gemini.stream import GeminiStream
from junction.agents.opencode.stream import OpenCodeStream
from junction.agents.records import Began, Record
from junction.agents.report import Report
from junction.config.addresses import base_url
from junction.config.invite import parse_invite
from junction.errors import UsageError
from junction.failover.classifier import classify
from junction.failover.waits import LONGEST_WAIT_SECONDS, stated_wait
from junction.journal.usage import TotalUsage
from junction.jsonc import JsonText
from junction.redaction import Redactor
from junction.runner import answers
from junction.transcripts.digest import Digest
from junction.transcripts.parts import Circumstances, parts_of
from junction.transcripts.wording import in_full
from tests.project import ROOT

NOW = 1_800_000_000.0
ODD = [
    "",
    " ",
    "\n",
    "\r",
    "\t",
    "\0",
    "é",
    "٣",
    "²",
    "İ",
    "ſ",
    "\ufeff",
    "\ud83d",
    "\\",
    '"',
    "0",
    "1",
    "60",
    "9" * 30,
    ".",
]
_WAIT_WORDS = (
    "try again |retry |resets |reset_at|resets_at: |retry-after: |retryDelay|resets_in_seconds|in |at |on |tomorrow |"
    "mon |feb |29 |31 |12|25|:|61|am|pm|h|m|s|ms|days|2027-|02-|0000-|T|Z|UTC|GMT|+|-|(|)|Asia/Seoul|Etc/|../|, "
)
WAITS = [*_WAIT_WORDS.split("|"), "|", "1800000600"]
ERRORS = [
    "429 ",
    "error ",
    "limit ",
    "quota ",
    "per min ",
    "Traceback (most recent call last):",
    '{"type": "user"',
    "}",
]
BRACKETS = ["{", "}", "[", "]", ":", ",", "```", "```json\n", '"a"', "null", "NaN", "1e999", "\\u", "//", "/*", "*/"]
ADDRESSES = [
    "junction://",
    "http://",
    "token",
    "%",
    "%ff",
    "@",
    "[",
    "]",
    "::1",
    "host",
    ":",
    "/",
    "plain",
    "-",
    "ab" * 32,
]


def duration(text):
    with suppress(ValueError):
        assert 0 <= durations.parse(text) < 1e20


def reset_time(text):
    assert 0 <= (stated_wait(text, NOW) or 0) <= LONGEST_WAIT_SECONDS


def invite(text):
    with suppress(UsageError):
        assert parse_invite(f"junction://{text}") is None
    with suppress(UsageError):
        assert base_url(text).startswith("http")


def answer(text):
    with suppress(answers.Rejected):
        json.dumps(answers.parse(text, "json", chatty=True), allow_nan=False, ensure_ascii=False).encode()


def settings_file(text):
    with suppress(ValueError):
        assert JsonText(text).with_member(("x", "y"), 1).value["x"]["y"] == 1


PARSERS = {
    "durations": (duration, [*"hmsd", "ms", "e", "-"]),
    "reset times": (reset_time, WAITS),
    "errors": (partial(classify, now=NOW), [*WAITS, *ERRORS, "  at ", '  File "', "http://", "a.py"]),
    "invites": (invite, ADDRESSES),
    "answers": (answer, BRACKETS),
    "settings": (settings_file, [*BRACKETS, '{"x":']),
    "secrets": (Redactor({}).text, [*BRACKETS, *ADDRESSES, "sk-", "sk-" + "a" * 24, "jct_", "AKIA"]),
}


def some_text(pieces, chance, most=14):
    return "".join(chance.choices([*pieces, *pieces, *ODD], k=chance.randrange(most)))


@pytest.mark.parametrize("name", PARSERS)
def test_any_short_text(name):
    (parser, pieces), chance = PARSERS[name], random.Random(name)
    for _ in range(2000 if name == "errors" else 20_000):
        parser(some_text(pieces, chance))


def repeat_everything(name, rounds=20):
    """A pattern that backtracks takes hours for these."""
    (parser, pieces), chance = PARSERS[name], random.Random(name)
    for unit in [*pieces, *ODD, *(some_text(pieces, chance, 5) for _ in range(rounds))]:
        parser(some_text(pieces, chance, 4) + unit * (100_000 // (len(unit) or 1)) + chance.choice(ODD))


@pytest.mark.parametrize("name", PARSERS)
def test_long_repeats(name):
    # In a process of its own, since nothing can interrupt a pattern.
    script = f"from tests.test_fuzz import repeat_everything; repeat_everything({name!r})"
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True, timeout=120)


TOKENS = {"input_tokens": 1, "output_tokens": 2}
TODO = {"description": "a", "status": "pending"}
RAN = {"status": "completed", "input": {"command": "a"}, "output": "b", "metadata": {"exit": 1}}
STREAMS = {
    ClaudeStream: [
        {"type": "system", "subtype": "init", "session_id": "id"},
        {"type": "system", "subtype": "api_retry", "error_status": 429, "error": "rate_limit"},
        {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": 1}},
        {
            "type": "assistant",
            "message": {"content": [{"type": "text", "text": "a"}, {"type": "tool_use", "name": "b"}]},
        },
        {"type": "user", "parent_tool_use_id": None, "isSynthetic": True, "message": "Output token limit hit"},
        {
            "type": "result",
            "subtype": "success",
            "is_error": False,
            "result": "a",
            "usage": TOKENS,
            "total_cost_usd": 1,
        },
        {"type": "result", "subtype": "error", "is_error": True, "result": "a", "errors": ["b"], "usage": TOKENS},
    ],
    CodexStream: [
        {"type": "thread.started", "thread_id": "id"},
        {"type": "item.completed", "item": {"type": "agent_message", "text": "a"}},
        {"type": "item.started", "item": {"id": "1", "type": "command_execution", "command": "a"}},
        {"type": "item.completed", "item": {"id": "1", "type": "command_execution", "command": "a", "exit_code": 1}},
        {"type": "error", "message": "Reconnecting"},
        {"type": "turn.failed", "error": {"message": "a"}},
        {"type": "turn.completed", "usage": TOKENS},
    ],
    GeminiStream: [
        {"type": "init", "session_id": "id"},
        {"type": "message", "role": "assistant", "content": "a"},
        {"type": "tool_use", "tool_name": "write_todos", "tool_id": "1", "parameters": {"todos": [TODO]}},
        {"type": "tool_result", "tool_id": "1", "output": "a"},
        {"type": "error", "severity": "error", "message": "a"},
        {"type": "result", "status": "success", "stats": TOKENS},
        {"type": "result", "status": "error", "error": {"type": "a", "message": "b"}, "stats": TOKENS},
    ],
    OpenCodeStream: [
        {"type": "text", "sessionID": "id", "part": {"text": "a"}},
        {"type": "tool_use", "part": {"tool": "bash", "callID": "1", "state": RAN}},
        {
            "type": "step_finish",
            "part": {
                "reason": "stop",
                "cost": 1,
                "tokens": {"input": 1, "output": 1, "reasoning": 0, "cache": {"a": 1}},
            },
        },
        {"type": "error", "error": {"name": "a", "data": {"message": "b", "responseHeaders": {"retry-after": "1"}}}},
    ],
}


def mangled(value, chance):
    if chance.random() < 0.1:
        return chance.choice([None, True, -1, 1.5, 10**400, float("nan"), "text", "**", [], [1], {}, {"a": 1}])
    if isinstance(value, dict):
        return {key: mangled(item, chance) for key, item in value.items() if chance.random() > 0.03}
    return [mangled(item, chance) for item in value] if isinstance(value, list) else value


@pytest.mark.parametrize("kind", STREAMS, ids=lambda kind: kind.__name__)
def test_a_clis_stream_with_any_field_of_any_type(kind):
    chance = random.Random(1)
    for _ in range(3000):
        stream, report, total, digest = kind(), Report(), TotalUsage(), Digest()
        digest.add(Began("a", 1))

        lines = [json.dumps(mangled(event, chance)) for event in chance.choices(STREAMS[kind], k=5)]
        told = [event for line in lines for event in stream.read(line)]

        for event in told:
            report.add(event)
            if isinstance(event, Record):
                digest.add(event)
                in_full(event)
        parts_of(digest, Circumstances(), 24_000)
        total.add(report.usage)
        json.dumps(total.summary(), allow_nan=False)
        for event in told:
            texts = [getattr(event, name) for name, hint in type(event).__annotations__.items() if hint is str]
            assert all(isinstance(text, str) for text in texts), event
