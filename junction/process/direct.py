"""A program whose input is known at its start, watched by the event loop itself.

For each program, asyncio's own transport makes a task, three more transports and, before Python 3.12, a thread. That
takes about as long as a short command does. Only Linux has a descriptor that tells of a process's end.
"""

import asyncio
import io
import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import IO, Any

_CHUNK_BYTES = 2**16
"""All that a pipe holds."""


@cache
def is_possible() -> bool:
    # With SIGCHLD ignored, the system throws the exit code away, and `Popen` would take that for a success.
    if sys.platform == "linux" and signal.getsignal(signal.SIGCHLD) != signal.SIG_IGN:
        with suppress(OSError, AttributeError):  # An old kernel, or a container that forbids the call.
            os.close(os.pidfd_open(os.getpid()))
            return True
    return False


def _popen(command: str | Sequence[str], how: dict[str, Any]) -> subprocess.Popen[bytes]:
    if isinstance(command, str):
        return subprocess.Popen(command, shell=True, bufsize=0, **how)
    program = _first_on_the_path(command[0], how["env"].get("PATH", ""))
    if program:
        with suppress(OSError):  # Then the search below goes on past it, or fails with the cause.
            return subprocess.Popen(command, executable=program, bufsize=0, **how)
    return subprocess.Popen(command, bufsize=0, **how)


def _first_on_the_path(name: str, path: str) -> str | None:
    """`Popen` searches by trying to start the program from each folder, which costs far more than a look."""
    for folder in path.split(":"):
        if "/" in name or not folder.startswith("/"):  # It depends on the program's own working folder.
            return None
        if os.access(f"{folder}/{name}", os.F_OK):
            return f"{folder}/{name}"
    return None


class DirectTransport(asyncio.SubprocessTransport):
    def __init__(
        self, protocol: asyncio.SubprocessProtocol, command: str | Sequence[str], stdin: bytes, how: dict[str, Any]
    ) -> None:
        assert sys.platform == "linux"
        self._protocol = protocol
        self._loop = asyncio.get_running_loop()
        self._unwritten = memoryview(stdin)
        self._awaited: dict[int, IO[bytes]] = {}
        """The two outputs and the process's own descriptor, each until its end."""
        self._process = _popen(command, how)
        try:
            ending = io.FileIO(os.pidfd_open(self._process.pid))
        except OSError:
            with self._process:
                self._process.kill()
            raise
        if self._process.stdin:
            os.set_blocking(self._process.stdin.fileno(), False)
            self._feed()
        self._await(self._process.stdout, self._read, 1)
        self._await(self._process.stderr, self._read, 2)
        self._await(ending, self._collect)

    def get_pid(self) -> int:
        return self._process.pid

    def get_returncode(self) -> int | None:
        return self._process.returncode

    def get_pipe_transport(self, fd: int) -> None:
        return None

    def close(self) -> None:
        self._close_input()
        for descriptor in list(self._awaited):
            self._forget(descriptor)
        with suppress(PermissionError):
            self._process.kill()
        # The two refer to each other, which would keep all of the output in the memory until the next collection.
        self._protocol = asyncio.SubprocessProtocol()

    def _await(self, file: IO[bytes] | None, on_ready: Any, *arguments: int) -> None:
        assert file is not None
        self._awaited[file.fileno()] = file
        self._loop.add_reader(file.fileno(), on_ready, file.fileno(), *arguments)

    def _forget(self, descriptor: int) -> None:
        self._loop.remove_reader(descriptor)
        self._awaited.pop(descriptor).close()
        if not self._awaited:
            self._protocol.connection_lost(None)

    def _read(self, descriptor: int, stream: int) -> None:
        chunk = os.read(descriptor, _CHUNK_BYTES)
        if chunk:
            self._protocol.pipe_data_received(stream, chunk)
        else:
            self._forget(descriptor)

    def _collect(self, descriptor: int) -> None:
        # A debugger that is attached to it gets to hear of its end first.
        if self._process.poll() is not None:
            self._protocol.process_exited()
            self._forget(descriptor)

    def _feed(self) -> None:
        pipe = self._process.stdin
        assert pipe is not None
        try:
            with suppress(BlockingIOError):
                written = os.write(pipe.fileno(), self._unwritten)
                self._unwritten = self._unwritten[written:]
        except BrokenPipeError:  # It need not read all of its input.
            self._unwritten = memoryview(b"")
        if self._unwritten:
            self._loop.add_writer(pipe.fileno(), self._feed)
        else:
            self._close_input()

    def _close_input(self) -> None:
        pipe = self._process.stdin
        if pipe and not pipe.closed:
            self._loop.remove_writer(pipe.fileno())
            pipe.close()
