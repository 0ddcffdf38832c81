"""Rehearsing a recipe: the real runner and hub, with scripted agents and commands, in a scratch repository."""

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
from junction.journal.database import Event
from junction.runner import run
from junction.runner.request import Request
from junction.text import one_line

STAND_INS = ("alpha", "beta", "gamma")
_LARGEST_FILE_BYTES = 2**20


def play(drill: Drill, request: Request, listener: run.Listener) -> list[str]:
    """What went against the drill's expectations."""
    prompts: dict[str, list[str]] = defaultdict(list)

    def listen(event: Event) -> None:
        listener(event)
        if event["type"] == "attempt_started":
            prompts[event["step"]].append(event["prompt"])

    with scratch.folder() as holder:
        folder = holder.resolve() / "scratch"
        asyncio.run(_set_up(folder, drill))
        stage, settings = Script(drill.script, folder), _harmless(request, drill)
        history = run.start(
            replace(request, settings=settings, inputs=drill.inputs, workspace=folder), listen, stage=stage
        )
        names = history.summary() | {"files": _files(folder)}
    if names["status"] == "interrupted":
        raise KeyboardInterrupt
    names["steps"] = {
        label: vars(record.result) | {"attempts": record.attempts, "prompts": prompts[label]}
        for label, record in history.steps.items()
    }
    return stage.faults() or [fault for expression in drill.expect if (fault := _judge(expression, names))]


async def _set_up(folder: Path, drill: Drill) -> None:
    folder.mkdir()
    write_files(folder, drill.files)
    await git(folder, "init", "-q", "--initial-branch=main", "--template=")
    await git(folder, "add", "--all")
    await git(folder, "-c", "core.hooksPath=", "commit", "-q", "--allow-empty", "--no-gpg-sign", "-m", "Start")


def _harmless(request: Request, drill: Drill) -> Settings:
    """Nothing in these settings runs, reads or writes anything of the user's."""
    real, named = request.settings, request.recipe.agents_named
    agents = []
    for priority, name in enumerate(drill.agents or named or STAND_INS):
        model = (real.agent(name) if name in named else None) or Agent(name)
        agents.append(
            Agent(name, priority, cli=model.cli, run="stand-in", roles=model.roles, max_parallel=model.max_parallel)
        )
    gate = real.gate if real.gate.type == "immediate" and named else replace(real.gate, type="classifier")
    return replace(real, agents=tuple(agents), gate=gate, state_file=None, diagnostics_log=None, hub=HubSettings())


def _files(folder: Path) -> dict[str, str]:
    paths = (path for path in folder.rglob("*") if not {".git", ".junction"} & set(path.relative_to(folder).parts))
    return {
        path.relative_to(folder).as_posix(): path.read_text(encoding="utf-8", errors="replace")
        for path in paths
        if path.is_file() and path.stat().st_size <= _LARGEST_FILE_BYTES
    }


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
