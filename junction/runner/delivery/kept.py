"""Telling the user of work that was not delivered."""

from dataclasses import replace
from pathlib import Path

from junction.journal.results import Result
from junction.runner.scope import Scope
from junction.text import listing


def with_its_place(failure: Result, worktree: Path, scope: Scope) -> Result:
    scope.warn(f"its work is kept in {worktree}")
    error = str(failure.error)
    if "\n" not in error:  # Otherwise it ends in what a command or an agent has said.
        error = f"{error.rstrip('.')}."
    return replace(failure, error=f"{error}\nIts work is kept in {worktree}")


def tell_what_is_kept(kept: Path, scope: Scope) -> None:
    """After a delivery, of what was moved to this folder."""
    from junction.worktrees import leftovers

    ignored = leftovers.kept_files(kept)
    if ignored:
        scope.remark(f"new files that git ignored are not merged, and are kept in {kept}: {listing(ignored)}")
    patch = kept / leftovers.PATCH_NAME
    if patch.exists():
        scope.remark(f"it left work in a stash or on another branch, which is kept as {patch}")
