"""`on_switch`. A switch stays in the state file until its hook has run, so a killed pass loses none."""

import json
import os

from junction import files, process
from junction.config.settings import Hook
from junction.failover.health import HealthTracker
from junction.text import ending, one_line

TIMEOUT_SECONDS = 60


async def announce_switches(tracker: HealthTracker) -> None:
    path = tracker.state_file.path
    if path is None:
        await _announce_all(tracker)
        return
    lock = files.try_lock(path.with_name(f"{path.name}.hook"))
    # Whoever holds the lock announces them all, in order. It may be the very pass whose hook has started this one.
    if lock is None:
        return
    with lock:
        await _announce_all(tracker)


async def _announce_all(tracker: HealthTracker) -> None:
    hook = tracker.settings.on_switch
    while waiting := tracker.state_file.read().data.get("unannounced"):
        if hook:
            trouble = await _run_hook(hook, waiting[0], tracker)
            if trouble:
                tracker.warn(f"on_switch {trouble}")
        with tracker.state_file.editing() as state:
            if state.data.get("unannounced"):
                state.data["unannounced"].pop(0)


async def _run_hook(hook: Hook, switch: object, tracker: HealthTracker) -> str | None:
    """Returns what went wrong, if anything did."""
    facts = json.dumps(switch) + "\n"
    try:
        finished = await process.run(
            hook.command, cwd=hook.folder, env=os.environ, stdin=facts, timeout=TIMEOUT_SECONDS
        )
    except (process.StartError, process.TooMuchOutput) as error:
        return f"failed: {error}"
    if finished.code == 0:
        return None
    stderr = tracker.secrets.redactor.text(finished.stderr.text)
    return f"{finished.ending}. {one_line(ending(stderr, 200))}"
