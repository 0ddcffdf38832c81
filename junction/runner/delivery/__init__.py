"""Where a task works, and how its work gets into the workspace."""

from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import Protocol

from junction import process
from junction.git.changes import Baseline
from junction.runner.answers import Rejected

Variables = Mapping[str, str | None]
"""None unsets one."""
Check = Callable[[Variables], Awaitable[process.Finished]]
"""Runs a task's `verify` with these further variables."""


class Conflict(Rejected):
    outcome = "conflict"


class Delivery(Protocol):
    baseline: Baseline | None
    """What the folder held when the task began. None until then."""

    @property
    def folder(self) -> Path:
        """Where the agent works."""

    @property
    def variables(self) -> Variables:
        """For the agent."""

    @property
    def holds_the_work(self) -> bool:
        """False if a worktree that was not merged has been deleted."""

    async def recover(self) -> None:
        """Find the place where the task was left before a resume, if there is one."""

    async def begin(self) -> None:
        """Before each attempt."""

    async def originals(self, paths: list[str]) -> dict[str, bytes]:
        """What files in its folder held when the task began, as far as that is known. A new one held nothing."""

    async def verify(self, check: Check, command: str) -> process.Finished:
        """`command` is what `check` runs, as text."""

    async def deliver(self) -> None:
        """Once the answer is accepted. It raises Conflict, after which the next attempt starts afresh."""

    async def close(self, *, succeeded: bool) -> Path | None:
        """Returns where work that was not delivered is kept."""
