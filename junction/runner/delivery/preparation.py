"""Preparing a new worktree as the key `worktrees` says."""

import asyncio
from dataclasses import replace
from pathlib import Path

from junction.errors import JunctionError
from junction.runner.commands import run_command
from junction.runner.scope import Scope
from junction.text import ending
from junction.worktrees.isolation import Isolation
from junction.worktrees.prepared import Prepared, stamps_of

_QUOTED_LENGTH = 4000


async def prepare(tree: Isolation, records: Path, scope: Scope) -> None:
    preparation = scope.preparation
    if preparation is None:
        return
    source = _source(tree, scope)
    prepared = Prepared(tree.path)
    before = await asyncio.to_thread(stamps_of, tree.path)
    try:
        await asyncio.to_thread(prepared.copy, preparation.copy, source, tree.root, before)
    except (OSError, ValueError) as error:
        raise JunctionError(f"cannot copy the files that `worktrees` names: {error}") from error
    if preparation.setup:
        folder = tree.path / source.relative_to(tree.root)
        folder.mkdir(parents=True, exist_ok=True)
        # Nothing is redirected, since the command is to install the tree's own.
        own = replace(scope, key=f"{scope.key}:setup", names=preparation.names, cwd=folder, isolation=None)
        # It takes no place under `max_parallel`, since its task may hold the last one.
        finished = await run_command(preparation.setup, own, tree.git_variables)
        if finished.code != 0:
            said = scope.redact(finished.stderr.text.strip() or finished.stdout.text)
            raise JunctionError(f"the `setup` of its worktree {finished.ending}: {ending(said, _QUOTED_LENGTH)}")
    await asyncio.to_thread(prepared.note_changes_since, before)
    prepared.save(records)


def _source(tree: Isolation, scope: Scope) -> Path:
    """The workspace, or the root of the other repository that the tree was made from."""
    workspace = scope.stored.workspace
    if scope.isolation:
        workspace = scope.isolation.counterpart(workspace)
    workspace = workspace.resolve()
    if workspace.is_relative_to(tree.root):
        return workspace
    return tree.root
