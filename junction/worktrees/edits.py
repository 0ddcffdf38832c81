"""Putting back the lines that the user had not committed, where a task has taken them back to the committed text."""

import asyncio
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher
from itertools import chain
from typing import NamedTuple

from junction.snapshots.merging import Collision
from junction.snapshots.store import Store

_HEADER = re.compile(rb"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)
_LINE = re.compile(rb"[^\n]*\n|[^\n]+")
_SIMILAR = 0.6
_NEARLY_THE_SAME = 0.8
_COMPARED_BYTES = 2000


class Edit(NamedTuple):
    """In place of the committed lines from `start` to before `end`, there are others."""

    start: int
    end: int
    removed: tuple[bytes, ...]
    added: tuple[bytes, ...]

    def touches(self, other: "Edit") -> bool:
        if self.removed:
            return other.start < self.end and self.start < other.end
        # Lines that were only added may have gone into a rewrite of those beside them.
        return other.start <= self.start <= other.end and not other.is_a_retouch

    @property
    def is_a_retouch(self) -> bool:
        return len(self.removed) == len(self.added) == 1 and _likeness(self.removed, self.added) >= _SIMILAR


class Versions(NamedTuple):
    committed: bytes
    users: bytes
    given: bytes
    """What the task was given: the user's version, with the run's earlier changes."""
    result: bytes


class Kept(NamedTuple):
    content: bytes
    has_replaced: bool
    """The task has put lines in place of the user's that bear no likeness to them."""


async def keep_users_edits(store: Store, versions: Versions, *, started_over: bool) -> Kept:
    """The task's result, with each edit of the user's that it has dropped. One that it has worked on is its own.

    `started_over` says that it worked from the committed text, and so cannot have meant to replace any of them.
    Raises Collision if it has then changed the same lines.
    """
    users, tasks = await asyncio.gather(
        _edits(store, versions.committed, versions.users), _edits(store, versions.committed, versions.result)
    )
    given = users
    if versions.given != versions.users:
        given = await _edits(store, versions.committed, versions.given)
    tasks_own = [edit for edit in tasks if edit not in users]
    dropped = []
    has_replaced = False
    for edit in users:
        if edit in tasks or not any(map(edit.touches, given)):
            continue
        in_its_place = [other for other in tasks if edit.touches(other)]
        if started_over:
            if _lives_on(edit, in_its_place):
                continue
            if not all(_can_stand_together(edit, other) for other in in_its_place):
                raise Collision
            dropped.append(edit)
        elif not _lives_on(edit, tasks_own):
            if not in_its_place:
                dropped.append(edit)
            elif edit.added and all(_likeness(edit.added, other.added) < _SIMILAR for other in in_its_place):
                has_replaced = True
    if not dropped:
        return Kept(versions.result, has_replaced)
    # At the same place, the user's lines go first.
    in_order = sorted([*dropped, *tasks], key=lambda edit: (edit.start, edit.end))
    return Kept(_apply(versions.committed, in_order), has_replaced)


def with_users_line_ends(versions: Versions, *, in_the_result: bool) -> Versions:
    """Give each line the end that the user's has, in a file that mixes line ends where git has one kind.

    A line that the user does not have gets their usual end.
    """
    known = (*_LINE.findall(versions.given), *_LINE.findall(versions.users))
    spellings: dict[bytes, bytes] = {line.rstrip(b"\r\n"): line for line in known if line.endswith(b"\n")}
    usual = _usual_line_end(versions.users)

    def respell(found: re.Match[bytes]) -> bytes:
        line = found[0]
        if not line.endswith(b"\n"):
            return line
        text = line.rstrip(b"\r\n")
        return spellings.get(text, text + usual)

    result = versions.result
    if in_the_result:
        result = _LINE.sub(respell, result)
    return versions._replace(committed=_LINE.sub(respell, versions.committed), result=result)


def builds_on(earlier: bytes, later: bytes) -> bool:
    old = _LINE.findall(earlier)
    new = _LINE.findall(later)
    return not old or _mostly_among(old, new) or _likeness(old, new) >= _SIMILAR


def _usual_line_end(content: bytes) -> bytes:
    if 2 * content.count(b"\r\n") > content.count(b"\n"):
        return b"\r\n"
    return b"\n"


def _lives_on(edit: Edit, others: list[Edit]) -> bool:
    """Whether the task has moved the edit, or made it part of its own."""
    if edit.added:
        return _mostly_among(edit.added, chain.from_iterable(other.added for other in others))
    return _mostly_among(edit.removed, chain.from_iterable(other.removed for other in others))


def _mostly_among(lines: Iterable[bytes], others: Iterable[bytes]) -> bool:
    wanted = Counter(line.strip() for line in lines)
    if len(wanted) > 1:
        del wanted[b""]
    found = wanted & Counter(line.strip() for line in others)
    return 2 * found.total() > wanted.total()


def _can_stand_together(users: Edit, tasks: Edit) -> bool:
    """Both have only added lines there, and not two versions of the same."""
    if users.removed or tasks.start < users.start < tasks.end:
        return False
    return _likeness(users.added, tasks.added) < _NEARLY_THE_SAME


def _likeness(lines: Iterable[bytes], others: Iterable[bytes]) -> float:
    one = b"".join(lines)[:_COMPARED_BYTES]
    other = b"".join(others)[:_COMPARED_BYTES]
    return SequenceMatcher(None, one, other, autojunk=False).ratio()


async def _edits(store: Store, committed: bytes, other: bytes) -> list[Edit]:
    plain = ("-U0", "--inter-hunk-context=0", "--histogram", "--text", "--no-color", "--no-ext-diff", "--no-textconv")
    diff = await store.git("diff", *plain, store.add_bytes(committed), store.add_bytes(other))
    old = _LINE.findall(committed)
    new = _LINE.findall(other)
    edits: list[Edit] = []
    for old_start, old_count, new_start, new_count in _HEADER.findall(diff):
        removed = _span(old_start, old_count)
        added = _span(new_start, new_count)
        edits += _line_by_line(Edit(removed.start, removed.stop, tuple(old[removed]), tuple(new[added])))
    return edits


def _span(start: bytes, count: bytes) -> slice:
    """A diff counts lines from 1, and names an empty range by the line before it."""
    length = int(count or 1)
    first = int(start)
    if length:
        first -= 1
    return slice(first, first + length)


def _line_by_line(edit: Edit) -> Iterator[Edit]:
    if len(edit.removed) != len(edit.added):
        yield edit
        return
    for number, (removed, added) in enumerate(zip(edit.removed, edit.added, strict=True), edit.start):
        yield Edit(number, number + 1, (removed,), (added,))


def _apply(committed: bytes, edits: list[Edit]) -> bytes:
    old = _LINE.findall(committed)
    lines = []
    position = 0
    for edit in edits:
        lines += old[position : edit.start]
        lines += edit.added
        position = edit.end
    lines += old[position:]
    # What was one side's last line may now be followed by the other's.
    for number, line in enumerate(lines[:-1]):
        if not line.endswith(b"\n"):
            lines[number] = line + b"\n"
    return b"".join(lines)
