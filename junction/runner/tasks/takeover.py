"""The handover that an agent gets when it takes over a task."""

from junction.git.changes import Baseline
from junction.journal import events
from junction.runner import handovers
from junction.runner.scope import Scope
from junction.templates import TemplateError


async def hand_over(scope: Scope, baseline: Baseline | None, mail: events.Messages, *, parked: bool = False) -> str:
    """Render and save it. Empty if nobody has had the task."""
    record = scope.history.tasks[scope.key]
    if record.stopped is None:
        return ""
    names = {
        **record.stopped._asdict(),
        "passed_over": record.passed_over,
        "notes": record.notes,
        "output": record.last_words,
        "changes": await baseline.changes() if baseline else [],
        # Redacted now, before a template can cut a secret in two.
        "messages": scope.redactor.data(mail),
        "parked": parked,
    }
    template = scope.handover_template or handovers.built_in("takeover")
    try:
        text = scope.render(template, **names)
    except TemplateError as error:
        scope.warn(f"the built-in handover is used, because yours failed: {error}")
        text = scope.render(handovers.built_in("takeover"), **names)
    text = scope.redact(text).rstrip("\n") + "\n\n"
    path = handovers.save(scope, text)
    scope.record(events.Handover(record.stopped.agent, str(path), text))
    return text
