"""A run's page as one file, which needs no server."""

import base64
import hashlib
import json
import os
import re
import time
from collections.abc import Iterable

from junction.journal.runs import StoredRun
from junction.monitor.web import STATIC, Json, board, details, security_policy, texts
from junction.monitor.web.diffs import Diffs
from junction.monitor.web.outline import Outline
from junction.monitor.web.watched import WatchedRun
from junction.redaction import Redactor

_IMPORT = re.compile(r'^import [^;]* from "\./([\w-]+\.js)";\n', re.MULTILINE)
_EXPORT = re.compile(r"^export ", re.MULTILINE)
_LINKED_STYLE = re.compile(r'^ *<link rel="stylesheet" href="([\w-]+\.css)">\n', re.MULTILINE)
_LINKED_SCRIPT = '<script type="module" src="start.js"></script>'


async def page_of(stored: StoredRun, *, full: bool) -> str:
    """Only if it is `full` does it hold diffs, handovers and tool results."""
    run = WatchedRun(stored)
    run.catch_up()
    answers = json.dumps(await _all_answers(run, full), separators=(",", ":"))
    # The run has redacted its texts. This also covers names and paths, and what is a secret only here.
    answers = Redactor(os.environ).text(answers)
    # Without `<`, no text can end the element that holds it.
    answers = answers.replace("<", "\\u003c")
    template = _read("index.html")
    style = "".join(map(_read, _LINKED_STYLE.findall(template)))
    script = _as_one_module("start-file.js", set())
    policy = security_policy(scripts=_hash_of(script), styles=_hash_of(style))
    inlined = [
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">',
        f"<style>{style}</style>",
        f'<script type="module">{script}</script>',
        f'<script type="application/json" id="answers">{answers}</script>',
    ]
    return _LINKED_STYLE.sub("", template).replace(_LINKED_SCRIPT, "\n".join(inlined))


async def _all_answers(run: WatchedRun, full: bool) -> Json:
    """To each question that the page could ask a server."""
    outline = Outline(run)
    steps = {label: details.step(outline, label, texts.SHORT) for label in run.history.steps}
    works = {key: details.work(outline, key, texts.SHORT) for key in outline.keys}
    attempts = {each.number: details.attempt(run, each.number, texts.SHORT, full=full) for each in run.attempts}
    diffs = {}
    if full:
        diffs = await _diffs(run, works.values())
    return {
        "written": time.time(),
        "is_full": full,
        "board": board.pulse(run) | board.board(outline),
        "output": texts.cut(run.history.end.output, texts.LONG.text),
        "step": steps,
        "work": works,
        "attempt": attempts,
        "diff": diffs,
    }


async def _diffs(run: WatchedRun, works: Iterable[Json]) -> Json:
    diffs = Diffs(run)
    holders = dict.fromkeys(work["diff"] for work in works if work["diff"])
    return {key: await diffs.of(key, texts.SHORT) for key in holders}


def _as_one_module(name: str, included: set[str]) -> str:
    """A module after all that it imports. So no two of the page's modules may declare the same name."""
    if name in included:
        return ""
    included.add(name)
    text = _read(name)
    imported = [_as_one_module(other, included) for other in _IMPORT.findall(text)]
    return "".join([*imported, _EXPORT.sub("", _IMPORT.sub("", text))])


def _hash_of(text: str) -> str:
    digest = hashlib.sha256(text.encode()).digest()
    return f"'sha256-{base64.b64encode(digest).decode()}'"


def _read(name: str) -> str:
    return (STATIC / name).read_text(encoding="utf-8")
