"""Running a program to its end, with nothing of it left afterwards."""

import asyncio
import errno
import signal
import sys
import time
from collections.abc import Awaitable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Any, TypeVar, cast

from junction.errors import JunctionError
from junction.process.shims import without_cmd
from junction.process.streams import Capture, Sink, Tail
from junction.process.tree import Tree

_QUIET_SECONDS = 0.25
_LONGEST_FLUSH_SECONDS = 5.0
"""After a success, a child such as `tee` may go on printing the output, until it pauses or this is over."""
_DRAIN_SECONDS = 2.0
"""How long to wait for pipes that somebody outside the tree was handed."""

T = TypeVar("T")


class StartError(JunctionError):
    """The program could not be started."""


@dataclass(frozen=True)
class Finished:
    code: int | None
    """None after a timeout."""
    stdout: Capture
    stderr: Capture

    @property
    def ending(self) -> str:
        return "timed out" if self.code is None else describe_exit(self.code)


def describe_exit(code: int) -> str:
    if code < 0 and -code in set(signal.Signals):
        return f"was killed by {signal.Signals(-code).name}"
    return f"exited with {code}"


def environment(*layers: Mapping[str, str | None]) -> dict[str, str]:
    """A later layer goes before an earlier one, and None unsets a variable."""
    merged = {name: value for layer in layers for name, value in layer.items()}
    return {name: value for name, value in merged.items() if value is not None}


async def run(
    command: str | Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    stdin: str | bytes = "",
    timeout: float | None = None,
) -> Finished:
    """Run a program, and keep its output and the end of its errors."""
    stdout, stderr = Capture(), Tail()
    try:
        async with asyncio.timeout(timeout):
            code = await execute(command, cwd=cwd, env=env, stdin=stdin, stdout=stdout, stderr=stderr)
    except TimeoutError:
        return Finished(None, stdout, stderr)
    return Finished(code, stdout, stderr)


async def execute(
    command: str | Sequence[str], *, cwd: Path, env: Mapping[str, str], stdin: str | bytes, stdout: Sink, stderr: Sink
) -> int:
    """Run a program and return its exit code. A command that is one string goes to the shell.

    However this ends, by a cancellation or by an exception from a sink too, the whole tree is gone first.
    """
    tree, child = Tree(), _Child(stdout, stderr)
    feed = stdin.encode(errors="replace") if isinstance(stdin, str) else stdin
    try:
        await uninterrupted(_start(command, cwd, tree, child, {**env, "PWD": str(cwd)}, feed))
        await child.stopped.wait()
        if not child.error and child.transport.get_returncode() == 0:
            await child.flushed()
    finally:
        await uninterrupted(_finish(tree, child))
    if child.error:
        raise child.error
    code = child.transport.get_returncode()
    assert code is not None
    return code


class _Child(asyncio.SubprocessProtocol):
    transport: asyncio.SubprocessTransport

    def __init__(self, stdout: Sink, stderr: Sink) -> None:
        self._sinks = {1: stdout, 2: stderr}
        self.error: Exception | None = None
        self.stopped = asyncio.Event()
        self.closed = asyncio.Event()
        self._chunks = 0

    async def flushed(self) -> None:
        deadline, chunks = time.monotonic() + _LONGEST_FLUSH_SECONDS, -1
        while chunks != self._chunks and time.monotonic() < deadline:
            chunks = self._chunks
            await _within(_QUIET_SECONDS, self.closed)

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self._chunks += 1
        if self.error is None:
            try:
                self._sinks[fd](data)
            except Exception as error:
                self.error = error
                self.stopped.set()

    def process_exited(self) -> None:
        self.stopped.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()


async def _start(
    command: str | Sequence[str], cwd: Path, tree: Tree, child: _Child, env: dict[str, str], feed: bytes
) -> None:
    loop = asyncio.get_running_loop()
    try:
        with tree.marking(env) as env:
            how: dict[str, Any] = {
                "stdin": PIPE if feed else DEVNULL,
                "cwd": cwd,
                "env": env,
                "start_new_session": True,
                "pass_fds": tree.family.descriptors,
            }
            if isinstance(command, str):
                child.transport, _ = await loop.subprocess_shell(lambda: child, command, **how)
            else:
                words = without_cmd(command, env.get("PATH")) if sys.platform == "win32" else command
                child.transport, _ = await loop.subprocess_exec(lambda: child, *words, **how)
    except (OSError, ValueError) as error:
        name = "the shell" if isinstance(command, str) else f"`{command[0]}`"
        raise StartError(f"cannot start {name}: {_why_not(error, cwd)}") from error
    tree.begin(child.transport.get_pid())
    if feed:
        pipe = cast(asyncio.WriteTransport, child.transport.get_pipe_transport(0))
        pipe.write(feed)
        pipe.close()


def _why_not(error: OSError | ValueError, cwd: Path) -> str:
    if not isinstance(error, OSError):
        return f"an argument or a variable cannot be passed to a program ({error})"
    if not cwd.is_dir():
        return f"the folder {cwd} does not exist"
    if error.errno == errno.E2BIG:
        return "its arguments or environment are too long for the system; pass large text by `stdin`"
    return "no such program" if error.errno == errno.ENOENT else str(error.strerror).lower()


async def _finish(tree: Tree, child: _Child) -> None:
    await tree.end()
    if tree.root is not None:
        await _within(_DRAIN_SECONDS, child.closed)
        child.transport.close()


async def _within(seconds: float, event: asyncio.Event) -> None:
    if not event.is_set():
        try:
            async with asyncio.timeout(seconds):
                await event.wait()
        except TimeoutError:
            pass


async def uninterrupted(work: Awaitable[T]) -> T:
    """Let the work finish, and only then pass on a cancellation that came meanwhile."""
    task = asyncio.ensure_future(work)
    cancelled = None
    while not task.done():
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError as error:
            cancelled = error
    if cancelled:
        task.exception()  # Seen, so that asyncio does not log it.
        raise cancelled
    return task.result()
