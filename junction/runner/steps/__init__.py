"""What each kind of step does."""

from typing import assert_never

from junction.config import recipe
from junction.journal.results import Result
from junction.runner.scope import Scope


async def perform(action: recipe.SingleAction, scope: Scope) -> Result:
    """Each kind is imported when it is first needed, so that a run of commands alone loads nothing for agents."""
    match action:
        case recipe.Run():
            from junction.runner.steps.command import run_step

            return await run_step(action, scope)
        case recipe.Task():
            from junction.runner.tasks.task import prepare_and_run

            return await prepare_and_run(action, scope)
        case recipe.Coordinate():
            from junction.runner.steps.coordinate import coordinate

            return await coordinate(action, scope)
        case recipe.Handoff():
            from junction.runner.steps.handoff import hand_off

            return await hand_off(action, scope)
        case recipe.BroadcastPrompt():
            from junction.runner.steps.broadcast import ask_all

            return await ask_all(action, scope)
        case recipe.BroadcastMessage():
            from junction.runner.steps.broadcast import tell_all

            return await tell_all(action, scope)
        case recipe.Approve():
            from junction.runner.steps.approve import ask_for_approval

            return await ask_for_approval(action, scope)
        case recipe.Diff():
            from junction.runner.steps.diff import show_changes

            return await show_changes(action, scope)
        case recipe.Fail():
            return Result("failed", error=scope.render(action.message).strip(), is_final=True)
        case recipe.Stop():
            return Result("succeeded", scope.render(action.message).strip(), stops=True)
        case _:
            assert_never(action)
