"""The probe of a CLI that has none declared. It spends tokens only if the CLI cannot tell its usage without."""

import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from junction import agents, process
from junction.agents.cli import windows
from junction.agents.quota import Quota
from junction.agents.secrets import SecretError, Secrets
from junction.config.settings import Agent, Probe
from junction.failover.policy import Failure, HeldBack
from junction.failover.probes import ProbeResult, run_probe
from junction.failover.probes.request import check_request, smallest_task


async def check_usage(probe: Probe, agent: Agent, secrets: Secrets) -> ProbeResult:
    result = None
    if agent.cli:
        result = await look_up(agent, secrets)
    if result and (result.failure or await _is_its_endpoint_open(agent, secrets)):
        return result
    if not probe.may_spend:
        return result or ProbeResult("usage")
    return await check_request(agent, secrets)


async def look_up(agent: Agent, secrets: Secrets) -> ProbeResult | None:
    """It spends no tokens. None if the CLI cannot tell."""
    began = time.time()
    try:
        env = await secrets.environment(agent)
        with smallest_task(agent, env) as assignment:
            quota = await agents.driver_for(agent.cli)(assignment, lambda event: None).look_up_quota()
    except SecretError as error:
        return ProbeResult("usage", Failure("auth", str(error)))
    except process.StartError as error:
        return ProbeResult("usage", Failure("config", str(error)))
    if quota is None:
        return None
    # A CLI may answer from what it has fetched a moment ago.
    is_fresh = quota.read_at >= began
    return ProbeResult("usage", _limit(quota, agent), quota=quota, has_reached_the_provider=is_fresh)


def _limit(quota: Quota, agent: Agent) -> Failure | None:
    now = time.time()
    spent = windows.full(quota.windows, agent.model, now)
    if not spent or (quota.overage_until and agent.overage):
        return None
    reason = f"its {windows.title(spent[-1])} window is used up"
    resets_at = windows.last_reset(spent)
    retry_after = resets_at and resets_at - now
    if quota.overage_until:
        # That is for each agent to allow, so it is no rest of the account's.
        return HeldBack("quota", f"{reason}, and more would be billed; `overage: true` allows that", retry_after)
    return Failure("quota", reason, retry_after)


async def _is_its_endpoint_open(agent: Agent, secrets: Secrets) -> bool:
    """A CLI asks the provider itself for its usage, which says nothing of a gateway that its requests go through."""
    endpoint = secrets.sign_in(agent).endpoint
    if not endpoint:
        return True
    with suppress(ValueError, KeyError):
        url = urlsplit(endpoint)
        port = url.port or {"http": 80, "https": 443}[url.scheme]
        result = await run_probe(Probe("tcp", Path(), address=f"{url.hostname}:{port}"), agent, secrets)
        return result.failure is None
    return False
