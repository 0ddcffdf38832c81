"""Running a program to its end, with nothing of it left afterwards."""

import asyncio
import errno
import signal
import sys
from collections.abc import AsyncIterator, Awaitable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Any, TypeVar

from junction.errors import JunctionError
from junction.process.child import Child
from junction.process.shims import without_cmd
from junction.process.streams import Capture, Sink, Tail
from junction.process.tree import Tree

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
        if self.code is None:
            return "timed out"
        return describe_exit(self.code)


def describe_exit(code: int) -> str:
    if code < 0 and -code in set(signal.Signals):
        return f"was killed by {signal.Signals(-code).name}"
    return f"exited with {code}"


def environment(*layers: Mapping[str, str | None]) -> dict[str, str]:
    """A later layer goes before an earlier one, and None unsets a variable."""
    merged: dict[str, str | None] = {}
    for layer in layers:
        merged.update(layer)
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
    stdout = Capture()
    stderr = Tail()
    try:
        async with asyncio.timeout(timeout):
            code = await execute(command, cwd=cwd, env=env, stdin=stdin, stdout=stdout, stderr=stderr)
    except TimeoutError:
        return Finished(None, stdout, stderr)
    return Finished(code, stdout, stderr)


async def execute(
    command: str | Sequence[str], *, cwd: Path, env: Mapping[str, str], stdin: str | bytes, stdout: Sink, stderr: Sink
) -> int:
    """Run a program on this input, and return its exit code."""
    async with start(command, cwd=cwd, env=env, stdout=stdout, stderr=stderr, takes_input=bool(stdin)) as child:
        child.write(stdin)
        child.close_input()
        return await child.wait()


@asynccontextmanager
async def start(
    command: str | Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    stdout: Sink,
    stderr: Sink,
    takes_input: bool = True,
) -> AsyncIterator[Child]:
    """Start a program that can be written to while it runs. A command that is one string goes to the shell.

    However the block ends, by a cancellation or by an exception from a sink too, the whole tree is gone first.
    """
    tree = Tree()
    child = Child(stdout, stderr)
    try:
        await uninterrupted(_spawn(command, cwd, tree, child, {**env, "PWD": str(cwd)}, takes_input))
        yield child
    finally:
        await uninterrupted(_end(tree, child))
    child.raise_error_of_a_sink()


async def _spawn(
    command: str | Sequence[str], cwd: Path, tree: Tree, child: Child, env: dict[str, str], takes_input: bool
) -> None:
    loop = asyncio.get_running_loop()
    try:
        with tree.marking(env) as env:
            how: dict[str, Any] = {
                "stdin": PIPE if takes_input else DEVNULL,
                "cwd": cwd,
                "env": env,
                "start_new_session": True,
                "pass_fds": tree.family.descriptors,
            }
            if isinstance(command, str):
                child.transport, _ = await loop.subprocess_shell(lambda: child, command, **how)
            else:
                words = command
                if sys.platform == "win32":
                    words = without_cmd(command, env.get("PATH"))
                child.transport, _ = await loop.subprocess_exec(lambda: child, *words, **how)
    except (OSError, ValueError) as error:
        name = "the shell" if isinstance(command, str) else f"`{command[0]}`"
        raise StartError(f"cannot start {name}: {_why_not(error, cwd)}") from error
    tree.begin(child.transport.get_pid())


def _why_not(error: OSError | ValueError, cwd: Path) -> str:
    if not isinstance(error, OSError):
        return f"an argument or a variable cannot be passed to a program ({error})"
    if not cwd.is_dir():
        return f"the folder {cwd} does not exist"
    if error.errno == errno.E2BIG:
        return "its arguments or environment are too long for the system; pass large text by `stdin`"
    if error.errno == errno.ENOENT:
        return "no such program"
    return str(error.strerror).lower()


async def _end(tree: Tree, child: Child) -> None:
    await tree.end()
    if tree.root is not None:
        await child.close()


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
