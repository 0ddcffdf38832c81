"""The `doctor` command, which says what would go wrong in an unattended pass or run."""

import asyncio
import os
import sys
import time
from collections.abc import Mapping
from typing import BinaryIO

import click

from junction.agents.sign_in import SignIn
from junction.cli.common import config_option, say, say_json, warn
from junction.cli.failover.options import complete, current_settings
from junction.config.settings import Agent, Settings
from junction.errors import EXIT_FAILED, UsageError
from junction.failover import schedule
from junction.failover.health import HealthTracker
from junction.text import printable


@click.command("doctor")
@click.option(
    "--explain", type=click.File("rb"), metavar="FILE", help="Classify a saved error instead. - is standard input."
)
@click.option("--notify", is_flag=True, help="Send a test to each entry of `notify` instead.")
@config_option
def doctor_command(explain: BinaryIO | None, notify: bool) -> int:
    """Check the config, programs, secrets, gate, state folder, hub and notifications, as cron would meet them.

    \b
    Examples:
      junction doctor
      junction doctor --notify
      my-agent 2>&1 | junction doctor --explain -
    """
    if explain:
        _explain(explain.read().decode(errors="replace"))
        return 0
    settings = current_settings()
    tracker = HealthTracker(settings, warn)
    if notify:
        if not settings.notify:
            raise UsageError("there is nobody to send a test to; add `notify` to the config")
        return complete(_report_on_notify(tracker, sends_a_test=True))
    say(f"ok: config: {settings.config_path or 'none, so the agents are the CLIs on PATH'}")
    sign_ins = {agent.name: tracker.secrets.sign_in(agent) for agent in settings.agents if agent.cli}
    for agent in settings.agents:
        if agent.cli:
            _say_sign_in(agent, sign_ins[agent.name])
    if sys.platform != "win32":  # A scheduled task has the user's environment.
        for lack in schedule.lacks(settings):
            say(f"note: {lack}")
        _become_like_cron(settings)
    return complete(_report(tracker, sign_ins))


def _explain(error_text: str) -> None:
    from junction.failover.classifier import classify

    failure = classify(error_text, now=time.time())
    say_json({"kind": failure.kind, "retry_after_s": failure.retry_after})


def _say_sign_in(agent: Agent, used: SignIn) -> None:
    place = "in this shell"
    if agent.login:
        place = f"with its login `{agent.login}`,"
    text = f"agent {agent.name}: {place} it uses {used.describe()}"
    if used.is_missing:
        say(f"note: {text}. If it is signed out, run `junction login {agent.name}`")
    elif used.overrides:
        say(f"note: {text}")
    else:
        say(f"ok: {text}")


def _become_like_cron(settings: Settings) -> None:
    """Keep only the variables that the schedule sets, and those that the user has been told to set there."""
    named = {secret.reference for secret in settings.secrets()} | {"LAYA_API_KEY"}
    kept = schedule.environment()
    for name, value in os.environ.items():
        if name in named:
            kept[name] = value
    os.environ.clear()
    os.environ.update(kept)


async def _report(tracker: HealthTracker, sign_ins: Mapping[str, SignIn]) -> int:
    from junction.failover.doctor import findings

    code = 0
    async for finding in findings(tracker, sign_ins):
        say(tracker.secrets.redactor.text(f"{finding.level}: {finding.text}"))
        if finding.level == "problem":
            code = EXIT_FAILED
    return await _report_on_notify(tracker, sends_a_test=False) or code


async def _report_on_notify(tracker: HealthTracker, *, sends_a_test: bool) -> int:
    from junction.notifications import notices, sending

    recipients = tracker.settings.notify
    if sends_a_test:
        jobs = [sending.send(recipient, notices.for_a_test(), tracker.secrets) for recipient in recipients]
        all_is_well = "the test was sent"
    else:
        jobs = [sending.check(recipient, tracker.secrets) for recipient in recipients]
        all_is_well = "it looks right; `junction doctor --notify` sends a test"
    code = 0
    for index, trouble in enumerate(await asyncio.gather(*jobs)):
        name = sending.name_of(index + 1, recipients[index])
        if trouble:
            say(printable(f"problem: {name}: {trouble}"))
            code = EXIT_FAILED
        else:
            say(f"ok: {name}: {all_is_well}")
    return code
