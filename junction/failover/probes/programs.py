"""The probes that run a program or look for one: `command` and `launch`."""

import os
import shlex
import shutil
from collections.abc import Mapping
from contextlib import suppress

from junction import process
from junction.agents.secrets import SecretError, Secrets
from junction.config.settings import Agent, Command, Probe
from junction.failover.policy import Failure
from junction.failover.probes.judging import failure_of, judge


async def check_command(probe: Probe, agent: Agent, secrets: Secrets) -> Failure | None:
    """Passes if the command exits with 0, and prints what `expect` and `forbid` allow."""
    try:
        env = await secrets.environment(agent)
        finished = await process.run(probe.command, cwd=probe.folder, env=env)
    except SecretError as error:
        return Failure("auth", str(error))
    except process.StartError as error:
        return Failure("config", str(error))
    stdout = finished.stdout.text
    stderr = finished.stderr.text
    if finished.code != 0:
        return failure_of(secrets.redactor, stderr, stdout, otherwise=finished.ending)
    return judge(probe, f"{stdout}\n{_without_echo(stderr, probe)}", secrets.redactor)


async def check_launch(probe: Probe, agent: Agent, secrets: Secrets) -> Failure | None:
    """With nothing to probe, an agent is up if it could be given a task."""
    if agent.kind is None:
        return Failure("config", "it has no probe, and no way to take a task")
    try:
        env = await secrets.environment(agent)
    except SecretError as error:
        return Failure("auth", str(error))
    missing = missing_program(agent.run or "", env)
    if missing:
        return Failure("config", f"no such program: {missing}")
    return None


def missing_program(command: Command, env: Mapping[str, str]) -> str | None:
    """The command's program, if it cannot be found. A shell string is not looked into."""
    if isinstance(command, str):
        return None
    if shutil.which(command[0], path=env.get("PATH", os.defpath)):
        return None
    return command[0]


def _without_echo(stderr: str, probe: Probe) -> str:
    """Some CLIs repeat their prompt, "Reply with OK", on standard error."""
    judged_words = [word.lower() for word in (probe.expect, probe.forbid) if word]
    for prompt in sorted(_possible_prompts(probe.command), key=len, reverse=True):
        if any(word in prompt.lower() for word in judged_words):
            stderr = stderr.replace(prompt, " ")
    return stderr


def _possible_prompts(command: Command) -> list[str]:
    if not isinstance(command, str):
        return list(command)
    prompts = [command]
    with suppress(ValueError):
        prompts += [argument for argument in shlex.split(command) if " " in argument]
    return prompts
