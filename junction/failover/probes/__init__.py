"""Health checks. A probe never raises, and leaves no process behind.

A kind's module has `check`, of the type `Check`; its default `TIMEOUT_SECONDS`; and `IS_FREE`, if it costs no tokens.
"""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Protocol, cast

from junction import durations
from junction.agents.secrets import Secrets
from junction.config.settings import Agent, Probe
from junction.failover.policy import Failure

Check = Callable[[Probe, Agent, Secrets], Awaitable[Failure | None]]


class _Kind(Protocol):
    check: Check
    TIMEOUT_SECONDS: float | None
    IS_FREE: bool


@dataclass(frozen=True)
class ProbeResult:
    method: str
    failure: Failure | None = None
    latency_ms: float = 0.0

    @property
    def record(self) -> dict[str, object]:
        """As the state file and the diagnostics log hold it."""
        detail = self.failure.reason if self.failure else "ok"
        return {"ok": self.failure is None, "method": self.method, "detail": detail, "latency_ms": self.latency_ms}


async def run_probe(probe: Probe, agent: Agent, secrets: Secrets) -> ProbeResult:
    kind, started = _kind(probe), time.monotonic()
    probe = replace(probe, timeout=probe.timeout or kind.TIMEOUT_SECONDS)
    # A URL's user and query may hold a key.
    subject = re.sub(r"(?<=//)[^/]*@|[?#].*", "", probe.address) or probe.kind
    try:
        async with asyncio.timeout(probe.timeout):
            failure = await kind.check(probe, agent, secrets)
    except TimeoutError:
        reason = f"{subject}: timed out after {durations.spell(probe.timeout or 0)}"
        failure = Failure("network" if probe.address else "hang", reason)
    except Exception as error:  # An address alone can be wrong in a dozen ways, each with its own exception.
        cause = getattr(error, "strerror", None) or getattr(error, "reason", type(error).__name__)
        failure = Failure("network" if probe.address else "crash", f"{subject}: {cause}")
    if failure:
        failure = replace(failure, reason=secrets.redactor.text(failure.reason))
    return ProbeResult(probe.kind, failure, round((time.monotonic() - started) * 1000, 1))


def stack_of(agent: Agent) -> tuple[Probe, ...]:
    """What the cron commands probe it with."""
    return agent.probes or (Probe("request" if agent.cli else "launch", Path()),)


def is_free(probe: Probe) -> bool:
    return _kind(probe).IS_FREE and all(map(is_free, probe.parts))


def _kind(probe: Probe) -> _Kind:
    return cast(_Kind, import_module(f"{__name__}.{probe.kind}"))
