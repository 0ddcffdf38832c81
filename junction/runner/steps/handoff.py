"""A `handoff` step: one agent works, and another carries on from its handover."""

from dataclasses import replace
from functools import partial

from junction.config.recipe import Handoff
from junction.git import Checkout
from junction.journal import events
from junction.journal.results import Result, succeeded
from junction.runner import handovers
from junction.runner.pieces import run_piece
from junction.runner.scope import Scope
from junction.runner.tasks.prepared import prepare
from junction.runner.tasks.task import prepare_and_run, run_task
from junction.templates import to_json

_WORST_BYTES_PER_CHARACTER = 6
_ROOM_FOR_OTHER_FIELDS = 8192


async def hand_off(action: Handoff, scope: Scope) -> Result:
    sender = scope.part(":from")
    if isinstance(action.sender, str):
        found = succeeded(scope.render(action.sender))
    else:
        found = await run_piece(sender, partial(prepare_and_run, action.sender))
        if not found.ok:
            return found

    template = action.template or handovers.built_in("handoff")
    notes = scope.history.tasks[sender.key].notes
    text = scope.redact(scope.render(template, output=found.output, agent=found.agent, notes=notes))
    path = handovers.save(scope, text)
    if action.path:
        path = scope.place(action.path)
        handovers.write(path, text)
    scope.record(events.Handover(found.agent, str(path)))

    task = prepare(action.receiver, scope.part(":to"))
    ready = {
        "type": "handover_ready",
        **Checkout(scope.cwd),
        "handover_path": str(path),
        "handover": _fitted(text, scope),
    }
    await scope.hub.connect()
    mail = [{"from": scope.hub.alias, "message": to_json(ready)}]
    return await run_task(replace(task, prompt=text.rstrip("\n") + "\n\n" + task.prompt, mail=mail))


def _fitted(text: str, scope: Scope) -> str:
    """As much as a message holds. The prompt and the file have all of it."""
    free_bytes = max(0, scope.settings.hub.max_message_bytes - _ROOM_FOR_OTHER_FIELDS)
    room = free_bytes // _WORST_BYTES_PER_CHARACTER
    if len(text) <= room:
        return text
    return text[:room] + "\n[The rest is in the file at handover_path.]"
