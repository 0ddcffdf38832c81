"""A command that ends well."""

import shlex
from contextlib import suppress

from junction import process
from junction.agents.secrets import SecretError, Secrets
from junction.config.settings import Agent, Probe
from junction.failover.policy import Failure
from junction.failover.probes.judging import failure_of, judge

TIMEOUT_SECONDS = 90.0
IS_FREE = False


async def check(probe: Probe, agent: Agent, secrets: Secrets) -> Failure | None:
    try:
        finished = await process.run(probe.command, cwd=probe.folder, env=await secrets.environment(agent))
    except (SecretError, process.StartError) as error:
        return Failure("auth" if isinstance(error, SecretError) else "config", str(error))
    stdout, stderr = finished.stdout.text, finished.stderr.text
    if finished.code != 0:
        return failure_of(secrets.redactor, stderr, stdout, otherwise=finished.ending)
    return judge(probe, f"{stdout}\n{_without_echo(stderr, probe)}", secrets.redactor)


def _without_echo(stderr: str, probe: Probe) -> str:
    """Some CLIs repeat their prompt, "Reply with OK", on standard error."""
    arguments = list(probe.command)
    if isinstance(probe.command, str):
        arguments = [probe.command]
        with suppress(ValueError):
            arguments += [word for word in shlex.split(probe.command) if " " in word]
    for argument in sorted(arguments, key=len, reverse=True):
        if any(word and word.lower() in argument.lower() for word in (probe.expect, probe.forbid)):
            stderr = stderr.replace(argument, " ")
    return stderr
