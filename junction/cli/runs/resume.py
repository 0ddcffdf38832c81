"""`resume` and `approve`: going on with a run."""

from dataclasses import replace
from pathlib import Path

import click

from junction import process
from junction.cli.common import config_option, json_option, warn, workspace_option
from junction.cli.runs.options import RunCommand, input_option, run_argument, text_argument, wait_option
from junction.cli.runs.watching import report, watching, web_option
from junction.config import inputs
from junction.config.lookup import absolute
from junction.journal.runs import Runs
from junction.process import terminal
from junction.runner.stored import resuming
from junction.runner.stored.steer import check_text
from junction.runner.world import Answer

_accept_config_option = click.option(
    "--accept-config", is_flag=True, help="Go on although the config or recipe changed while a task worked."
)


@click.command("resume", cls=RunCommand)
@run_argument
@input_option
@_accept_config_option
@click.option("--note", metavar="TEXT", help="Say this to the agents that go on, as `junction steer` would.")
@click.option("--reload", is_flag=True, help="Take the recipe as its files are now. Finished steps are kept.")
@click.option("--retry-failed", is_flag=True, help="Start failed items and tolerated failures afresh.")
@click.option("--unattended", is_flag=True, hidden=True)
@wait_option
@web_option
@config_option
@workspace_option
@json_option
def resume_command(
    name: str | None,
    given: tuple[str, ...],
    accept_config: bool,
    note: str | None,
    reload: bool,
    retry_failed: bool,
    unattended: bool,
    wait: bool | None,
    web: bool,
    workspace: Path,
    as_json: bool,
) -> int:
    """Go on with a run that parked, failed or was stopped. The default is the latest.

    Finished steps and items are not repeated. -i is only for an input that holds a secret, and so was not saved,
    or for one that is new in a reloaded recipe.

    \b
    Example:
      junction resume
    """
    if note is not None:
        note = text_argument(note)
        check_text(note)
    how = resuming.Resumption(note=note, unattended=unattended, wait=wait, reload=reload, retry_failed=retry_failed)
    return _go_on(name, given, workspace, as_json, accept_config, how, web=web)


@click.command("approve", cls=RunCommand)
@run_argument
@click.option("--note", default="", help="Becomes the step's output, unless it has choices.")
@click.option("--choice", metavar="NAME", help="One of the step's choices, which becomes its output.")
@click.option("--reject", is_flag=True, help="Say no, which fails the step.")
@click.option("--step", help="Which approval, if several are waiting.")
@input_option
@_accept_config_option
@wait_option
@config_option
@workspace_option
@json_option
def approve_command(
    name: str | None,
    note: str,
    choice: str | None,
    reject: bool,
    step: str | None,
    given: tuple[str, ...],
    accept_config: bool,
    wait: bool | None,
    workspace: Path,
    as_json: bool,
) -> int:
    """Answer a parked run's question, and go on with the run. The default is the latest.

    \b
    Example:
      junction approve --note "ship it"
    """
    verdict = resuming.Verdict(Answer(not reject, note, choice), step)
    return _go_on(name, given, workspace, as_json, accept_config, resuming.Resumption(verdict=verdict, wait=wait))


def _go_on(
    name: str | None,
    given: tuple[str, ...],
    workspace: Path,
    as_json: bool,
    accept_config: bool,
    how: resuming.Resumption,
    *,
    web: bool = False,
) -> int:
    config = click.get_current_context().meta.get("config")
    how = replace(
        how,
        config=absolute(config) if config else None,
        inputs=inputs.parse_assignments(given),
        accepts_change=lambda what, change: accept_config or _ask_about_change(what, change),
        tell=warn,
    )
    process.adopt_orphans()
    stored = Runs(workspace).find(name)
    with watching(workspace, web=web, earlier=stored.entries()) as listener:
        history = resuming.resume(stored, how, listener)
    return report(history, as_json)


def _ask_about_change(what: str, change: str) -> bool:
    warn(f"The {what} changed while a task was working, so an agent may have done this:\n\n{change}\n")
    return terminal.is_in_foreground() and click.confirm(f"Go on with this {what}?", err=True)
