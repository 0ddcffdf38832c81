"""`diff` and `undo`: what a run has done to the files."""

import sys
from pathlib import Path

import click

from junction.cli.common import config_option, say, warn, workspace_option
from junction.cli.runs.options import run_argument
from junction.journal.runs import Runs
from junction.runner.stored import undo
from junction.snapshots.recorder import LARGEST_FILE_BYTES
from junction.snapshots.snapshot import Change
from junction.text import count, listing, printable

_LEFT_OUT = {
    "large": "they are too large",
    "unreadable": "they cannot be read",
    "repository": "they are new repositories",
}


@click.command("diff")
@run_argument
@click.option("--step", metavar="ID", help="Only what this step changed.")
@click.option("--stat", "summary", is_flag=True, help="Only the files, and how much each changed.")
@config_option
@workspace_option
def diff_command(name: str | None, step: str | None, summary: bool, workspace: Path) -> None:
    """Show what a run changed in your files. The default is the latest.

    \b
    Example:
      junction diff --stat
    """
    is_terminal = sys.stdout.isatty()
    patch = undo.diff(Runs(workspace).find(name), step, summary=summary, binary=not is_terminal)
    if is_terminal:
        print(printable(patch.decode(errors="replace")), end="")
    else:
        sys.stdout.buffer.write(patch)  # Byte for byte, so that `git apply` takes it.


@click.command("undo")
@run_argument
@config_option
@workspace_option
def undo_command(name: str | None, workspace: Path) -> None:
    """Take back what a run changed in your files, and keep what you have changed since. The default is the latest.

    A second undo of the same run takes back the first.

    \b
    Example:
      junction undo
    """
    stored = Runs(workspace).find(name)
    undone = undo.undo(stored)
    for path, change in sorted(undone.changes.items()):
        say(printable(f"{_verb(change):9}{path}"))
    files = count(len(undone.changes), "file")
    if not undone.changes:
        say(f"Nothing of run {stored.id} is left to take back.")
    elif undone.is_redo:
        say(f"The changes of run {stored.id} are back, in {files}. `junction undo {stored.id}` takes them out again.")
    else:
        say(f"Run {stored.id} is undone, in {files}. `junction undo {stored.id}` brings its changes back.")
    branches = [task.committed.branch for task in stored.history().tasks.values() if task.committed]
    if branches:
        say(printable(f"The branches that it has delivered are left as they are: {listing(branches)}."))
    say(f"Not covered are ignored files, and very large ones (over {LARGEST_FILE_BYTES // 2**20} MiB).")
    staying = {_LEFT_OUT[reason]: paths for reason, paths in undone.left_out.items()} | {
        "they may be ignored files that the run has moved": undone.spared,
        "they changed after the run was killed": undone.guessed,
    }
    for reason, paths in staying.items():
        if paths:
            say(printable(f"Left as they are, since {reason}: {listing(paths)}"))
    if undone.has_head_moved:
        warn("HEAD has moved since the run began. An undo changes files only; `git reflog` shows where HEAD was.")


def _verb(change: Change) -> str:
    if change.before is None:
        return "restored"
    if change.after is None:
        return "deleted"
    return "reverted"
