"""What a run needs of its user, each with the command that does it."""

from junction.journal import keys
from junction.monitor.web import Json, texts
from junction.monitor.web.watched import WatchedRun
from junction.process.system import command_line


def needs_of(run: WatchedRun, agents: list[Json]) -> list[Json]:
    """`agents` are the rows of `agents.of_run`."""
    history = run.history
    if history.status == "cancelled":
        return []
    needs = []
    if history.status != "succeeded":
        needs = [_approval(run, key) for key in history.questions]
    if history.status == "running":
        return needs + _waits(run)
    if history.status == "parked" and history.agents_awaited:
        needs.append(_reset(run, agents))
    elif not (needs or history.status == "succeeded" or history.end.is_final):
        needs.append({"kind": "resume", "commands": [_command(run, "Go on", "resume")]})
    elif not needs and any(done.tolerated and done.result.error for done in history.finished.values()):
        needs.append({"kind": "retry", "commands": [_command(run, "Try again", "resume", "--retry-failed")]})
    return needs


def _approval(run: WatchedRun, key: str) -> Json:
    approve = ["approve"]
    if len(run.history.questions) > 1:
        approve += ["--step", key]
    choices = run.history.choices[key]
    commands = [_command(run, choice, *approve, "--choice", choice) for choice in choices]
    if not commands:
        commands.append(_command(run, "Approve", *approve))
    commands.append(_command(run, "Reject", *approve, "--reject"))
    # The question ends in a line for each choice, which the commands show as well.
    without_choices = run.history.questions[key].rsplit("\n", len(choices))[0]
    question = texts.cut(without_choices, texts.LONG.text)
    return {"kind": "approval", "name": keys.shown(key), "question": question, "commands": commands}


def _waits(run: WatchedRun) -> list[Json]:
    first = min(run.timeline.waiting.values(), key=lambda wait: wait.until, default=None)
    if first is None:
        return []
    return [{"kind": "wait", "agent": first.agent, "rest": first.kind, "until": first.until, "commands": []}]


def _reset(run: WatchedRun, agents: list[Json]) -> Json:
    """Without `until` if an agent is back already."""
    need = {"kind": "reset", "until": None, "commands": [_command(run, "Go on", "resume")]}
    awaited = [agent for agent in agents if agent["name"] in run.history.agents_awaited]
    if not awaited:
        return need | {"kind": "resume"}
    first = min(awaited, key=lambda agent: agent["until"] or 0)
    return need | {"agent": first["name"], "rest": first["rest"], "until": first["until"]}


def _command(run: WatchedRun, label: str, name: str, *options: str) -> Json:
    words = ["junction", name, run.stored.id, *options, "-C", str(run.stored.workspace)]
    return {"label": label, "line": command_line(words)}
