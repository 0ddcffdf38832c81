"""Running one of a recipe's commands: a `run` step's, a task's `verify`, or a worktree's `setup`."""

from collections.abc import Mapping

from junction import process, shell
from junction.config.settings import Command
from junction.errors import JunctionError
from junction.runner.scope import Scope


async def run_command(
    command: Command,
    scope: Scope,
    variables: Mapping[str, str | None],
    stdin: str = "",
    timeout: float | None = None,
    *,
    is_a_check: bool = False,
) -> process.Finished:
    """A check that passes without having seen the worktree's code raises JunctionError."""
    env = process.environment(scope.environment, scope.own_variables, variables)
    command = rendered(command, scope)
    if scope.isolation is None:
        return await _run(command, scope, env, stdin, timeout)
    await scope.isolation.mend()
    with scope.isolation.entered(env, await scope.isolation.differing()) as redirection:
        finished = await _run(command, scope, process.environment(env, redirection.variables), stdin, timeout)
        if is_a_check and finished.code == 0:
            cause = redirection.why_it_saw_other_code(as_text(command))
            if cause:
                raise JunctionError(f"its check has passed, but proves nothing: {cause}")
    return finished


async def _run(
    command: Command, scope: Scope, env: Mapping[str, str], stdin: str, timeout: float | None
) -> process.Finished:
    command = scope.world.command(command, scope.work)
    if isinstance(command, str):
        command = (shell.program(), "-c", shell.strict(command))
    return await process.run(command, cwd=scope.cwd, env=env, stdin=stdin, timeout=timeout)


def rendered(command: Command, scope: Scope) -> Command:
    """A shell string is never a template."""
    if isinstance(command, str):
        return command
    return tuple(map(scope.render, command))


def as_text(command: Command) -> str:
    if isinstance(command, str):
        return command
    return " ".join(command)
