"""The agents as the page lists them: whether each rests, and how much of its account's quota is used."""

import time

from junction.config.settings import Settings
from junction.failover.health import HealthTracker
from junction.failover.state import StateError
from junction.monitor import figures
from junction.monitor.web import Json
from junction.monitor.web.watched import WatchedRun


def health(settings: Settings) -> list[Json]:
    """Without the errors' texts, since on a hub whoever has an invite may ask."""
    tracker = HealthTracker(settings, lambda warning: None)
    try:
        state = tracker.state_file.peek()
    except StateError:
        return []
    rows = []
    for agent in settings.agents:
        row = _ready(agent.name) | {"active": agent is state.active}
        rest = tracker.rest_of(state, agent)
        if rest:
            row |= {"rest": rest.kind, "until": rest.until}
        if agent.cli:
            row["quota"] = tracker.accounts.of(agent).summary(time.time())
        rows.append(row)
    return rows


def of_run(run: WatchedRun) -> list[Json]:
    """As they are now. Where no state file says that, they are as the run last saw them."""
    rows: dict[str, Json] = {}
    if run.request and run.request.settings.state_file:
        rows = {row["name"]: row for row in health(run.request.settings)}
    for name in [*run.history.agents, *run.rests]:
        rows.setdefault(name, _as_last_seen(run, name))
    for name, used in run.history.agents.items():
        rows[name] |= {"attempts": used.attempts, "usage": figures.usage(used)}
    for name, quota in run.history.quota.items():
        if name in rows and not rows[name].get("quota"):
            rows[name]["quota"] = quota
    return list(rows.values())


def _as_last_seen(run: WatchedRun, name: str) -> Json:
    row = _ready(name)
    rest = run.rests.get(name)
    if rest and rest.until and rest.until > time.time():
        row |= {"rest": rest.kind, "until": rest.until}
    return row


def _ready(name: str) -> Json:
    return {"name": name, "active": False, "rest": None, "until": None}
