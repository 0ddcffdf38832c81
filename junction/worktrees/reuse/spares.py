"""Used worktrees that wait for another task. Only their runner knows what they held, so no other can use them."""

import asyncio
import os
import sys
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from junction import files, process
from junction.snapshots.facts import MODE
from junction.snapshots.index import Index
from junction.snapshots.recorder import Written
from junction.snapshots.snapshot import USUAL_MODE, Snapshot, mode_of
from junction.worktrees.reuse import holders
from junction.worktrees.reuse.inventory import Inventory


@dataclass(frozen=True)
class Checkout:
    """A tree's files as they were written, before anybody worked there."""

    kind: object = None
    """All that decides how files are written. A tree is reused only for one of the same kind."""
    files: Snapshot = field(default_factory=Snapshot)
    is_verbatim: bool = True
    """Git has converted none of them, so the ids in `files` are those of their bytes."""
    commit: str = ""
    tracked: Index | None = None
    """What git lists for the files that the tree was made from."""
    attributes: frozenset[tuple[str, str, str]] = frozenset()
    """Those that git applied, each as a path, a name and a value."""
    inventory: Inventory = field(default_factory=Inventory)
    index: bytes = b""
    index_time_ns: int = 0
    """Git needs it to notice a file that changed in the same instant."""
    made_at: int = 0

    def as_written(self) -> Written | None:
        facts = self.inventory.files
        if not self.is_verbatim or self.tracked is None or len(facts) != len(self.files.blobs):
            return None
        modes = {path: mode_of(own[MODE]) for path, own in facts.items() if own[MODE] != USUAL_MODE}
        snapshot = Snapshot(dict(self.files.blobs), modes, self.inventory.permissions)
        return Written(snapshot, facts, self.commit, self.tracked.skipped)

    def write_index(self, path: Path) -> None:
        if self.index:
            path.write_bytes(self.index)
            os.utime(path, ns=(self.index_time_ns, self.index_time_ns))


@dataclass(frozen=True, eq=False)
class Spare:
    path: Path
    checkout: Checkout


def note(tree: Path, checkout: Checkout, index: Path) -> Checkout | None:
    """Complete what is known of a tree that has just been written. None if a change to it could go unnoticed."""
    if sys.platform != "linux":
        return None
    with suppress(OSError):
        inventory = checkout.inventory.completed(tree, checkout.files.blobs)
        if inventory.will_show_changes(tree):
            written_ns = index.stat().st_mtime_ns
            return replace(
                checkout, inventory=inventory, index=index.read_bytes(), index_time_ns=written_ns, made_at=holders.now()
            )
    return None


def put_aside(tree: Path, checkout: Checkout, folder: Path) -> Spare | None:
    """By one rename, so that a kill leaves the tree either whole in its place or gone from there."""
    with suppress(OSError):
        return Spare(tree.rename(files.make_folder(folder) / os.urandom(12).hex()), checkout)
    return None


async def take(
    spares: list[Spare], kind: object, place: Path, outdated: Callable[[Checkout], Collection[str]]
) -> Checkout:
    """Make the folder for a new tree, from a spare if one can be trusted. Returns what the folder already holds."""
    spare = next((spare for spare in reversed(spares) if spare.checkout.kind == kind), None)
    held = None
    if spare:
        spares.remove(spare)
        held = await process.uninterrupted(asyncio.to_thread(_reuse, spare, place, outdated(spare.checkout)))
    elif spares:  # So that there are never more trees than have been in use at once.
        await process.uninterrupted(asyncio.to_thread(files.remove_folder, spares.pop(0).path))
    files.make_folder(place)
    return held or Checkout(kind)


def _reuse(spare: Spare, place: Path, outdated: Collection[str]) -> Checkout | None:
    with suppress(OSError):
        if not holders.exist(spare.path.name, spare.checkout.made_at):
            left = spare.checkout.inventory.strip(spare.path, outdated)
            spare.path.rename(place)
            return replace(spare.checkout, inventory=left)
    files.remove_folder(spare.path)
    return None
