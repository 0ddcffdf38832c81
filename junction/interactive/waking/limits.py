"""Putting an account to rest when the user's own conversation meets its limit."""

import time
from dataclasses import replace

from junction.config.loading import load_config
from junction.config.settings import Agent
from junction.failover import policy
from junction.failover.classifier import classify
from junction.failover.health import HealthTracker
from junction.interactive.waking.clis import Cli


def rest_at_a_limit(cli: Cli) -> float | None:
    """Returns when the rest ends, or None if the CLI's error is no usage limit."""
    now = time.time()
    failure = classify(cli.error(), now=now)
    if failure.kind != "quota" or failure.is_doubtful:
        return None
    # The defaults, whatever config the workspace has. Of the workspace, only the CLI's own choice of account is read.
    settings = load_config(None, cli.workspace())
    tracker = HealthTracker(settings, warn=lambda text: None)
    decision = policy.decide(
        policy.Health(), failure, gate_holds=False, streak_limit=1, source="task", began=now, now=now, jitter=0
    )
    rest = decision.health.last_rest
    assert rest is not None
    rest = replace(rest, reason=tracker.secrets.redactor.text(rest.reason))
    for model in cli.models():
        tracker.accounts.add_rest(Agent(cli.name, cli=cli.name, model=model), rest)
    return rest.until
