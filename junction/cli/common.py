"""Options and ways of printing that the commands share."""

import gc
import json
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import click

from junction.config.lookup import find_config
from junction.text import printable

_BATCH_LENGTH = 2**16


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


@contextmanager
def without_collecting() -> Iterator[None]:
    """Around the loading of a recipe. What that makes lives on, so collecting garbage would only cost time."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def say(text: str) -> None:
    """Print to standard output. A pipe gets the text as it is, and a terminal gets nothing that it would obey."""
    print(_as_it_may_be_shown(text), flush=True)


def say_table(rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = [cell.ljust(width) for cell, width in zip(row, widths, strict=True)]
        line = "  ".join(cells).rstrip()
        say(printable(line))


def say_json(value: Any) -> None:
    _say_pieces(json.JSONEncoder().iterencode(value), str)


def say_output(output: Any) -> None:
    """A run's output: text as it is, nothing for null, and all else as a template would show it."""
    from junction.templates import text_pieces

    if output is None or output == "":
        return
    if isinstance(output, str):
        output = output.removesuffix("\n")
    _say_pieces(text_pieces(output), _as_it_may_be_shown)


def _say_pieces(pieces: Iterable[str], convert: Callable[[str], str]) -> None:
    """One line, which may hold all outputs of a run, and so is never in the memory as a whole."""
    batch = []
    length = 0
    for piece in pieces:
        batch.append(piece)
        length += len(piece)
        if length > _BATCH_LENGTH:
            sys.stdout.write(convert("".join(batch)))
            batch.clear()
            length = 0
    print(convert("".join(batch)), flush=True)


def _as_it_may_be_shown(text: str) -> str:
    if sys.stdout.isatty():
        return printable(text)
    return text


def warn(text: str) -> None:
    # Nobody may be listening any more, which is no reason to stop a run.
    with suppress(OSError):
        print(printable(text), file=sys.stderr, flush=True)
