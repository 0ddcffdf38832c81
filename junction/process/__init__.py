"""Starting, feeding, reading and ending a process tree."""

from junction.process.child import Child
from junction.process.running import (
    Finished,
    StartError,
    describe_exit,
    environment,
    execute,
    run,
    start,
    uninterrupted,
)
from junction.process.streams import Capture, Lines, Tail, TooMuchOutput
from junction.process.tree import adopt_orphans, end_family, wait_until_collected

__all__ = [
    "Capture",
    "Child",
    "Finished",
    "Lines",
    "StartError",
    "Tail",
    "TooMuchOutput",
    "adopt_orphans",
    "describe_exit",
    "end_family",
    "environment",
    "execute",
    "run",
    "start",
    "uninterrupted",
    "wait_until_collected",
]
