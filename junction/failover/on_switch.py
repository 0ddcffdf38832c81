"""`on_switch`. A switch stays in the state file until its hook has run, so a killed pass loses none."""

import json
import os
from contextlib import nullcontext

from junction import files, process
from junction.config.settings import Hook
from junction.failover.health import HealthTracker
from junction.text import ending, one_line

TIMEOUT_SECONDS = 60


async def announce_switches(tracker: HealthTracker) -> None:
    state_file, hook = tracker.state_file, tracker.settings.on_switch
    path = state_file.path
    lock = files.try_lock(path.with_name(f"{path.name}.hook")) if path else nullcontext()
    # Whoever holds the lock announces them all, in order. It may be the very pass whose hook has started this one.
    if lock is None:
        return
    with lock:
        while waiting := state_file.read().data.get("unannounced"):
            if hook and (trouble := await _run(hook, waiting[0], tracker)):
                tracker.warn(f"on_switch {trouble}")
            with state_file.editing() as state:
                del state.data.get("unannounced", [])[:1]


async def _run(hook: Hook, switch: object, tracker: HealthTracker) -> str | None:
    facts = json.dumps(switch) + "\n"
    try:
        finished = await process.run(
            hook.command, cwd=hook.folder, env=os.environ, stdin=facts, timeout=TIMEOUT_SECONDS
        )
    except (process.StartError, process.TooMuchOutput) as error:
        return f"failed: {error}"
    said = one_line(ending(tracker.secrets.redactor.text(finished.stderr.text), 200))
    return None if finished.code == 0 else f"{finished.ending}. {said}"
