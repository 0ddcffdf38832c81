"""Whether a process still has a hold on a folder, through which it could write there under any later name."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_START_FIELD = 19
"""In `/proc/PID/stat`, among the fields after the program's name."""


def now() -> int:
    """By the clock with which Linux notes when a process began."""
    return int(time.clock_gettime(time.CLOCK_BOOTTIME) * os.sysconf("SC_CLK_TCK"))


def exist(unique_name: str, since: int) -> bool:
    """The folder is known by its name alone, since a container sees it under another path. Raises OSError."""
    name = os.fsencode(unique_name)
    processes = [f"/proc/{pid}" for pid in os.listdir("/proc") if pid.isdecimal()]  # noqa: PTH208 - for speed
    if f"/proc/{os.getpid()}" not in processes or name in Path("/proc/self/mountinfo").read_bytes():
        return True
    return any(name in place for process in processes for place in _places_of(process, since))


def _places_of(process: str, since: int) -> Iterator[bytes]:
    """Its folder and its open files. What it has mapped or mounted is slow to read, so only a new process is asked."""
    links = [f"{process}/cwd", f"{process}/root"]
    with suppress(OSError):
        links += [entry.path for entry in os.scandir(f"{process}/fd")]
    for link in links:
        with suppress(OSError):
            yield os.readlink(os.fsencode(link))  # noqa: PTH115 - for speed
    if _began_at(process) >= since:
        for listing in ("maps", "mountinfo"):
            with suppress(OSError):
                yield Path(process, listing).read_bytes()


def _began_at(process: str) -> int:
    with suppress(OSError, IndexError), open(f"{process}/stat", "rb", buffering=0) as file:  # noqa: PTH123 - for speed
        return int(file.read().rpartition(b")")[2].split()[_START_FIELD])
    return 0
