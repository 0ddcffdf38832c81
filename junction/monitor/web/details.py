"""What the page's panel shows of one step, one piece of work or one attempt."""

import re

from junction.errors import UsageError
from junction.journal.usage import TotalUsage
from junction.monitor import figures
from junction.monitor.web import Json, diffs, texts
from junction.monitor.web.board import turn
from junction.monitor.web.outline import Outline
from junction.monitor.web.transcript import transcript_at
from junction.monitor.web.watched import Attempt, WatchedRun

_HANDOFF_RECEIVER = ":to"


def step(outline: Outline, label: str, size: texts.Size) -> Json:
    if label not in outline.run.history.steps:
        raise UsageError("The run no longer has this step.")
    its_keys = outline.keys_of_steps.get(label, [])
    if len(its_keys) == 1:
        return work(outline, its_keys[0], size)
    status = outline.run.history.steps[label].result.status
    return {"name": label, "status": status, "turns": [], "parts": _rows(outline, its_keys)}


def work(outline: Outline, key: str, size: texts.Size) -> Json:
    result = outline.result(key)
    parts = outline.parts.get(key, [])
    details = outline.row(key) | {
        "error": texts.cut(result.error, size.text),
        "exit_code": result.exit_code,
        "branch": result.branch,
        "turns": list(map(turn, outline.tasks.get(key, []))),
        "parts": _rows(outline, parts),
        "diff": diffs.holder_of_changes(outline.run, key),
    }
    is_only_a_list_of_its_items = result.results is not None and isinstance(result.output, list) and parts
    if not is_only_a_list_of_its_items:
        details["output"] = texts.cut(result.output, size.text)
    return details


def attempt(run: WatchedRun, number: int, size: texts.Size, *, full: bool) -> Json:
    """Unless it is `full`, it has nothing that quotes a diff or a tool's result."""
    if not 0 <= number < len(run.attempts):
        raise UsageError("The run has no such attempt.")
    chosen = run.attempts[number]
    used = TotalUsage(attempts=1)
    used.add(chosen.record.usage)
    details = turn(chosen) | {
        "reason": texts.cut(chosen.record.reason, size.text),
        "last_words": texts.cut(chosen.last_words, size.text),
        "usage": figures.usage(used),
    }
    if full or not chosen.record.key.endswith(_HANDOFF_RECEIVER):
        details["prompt"] = texts.cut(chosen.prompt.removeprefix(chosen.handover), size.text)
    if full:
        details["handover"] = texts.cut(chosen.handover, size.text)
    return details | _transcript(run, chosen, size, full=full)


def _transcript(run: WatchedRun, chosen: Attempt, size: texts.Size, *, full: bool) -> Json:
    if chosen.record.transcript is None:
        return {"records": [], "earlier_records": 0}
    return transcript_at(run.stored.transcripts / chosen.record.transcript).shown(size, full=full)


def _rows(outline: Outline, its_keys: list[str]) -> list[Json]:
    """Items are in the order of their list, and not in that of their finishing."""

    def numbers(key: str) -> list[int]:
        return [int(number) for number in re.findall(r"[\[#~](\d+)", key)]

    return list(map(outline.row, sorted(its_keys, key=numbers)))
