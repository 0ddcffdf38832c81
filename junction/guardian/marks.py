"""The marks by which a process is known to be one that junction started.

A process group is not enough, since daemons and the agents' own shell tools leave it. So each tree inherits a mark in
its environment. On Linux the mark is also the value of a resource limit that the kernel no longer enforces, which
outlasts `env -i` and a rewritten process title.
"""

import os
import sys
from contextlib import suppress

if sys.platform == "linux":
    import resource

MARK_VARIABLE = "JUNCTION_TREE"
_RLIMIT_LOCKS = 10
_OWN_MARK = 0
if sys.platform == "linux":
    _OWN_MARK = resource.getrlimit(_RLIMIT_LOCKS)[0]


def pass_on(mark: str | None) -> None:
    """Set the limit that children inherit from now on. With None it is the one that this process came with."""
    if sys.platform == "linux":
        value = _OWN_MARK
        if mark:
            value = int(mark, 16)
        with suppress(ValueError, OSError):
            resource.setrlimit(_RLIMIT_LOCKS, (value, resource.RLIM_INFINITY))


def bears(pid: int, mark: str) -> bool:
    """Whether the process has a mark that starts like this."""
    import psutil

    with suppress(OSError, psutil.Error):
        if sys.platform == "linux":
            limit, _ = resource.prlimit(pid, _RLIMIT_LOCKS)
            if f"{limit:x}".startswith(mark):
                return True
        inherited = psutil.Process(pid).environ().get(MARK_VARIABLE, "")
        return f" {mark}" in f" {inherited}"
    return False


def session(pid: int) -> int | None:
    with suppress(OSError, AttributeError):  # Windows has no sessions.
        return os.getsid(pid)
    return None
