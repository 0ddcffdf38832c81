"""Making one change to a file that somebody else has changed too."""

import stat

from junction import scratch
from junction.git import GitError
from junction.snapshots.snapshot import Change, File
from junction.snapshots.store import Store

_SIDES = ("current", "before", "after")
_CONFLICT_CODES = range(1, 128)
"""`git merge-file` exits with the number of conflicts."""
_BINARY_TEST_BYTES = 8000
"""Git takes a file for binary if it has a NUL in so many."""


class Collision(Exception):
    """Both have changed the same part of the file."""


async def merge(store: Store, change: Change, current: File | None) -> File | None:
    """What the file becomes if the change is made to it as it is now."""
    before, after = change
    if current in (before, after):
        return after
    if before == after:
        return current
    if current is None or after is None:
        raise Collision
    if before is None:
        if current.blob != after.blob or current.is_link != after.is_link:
            raise Collision
        return current
    if before.is_link or after.is_link or current.is_link:
        raise Collision
    changed_bits = stat.S_IMODE(before.mode ^ after.mode)
    mode = (current.mode & ~changed_bits) | (after.mode & changed_bits)
    blob = await _merge_bytes(store, before.blob, after.blob, current.blob)
    return File(mode, blob)


def is_binary(content: bytes) -> bool:
    return b"\0" in content[:_BINARY_TEST_BYTES]


def line_end(content: bytes) -> bytes | None:
    """The line end that all its lines have, if they have the same."""
    lines = content.count(b"\n")
    if lines == 0:
        return None
    with_return = content.count(b"\r\n")
    if with_return == 0:
        return b"\n"
    if with_return == lines:
        return b"\r\n"
    return None


def with_line_end(content: bytes, ending: bytes) -> bytes:
    return content.replace(b"\r\n", b"\n").replace(b"\n", ending)


async def _merge_bytes(store: Store, before: str, after: str, current: str) -> str:
    if current in (before, after):
        return after
    if before == after:
        return current
    contents = [await store.read(blob) for blob in (current, before, after)]
    if any(map(is_binary, contents)):
        raise Collision
    with scratch.folder() as folder:
        for name, content in zip(_SIDES, contents, strict=True):
            (folder / name).write_bytes(content)
        try:
            merged = await store.git("merge-file", "--stdout", "--quiet", *_SIDES, files=folder)
        except GitError as error:
            if error.code in _CONFLICT_CODES:
                raise Collision from None
            raise
    return store.add_bytes(merged)
