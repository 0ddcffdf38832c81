"""Running one of a recipe's commands: a `run` step's, or a task's `verify`."""

from collections.abc import Mapping

from junction import process, shell
from junction.config.settings import Command
from junction.runner.scope import Scope


async def run_command(
    command: Command,
    scope: Scope,
    variables: Mapping[str, str | None],
    stdin: str = "",
    timeout: float | None = None,
) -> process.Finished:
    env = process.environment(scope.environment, scope.own_variables, variables)
    command = scope.world.command(rendered(command, scope), scope.work)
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
