"""An `approve` step: a person decides. Nothing but a recorded yes lets it succeed."""

import asyncio

from junction.config.recipe import Approve
from junction.journal.results import Result, parked, succeeded
from junction.process import terminal
from junction.runner.scope import Scope
from junction.text import printable

_one_at_a_time = asyncio.Lock()


async def perform(action: Approve, scope: Scope) -> Result:
    history = scope.run.history
    if scope.key not in history.approvals:
        question = scope.render(action.question)
        scope.emit("approval_asked", text=question)
        if verdict := scope.run.stage.verdict(scope, question) if scope.run.stage else await _ask(scope.key):
            scope.emit("approval", approved=verdict[0], text=verdict[1])
    if (approval := history.approvals.get(scope.key)) is None:
        return parked(f"it waits for `junction approve {scope.run.id}`, or the same with --reject")
    if approval["approved"]:
        return succeeded(approval["text"])
    return Result("failed", error=": ".join(filter(None, ["rejected", approval["text"]])), is_final=True)


async def _ask(key: str) -> tuple[bool, str] | None:
    """None without a terminal, or if the person leaves it for later."""
    if not terminal.is_in_foreground():
        return None
    async with _one_at_a_time:
        while True:
            line = await terminal.ask(printable(f"{key}: yes, no or later, and then any note: "))
            word, _, note = (line or "later").strip().partition(" ")
            match word.lower().rstrip(",.:"):
                case "y" | "yes" | "n" | "no" as choice:
                    return choice.startswith("y"), note.strip()
                case "l" | "later":
                    return None
