"""How a command that drives a run shows it."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import click

from junction.cli.common import say_json, say_output, warn
from junction.errors import EXIT_FAILED, EXIT_INTERRUPTED, EXIT_PARKED
from junction.journal.entries import Entry, Listener
from junction.journal.events import RunResumed, RunStarted
from junction.journal.history import History
from junction.monitor.lines import Narrator

_EXIT_CODES = {"succeeded": 0, "failed": EXIT_FAILED, "parked": EXIT_PARKED}

web_option = click.option("--web", is_flag=True, help="Also show it on a web page, whose link is printed.")


@contextmanager
def watching(workspace: Path, *, web: bool, earlier: Iterable[Entry] = ()) -> Iterator[Listener]:
    """A live view on a terminal, and plain lines anywhere else."""
    if not web:
        with _on_standard_error(earlier) as listener:
            yield listener
        return
    from junction.cli.runs.page import served_page

    with served_page(workspace) as show_on_the_page, _on_standard_error(earlier) as listener:

        def listen(entry: Entry) -> None:
            if isinstance(entry.event, RunStarted | RunResumed):
                warn(f"Watch it at {show_on_the_page(entry.event.run)}")
            listener(entry)

        yield listen


@contextmanager
def _on_standard_error(earlier: Iterable[Entry]) -> Iterator[Listener]:
    view = None
    if sys.stderr.isatty() and os.environ.get("TERM") != "dumb":
        from junction.monitor.live import LiveView

        view = LiveView()
        for entry in earlier:
            view.recall(entry)
    narrator = Narrator()

    def listen(entry: Entry) -> None:
        if view:
            with suppress(OSError):  # The terminal may be gone, which is no reason to stop a run.
                view.show(entry)
        elif line := narrator.line(entry):
            warn(line)

    try:
        yield listen
    finally:
        if view:
            with suppress(OSError):
                view.close()


def report(history: History, as_json: bool) -> int:
    """Print how it ended, and give the exit code."""
    if as_json:
        say_json(history.summary())
    else:
        say_output(history.end.output)
    how_to_go_on = f"To go on: junction resume {history.start.run}"
    if history.status in ("failed", "interrupted") and not history.end.is_final:
        warn(how_to_go_on)
    elif history.status == "parked" and history.agents_awaited:
        warn(f"{how_to_go_on}. With `resume_parked`, `junction tick` does that for you")
    return _EXIT_CODES.get(history.status, EXIT_INTERRUPTED)
