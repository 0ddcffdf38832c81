"""Adds up the changes in a log's entries, and shows the sum as git would."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from junction.snapshots.log import SnapshotLog
from junction.snapshots.snapshot import Change, Changes
from junction.snapshots.store import Store


async def patch_of(chosen: Mapping[SnapshotLog, list[Changes]], *, summary: bool, binary: bool) -> bytes:
    """One patch for the changes in several repositories. Its paths start at the folder that holds them all."""
    patch = b""
    top = Path(os.path.commonpath([log.repository.root for log in chosen]))
    for log, steps in chosen.items():
        prefix = "".join(f"{part}/" for part in log.repository.root.relative_to(top).parts)
        for changes in in_rounds(steps):
            patch += await as_patch(log.store, changes, prefix, summary=summary, binary=binary)
    return patch


def in_rounds(steps: Iterable[Changes]) -> list[Changes]:
    """The changes, with those to one file joined. A file that somebody else changed in between has a further round."""
    by_path: dict[str, list[Change]] = {}
    for changes in steps:
        for path, change in changes.items():
            joined = by_path.setdefault(path, [])
            if joined and joined[-1].after == change.before:
                change = Change(joined.pop().before, change.after)
            if change.before != change.after:
                joined.append(change)
    rounds: list[Changes] = []
    for path, joined in by_path.items():
        for number, change in enumerate(joined):
            if number == len(rounds):
                rounds.append({})
            rounds[number][path] = change
    return rounds


async def as_patch(store: Store, changes: Changes, prefix: str, *, summary: bool, binary: bool) -> bytes:
    """`prefix` goes before each path."""
    before = await store.tree_of({prefix + path: old for path, (old, _) in changes.items() if old})
    after = await store.tree_of({prefix + path: new for path, (_, new) in changes.items() if new})
    if summary:
        form = ["--stat", "--summary"]
    elif binary:
        form = ["--patch", "--binary"]
    else:
        form = ["--patch"]
    return await store.git("-c", "core.quotePath=false", "diff-tree", "-r", "-M", *form, before, after)
