"""An account's places under `max_parallel`, for all runs. Each is a lock, which a killed run gives up."""

import asyncio
import random
from collections.abc import Callable
from contextlib import ExitStack
from itertools import count
from pathlib import Path

from junction import files

_LOOK_AGAIN_SECONDS = 0.1


async def take_a_place(folder: Path, most: int, on_waiting: Callable[[], None]) -> ExitStack:
    """Wait until fewer than `most` are taken. Another config may allow the account more or fewer. Raises OSError."""
    place = await _try_to_take(folder, most)
    if place is None:
        on_waiting()
    while place is None:
        # At random, or the same run could always be the first to look.
        await asyncio.sleep(random.uniform(0, 2 * _LOOK_AGAIN_SECONDS))
        place = await _try_to_take(folder, most)
    return place


async def _try_to_take(folder: Path, most: int) -> ExitStack | None:
    with await files.locked_in_turn(folder / "counting"):
        return _free_place(folder, most)


def _free_place(folder: Path, most: int) -> ExitStack | None:
    known = {path.stem for path in folder.glob("place-*.lock")}
    free = None
    taken = 0
    for name in sorted(known):
        place = files.try_lock(folder / name)
        if place is None:
            taken += 1
        elif free is None:
            free = place
        else:
            place.close()
    if taken >= most:
        if free:
            free.close()
        return None
    unused = next(f"place-{number}" for number in count(1) if f"place-{number}" not in known)
    return free or files.try_lock(folder / unused)
