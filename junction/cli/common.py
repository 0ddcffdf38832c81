"""Options and ways of printing that the commands share."""

import json
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from junction.config.lookup import find_config
from junction.text import printable


def _remember_config(context: click.Context, parameter: click.Parameter, value: str | None) -> None:
    if value:
        context.meta["config"] = value


config_option = click.option(
    "-c",
    "--config",
    metavar="FILE",
    expose_value=False,
    callback=_remember_config,
    help="The config. Default: $JUNCTION_CONFIG, or the nearest junction.yaml.",
)
workspace_option = click.option(
    "-C",
    "workspace",
    metavar="DIR",
    default=".",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    help="The workspace. Default: the current folder.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def config_path(start: Path) -> Path | None:
    return find_config(click.get_current_context().meta.get("config"), start)


def say(text: str) -> None:
    """Print to standard output. A pipe gets the text as it is, and a terminal gets nothing that it would obey."""
    if sys.stdout.isatty():
        text = printable(text)
    print(text, flush=True)


def say_table(rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = [cell.ljust(width) for cell, width in zip(row, widths, strict=True)]
        line = "  ".join(cells).rstrip()
        say(printable(line))


def say_json(value: Any) -> None:
    print(json.dumps(value), flush=True)


def warn(text: str) -> None:
    # Nobody may be listening any more, which is no reason to stop a run.
    with suppress(OSError):
        print(printable(text), file=sys.stderr, flush=True)
