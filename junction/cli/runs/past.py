"""`runs`, `show`, `logs`, `cancel` and `clean`: the runs that a workspace keeps."""

import shutil
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from junction import durations
from junction.cli.common import config_option, json_option, say, say_json, say_output, say_table, warn, workspace_option
from junction.cli.runs.options import RunCommand, run_argument
from junction.errors import UsageError
from junction.journal.entries import Entry
from junction.journal.history import History
from junction.journal.runs import Runs, StoredRun
from junction.journal.usage import TotalUsage
from junction.monitor import figures
from junction.monitor.lines import Narrator
from junction.text import clock_time, count, printable

if TYPE_CHECKING:
    from junction.monitor.full_log import FullLog

_FOLLOW_SECONDS = 0.2
_LONGEST_OUTPUT_SHOWN = 100_000
_FIGURES = ("time", "tokens in", "tokens out", "cost")


@click.command("runs")
@config_option
@workspace_option
@json_option
def runs_command(workspace: Path, as_json: bool) -> None:
    """List the workspace's runs, the latest first.

    \b
    Example:
      junction runs
    """
    rows: list[dict[str, Any]] = []
    for run in Runs(workspace).all():
        if glance := run.glance():
            rows.append({"run": run.id, "status": glance.status, "name": glance.name, "started": glance.began})
    if as_json:
        say_json(rows)
    else:
        say_table([[row["run"], row["status"], row["name"], clock_time(row["started"])] for row in rows])


@click.command("show", cls=RunCommand)
@run_argument
@config_option
@workspace_option
@json_option
@click.option("--web", is_flag=True, help="Show it on a web page instead, until Ctrl-C.")
@click.option(
    "--html",
    metavar="FILE",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write that page as one file instead, to keep or to attach to a CI job.",
)
@click.option("--full", is_flag=True, help="With --html: also put diffs, handovers and tool results into the file.")
def show_command(name: str | None, web: bool, html: Path | None, full: bool, workspace: Path, as_json: bool) -> None:
    """Show a run's steps, its time, tokens and cost by step and by agent, and its output. The default is the latest.

    \b
    Example:
      junction show 4f2a
    """
    if full and not html:
        raise UsageError("--full goes with --html FILE; `junction logs --full` prints prompts and transcripts")
    stored = Runs(workspace).find(name)
    if html:
        _write_page(stored, html, full=full)
    if web:
        _serve_page(stored)
    if html and not as_json:
        say(printable(f"wrote run {stored.id} to {html}"))
        return
    history = stored.history()
    if as_json:
        say_json(history.summary())
        return
    say(printable(f"run {stored.id}: {history.start.name}, {history.status}\n"))
    say_table(_steps_table(history))
    if history.agents:
        say("")
        say_table(_agents_table(history))
    for remark in _remarks(history, stored):
        say(printable(f"\n{remark}"))
    _say_the_output(history.end.output)


def _say_the_output(output: Any) -> None:
    if output is None or output == "":
        return
    say("")
    if isinstance(output, str) and len(output) <= _LONGEST_OUTPUT_SHOWN:
        say_output(output)
    else:
        say("`junction show --json` has the run's output.")


def _write_page(stored: StoredRun, path: Path, *, full: bool) -> None:
    import asyncio

    from junction.monitor.web.single_file import page_of

    page = asyncio.run(page_of(stored, full=full))
    path.write_bytes(page.encode())


def _serve_page(stored: StoredRun) -> None:
    from junction.cli.runs.page import served_page

    with served_page(stored.workspace) as show_on_the_page:
        say(f"Watch it at {show_on_the_page(stored.id)} until you press Ctrl-C.")
        threading.Event().wait()


def _steps_table(history: History) -> list[list[str]]:
    rows = [["step", "status", "agents", *_FIGURES]]
    for label, step in history.steps.items():
        rows.append([label, step.result.status, ", ".join(step.agents), *_figures(step.usage)])
    rows.append(["total", "", "", *_figures(history.total)])
    return rows


def _agents_table(history: History) -> list[list[str]]:
    rows = [["agent", "attempts", *_FIGURES]]
    for agent, used in history.agents.items():
        rows.append([agent, str(used.attempts), *_figures(used)])
    return rows


def _figures(used: TotalUsage) -> list[str]:
    time_taken = durations.spell(used.seconds)
    if not used.attempts:
        return [time_taken, "", "", ""]
    return [time_taken, figures.tokens(used.input_tokens), figures.tokens(used.output_tokens), figures.cost(used)]


def _remarks(history: History, stored: StoredRun) -> Iterator[str]:
    if history.end.error:
        yield history.end.error
    for label, step in history.steps.items():
        if step.result.ok and step.result.error:
            yield f"{label}: {step.result.error}"
    for key, question in history.questions.items():
        yield f"{key} asks: {question}"
    yield from history.remarks
    for path in stored.kept_worktrees():
        yield f"work is kept in {path}"


@click.command("logs")
@run_argument
@click.option("-f", "--follow", is_flag=True, help="Keep printing while the run is live.")
@click.option("--full", is_flag=True, help="Also print each prompt, transcript and answer.")
@click.option("--json", "as_json", is_flag=True, help="Print each event as a line of JSON.")
@config_option
@workspace_option
def logs_command(name: str | None, follow: bool, full: bool, as_json: bool, workspace: Path) -> None:
    """Print what happened in a run. The default is the latest.

    \b
    Example:
      junction logs --follow
    """
    stored = Runs(workspace).find(name)
    narrator = Narrator(tells_actions=not full)  # In full, the transcripts tell them.
    full_log = None
    if full:
        from junction.monitor.full_log import FullLog

        full_log = FullLog(stored)
    for entries in _batches(stored, follow=follow):
        if as_json:
            for entry in entries:
                say_json(entry.stored)
        elif full_log:
            _say_in_full(entries, narrator, full_log)
        else:
            for entry in entries:
                _say_line(entry, narrator)


def _say_line(entry: Entry, narrator: Narrator) -> None:
    line = narrator.line(entry)
    if line:
        say(f"{clock_time(entry.time)} {line}")


def _say_in_full(entries: Iterator[Entry], narrator: Narrator, log: "FullLog") -> None:
    for entry in entries:
        for text in log.before(entry):
            say(text)
        _say_line(entry, narrator)
        for text in log.after(entry):
            say(text)
    for text in log.so_far():
        say(text)


def _batches(stored: StoredRun, *, follow: bool) -> Iterator[Iterator[Entry]]:
    """All entries so far and then, with `follow`, the new ones at each look."""
    seen = 0

    def new_entries() -> Iterator[Entry]:
        nonlocal seen
        for entry in stored.entries(seen):
            seen += 1
            yield entry

    while True:
        goes_on = follow and stored.is_live()
        yield new_entries()
        if not goes_on:
            return
        time.sleep(_FOLLOW_SECONDS)


@click.command("cancel")
@run_argument
@config_option
@workspace_option
def cancel_command(name: str | None, workspace: Path) -> None:
    """Stop a run for good, with all its processes. The default is the latest.

    \b
    Example:
      junction cancel
    """
    from junction.runner.stored.cleanup import cancel

    stored = Runs(workspace).find(name)
    cancel(stored, warn)
    say(f"run {stored.id} is cancelled")


@click.command("clean")
@run_argument
@click.option(
    "--all",
    "everything",
    is_flag=True,
    help="Also those that are parked, interrupted or unreadable, or hold unmerged work.",
)
@click.option("--older-than", metavar="DURATION", default="0", help="Only those that began this long ago, such as 7d.")
@click.option("--cache", "forget", is_flag=True, help="Instead, forget the recipes that were fetched from git.")
@config_option
@workspace_option
def clean_command(name: str | None, everything: bool, older_than: str, forget: bool, workspace: Path) -> None:
    """Delete the runs that have ended, or the one named.

    \b
    Example:
      junction clean --older-than 7d
    """
    from junction.git import cache
    from junction.runner.stored.cleanup import clean

    if forget:
        shutil.rmtree(cache.root(), ignore_errors=True)
        say("the fetched recipes are forgotten")
        return
    try:
        before = time.time() - durations.parse(older_than)
    except ValueError as error:
        raise UsageError(str(error)) from error
    removed, spared = clean(Runs(workspace), name, before=before, everything=everything)
    done = f"deleted {count(removed, 'run')}"
    if spared:
        done += f"; kept {spared} (parked, interrupted, unreadable or with unmerged work), which --all deletes"
    say(done)
