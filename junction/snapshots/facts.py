"""What the system says of many files, as fast as Python can ask."""

import os
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from operator import attrgetter
from pathlib import Path

from junction.snapshots.snapshot import USUAL_MODE

Facts = tuple[int, int, int, int, int]
"""What the system says of a file. Whoever changes the file changes these. A named tuple would be too slow."""
facts_of = attrgetter("st_mode", "st_size", "st_ctime_ns", "st_mtime_ns", "st_ino")
MODE, SIZE, CHANGED, MODIFIED = range(4)
_UNREADABLE = (USUAL_MODE, -1, 0, 0, 0)
"""The attempt to read such a file will tell what is wrong."""


def facts_of_all(folder: Path, paths: Collection[str]) -> dict[str, Facts]:
    """Most of a snapshot's time goes into this, so no line of Python runs for a file that exists."""
    found: list[Facts] = []
    missing = []
    with suppress(FileNotFoundError), _stats(folder, paths) as stats:
        while len(found) < len(paths):
            try:
                found.extend(map(facts_of, stats))
            except OSError as error:
                if isinstance(error, FileNotFoundError | NotADirectoryError):
                    missing.append(len(found))
                found.append(_UNREADABLE)
    facts = dict(zip(paths, found, strict=False))
    if missing:
        in_order = list(paths)
        for position in missing:
            del facts[in_order[position]]
    return facts


@contextmanager
def _stats(folder: Path, paths: Iterable[str]) -> Iterator[Iterator[os.stat_result]]:
    """An iterator of each path's `lstat`. Unlike a generator, it goes on with the next path after one has raised."""
    if sys.platform == "win32":
        yield map(os.lstat, map(f"{folder}/".__add__, paths))
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield map(partial(os.lstat, dir_fd=descriptor), paths)
    finally:
        os.close(descriptor)
