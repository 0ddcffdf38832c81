"""With nothing to probe, an agent is up if it could be given a task."""

import os
import shutil
from collections.abc import Mapping

from junction.agents.secrets import SecretError, Secrets
from junction.config.settings import Agent, Command, Probe
from junction.failover.policy import Failure

TIMEOUT_SECONDS = None
IS_FREE = False


async def check(probe: Probe, agent: Agent, secrets: Secrets) -> Failure | None:
    if agent.kind is None:
        return Failure("config", "it has no probe, and no way to take a task")
    try:
        env = await secrets.environment(agent)
    except SecretError as error:
        return Failure("auth", str(error))
    missing = missing_program(agent.run or "", env)
    return Failure("config", f"no such program: {missing}") if missing else None


def missing_program(command: Command, env: Mapping[str, str]) -> str | None:
    if isinstance(command, str) or shutil.which(command[0], path=env.get("PATH", os.defpath)):
        return None
    return command[0]
