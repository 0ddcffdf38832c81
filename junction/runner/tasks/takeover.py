"""The handover that an agent gets when it takes over a task."""

from junction.git.changes import Baseline
from junction.runner import handovers
from junction.runner.scope import Scope
from junction.templates import TemplateError


async def hand_over(
    scope: Scope, baseline: Baseline | None, mail: list[dict[str, str]], *, parked: bool = False
) -> str:
    """Render and save it. Empty if nobody has had the task."""
    record = scope.run.history.tasks[scope.key]
    if record.stopped is None:
        return ""
    names = {
        **record.stopped,
        "passed_over": record.passed_over,
        "notes": record.notes,
        "output": record.last_words,
        "changes": await baseline.changes() if baseline else [],
        # Redacted now, before a template can cut a secret in two.
        "messages": scope.run.redactor.data(mail),
        "parked": parked,
    }
    template = scope.run.recipe.handover_template or handovers.built_in("takeover")
    try:
        text = scope.render(template, **names)
    except TemplateError as error:
        scope.emit("warning", text=f"the built-in handover is used, because yours failed: {error}")
        text = scope.render(handovers.built_in("takeover"), **names)
    text = scope.run.redactor.text(text).rstrip("\n") + "\n\n"
    scope.emit("handover", agent=record.stopped["agent"], path=str(handovers.save(scope, text)), text=text)
    return text
