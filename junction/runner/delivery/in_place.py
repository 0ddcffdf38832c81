"""Where a task works."""

from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path

from junction import process
from junction.git.changes import Baseline
from junction.runner import needs
from junction.runner.answers import Rejected
from junction.runner.tasks.prepared import PreparedTask

Check = Callable[[Mapping[str, str | None]], Awaitable[process.Finished]]
"""Runs a task's `verify` with these further variables."""


class Conflict(Rejected):
    outcome = "conflict"


class InPlace:
    """A task that works in the workspace itself."""

    def __init__(self, job: PreparedTask) -> None:
        self._scope, self._task = job.scope, job.task
        self._record = job.scope.run.history.tasks[job.scope.key]
        self.baseline: Baseline | None = None

    @property
    def folder(self) -> Path:
        return self._scope.cwd

    @property
    def variables(self) -> Mapping[str, str | None]:
        """For the agent. None unsets one."""
        return {}

    @property
    def holds_the_work(self) -> bool:
        """False if a worktree that was not merged has been deleted."""
        return self.baseline is not None

    async def find(self) -> None:
        """After a resume, it is the place where the task was left."""
        if start := self._record.start:
            self.baseline = Baseline(self.folder, start["since_ns"], start["commit"])

    async def enter(self) -> None:
        """Before each attempt."""
        run = self._scope.run
        if run.snapshots and needs.task_may_write(self._task, run.staff.tracker.settings):
            await run.snapshots.cover(self._scope.cwd)
        if self.baseline is None:
            await self._begin()

    async def verify(self, run: Check, command: str) -> process.Finished:
        """`command` is what `run` runs, as text."""
        return await run({})

    async def deliver(self) -> None:
        """Raises Conflict, after which the next attempt starts afresh."""

    async def tidy(self) -> None:
        """After a success."""

    async def kept(self) -> Path | None:
        """After a failure: where its work is, if that is not the workspace."""
        return None

    async def _begin(self, **details: str) -> None:
        self.baseline = await self._scope.run.baselines.take(self.folder)
        self._scope.emit("task_started", since_ns=self.baseline.since_ns, commit=self.baseline.commit, **details)
