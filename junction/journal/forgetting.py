"""What a resume forgets of a run's history, and under which keys it remembers the rest."""

from collections import defaultdict, deque
from collections.abc import Callable, Collection
from typing import Any, NamedTuple, TypeVar

from junction.journal import keys
from junction.journal.events import NO_ITEM
from junction.journal.results import Result

T = TypeVar("T")

Move = Callable[[str], str | None]
"""Gives the new key for an old one, or None for work that is forgotten."""


class Finished(NamedTuple):
    result: Result
    step: str | None
    """None for a piece of a step."""
    tolerated: bool
    item: Any = NO_ITEM


def without_failures(finished: dict[str, Finished]) -> dict[str, Finished]:
    """What has failed gets another try, unless it is tolerated or lies inside work that stands."""
    standing = {key for key, done in finished.items() if done.result.ok or done.tolerated}
    return {key: done for key, done in finished.items() if not standing.isdisjoint(keys.all_around(key))}


def without_a_fruitless_ending(finished: dict[str, Finished]) -> dict[str, Finished]:
    """A tolerated step whose items have all failed has done no work. It stands only if later work builds on it."""
    after_last_success: dict[str, Result] = {}
    for key, done in reversed(finished.items()):
        if done.result.status == "succeeded":
            break
        after_last_success[key] = done.result
    if not any(result.results for result in after_last_success.values()):
        return finished
    fruitless = {key for key, result in after_last_success.items() if result.results or result.status == "skipped"}
    return {key: done for key, done in finished.items() if key not in fruitless}


def all_inside(forgotten: Collection[str]) -> Move:
    """Forgets this work, with all that it holds."""
    outermost = set(forgotten)

    def move(key: str) -> str | None:
        if outermost.isdisjoint(keys.all_around(key)):
            return key
        return None

    return move


def following_items(outer: str, before: list[str], now: list[str]) -> Move:
    """An item's work goes with it to its place in the new list. Equal items keep their order."""
    places: dict[str, deque[int]] = defaultdict(deque)
    for number, item in enumerate(now, 1):
        places[item].append(number)
    new_numbers = {str(number): places[item].popleft() for number, item in enumerate(before, 1) if places[item]}
    start = f"{outer}["

    def move(key: str) -> str | None:
        if not key.startswith(start):
            return key
        number, _, rest = key.removeprefix(start).partition("]")
        if number not in new_numbers:
            return None
        return f"{start}{new_numbers[number]}]{rest}"

    return move


def move_keys(table: dict[str, T], move: Move) -> None:
    """In place, and in the same order."""
    moved = [(move(key), value) for key, value in table.items()]
    table.clear()
    table.update((key, value) for key, value in moved if key is not None)


def moved(old_keys: Collection[str], move: Move) -> list[str]:
    return [key for key in map(move, old_keys) if key is not None]
