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
from junction.journal.database import Event
from junction.journal.history import History
from junction.journal.runs import Runs, StoredRun
from junction.monitor.lines import Narrator
from junction.runner.request import saved_recipe
from junction.runner.run import Listener
from junction.templates import as_text

_EXIT_CODES = {"succeeded": 0, "failed": EXIT_FAILED, "parked": EXIT_PARKED}
_LAST_POLL_SECONDS = 0.6
"""Time for an open page to fetch the run's end."""

web_option = click.option("--web", is_flag=True, help="Also show it on a web page, whose link is printed.")


@contextmanager
def watching(workspace: Path, *, web: bool, earlier: Iterable[Event] = ()) -> Iterator[Listener]:
    """A live view on a terminal, and plain lines anywhere else."""
    view = None
    if sys.stderr.isatty() and os.environ.get("TERM") != "dumb":
        from junction.monitor.live import LiveView

        view = LiveView()
        for event in earlier:
            view.recall(event)
    narrator = Narrator()

    def listen(event: Event) -> None:
        if web and event["type"] in ("run_started", "run_resumed"):
            warn(f"Watch it at {open_page(Runs(workspace).find(event['run']))}")
        if view:
            with suppress(OSError):  # The terminal may be gone, which is no reason to stop a run.
                view(event)
        elif line := narrator.line(event):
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
    status = history.end["status"]
    if as_json:
        say_json(history.summary())
    elif text := as_text(history.end["output"]):
        say(text.removesuffix("\n"))
    if (status in ("failed", "interrupted") and not history.end.get("is_final")) or (
        status == "parked" and history.agents_awaited
    ):
        by_itself = ". With `resume_parked`, `junction tick` does that for you" * (status == "parked")
        warn(f"To go on: junction resume {history.start['run']}{by_itself}")
    return _EXIT_CODES.get(status, EXIT_INTERRUPTED)


def open_page(stored: StoredRun) -> str:
    from junction.monitor.web import run_page

    settings = None
    # The agents' health is a nicety here, and the config may have gone since.
    if glance := stored.glance():
        with suppress(JunctionError):
            _, settings, _ = saved_recipe(History([glance[0]]), stored.workspace, None)
    return run_page.open_page(stored, settings)
