"""Finding and ending every process that a child started, and no other.

Its processes are known by their marks. On Linux junction adopts orphans too, and so need not search the whole process
table after every command.
"""

import asyncio
import os
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from io import FileIO
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from junction.guardian import marks
from junction.guardian.marks import MARK_VARIABLE
from junction.process import family

if TYPE_CHECKING:
    import psutil

GRACE_SECONDS = 1.0
"""How long a process has between the request to stop and the kill."""
_KILL_WAIT_SECONDS = 5.0
"""A process stuck in the kernel cannot be killed, and must not hold up the run for ever."""
_POLL_SECONDS = 0.004
_COLLECT_SECONDS = 0.1
_PR_SET_CHILD_SUBREAPER = 36

_numbers = count()
_live: set["Tree"] = set()
_own_children: FileIO | None = None
"""It stays open, since it is read after each command."""


def adopt_orphans() -> None:
    """Become the parent of orphaned descendants. For a program that starts all its children through this package."""
    global _own_children
    listing = Path(f"/proc/self/task/{os.getpid()}/children")
    if sys.platform == "linux" and listing.exists():
        import ctypes

        if ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0:
            _own_children = FileIO(listing)


async def end_family(mark: str) -> bool:
    """End whatever another junction left running when it was killed, and say whether there was anything."""
    import psutil

    members = []
    for pid in _bearers(mark):
        with suppress(psutil.Error):
            members.append(psutil.Process(pid))
    was_alive = any(map(_is_alive, members))
    await _end(lambda: _bearers(mark))
    return was_alive


def wait_until_collected(mark: str, until: float) -> None:
    """An orphan that has been killed looks alive to `kill -0` until the system collects it, which can take seconds.

    A step that runs again would then take its server for still running, by the id in its file.
    """
    while time.time() < until and _bearers(mark):
        time.sleep(_COLLECT_SECONDS / 2)


def _bearers(mark: str) -> list[int]:
    import psutil

    return [pid for pid in psutil.pids() if pid != os.getpid() and marks.bears(pid, mark)]


class Tree:
    def __init__(self) -> None:
        self.root: int | None = None
        self.family = family.current.get()
        number = next(_numbers) % 16**6
        self._mark = f"{self.family.mark}{number:06x}"
        self._collector = asyncio.get_running_loop().call_later(_COLLECT_SECONDS, self._keep_collecting)
        _live.add(self)

    @contextmanager
    def marking(self, environment: Mapping[str, str]) -> Iterator[dict[str, str]]:
        """The child must be started before anything else gets to run."""
        marks.pass_on(self._mark)
        try:
            # Earlier marks stay, so that a junction above this one finds these processes too.
            earlier = environment.get(MARK_VARIABLE, "")
            yield {**environment, MARK_VARIABLE: f"{earlier} {self._mark}".strip()}
        finally:
            marks.pass_on(None)

    def begin(self, root: int) -> None:
        self.root = root
        self.family.note_started(root)

    def is_empty(self) -> bool:
        return not self._heads()

    async def end(self) -> None:
        try:
            if not self.is_empty():
                await _end(self._heads)
                _collect_orphans()
        finally:
            self.forget()

    def forget(self) -> None:
        """Once nothing of it is left."""
        self._collector.cancel()
        _live.discard(self)
        if self.root:
            self.family.note_ended(self.root)

    def _heads(self) -> list[int]:
        """The processes known to be this tree's. Their descendants are too."""
        if _own_children is None:
            import psutil

            candidates = set(psutil.pids()) - {os.getpid()}
        else:
            children = _children()
            other_roots = {tree.root for tree in _live if tree is not self}
            candidates = children - other_roots - family.guardians
        return [pid for pid in candidates if self._has_member(pid)]

    def _has_member(self, pid: int) -> bool:
        if self.root and marks.session(pid) == self.root:
            return True
        return marks.bears(pid, self._mark)

    def _keep_collecting(self) -> None:
        _collect_orphans()
        self._collector = asyncio.get_running_loop().call_later(_COLLECT_SECONDS, self._keep_collecting)


def _children() -> set[int]:
    if _own_children is None:
        return set()
    _own_children.seek(0)
    return set(map(int, _own_children.readall().split()))


def _collect_orphans() -> None:
    """An adopted orphan that has exited looks alive to `kill -0` until junction collects it."""
    roots = {tree.root for tree in _live}
    # The roots are for asyncio to collect, and one that is just starting is not known yet.
    if None in roots:
        return
    for pid in _children() - roots - family.guardians:
        with suppress(OSError):
            os.waitpid(pid, os.WNOHANG)


async def _end(find_heads: Callable[[], list[int]]) -> None:
    import psutil

    # psutil knows a process by its id and start time, so an id that is used again is safe from these signals.
    known: set[psutil.Process] = set()
    kill_at = time.monotonic() + GRACE_SECONDS
    while time.monotonic() < kill_at + _KILL_WAIT_SECONDS:
        # Judged before the search, because one that dies during it may leave a child that it misses.
        all_dead = not any(map(_is_alive, known))
        found = _with_descendants(find_heads())
        if all_dead and found <= known:
            return
        for member in known | found:
            with suppress(psutil.Error):
                if time.monotonic() > kill_at:
                    member.kill()
                elif member not in known:
                    member.terminate()
        known |= found
        await asyncio.sleep(_POLL_SECONDS)


def _with_descendants(pids: list[int]) -> set["psutil.Process"]:
    import psutil

    found = set()
    for pid in pids:
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            found |= {process, *process.children(recursive=True)}
    return found


def _is_alive(process: "psutil.Process") -> bool:
    import psutil

    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
