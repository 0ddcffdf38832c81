"""The `login` command, which runs a CLI's own sign-in."""

import click

from junction import files
from junction.cli.common import config_option, warn
from junction.cli.failover.options import complete, current_settings
from junction.config import logins
from junction.errors import JunctionError, UsageError
from junction.failover.health import HealthTracker
from junction.process import system
from junction.text import suggestion


@click.command("login")
@click.argument("name", metavar="AGENT")
@click.argument("arguments", metavar="[-- ARGUMENTS...]", nargs=-1)
@config_option
def login_command(name: str, arguments: tuple[str, ...]) -> int:
    """Run the sign-in of an agent's CLI, in the folder of its `login`.

    \b
    Examples:
      junction login work
      junction login spare -- --device-auth
    """
    settings = current_settings()
    agent = settings.agent(name)
    if agent is None:
        known_names = [known.name for known in settings.agents]
        raise UsageError(f"unknown agent `{name}`{suggestion(name, known_names)}")
    if agent.cli is None:
        raise UsageError(f"`{name}` is not a `cli` agent, so junction knows no sign-in for it")
    tracker = HealthTracker(settings, warn)
    env = complete(tracker.secrets.environment(agent))
    # Now, since this process becomes the CLI. If the sign-in fails, the next task finds that out again.
    tracker.accounts.end_rests(agent, lambda rest: rest.kind == "auth")
    if agent.login:
        folder = files.make_folder(logins.folder_of(agent.cli, agent.login))
        folder.chmod(0o700)
        warn(f"the login `{agent.login}` of {agent.cli} is kept in {folder}")
    try:
        return system.become([*logins.WAYS[agent.cli].command, *arguments], env)
    except (OSError, ValueError) as error:
        raise JunctionError(f"cannot start `{agent.cli}`: {getattr(error, 'strerror', error)}") from error
