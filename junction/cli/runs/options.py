"""What the commands that are about one run share."""

import os
import sys
from pathlib import Path
from typing import Any

import click

from junction.cli.common import say_json
from junction.errors import JunctionError
from junction.journal.runs import Runs


def _complete_run(context: click.Context, parameter: click.Parameter, begun: str) -> list[str]:
    return [run.id for run in Runs(Path.cwd()).all() if run.id.startswith(begun)]


run_argument = click.argument("name", metavar="[RUN]", required=False, shell_complete=_complete_run)
input_option = click.option(
    "-i", "--input", "given", metavar="NAME=VALUE", multiple=True, help="An input. NAME=@FILE reads a file."
)


def _wait_on_a_terminal(context: click.Context, parameter: click.Parameter, wait: bool | None) -> bool | None:
    if wait is None and sys.stderr.isatty():
        return True
    return wait


wait_option = click.option(
    "--wait/--no-wait",
    default=None,
    callback=_wait_on_a_terminal,
    help="When all agents rest: wait for the reset, as on a terminal, or park at once.",
)


def text_argument(given: str) -> str:
    """With `-`, it is read from standard input."""
    if given == "-":
        return sys.stdin.buffer.read().decode(errors="replace")
    return os.fsencode(given).decode(errors="replace")


class RunCommand(click.Command):
    """With `--json` it prints one object whatever happens, also when no run begins."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        wants_json = "--json" in args
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            _refused(error.format_message(), wants_json)
            raise

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (JunctionError, OSError, click.UsageError) as error:
            _refused(str(error), ctx.params["as_json"] and not isinstance(error, BrokenPipeError))
            raise


def _refused(error: str, as_json: bool) -> None:
    if as_json:
        say_json({"run": None, "status": "failed", "output": None, "error": error, "steps": {}})
