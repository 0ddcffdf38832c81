"""A port that takes a connection."""

import socket

from junction.agents.secrets import Secrets
from junction.config.settings import Agent, Probe
from junction.failover.policy import Failure
from junction.failover.probes.threads import in_thread

TIMEOUT_SECONDS = 2.0
IS_FREE = True


async def check(probe: Probe, agent: Agent, secrets: Secrets) -> Failure | None:
    host, _, port = probe.address.rpartition(":")
    await in_thread(lambda: socket.create_connection((host.strip("[]"), int(port)), probe.timeout).close())
    return None
