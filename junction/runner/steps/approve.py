"""An `approve` step: a person decides. Nothing but a recorded yes lets it succeed."""

from junction.config.recipe import Approve
from junction.errors import JunctionError
from junction.journal import events
from junction.journal.results import Result, parked, succeeded
from junction.runner import waiting
from junction.runner.scope import Scope


async def ask_for_approval(action: Approve, scope: Scope) -> Result:
    if scope.key not in scope.history.approvals:
        question = scope.render(action.question)
        choices = _choices(action, scope)
        scope.record(events.ApprovalAsked(question, choices or None))
        with waiting.at_work():
            answer = await scope.world.approval(question, choices, scope.work)
        if answer is None:
            return parked(_how_to_answer(scope.stored.id, choices))
        scope.record(events.Approval(answer.approved, answer.note, answer.choice))
    approval = scope.history.approvals[scope.key]
    if approval.approved:
        return succeeded(approval.choice or approval.text)
    error = "rejected"
    if approval.text:
        error += f": {approval.text}"
    return Result("failed", error=error, is_final=True)


def _choices(action: Approve, scope: Scope) -> list[str]:
    """Each on one line, so that it can be typed. One that renders to nothing is not offered."""
    rendered = (" ".join(scope.redact(scope.render(choice)).split()) for choice in action.choices)
    choices = list(dict.fromkeys(filter(None, rendered)))
    if action.choices and not choices:
        raise JunctionError("all of its `choices` are empty")
    return choices


def _how_to_answer(run: str, choices: list[str]) -> str:
    if choices:
        return f"it waits for `junction approve {run}` with --reject, or --choice and one of: {', '.join(choices)}"
    return f"it waits for `junction approve {run}`, or the same with --reject"
