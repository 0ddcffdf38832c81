"""A `handoff` step: one agent works, and another carries on from its handover."""

import asyncio
from contextlib import closing
from dataclasses import replace
from functools import partial

from junction.agents.driver import TranscriptCopy
from junction.config.recipe import Handoff
from junction.git import Checkout
from junction.journal import events
from junction.journal.results import Result, succeeded
from junction.runner import handovers
from junction.runner.delivery.in_place import InPlace
from junction.runner.handovers.diff import changes_and_diff
from junction.runner.pieces import run_piece
from junction.runner.scope import Scope
from junction.runner.tasks.opening import knowledge_of
from junction.runner.tasks.prepared import prepare
from junction.runner.tasks.task import prepare_and_run, run_task
from junction.templates import as_text, to_json
from junction.transcripts.parts import Circumstances, parts_of

_LEAST_ROOM_FOR_THE_DIGEST = 4000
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

    names, copies = await _digest(action, sender, found)
    template = action.template or handovers.built_in("handoff")
    text = scope.redact(scope.render(template, output=found.output, agent=found.agent, **names))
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
    return await run_task(replace(task, prompt=text.rstrip("\n") + "\n\n" + task.prompt, mail=mail, transcripts=copies))


async def _digest(
    action: Handoff, sender: Scope, found: Result
) -> tuple[dict[str, object], tuple[TranscriptCopy, ...]]:
    """What a template sees of the sender's work, and the copy of its transcript, if that holds more than its output."""
    notes = sender.history.tasks[sender.key].notes
    with closing(knowledge_of(sender, [sender.key])) as knowledge:
        await asyncio.to_thread(knowledge.recall)
        copy = None
        if knowledge.digest.calls:
            copy = knowledge.copy()
    output = as_text(found.output)
    # The output is the sender's own message, and is never cut.
    room = max(_LEAST_ROOM_FOR_THE_DIGEST, handovers.room_beside(output, copy and copy.path))
    known = f"{output} {knowledge.digest.last_words}"
    circumstances = Circumstances(notes, known=known)
    if not isinstance(action.sender, str):
        # Work that was done in a worktree has been merged by now.
        delivery = InPlace(sender.inside(action.sender.cwd), action.sender)
        await delivery.recover()
        changes, diff = await changes_and_diff(delivery, knowledge.digest, sender.redactor)
        circumstances = circumstances._replace(changes=changes, diff=diff)
    parts = parts_of(knowledge.digest, circumstances, room)._replace(doing=[])
    return {"notes": notes, **handovers.names_of(parts, copy)}, tuple(filter(None, [copy]))


def _fitted(text: str, scope: Scope) -> str:
    """As much as a message holds. The prompt and the file have all of it."""
    free_bytes = max(0, scope.settings.hub.max_message_bytes - _ROOM_FOR_OTHER_FIELDS)
    room = free_bytes // _WORST_BYTES_PER_CHARACTER
    if len(text) <= room:
        return text
    return text[:room] + "\n[The rest is in the file at handover_path.]"
