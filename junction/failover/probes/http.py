"""A URL that answers well."""

from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, build_opener

from junction.agents.secrets import Secrets
from junction.config.addresses import is_loopback
from junction.config.settings import Agent, Probe
from junction.failover.policy import Failure
from junction.failover.probes.judging import failure_of, judge
from junction.failover.probes.threads import in_thread
from junction.redaction import Redactor

TIMEOUT_SECONDS = 10.0
IS_FREE = True
_MAX_BODY_BYTES = 2**20


async def check(probe: Probe, agent: Agent, secrets: Secrets) -> Failure | None:
    return await in_thread(lambda: _get(probe, secrets.redactor))


def _get(probe: Probe, redactor: Redactor) -> Failure | None:
    opener = build_opener(ProxyHandler({} if is_loopback(urlsplit(probe.address).hostname or "") else None))
    try:
        with opener.open(probe.address, timeout=probe.timeout) as response:
            body = response.read(_MAX_BODY_BYTES if probe.expect or probe.forbid else 0).decode(errors="replace")
    except HTTPError as refusal:
        wait = f" retry-after: {refusal.headers['retry-after']}" if "retry-after" in refusal.headers else ""
        return failure_of(redactor, f"{refusal.read(2000).decode(errors='replace')} (HTTP {refusal.code}){wait}")
    return judge(probe, body, redactor)
