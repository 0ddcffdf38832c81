"""Probes check an agent's health. A probe never raises, and leaves no process behind.

docs/architecture.md has the steps for adding a kind of probe.
"""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from junction import durations
from junction.agents.quota import Quota
from junction.agents.secrets import Secrets
from junction.config.settings import Agent, Probe
from junction.failover.policy import Failure
from junction.values import frozen

Check = Callable[[Probe, Agent, Secrets], Awaitable["ProbeResult | Failure | None"]]
"""A check gives a whole result only if it has more to tell than a failure."""


class Checker(NamedTuple):
    """How one kind of probe is run."""

    check: Check
    default_timeout: float | None
    is_free: bool
    """True if the check costs no tokens."""


@frozen
class ProbeResult:
    method: str
    failure: Failure | None = None
    latency_ms: float = 0.0
    quota: Quota | None = None
    """What the check has learnt on the way."""
    has_reached_the_provider: bool = False
    """The provider has just accepted the account's credential. Only the method `request` has tried a model too."""

    @property
    def record(self) -> dict[str, object]:
        """The result in the form in which the state file and the diagnostics log hold it."""
        detail = self.failure.reason if self.failure else "ok"
        return {"ok": self.failure is None, "method": self.method, "detail": detail, "latency_ms": self.latency_ms}


def checker_for(kind: str) -> Checker:
    """A slow library is loaded here, before the probe's clock starts, so that loading it does not count as latency."""
    match kind:
        case "tcp":
            from junction.failover.probes.free import check_tcp

            return Checker(check_tcp, default_timeout=2.0, is_free=True)
        case "http":
            import urllib.request  # noqa: F401

            from junction.failover.probes.free import check_http

            return Checker(check_http, default_timeout=10.0, is_free=True)
        case "process":
            import psutil  # noqa: F401

            from junction.failover.probes.free import check_process

            return Checker(check_process, default_timeout=10.0, is_free=True)
        case "command":
            from junction.failover.probes.programs import check_command

            return Checker(check_command, default_timeout=90.0, is_free=False)
        case "launch":
            from junction.failover.probes.programs import check_launch

            return Checker(check_launch, default_timeout=None, is_free=False)
        case "usage":
            from junction.failover.probes.usage import check_usage

            return Checker(check_usage, default_timeout=90.0, is_free=False)
        case "all":
            return Checker(_check_all, default_timeout=None, is_free=True)
        case _:
            raise ValueError(f"unknown kind of probe: {kind}")


async def run_probe(probe: Probe, agent: Agent, secrets: Secrets) -> ProbeResult:
    checker = checker_for(probe.kind)
    started = time.monotonic()
    probe = replace(probe, timeout=probe.timeout or checker.default_timeout)
    try:
        async with asyncio.timeout(probe.timeout):
            found = await checker.check(probe, agent, secrets)
    except TimeoutError:
        found = _unfinished(probe, f"timed out after {durations.spell(probe.timeout or 0)}", local_kind="hang")
    except Exception as error:  # An address alone can be wrong in a dozen ways, each with its own exception.
        cause = getattr(error, "strerror", None) or getattr(error, "reason", type(error).__name__)
        found = _unfinished(probe, str(cause), local_kind="crash")
    result = found if isinstance(found, ProbeResult) else ProbeResult(probe.kind, found)
    failure = result.failure
    if failure:
        failure = replace(failure, reason=secrets.redactor.text(failure.reason))
    latency_ms = round((time.monotonic() - started) * 1000, 1)
    return replace(result, failure=failure, latency_ms=latency_ms)


def stack_of(agent: Agent) -> tuple[Probe, ...]:
    """The probes with which the cron commands check the agent."""
    if agent.probes:
        return agent.probes
    if agent.cli or agent.acp:
        return (Probe("usage", Path()),)
    return (Probe("launch", Path()),)


def is_free(probe: Probe) -> bool:
    return checker_for(probe.kind).is_free and all(is_free(part) for part in probe.parts)


def _unfinished(probe: Probe, cause: str, *, local_kind: str) -> Failure:
    """The failure of a check that gave no verdict. If the probe has an address, the network takes the blame."""
    # A URL's user and query may hold a key.
    subject = re.sub(r"(?<=//)[^/]*@|[?#].*", "", probe.address) or probe.kind
    if probe.address:
        return Failure("network", f"{subject}: {cause}")
    return Failure(local_kind, f"{subject}: {cause}")


async def _check_all(probe: Probe, agent: Agent, secrets: Secrets) -> Failure | None:
    """Passes if all of its parts pass."""
    free_parts = [part for part in probe.parts if is_free(part)]
    # The free parts go first, so that none of the others spends tokens in vain.
    for result in await asyncio.gather(*(run_probe(part, agent, secrets) for part in free_parts)):
        if result.failure:
            return result.failure
    for part in probe.parts:
        if not is_free(part):
            result = await run_probe(part, agent, secrets)
            if result.failure:
                return result.failure
    return None
