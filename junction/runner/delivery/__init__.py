"""Where a task works, and how its work gets into the workspace."""

from pathlib import Path
from typing import Protocol

from junction.git.changes import Baseline
from junction.runner.answers import Rejected
from junction.runner.scope import Scope


class Conflict(Rejected):
    outcome = "conflict"

    def __init__(self, reason: str, paths: list[str]) -> None:
        super().__init__(reason)
        self.paths = paths


class Delivery(Protocol):
    baseline: Baseline | None
    """What the folder held when the task began. None until then."""

    @property
    def folder(self) -> Path:
        """Where the agent works."""

    @property
    def inner_scope(self) -> Scope:
        """For the agent, and for the check of its work."""

    @property
    def holds_the_work(self) -> bool:
        """False if a worktree that was not merged has been deleted."""

    async def recover(self) -> None:
        """Find the place where the task was left before a resume, if there is one."""

    async def begin(self) -> None:
        """Before each attempt."""

    async def originals(self, paths: list[str]) -> dict[str, bytes]:
        """What files in its folder held when the task began, as far as that is known. A new one held nothing."""

    async def deliver(self) -> None:
        """Once the answer is accepted. It raises Conflict, after which the next attempt starts afresh."""

    async def close(self, *, succeeded: bool) -> Path | None:
        """Returns where work that was not delivered is kept."""
