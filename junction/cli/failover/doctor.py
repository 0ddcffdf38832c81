"""`doctor`."""

import os
import sys
import time
from typing import BinaryIO

import click

from junction.cli.common import config_option, say, say_json, warn
from junction.cli.failover.options import complete, current_settings
from junction.config.settings import Settings
from junction.errors import EXIT_FAILED
from junction.failover import schedule
from junction.failover.health import HealthTracker


@click.command("doctor")
@click.option(
    "--explain", type=click.File("rb"), metavar="FILE", help="Classify a saved error instead. - is standard input."
)
@config_option
def doctor_command(explain: BinaryIO | None) -> int:
    """Check the config, programs, secrets, gate, state folder and hub, as cron would meet them.

    \b
    Examples:
      junction doctor
      my-agent 2>&1 | junction doctor --explain -
    """
    if explain:
        from junction.failover.classifier import classify

        failure = classify(explain.read().decode(errors="replace"), now=time.time())
        say_json({"kind": failure.kind, "retry_after_s": failure.retry_after})
        return 0
    settings = current_settings()
    say(f"ok: config: {settings.config_path or 'none, so the agents are the CLIs on PATH'}")
    tracker = HealthTracker(settings, warn)
    for agent in settings.agents:
        if agent.cli:
            used = tracker.secrets.sign_in(agent)
            say(f"{'note' if used.overrides else 'ok'}: agent {agent.name}: in this shell it uses {used.describe()}")
    for lack in schedule.lacks(settings) if sys.platform != "win32" else ():
        say(f"note: {lack}")
    _become_like_cron(settings)
    return complete(_report(tracker))


def _become_like_cron(settings: Settings) -> None:
    if sys.platform == "win32":
        return  # A scheduled task has the user's environment.
    named = {secret.reference for secret in settings.secrets()} | {"LAYA_API_KEY"}
    kept = schedule.environment() | {name: value for name, value in os.environ.items() if name in named}
    os.environ.clear()
    os.environ.update(kept)


async def _report(tracker: HealthTracker) -> int:
    from junction.failover.doctor import findings

    code = 0
    async for finding in findings(tracker):
        say(tracker.secrets.redactor.text(f"{finding.level}: {finding.text}"))
        code = EXIT_FAILED if finding.level == "problem" else code
    return code
