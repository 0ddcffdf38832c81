"""A `handoff` step: one agent works, and another carries on from its handover."""

from dataclasses import replace
from functools import partial

from junction.config.recipe import Handoff
from junction.git import Checkout
from junction.journal.results import Result, succeeded
from junction.runner import handovers
from junction.runner.scope import Scope, piece
from junction.runner.tasks import task
from junction.runner.tasks.prepared import PreparedTask
from junction.templates import to_json

_WORST_BYTES_PER_CHARACTER = 6
_ROOM_FOR_OTHER_FIELDS = 8192


async def perform(action: Handoff, scope: Scope) -> Result:
    sender = scope.part(":from")
    if isinstance(action.sender, str):
        found = succeeded(scope.render(action.sender))
    else:
        found = await piece(sender, partial(task.perform, action.sender))
        if not found.ok:
            return found

    notes = scope.run.history.tasks[sender.key].notes
    text = scope.render(
        action.template or handovers.built_in("handoff"), output=found.output, agent=found.agent, notes=notes
    )
    text = scope.run.redactor.text(text)
    path = handovers.save(scope, text)
    if action.path:
        path = scope.place(action.path)
        handovers.write(path, text)
    scope.emit("handover", agent=found.agent, path=str(path))

    job = PreparedTask.prepare(action.receiver, scope.part(":to"))
    ready = {
        "type": "handover_ready",
        **Checkout(scope.cwd),
        "handover_path": str(path),
        "handover": _fitted(text, scope),
    }
    await scope.run.post.connect()
    mail = [{"from": scope.run.post.alias, "message": to_json(ready)}]
    return await task.run_task(replace(job, prompt=text.rstrip("\n") + "\n\n" + job.prompt, mail=mail))


def _fitted(text: str, scope: Scope) -> str:
    """As much as a message holds. The prompt and the file have all of it."""
    room = (
        max(0, scope.run.staff.tracker.settings.hub.max_message_bytes - _ROOM_FOR_OTHER_FIELDS)
        // _WORST_BYTES_PER_CHARACTER
    )
    return text if len(text) <= room else text[:room] + "\n[The rest is in the file at handover_path.]"
