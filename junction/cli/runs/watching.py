"""How a command that drives a run shows it."""

import os
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import click

from junction.cli.common import say, say_json, warn
from junction.errors import EXIT_FAILED, EXIT_INTERRUPTED, EXIT_PARKED, JunctionError
from junction.journal.entries import Entry, Listener
from junction.journal.events import RunResumed, RunStarted
from junction.journal.history import History
from junction.journal.runs import Runs, StoredRun
from junction.monitor.lines import Narrator
from junction.runner.request import saved_recipe
from junction.templates import as_text

_EXIT_CODES = {"succeeded": 0, "failed": EXIT_FAILED, "parked": EXIT_PARKED}
_LAST_POLL_SECONDS = 0.6
"""Time for an open page to fetch the run's end."""

web_option = click.option("--web", is_flag=True, help="Also show it on a web page, whose link is printed.")


@contextmanager
def watching(workspace: Path, *, web: bool, earlier: Iterable[Entry] = ()) -> Iterator[Listener]:
    """A live view on a terminal, and plain lines anywhere else."""
    view = None
    if sys.stderr.isatty() and os.environ.get("TERM") != "dumb":
        from junction.monitor.live import LiveView

        view = LiveView()
        for entry in earlier:
            view.recall(entry)
    narrator = Narrator()

    def listen(entry: Entry) -> None:
        if web and isinstance(entry.event, RunStarted | RunResumed):
            warn(f"Watch it at {open_page(Runs(workspace).find(entry.event.run))}")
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
    if web:
        time.sleep(_LAST_POLL_SECONDS)


def report(history: History, as_json: bool) -> int:
    """Print how it ended, and give the exit code."""
    if as_json:
        say_json(history.summary())
    elif text := as_text(history.end.output):
        say(text.removesuffix("\n"))
    how_to_go_on = f"To go on: junction resume {history.start.run}"
    if history.status in ("failed", "interrupted") and not history.end.is_final:
        warn(how_to_go_on)
    elif history.status == "parked" and history.agents_awaited:
        warn(f"{how_to_go_on}. With `resume_parked`, `junction tick` does that for you")
    return _EXIT_CODES.get(history.status, EXIT_INTERRUPTED)


def open_page(stored: StoredRun) -> str:
    from junction.monitor.web import run_page

    settings = None
    # The agents' health is a nicety here, and the config may have gone since.
    with suppress(JunctionError):
        history = History(stored.entries())
        if history.has_begun:
            _, settings, _ = saved_recipe(history, stored.workspace, None)
    return run_page.open_page(stored, settings)
