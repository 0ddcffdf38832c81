"""An `approve` step: a person decides. Nothing but a recorded yes lets it succeed."""

from junction.config.recipe import Approve
from junction.journal import events
from junction.journal.results import Result, parked, succeeded
from junction.runner import waiting
from junction.runner.scope import Scope


async def ask_for_approval(action: Approve, scope: Scope) -> Result:
    if scope.key not in scope.history.approvals:
        question = scope.render(action.question)
        scope.record(events.ApprovalAsked(question))
        with waiting.at_work():
            answer = await scope.world.approval(question, scope.work)
        if answer is None:
            return parked(f"it waits for `junction approve {scope.stored.id}`, or the same with --reject")
        scope.record(events.Approval(answer.approved, answer.note))
    approval = scope.history.approvals[scope.key]
    if approval.approved:
        return succeeded(approval.text)
    error = "rejected"
    if approval.text:
        error += f": {approval.text}"
    return Result("failed", error=error, is_final=True)
