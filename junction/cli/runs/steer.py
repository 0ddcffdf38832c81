"""`steer`: saying something to the agents of a live run."""

from pathlib import Path

import click

from junction.cli.common import config_option, say, workspace_option
from junction.cli.runs.options import text_argument
from junction.journal import keys
from junction.journal.runs import Runs
from junction.runner.stored.steer import steer
from junction.text import listing, printable


@click.command("steer")
@click.argument("words", metavar="[RUN] TEXT", nargs=-1, required=True)
@click.option("--step", metavar="KEY", help="Only this step or task, now and when it runs later.")
@config_option
@workspace_option
def steer_command(words: tuple[str, ...], step: str | None, workspace: Path) -> None:
    """Say something to the agents that are at work. The default is the latest run.

    It reaches each at its next tool call or turn, and any agent that takes over. With - as TEXT, it is read from
    standard input.

    \b
    Example:
      junction steer "Leave the public API as it is."
    """
    match words:
        case (text,):
            name = None
        case (name, text):
            pass
        case _:
            raise click.UsageError("Put the TEXT in quotes.")
    tasks = steer(Runs(workspace).find(name), text_argument(text), step)
    if tasks:
        say(printable(f"passed on to {listing([keys.shown(key) for key in tasks])}"))
    elif step:
        say(printable(f"no agent is at work on {step} now, so it is kept for any that takes that later"))
    else:
        say("no agent is at work now, so it is kept for the next step that has a task")
