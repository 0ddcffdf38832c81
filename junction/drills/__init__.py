"""Playing a drill: the real runner and hub, with scripted agents and commands, in a scratch repository."""

import asyncio
import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from junction import scratch, templates
from junction.config.recipe import Drill
from junction.config.settings import Agent, HubSettings, Settings
from junction.drills.script import Script
from junction.drills.stand_in import write_files
from junction.git import git
from junction.journal.entries import Entry, Listener
from junction.journal.events import AttemptStarted
from junction.runner import run
from junction.runner.request import Request
from junction.text import one_line

STAND_INS = ("alpha", "beta", "gamma")
_LARGEST_FILE_BYTES = 2**20
_GIT_SETTINGS = {"user.name": "drill", "user.email": "drill", "core.hooksPath": ".git/hooks", "commit.gpgSign": "false"}
"""So that a drill's commits need nothing of the user's, and run nothing of theirs."""


def play(drill: Drill, request: Request, listener: Listener) -> list[str]:
    """Returns what went against the drill's expectations."""
    prompts: dict[str, list[str]] = defaultdict(list)

    def listen(entry: Entry) -> None:
        listener(entry)
        if isinstance(entry.event, AttemptStarted):
            prompts[entry.event.step].append(entry.event.prompt)

    with scratch.folder() as holder:
        folder = holder.resolve() / "scratch"
        asyncio.run(_set_up(folder, drill))
        script = Script(drill.script, folder)
        harmless = replace(request, settings=_harmless(request, drill), inputs=drill.inputs, workspace=folder)
        history = run.start(harmless, listen, world=script)
        names: dict[str, Any] = history.summary() | {"files": _files(folder)}
    if history.status == "interrupted":
        raise KeyboardInterrupt
    for label, record in history.steps.items():
        names["steps"][label] |= vars(record.result) | {"prompts": prompts[label]}
    faults = (_judge(expression, names) for expression in drill.expect)
    return script.faults() or list(filter(None, faults))


async def _set_up(folder: Path, drill: Drill) -> None:
    folder.mkdir()
    write_files(folder, drill.files)
    await git(folder, "init", "-q", "--initial-branch=main", "--template=")
    for key, value in _GIT_SETTINGS.items():
        await git(folder, "config", key, value)
    await git(folder, "add", "--all")
    await git(folder, "commit", "-q", "--allow-empty", "-m", "Start")


def _harmless(request: Request, drill: Drill) -> Settings:
    """Nothing in these settings runs, reads or writes anything of the user's."""
    real = request.settings
    named = request.recipe.agents_named
    agents = []
    for priority, name in enumerate(drill.agents or named or STAND_INS):
        model = real.agent(name)
        if model is None or name not in named:
            model = Agent(name)
        agents.append(
            Agent(name, priority, cli=model.vendor, run="stand-in", roles=model.roles, max_parallel=model.max_parallel)
        )
    gate = real.gate
    if gate.type != "immediate" or not named:
        gate = replace(gate, type="classifier")
    return replace(
        real,
        agents=tuple(agents),
        gate=gate,
        state_file=None,
        diagnostics_log=None,
        notify=(),
        is_a_drill=True,
        hub=HubSettings(),
    )


def _files(folder: Path) -> dict[str, str]:
    texts = {}
    for path in folder.rglob("*"):
        name = path.relative_to(folder)
        is_the_works = {".git", ".junction"}.isdisjoint(name.parts)
        if is_the_works and path.is_file() and path.stat().st_size <= _LARGEST_FILE_BYTES:
            texts[name.as_posix()] = path.read_text(encoding="utf-8", errors="replace")
    return texts


def _judge(expression: str, names: dict[str, Any]) -> str | None:
    try:
        if templates.evaluate(expression, names):
            return None
    except templates.TemplateError as error:
        return str(error)
    lines = [f"not true: {expression}"]
    for name in dict.fromkeys(re.findall(r"(?<![\w.])(?:status|output|error|steps\.\w+\.\w+)\b", expression)):
        with suppress(templates.TemplateError):
            lines.append(f"{name} is {one_line(templates.to_json(templates.evaluate(name, names)))}")
    return "\n    ".join(lines)
