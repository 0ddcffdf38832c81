"""`open`: a stopped task's own conversation."""

from pathlib import Path

import click

from junction.cli.common import config_option, warn, workspace_option
from junction.cli.runs.options import run_argument
from junction.config.lookup import absolute
from junction.journal.runs import Runs


@click.command("open")
@run_argument
@click.option("--step", metavar="KEY", help="Which task, if several have stopped.")
@click.option("--accept-config", is_flag=True, help="Go on although the config changed while a task worked.")
@config_option
@workspace_option
def open_command(name: str | None, step: str | None, accept_config: bool, workspace: Path) -> int:
    """Open a stopped task's conversation in its CLI, to ask questions or finish by hand. The default is the latest run.

    `junction resume` then carries on from there.

    \b
    Example:
      junction open --step fix
    """
    from junction.interactive.opening import open_task

    named = click.get_current_context().meta.get("config")
    config = absolute(named) if named else None
    return open_task(Runs(workspace).find(name), step, config, accepts_config=accept_config, tell=warn)
