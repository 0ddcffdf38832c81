"""Putting back the lines that the user had not committed, where a task has taken them back to the committed text."""

import asyncio
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher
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
    given = users if versions.given == versions.users else await _edits(store, versions.committed, versions.given)
    own = [edit for edit in tasks if edit not in users]
    dropped, has_replaced = [], False
    for edit in users:
        if edit in tasks or not any(map(edit.touches, given)):
            continue
        in_its_place = [other for other in tasks if edit.touches(other)]
        if _lives_on(edit, in_its_place if started_over else own):
            continue
        if started_over and not all(_can_stand_together(edit, other) for other in in_its_place):
            raise Collision
        if started_over or not in_its_place:
            dropped.append(edit)
        elif edit.added and all(_likeness(edit.added, other.added) < _SIMILAR for other in in_its_place):
            has_replaced = True
    if not dropped:
        return Kept(versions.result, has_replaced)
    # At the same place, the user's lines go first.
    in_order = sorted([*dropped, *tasks], key=lambda edit: (edit.start, edit.end))
    return Kept(_apply(versions.committed, in_order), has_replaced)


def with_users_line_ends(versions: Versions, *, in_the_result: bool) -> Versions:
    """For a file that mixes them, where git has one kind. A line that the user does not have gets their usual end."""
    known = (*_LINE.findall(versions.given), *_LINE.findall(versions.users))
    spellings = {line.rstrip(b"\r\n"): line for line in known if line.endswith(b"\n")}
    usual = b"\r\n" if 2 * versions.users.count(b"\r\n") > versions.users.count(b"\n") else b"\n"

    def respell(line: re.Match[bytes]) -> bytes:
        text = line[0].rstrip(b"\r\n")
        return spellings.get(text, text + usual) if line[0].endswith(b"\n") else line[0]

    result = _LINE.sub(respell, versions.result) if in_the_result else versions.result
    return versions._replace(committed=_LINE.sub(respell, versions.committed), result=result)


def builds_on(earlier: bytes, later: bytes) -> bool:
    old, new = _LINE.findall(earlier), _LINE.findall(later)
    return not old or _mostly_among(old, new) or _likeness(old, new) >= _SIMILAR


def _lives_on(edit: Edit, others: list[Edit]) -> bool:
    """Whether the task has moved the edit, or made it part of its own."""
    if edit.added:
        return _mostly_among(edit.added, (line for other in others for line in other.added))
    return _mostly_among(edit.removed, (line for other in others for line in other.removed))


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
    one, other = b"".join(lines)[:_COMPARED_BYTES], b"".join(others)[:_COMPARED_BYTES]
    return SequenceMatcher(None, one, other, autojunk=False).ratio()


async def _edits(store: Store, committed: bytes, other: bytes) -> list[Edit]:
    plain = ("-U0", "--inter-hunk-context=0", "--histogram", "--text", "--no-color", "--no-ext-diff", "--no-textconv")
    diff = await store.git("diff", *plain, store.add_bytes(committed), store.add_bytes(other))
    old, new = _LINE.findall(committed), _LINE.findall(other)
    edits: list[Edit] = []
    for old_start, old_count, new_start, new_count in _HEADER.findall(diff):
        removed, added = _span(old_start, old_count), _span(new_start, new_count)
        edits += _line_by_line(Edit(removed.start, removed.stop, tuple(old[removed]), tuple(new[added])))
    return edits


def _span(start: bytes, count: bytes) -> slice:
    """A diff counts lines from 1, and names an empty range by the line before it."""
    length = int(count or 1)
    first = int(start) - 1 if length else int(start)
    return slice(first, first + length)


def _line_by_line(edit: Edit) -> Iterator[Edit]:
    if len(edit.removed) != len(edit.added):
        yield edit
        return
    for number, (removed, added) in enumerate(zip(edit.removed, edit.added, strict=True), edit.start):
        yield Edit(number, number + 1, (removed,), (added,))


def _apply(committed: bytes, edits: list[Edit]) -> bytes:
    old, lines, position = _LINE.findall(committed), [], 0
    for edit in edits:
        lines += [*old[position : edit.start], *edit.added]
        position = edit.end
    lines += old[position:]
    # What was one side's last line may now be followed by the other's.
    ended = [line if line.endswith(b"\n") else line + b"\n" for line in lines[:-1]]
    return b"".join(ended + lines[-1:])
