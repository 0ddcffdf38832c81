"""What `doctor` looks at: everything that an unattended pass or run needs, in the environment that cron gives it."""

import os
import tempfile
from collections.abc import AsyncIterator, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from junction.agents import sandboxes
from junction.agents.quota import Window
from junction.agents.secrets import SecretError
from junction.agents.sign_in import SignIn
from junction.config.settings import Agent, Gate, Secret
from junction.errors import JunctionError
from junction.failover import gates
from junction.failover.health import HealthTracker
from junction.failover.policy import Failure, Question
from junction.failover.probes.programs import missing_program
from junction.failover.schedule import commands_of
from junction.hub.client import Client
from junction.text import clock_time

_HUB_SECONDS = 3


@dataclass(frozen=True)
class Finding:
    level: str
    """`ok`, `note` or `problem`."""
    text: str


async def findings(tracker: HealthTracker, sign_ins: Mapping[str, SignIn]) -> AsyncIterator[Finding]:
    """`sign_ins` says what each `cli` agent uses in the user's shell."""
    settings = tracker.settings
    if not settings.agents:
        yield Finding("problem", "there are no agents; declare `agents` in junction.yaml, or install an agent CLI")
    for agent in settings.agents:
        problems = [problem async for problem in _problems_of(agent, tracker)]
        for problem in problems:
            yield Finding("problem", f"agent {agent.name}: {problem}")
        if not problems:
            yield Finding("ok", f"agent {agent.name}: its programs and secrets are there")
        if agent.cli and not problems:
            async for finding in _check_account(agent, tracker, sign_ins[agent.name]):
                yield Finding(finding.level, f"agent {agent.name}: {finding.text}")
    yield await _check_gate(settings.gate)
    if settings.state_file is None:
        yield Finding("problem", "state_file is null, so no switch is remembered; remove that key")
    if settings.on_switch:
        missing = missing_program(settings.on_switch.command, os.environ)
        if missing:
            yield Finding("problem", f"on_switch: {_not_found(missing)}")
    if settings.state_file:
        yield _check_file("state_file", settings.state_file, tracker)
    if settings.diagnostics_log:
        yield _check_file("diagnostics_log", settings.diagnostics_log, tracker)
    if settings.hub.url:
        yield _check_hub(settings.hub.url)


async def _problems_of(agent: Agent, tracker: HealthTracker) -> AsyncIterator[str]:
    if agent.kind is None and not agent.probes:
        yield "it has no probe, so it always counts as down; give it `probes`"
    if agent.peer_role and not tracker.settings.hub.url:
        yield "a peer needs a lasting hub; set hub.url"
    for name, secret in agent.env.items():
        if isinstance(secret, Secret):
            try:
                await tracker.secrets.fetch(name, secret)
            except SecretError as error:
                yield f"{error}; it must work with no terminal, and only what `junction cron` sets"
    for program in _missing_programs(agent):
        yield _not_found(program)
    if agent.kind and agent.access == "shell":
        cause = await sandboxes.why_it_has_none(agent.kind, _search_path(agent))
        if cause:
            yield cause


async def _check_account(agent: Agent, tracker: HealthTracker, in_the_shell: SignIn) -> AsyncIterator[Finding]:
    """It spends no tokens."""
    # Here, since the drivers are slow to import, and a config may have no CLI.
    from junction.agents.cli import windows
    from junction.failover.probes.usage import look_up

    result = await look_up(agent, tracker.secrets)
    if result is None:
        yield Finding("ok", "its usage is unknown, and only a request can test its credential")
        return
    if result.quota:
        for window in result.quota.windows:
            yield Finding("ok", f"{windows.title(window)} window: {_describe(window)}")
    if result.failure:
        level = "note" if result.failure.kind == "quota" else "problem"
        text = result.failure.reason
        if result.failure.kind == "auth" and tracker.secrets.sign_in(agent) != in_the_shell:
            text = f"under cron, which has no key from your shell, {text}"
        yield Finding(level, text)


def _describe(window: Window) -> str:
    used = f"{window.used_percent:g}% used"
    if window.resets_at is None:
        return used
    return f"{used}, resets at {clock_time(window.resets_at)}"


def _search_path(agent: Agent) -> Mapping[str, str]:
    own_path = agent.env.get("PATH")
    if isinstance(own_path, str):
        return {"PATH": own_path}
    return os.environ


def _missing_programs(agent: Agent) -> Iterator[str]:
    env = _search_path(agent)
    own_command = agent.acp or agent.run or ""
    if agent.cli:
        own_command = (agent.cli,)
    for command in [own_command, *commands_of(agent.probes)]:
        missing = missing_program(command, env)
        if missing:
            yield missing


def _not_found(program: str) -> str:
    return f"`{program}` is not a program that can be run; install it, make it executable, or give its full path"


async def _check_gate(gate: Gate) -> Finding:
    question = Question("doctor", Failure("network", "connection refused"), streak=1)
    _, trouble = await gates.consult(gate, question)
    if trouble:
        return Finding("problem", f"gate {gate.type}: {trouble}. Until it is mended, every failure switches")
    return Finding("ok", f"gate {gate.type}: it answers")


def _check_file(key: str, path: Path, tracker: HealthTracker) -> Finding:
    """`key` is the one under which the config names the file."""
    folder = next(parent for parent in path.parents if parent.exists())
    try:
        with tempfile.TemporaryFile(dir=folder, buffering=0) as trial:
            trial.write(b"room")
        if key == "state_file" and tracker.state_file.is_damaged():
            return Finding("problem", f"{key}: {path} is damaged; the next pass sets it aside and starts anew")
    except OSError as error:
        return Finding("problem", f"{key}: cannot write in {folder} ({error.strerror}); set `{key}` to another place")
    except JunctionError as error:
        return Finding("problem", f"{key}: {error}")
    return Finding("ok", f"{key}: {path}")


def _check_hub(url: str) -> Finding:
    try:
        hub = Client(url, timeout=_HUB_SECONDS)
        url = hub.url  # Without an invite's token.
        is_ours = hub.request("/health").get("server") == "junction"
    except JunctionError as error:
        return Finding("problem", f"hub: {error}")
    if not is_ours:
        return Finding("problem", f"hub: {url} is not junction's, or refuses the invite")
    return Finding("ok", f"hub: {url}")
