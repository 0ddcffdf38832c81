"""What a merge and a branch share: the life of a worktree within a run."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from junction import files, process
from junction.journal import events, places
from junction.journal.results import stopping_the_run
from junction.runner.scope import Scope
from junction.snapshots.recorder import Written
from junction.worktrees import worktree
from junction.worktrees.branch_tree import BranchTree
from junction.worktrees.reuse import spares
from junction.worktrees.worktree import Worktree


@asynccontextmanager
async def place_for_a_new_tree(scope: Scope, key: str) -> AsyncIterator[Path]:
    """It is named after the key. If it cannot be made and prepared, nothing is left of it."""
    places.shield_worktrees(scope.stored.workspace)
    path = scope.new_path(scope.stored.worktrees, key=key)
    scope.record(events.Worktree(str(path)))  # First, so that a kill leaves none that nobody knows of.
    try:
        with stopping_the_run("make a worktree"):
            files.make_folder(path)  # At once, or another task could be given the same name.
        yield path
    except BaseException:
        await process.uninterrupted(_remove(scope, path.name))
        raise


def note_as_untouched(scope: Scope, tree: Worktree | BranchTree, folder: Path) -> Written | None:
    """Spare the first looks at a new tree, if all that it holds is known. `folder` is where the work begins."""
    if scope.preparation or tree.checkout is None:
        return None
    written = tree.checkout.as_written()
    if written:
        scope.baselines.note_as_clean(folder, written.head, len(written.facts))
    return written


async def close(scope: Scope, tree: Worktree | BranchTree | None, *, succeeded: bool) -> Path | None:
    """Returns where work that was not delivered is kept."""
    if tree and not succeeded and await tree.holds_work():
        return tree.path
    if tree and tree.checkout:
        spare = spares.put_aside(tree.path, tree.checkout, scope.stored.spares)
        if spare:
            scope.spares.append(spare)
    if succeeded:
        for name in {Path(path).name for path in scope.history.tasks[scope.key].worktrees}:
            await _remove(scope, name)
    elif tree:
        await _remove(scope, tree.path.name)
    return None


async def remove_unready(scope: Scope) -> None:
    """Those that a kill has left half made."""
    for path in scope.history.tasks[scope.key].unready_worktrees:
        await _remove(scope, Path(path).name)


async def _remove(scope: Scope, name: str) -> None:
    stored = scope.stored
    await asyncio.to_thread(worktree.remove, stored.worktrees / name, stored.worktree_records(name), stored.workspace)
