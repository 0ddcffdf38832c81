"""`runs`, `show`, `logs`, `cancel` and `clean`: the runs that a workspace keeps."""

import shutil
import threading
import time
from pathlib import Path

import click

from junction import durations
from junction.cli.common import config_option, json_option, say, say_json, say_table, workspace_option
from junction.cli.runs.options import RunCommand, run_argument
from junction.errors import UsageError
from junction.journal.runs import Runs
from junction.journal.usage import TotalUsage
from junction.monitor import figures
from junction.monitor.lines import Narrator, full_text
from junction.text import clock_time, count, printable

_FOLLOW_SECONDS = 0.2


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
    glances = filter(None, (run.glance() for run in Runs(workspace).runs()))
    rows = [{"run": s["run"], "status": status, "name": s["name"], "started": s["time"]} for s, status in glances]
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
def show_command(name: str | None, web: bool, workspace: Path, as_json: bool) -> None:
    """Show a run's steps, with time, tokens and cost by step and by agent. The default is the latest.

    \b
    Example:
      junction show 4f2a
    """
    stored = Runs(workspace).find(name)
    history = stored.history()
    if web:
        from junction.cli.runs.watching import open_page

        say(f"Watch it at {open_page(stored)} until you press Ctrl-C.")
        threading.Event().wait()
    summary = history.summary()
    if as_json:
        say_json(summary)
        return
    heads = ["time", "tokens in", "tokens out", "cost"]
    say(printable(f"run {stored.id}: {history.start['name']}, {summary['status']}\n"))
    steps = [
        [label, step.result.status, ", ".join(dict.fromkeys(a["agent"] for a in step.attempts)), *_figures(step.tally)]
        for label, step in history.steps.items()
    ]
    say_table([["step", "status", "agents", *heads], *steps, ["total", "", "", *_figures(history.recipes[""])]])
    if history.agents:
        say("")
        agents = [[agent, str(used.attempts), *_figures(used)] for agent, used in history.agents.items()]
        say_table([["agent", "attempts", *heads], *agents])
    results = ((label, step.result) for label, step in history.steps.items())
    partly = (f"{label}: {result.error}" for label, result in results if result.ok and result.error)
    remarks = [summary["error"], *partly, *(f"{key} asks: {question}" for key, question in history.questions.items())]
    for remark in filter(
        None, [*remarks, *history.remarks, *(f"work is kept in {path}" for path in stored.kept_worktrees())]
    ):
        say(printable(f"\n{remark}"))


def _figures(used: TotalUsage) -> list[str]:
    known = [figures.tokens(used.input_tokens), figures.tokens(used.output_tokens), figures.cost(used)]
    return [durations.spell(used.seconds), *(known if used.attempts else [""] * 3)]


@click.command("logs")
@run_argument
@click.option("-f", "--follow", is_flag=True, help="Keep printing while the run is live.")
@click.option("--full", is_flag=True, help="Also print each prompt, answer and activity.")
@click.option("--json", "as_json", is_flag=True, help="Print each event as a line of JSON.")
@config_option
@workspace_option
def logs_command(name: str | None, follow: bool, full: bool, as_json: bool, workspace: Path) -> None:
    """Print what happened in a run. The default is the latest.

    \b
    Example:
      junction logs --follow
    """
    stored, narrator, seen = Runs(workspace).find(name), Narrator(), 0
    while True:
        goes_on = follow and stored.is_live()
        for event in stored.events(seen):
            seen += 1
            if as_json:
                say_json(event)
                continue
            if line := narrator.line(event):
                say(f"{clock_time(event['time'])} {line}")
            if full and (text := full_text(event)):
                say(text)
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
    cancel(stored)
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
    kept = (
        f"; kept {spared} (parked, interrupted, unreadable or with unmerged work), which --all deletes"
        if spared
        else ""
    )
    say(f"deleted {count(removed, 'run')}{kept}")
