"""A task that works in the workspace itself, or in the tree of a step around it."""

from pathlib import Path

from junction.config.recipe import Task
from junction.git.changes import Baseline
from junction.journal import events
from junction.runner import needs
from junction.runner.scope import Scope


class InPlace:
    def __init__(self, scope: Scope, task: Task) -> None:
        self.baseline: Baseline | None = None
        self._scope = scope
        self._task = task

    @property
    def folder(self) -> Path:
        return self._scope.cwd

    @property
    def inner_scope(self) -> Scope:
        return self._scope

    @property
    def holds_the_work(self) -> bool:
        return self.baseline is not None

    async def recover(self) -> None:
        start = self._scope.history.tasks[self._scope.key].start
        if start:
            self.baseline = Baseline(self.folder, start.since_ns, start.commit)

    async def begin(self) -> None:
        scope = self._scope
        if scope.isolation:
            await scope.isolation.mend()
        await scope.clear_away_spares()
        if scope.snapshots and needs.task_may_write(self._task, scope.settings):
            await scope.snapshots.cover(scope.cwd)
        if self.baseline is None:
            self.baseline = await scope.baselines.take(self.folder)
            scope.record(events.TaskStarted(self.baseline.since_ns, self.baseline.commit))

    async def originals(self, paths: list[str]) -> dict[str, bytes]:
        if self._scope.snapshots is None or not paths:
            return {}
        return await self._scope.snapshots.before_step(self._scope.key, self.folder, paths)

    async def deliver(self) -> None:
        """Its work is there already."""

    async def close(self, *, succeeded: bool) -> Path | None:
        return None
