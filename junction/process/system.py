"""What differs between systems, besides process trees."""

import asyncio
import os
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Coroutine, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from junction.process.shims import without_cmd

if TYPE_CHECKING:
    import psutil

_CLOCK_REALTIME_COARSE = 5


def become(command: Sequence[str], env: Mapping[str, str]) -> int:
    """Give this process over to a command. Windows cannot, so there this returns the command's exit code."""
    if sys.platform == "win32":
        return subprocess.call(without_cmd(command, env.get("PATH")), env=env)
    # Python ignores these, and the command would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    return os.execvpe(command[0], list(command), env)


def detach(command: Sequence[str], cwd: Path, log: Path) -> None:
    """Start a program that outlives this one."""
    apart: dict[str, Any] = {"start_new_session": True}
    if sys.platform == "win32":
        apart = {"creationflags": subprocess.DETACHED_PROCESS | subprocess.CREATE_NEW_PROCESS_GROUP}
    with log.open("ab") as output:
        subprocess.Popen(command, cwd=cwd, stdin=subprocess.DEVNULL, stdout=output, stderr=output, **apart)


def command_line(words: Sequence[str]) -> str:
    """As a user would type it."""
    if sys.platform == "win32":
        return subprocess.list2cmdline(words)
    return shlex.join(words)


def ask_to_stop(pid: int, alive_at: float) -> None:
    import psutil

    with suppress(psutil.Error):
        found = still_running(pid, alive_at)
        if found:
            found.terminate()


def still_running(pid: int, alive_at: float) -> "psutil.Process | None":
    """The process that had this id at that time, and not a later one that was given it."""
    import psutil

    with suppress(psutil.Error):
        found = psutil.Process(pid)
        # The system knows a process's start to a second.
        if found.create_time() <= alive_at + 1 and found.status() != psutil.STATUS_ZOMBIE:
            return found
    return None


def run_server(serving: Coroutine[Any, Any, None], connections: int) -> None:
    """Run a server on the fastest event loop, and with room for its connections: the usual limit is 1,024 or less."""
    if sys.platform == "win32":
        asyncio.run(serving)
    else:
        import uvloop

        allow_open_files(connections)
        uvloop.run(serving)


def allow_open_files(wanted: int) -> None:
    """Raise the limit as far towards this as the system lets it go."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        ceiling = hard % 2**63  # "No limit" may be given as -1.
        raised = max(soft, min(wanted, ceiling))
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (raised, hard))


def open_files_allowed() -> int:
    if sys.platform == "win32":
        return 2**20  # Its handles have no such limit.
    import resource

    soft, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return soft % 2**31  # "No limit" may be given as -1.


def file_clock_ns() -> int:
    """Linux stamps files by a clock that lags a few milliseconds."""
    if sys.platform == "linux":
        return time.clock_gettime_ns(_CLOCK_REALTIME_COARSE)
    return time.time_ns()


def changed_at_ns(path: Path) -> int:
    """A copy can keep an old `mtime`, and on Windows `ctime` is when the file was made."""
    facts = path.lstat()
    if sys.platform == "win32":
        return facts.st_mtime_ns
    return facts.st_ctime_ns
