"""All that the page shows of a run before anything is opened."""

from collections import Counter

from junction.journal import keys
from junction.journal.runs import Runs
from junction.monitor import figures
from junction.monitor.web import Json, agents, texts
from junction.monitor.web.needs import needs_of
from junction.monitor.web.outline import Outline
from junction.monitor.web.watched import Attempt, WatchedRun

_MOST_RUNS = 500


def pulse(run: WatchedRun) -> Json:
    """What can change although the run records nothing."""
    rows = agents.of_run(run)
    return {"version": run.version, "seconds": run.timeline.now, "agents": rows, "needs": needs_of(run, rows)}


def board(outline: Outline) -> Json:
    run = outline.run
    history = run.history
    return {
        "run": run.stored.id,
        "name": history.start.name,
        "began": run.began,
        "status": history.status,
        "error": texts.cut(history.end.error, texts.SHORT.text),
        "output": texts.cut(history.end.output, texts.SHORT.text),
        "usage": _usage(run),
        "remarks": list(map(texts.line, _remarks(run))),
        "failures": list(map(outline.row, outline.failures)),
        "branches": _branches(outline),
        "steps": _steps(outline),
        "steps_timed_at": run.timeline.now,
        "lanes": [_lane(outline, key) for key in outline.tasks],
        "flows": _flows(run),
    }


def turn(attempt: Attempt) -> Json:
    return {
        "number": attempt.number,
        "agent": attempt.record.agent,
        "outcome": attempt.record.outcome,
        "start": round(attempt.start, 3),
        "end": attempt.end and round(attempt.end, 3),
    }


def other_runs(runs: Runs) -> list[Json]:
    rows = []
    for stored in runs.all()[:_MOST_RUNS]:
        glance = stored.glance()
        if glance:
            rows.append({"run": stored.id, "status": glance.status, "name": glance.name, "began": glance.began})
    return rows


def _usage(run: WatchedRun) -> Json | None:
    used = run.history.total
    if used.input_tokens is None and not used.attempts_with_cost:
        return None
    tokens = f"{figures.tokens(used.input_tokens)} in, {figures.tokens(used.output_tokens)} out"
    return {"tokens": tokens, "cost": figures.cost(used)}


def _remarks(run: WatchedRun) -> list[str]:
    remarks = [*run.history.remarks, *run.warnings]
    if run.history.status != "running":
        told = "\n".join(remarks)
        remarks += [f"work is kept in {path}" for path in run.stored.kept_worktrees() if str(path) not in told]
    return list(dict.fromkeys(remarks))


def _branches(outline: Outline) -> list[Json]:
    rows = []
    for key_of_tree, task in outline.run.history.tasks.items():
        if task.committed and task.is_merged:
            key = key_of_tree.removesuffix(keys.of_its_tree(""))
            commit = task.committed
            size = {"files": len(commit.paths), "added": commit.added, "removed": commit.removed}
            agents_by_step = (outline.result(key).work or {}).get("agents", {})
            workers = dict.fromkeys(name for names in agents_by_step.values() for name in names)
            rows.append(outline.row(key) | size | {"branch": commit.branch, "agents": list(workers)})
    return rows


def _steps(outline: Outline) -> list[Json]:
    timeline = outline.run.timeline
    tallies = _tallies(outline)
    rows = []
    for label, step in timeline.history.steps.items():
        row: Json = {"label": label, "status": step.result.status, "agents": step.agents}
        row |= {"seconds": round(timeline.step_seconds(label), 2), "tally": tallies.get(label)}
        if step.result.error and label not in tallies:
            row["error"] = texts.line(step.result.error)
        rows.append(row)
    return rows


def _tallies(outline: Outline) -> dict[str, Counter[str]]:
    """By label, how a step's items stand, or else its runs in the items of a step around it."""
    tallies: dict[str, Counter[str]] = {}
    latest_rounds = {keys.without_rounds(key): key for key in outline.run.timeline.progress}
    for key in latest_rounds.values():
        tally = tallies.setdefault(keys.labels_around(key)[-1], Counter())
        total = outline.run.timeline.progress[key].total
        tally.update(outline.result(f"{key}[{number}]").status for number in range(1, total + 1))
    for label, its_keys in outline.keys_of_steps.items():
        latest = [key for key in its_keys if key in outline.standing or key in outline.run.unfinished]
        if label not in tallies and len(set(map(keys.without_rounds, latest))) > 1:
            tallies[label] = Counter(outline.result(key).status for key in latest)
    return tallies


def _lane(outline: Outline, key: str) -> Json:
    lane = outline.row(key) | {"turns": list(map(turn, outline.tasks[key]))}
    busy = outline.run.timeline.busy.get(key)
    if busy:
        lane["activity"] = busy.activity
    return lane


def _flows(run: WatchedRun) -> list[tuple[str, str, int]]:
    """Each seat goes by its task's name."""
    names = {lane.seat: keys.shown(key) for key, lane in run.timeline.lanes.items()}
    flows = run.timeline.flows.items()
    return [(names.get(sender, sender), names.get(target, target), messages) for (sender, target), messages in flows]
