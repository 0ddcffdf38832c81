"""A `run` step."""

from junction import durations, process
from junction.config.recipe import Run
from junction.journal.results import Result
from junction.runner import answers
from junction.runner.commands import run_command
from junction.runner.scope import Scope
from junction.text import ending

_ERROR_LENGTH = 4000


async def run_step(action: Run, scope: Scope) -> Result:
    timeout = scope.seconds("timeout", action.timeout)
    variables = scope.variables(action.env)
    async with scope.budgets.room():
        await scope.clear_away_spares()
        finished = await run_command(action.command, scope, variables, scope.render(action.stdin), timeout)
    text = scope.passed_on(finished.stdout.text)
    error = _error(finished, timeout, scope)
    try:
        output = answers.parse(text, action.returns, chatty=False)
    except answers.Rejected as rejected:
        output = text.rstrip("\r\n")
        error = error or str(rejected)
    status = "failed" if error else "succeeded"
    return Result(status, output, exit_code=finished.code, error=error)


def _error(finished: process.Finished, timeout: float | None, scope: Scope) -> str | None:
    if finished.code == 0:
        return None
    error = finished.ending
    if finished.code is None:
        error = f"timed out after {durations.spell(timeout or 0)}"
    said = ending(scope.redact(finished.stderr.text), _ERROR_LENGTH)
    if said:
        error += f": {said}"
    return error
