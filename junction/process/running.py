"""Running a program to its end, with nothing of it left afterwards."""

import asyncio
import errno
import signal
import sys
from collections.abc import AsyncIterator, Awaitable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Any, TypeVar

from junction.errors import JunctionError
from junction.process import direct
from junction.process.child import Child
from junction.process.shims import without_cmd
from junction.process.streams import Capture, Sink, Tail
from junction.process.tree import Tree
from junction.values import frozen

T = TypeVar("T")


class StartError(JunctionError):
    """The program could not be started."""


@frozen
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
    if isinstance(stdin, str):
        stdin = stdin.encode(errors="replace")
    async with start(command, cwd=cwd, env=env, stdout=stdout, stderr=stderr, whole_input=stdin) as child:
        return await child.wait()


@asynccontextmanager
async def start(
    command: str | Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    stdout: Sink,
    stderr: Sink,
    whole_input: bytes | None = None,
) -> AsyncIterator[Child]:
    """Start a program that can be written to while it runs, unless it is given its whole input now.

    A command that is one string goes to the shell.

    However the block ends, by a cancellation or by an exception from a sink too, the whole tree is gone first.
    """
    tree = Tree()
    child = Child(stdout, stderr)
    env = {**env, "PWD": str(cwd)}
    try:
        if whole_input is not None and direct.is_possible():
            with _starting(command, cwd, tree, env, whole_input) as how:
                child.transport = direct.DirectTransport(child, command, whole_input, how)
            tree.begin(child.transport.get_pid())
        else:
            await uninterrupted(_spawn(command, cwd, tree, child, env, whole_input))
        yield child
    finally:
        if child.is_over and tree.is_empty():
            tree.forget()
            await child.close()
        else:
            await uninterrupted(_end(tree, child))
    child.raise_error_of_a_sink()


async def _spawn(
    command: str | Sequence[str], cwd: Path, tree: Tree, child: Child, env: Mapping[str, str], whole_input: bytes | None
) -> None:
    loop = asyncio.get_running_loop()
    with _starting(command, cwd, tree, env, whole_input) as how:
        if isinstance(command, str):
            child.transport, _ = await loop.subprocess_shell(lambda: child, command, **how)
        else:
            words = command
            if sys.platform == "win32":
                words = without_cmd(command, env.get("PATH"))
            child.transport, _ = await loop.subprocess_exec(lambda: child, *words, **how)
    tree.begin(child.transport.get_pid())
    if whole_input is not None:
        child.write(whole_input)
        child.close_input()


@contextmanager
def _starting(
    command: str | Sequence[str], cwd: Path, tree: Tree, env: Mapping[str, str], whole_input: bytes | None
) -> Iterator[dict[str, Any]]:
    """Gives the arguments for `Popen`, and explains its failure."""
    try:
        with tree.marking(env) as marked:
            yield {
                "stdin": DEVNULL if whole_input == b"" else PIPE,
                "stdout": PIPE,
                "stderr": PIPE,
                "cwd": cwd,
                "env": marked,
                "start_new_session": True,
                "pass_fds": tree.family.descriptors,
            }
    except (OSError, ValueError) as error:
        name = "the shell" if isinstance(command, str) else f"`{command[0]}`"
        raise StartError(f"cannot start {name}: {_why_not(error, cwd)}") from error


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
