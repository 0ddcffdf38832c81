"""What `doctor` looks at: everything that an unattended pass or run needs, in the environment that cron gives it."""

import os
import tempfile
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass

from junction.agents.secrets import SecretError
from junction.config.settings import Agent, Secret
from junction.errors import JunctionError
from junction.failover import gates
from junction.failover.health import HealthTracker
from junction.failover.policy import Failure, Question
from junction.failover.probes.programs import missing_program
from junction.failover.schedule import commands_of
from junction.hub.client import Client

_HUB_SECONDS = 3


@dataclass(frozen=True)
class Finding:
    level: str
    """`ok`, `note` or `problem`."""
    text: str


async def findings(tracker: HealthTracker) -> AsyncIterator[Finding]:
    settings = tracker.settings
    if not settings.agents:
        yield Finding("problem", "there are no agents; declare `agents` in junction.yaml, or install an agent CLI")
    for agent in settings.agents:
        found = [finding async for finding in _agent(agent, tracker)]
        for finding in found or [Finding("ok", "its programs and secrets are there")]:
            yield Finding(finding.level, f"agent {agent.name}: {finding.text}")
    _, trouble = await gates.consult(settings.gate, Question("doctor", Failure("network", "connection refused"), 1))
    if trouble:
        yield Finding("problem", f"gate {settings.gate.type}: {trouble}. Until it is mended, every failure switches")
    else:
        yield Finding("ok", f"gate {settings.gate.type}: it answers")
    if settings.state_file is None:
        yield Finding("problem", "state_file is null, so no switch is remembered; remove that key")
    if settings.on_switch and (missing := missing_program(settings.on_switch.command, os.environ)):
        yield Finding("problem", f"on_switch: {_not_found(missing)}")
    for finding in _files(tracker):
        yield finding
    if settings.hub.url:
        yield _hub(settings.hub.url)


async def _agent(agent: Agent, tracker: HealthTracker) -> AsyncIterator[Finding]:
    if agent.kind is None and not agent.probes:
        yield Finding("problem", "it has no probe, so it always counts as down; give it `probes`")
    if agent.peer_role and not tracker.settings.hub.url:
        yield Finding("problem", "a peer needs a lasting hub; set hub.url")
    for name, secret in agent.env.items():
        if isinstance(secret, Secret):
            try:
                await tracker.secrets.fetch(name, secret)
            except SecretError as error:
                yield Finding("problem", f"{error}; it must work with no terminal, and only what `junction cron` sets")
    path = agent.env.get("PATH")
    for command in [(agent.cli,) if agent.cli else agent.run or "", *commands_of(agent.probes)]:
        if missing := missing_program(command, {"PATH": path} if isinstance(path, str) else os.environ):
            yield Finding("problem", _not_found(missing))


def _not_found(program: str) -> str:
    return f"`{program}` is not a program that can be run; install it, make it executable, or give its full path"


def _files(tracker: HealthTracker) -> Iterator[Finding]:
    for key in ("state_file", "diagnostics_log"):
        if path := getattr(tracker.settings, key):
            folder = next(parent for parent in path.parents if parent.exists())
            try:
                with tempfile.TemporaryFile(dir=folder, buffering=0) as trial:
                    trial.write(b"room")
                if key == "state_file" and tracker.state_file.is_damaged():
                    yield Finding("problem", f"{key}: {path} is damaged; the next pass sets it aside and starts anew")
                else:
                    yield Finding("ok", f"{key}: {path}")
            except OSError as error:
                yield Finding(
                    "problem", f"{key}: cannot write in {folder} ({error.strerror}); set `{key}` to another place"
                )
            except JunctionError as error:
                yield Finding("problem", f"{key}: {error}")


def _hub(url: str) -> Finding:
    try:
        hub = Client(url, timeout=_HUB_SECONDS)
        url = hub.url  # Without an invite's token.
        is_ours = hub.request("/health").get("server") == "junction"
    except JunctionError as error:
        return Finding("problem", f"hub: {error}")
    return (
        Finding("ok", f"hub: {url}")
        if is_ours
        else Finding("problem", f"hub: {url} is not junction's, or refuses the invite")
    )
