"""What went into one piece of work, as `work` tells it to templates and in `--json`."""

from itertools import chain
from typing import Any

from junction.journal import events, keys
from junction.journal.history import History
from junction.journal.records import REJECTIONS, AttemptRecord
from junction.journal.usage import TotalUsage

_NO_FAILURE = ("ok", "running", "interrupted", "timeout", *REJECTIONS)


def summary_of_work(history: History, key: str, committed: events.Committed | None) -> dict[str, Any]:
    all_attempts = chain.from_iterable(step.attempts for step in history.steps.values())
    paid_for = [attempt for attempt in all_attempts if key in keys.all_around(attempt.key)]
    # Those from before the work was started over have had no part in its result.
    attempts = history.attempts_at([own for own in history.tasks if key in keys.all_around(own)])
    size = {"files": 0, "added": 0, "removed": 0}
    if committed:
        size = {"files": len(committed.paths), "added": committed.added, "removed": committed.removed}
    return {
        **size,
        "agents": _agents(attempts),
        "independence": _last_independence(history, attempts),
        "takeovers": _takeovers(attempts),
        **_usage(paid_for),
    }


def _last_independence(history: History, attempts: list[AttemptRecord]) -> str | None:
    for attempt in reversed(attempts):
        done = history.finished.get(attempt.key)
        if done and done.result.independence:
            return done.result.independence
    return None


def _agents(attempts: list[AttemptRecord]) -> dict[str, list[str]]:
    """By each step's id, those that worked on it, in order."""
    agents: dict[str, list[str]] = {}
    for attempt in attempts:
        _, step_id = keys.steps_around(attempt.key)[-1]
        if not attempt.is_idle and attempt.agent not in agents.setdefault(step_id, []):
            agents[step_id].append(attempt.agent)
    return agents


def _takeovers(attempts: list[AttemptRecord]) -> list[dict[str, str]]:
    takeovers = []
    latest: dict[str, AttemptRecord] = {}
    for attempt in attempts:
        earlier = latest.get(attempt.key)
        if earlier and earlier.agent != attempt.agent and earlier.outcome not in _NO_FAILURE:
            takeovers.append({"from": earlier.agent, "to": attempt.agent, "kind": earlier.outcome})
        latest[attempt.key] = attempt
    return takeovers


def _usage(attempts: list[AttemptRecord]) -> dict[str, Any]:
    total = TotalUsage(attempts=len(attempts))
    for attempt in attempts:
        total.add(attempt.usage)
    summary = total.summary()
    del summary["seconds"]
    return summary
