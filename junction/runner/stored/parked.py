"""`tick`'s part in runs: restarting those that have parked for an agent that is back."""

import asyncio
import sys
from pathlib import Path

from junction import git
from junction.errors import UsageError
from junction.failover.health import HealthTracker
from junction.journal import places
from junction.journal.entries import Entry
from junction.journal.history import History
from junction.journal.runs import Glance, Runs, StoredRun
from junction.process import system


def restart_parked(tracker: HealthTracker) -> list[str]:
    """Restart, detached and once, each run that waits for an agent that is back. Returns their ids."""
    state = tracker.state_file.read()
    restarted = []
    ready = {agent.name for agent in tracker.settings.agents if tracker.rest_of(state, agent) is None}
    listed = [Runs(Path(address).parents[2]).get(Path(address).name) for address in state.parked]
    for stored in dict.fromkeys([*listed, *_waiting_nearby(tracker.settings.config_path)]):
        status = stored.status()
        if status == "running":
            continue
        if status != "parked":
            _take_off_the_list(stored, tracker)
            continue
        history = History(stored.entries())
        # A parked run is locked while the user has one of its tasks open.
        if ready.isdisjoint(history.agents_awaited) or stored.is_live():
            continue
        obstacle = _obstacle(stored, history)
        if not _take_off_the_list(stored, tracker):
            continue
        if obstacle:
            tracker.warn(f"run {stored.id} in {stored.workspace} stays parked, because {obstacle}")
        else:
            _detach(stored)
            restarted.append(stored.id)
    return restarted


def _waiting_nearby(config: Path | None) -> list[StoredRun]:
    """This config's runs that the state file may have lost, to `git clean` or to a move of the workspace."""
    if config is None:
        return []
    waiting = []
    for workspace in places.workspaces_near(config.parent):
        for stored in Runs(workspace).awaiting_agents():
            from junction.runner.request import config_of  # Only now, since most ticks find nothing.

            match stored.glance():
                case Glance(status="parked", first=Entry() as first):
                    if config_of(History([first]), workspace) == config:
                        waiting.append(stored)
    return waiting


def _take_off_the_list(stored: StoredRun, tracker: HealthTracker) -> bool:
    """Under the lock, so that of two ticks only one finds it there."""
    with tracker.state_file.editing() as state:
        was_listed = state.parked.pop(str(stored.address), None) is not None or stored.awaits_agents.exists()
        stored.awaits_agents.unlink(missing_ok=True)
    return was_listed


def _obstacle(stored: StoredRun, history: History) -> str | None:
    """Why only a person should resume it."""
    from junction.runner import needs, request
    from junction.runner.safeguards import config_changes, death

    if asyncio.run(git.position(stored.workspace)) != history.end.position:
        return "its branch or HEAD has moved"
    try:
        restored = request.restore(history, stored.workspace, None, {})
        needs.check(restored)
    except UsageError as error:
        return str(error)
    death.tidy_all(Runs(stored.workspace))
    if config_changes.suspicious_change(stored, history, restored):
        return f"its config changed while a task was working. `junction resume {stored.id}` shows the change"
    return None


def _detach(stored: StoredRun) -> None:
    command = [sys.executable, "-P", "-m", "junction", "resume", stored.id, "--unattended"]
    system.detach(command, stored.workspace, stored.folder / "resumed.log")
