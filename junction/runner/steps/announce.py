"""A `broadcast` step with a message: every connected peer is told."""

from junction.config.recipe import BroadcastMessage
from junction.journal.results import Result, succeeded
from junction.runner.scope import Scope


async def perform(action: BroadcastMessage, scope: Scope) -> Result:
    text = scope.run.redactor.text(scope.render(action.message))
    sent = await scope.run.post.call("broadcast", message={"type": "broadcast", "message": text}, role=action.role)
    for refusal in sent.get("refused", {}).values():
        scope.emit("warning", text=refusal)
    if not sent["to"] and not scope.run.post.is_lasting:
        scope.emit("warning", text="nobody was told; to reach people's open agents, set hub.url to a `junction serve`")
    return succeeded(sent["to"])
