"""A family is all the processes that one run starts. Its guardian ends them if the runner dies."""

import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from junction.guardian import marks

_LOWEST_DESCRIPTOR = 100
"""This is above the descriptors that scripts use for their own redirections."""

guardians: set[int] = set()
"""The process ids of the guardians that this process has running."""


class Family:
    def __init__(self) -> None:
        self.mark = "1" + os.urandom(4).hex()
        """The marks of all the family's trees begin with this."""
        self.descriptors: tuple[int, ...] = ()
        """Its members inherit these. That is a mark which macOS shows for system programs too."""
        self._to_guardian: int | None = None

    def note_started(self, session: int) -> None:
        self._tell(session)

    def note_ended(self, session: int) -> None:
        self._tell(-session)

    @contextmanager
    def guarded(self, heartbeat: Path, afterwards: Sequence[str]) -> Iterator[None]:
        """Trees that this task starts from now on, or tasks that it creates, belong to the family.

        The guardian keeps the time of the file `heartbeat` current. If this process dies, the guardian ends the
        family, and then runs the command `afterwards`.
        """
        current.set(self)
        with ExitStack() as held:
            self.descriptors = _open_to_pass_on(heartbeat, held)
            guardian = self._start_guardian(heartbeat, afterwards)
            held.enter_context(guardian)
            held.callback(guardian.kill)
            guardians.add(guardian.pid)
            held.callback(guardians.discard, guardian.pid)
            assert guardian.stdin is not None
            self._to_guardian = guardian.stdin.fileno()
            try:
                yield
            finally:
                self._to_guardian = None
                self.descriptors = ()

    def _start_guardian(self, heartbeat: Path, afterwards: Sequence[str]) -> subprocess.Popen[bytes]:
        descriptor = max(self.descriptors, default=-1)
        program = [sys.executable, "-P", "-m", "junction.guardian.program"]
        marks.pass_on(None)
        return subprocess.Popen(
            [*program, self.mark, str(descriptor), str(heartbeat), *afterwards],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # A kill of the runner's process group must not reach it.
        )

    def _tell(self, number: int) -> None:
        if self._to_guardian is not None:
            with suppress(OSError):  # Somebody has ended the guardian, which is no reason to stop a run.
                os.write(self._to_guardian, b"%d\n" % number)


_UNGUARDED = Family()
current = ContextVar("family", default=_UNGUARDED)


def _open_to_pass_on(path: Path, held: ExitStack) -> tuple[int, ...]:
    if sys.platform == "win32":
        return ()
    import fcntl

    with path.open("rb") as file:
        try:
            descriptor = fcntl.fcntl(file, fcntl.F_DUPFD_CLOEXEC, _LOWEST_DESCRIPTOR)
        except OSError:  # The limit on open files is lower than that.
            return ()
    held.callback(os.close, descriptor)
    return (descriptor,)
