"""A `run` step."""

from collections.abc import Mapping

from junction import durations, process, shell
from junction.config.recipe import Run
from junction.config.settings import Command
from junction.journal.results import Result
from junction.runner import answers
from junction.runner.scope import Scope
from junction.text import ending

ERROR_LENGTH = 4000


async def perform(action: Run, scope: Scope) -> Result:
    timeout = scope.seconds("timeout", action.timeout)
    variables = scope.variables(action.env)
    async with scope.budgets.room():
        finished = await run_command(action.command, scope, variables, scope.render(action.stdin), timeout)
    text, error = scope.passed_on(finished.stdout.text), None
    if finished.code != 0:
        how = finished.ending if finished.code else f"timed out after {durations.spell(timeout or 0)}"
        said = ending(scope.run.redactor.text(finished.stderr.text), ERROR_LENGTH)
        error = f"{how}: {said}" if said else how
    try:
        output = answers.parse(text, action.returns, chatty=False)
    except answers.Rejected as wrong:
        output, error = text.rstrip("\r\n"), error or str(wrong)
    return Result("failed" if error else "succeeded", output, exit_code=finished.code, error=error)


async def run_command(
    command: Command,
    scope: Scope,
    variables: Mapping[str, str | None],
    stdin: str = "",
    timeout: float | None = None,
) -> process.Finished:
    env = process.environment(scope.run.environment, scope.own_variables, variables)
    # A shell string is never a template.
    command = command if isinstance(command, str) else tuple(map(scope.render, command))
    if scope.run.stage:
        command = scope.run.stage.stand_in(command, scope)
    if isinstance(command, str):
        command = shell.program(), "-c", shell.strict(command)
    return await process.run(command, cwd=scope.cwd, env=env, stdin=stdin, timeout=timeout)
