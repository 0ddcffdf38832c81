"""Probes that must all pass."""

import asyncio

from junction.agents.secrets import Secrets
from junction.config.settings import Agent, Probe
from junction.failover.policy import Failure
from junction.failover.probes import is_free, run_probe

TIMEOUT_SECONDS = None
IS_FREE = True


async def check(probe: Probe, agent: Agent, secrets: Secrets) -> Failure | None:
    # The free parts go first, so that none of the others spends tokens in vain.
    free = await asyncio.gather(*(run_probe(part, agent, secrets) for part in probe.parts if is_free(part)))
    failure = next((result.failure for result in free if result.failure), None)
    for part in probe.parts:
        if failure is None and not is_free(part):
            failure = (await run_probe(part, agent, secrets)).failure
    return failure
