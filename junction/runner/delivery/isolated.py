"""A step with `branch`, or a group with `worktree`: all that it holds works in one tree of its own."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

from junction.config.recipe import Step
from junction.journal import events, keys
from junction.journal.records import TaskRecord
from junction.journal.results import Result, failed
from junction.journal.runs import StoredRun
from junction.journal.work import summary_of_work
from junction.runner import waiting
from junction.runner.delivery import Conflict, trees
from junction.runner.delivery.branched import Branched
from junction.runner.delivery.kept import with_its_place
from junction.runner.delivery.merged import Merged
from junction.runner.pieces import Perform, recall_inner_steps, settled
from junction.runner.safeguards.snapshots import Snapshots, record_death, steps_at_work
from junction.runner.scope import Scope
from junction.text import listing


async def run_isolated(step: Step, scope: Scope, perform: Perform) -> Result:
    return await _IsolatedStep(step, scope, perform).run()


class _IsolatedStep:
    def __init__(self, step: Step, scope: Scope, perform: Perform) -> None:
        self._step = step
        self._scope = scope
        self._perform = perform
        self._tree_scope = replace(scope, key=keys.of_its_tree(scope.key))
        self._delivery = self._new_delivery()

    async def run(self) -> Result:
        result = await settled(self._work_and_deliver())
        if result.status == "parked":
            return result
        kept = await self._delivery.close(succeeded=result.ok)
        if kept:
            result = with_its_place(result, kept, self._scope)
        record = self._scope.history.tasks[self._tree_scope.key]
        if result.ok:
            result = replace(result, changes=record.changes)
        if self._step.branch is None:
            return result
        committed = record.committed if result.ok else None
        work = summary_of_work(self._scope.history, self._scope.key, committed)
        work["left_out"] = self._left_out(record)
        if result.ok and work["attempts"] and not committed:
            self._scope.remark("its agents have changed nothing, so there is no branch")
        return replace(result, branch=committed.branch if committed else None, work=work)

    def _left_out(self, record: TaskRecord) -> str | None:
        """The folder with what was made in the tree and is not in the commit."""
        if record.start is None or record.start.worktree is None:
            return None
        folder = self._scope.stored.kept / Path(record.start.worktree).name
        return str(folder) if folder.is_dir() else None

    def _new_delivery(self) -> Branched | Merged:
        if self._step.branch:
            return Branched(self._tree_scope, self._step.branch)
        return Merged(self._tree_scope, remembers=False)

    async def _work_and_deliver(self) -> Result:
        scope = self._scope
        await self._recover()
        result = scope.history.tasks[self._tree_scope.key].accepted
        if result:
            recall_inner_steps(scope)
        else:
            with waiting.at_work():
                await self._delivery.begin()
            async with self._inside_the_tree() as inner:
                result = await self._perform(inner)
                if inner.snapshots and not result.ok:  # After a success, nobody will ask for the last snapshot.
                    await inner.snapshots.catch_up()
            if not result.ok:
                return result
            self._tree_scope.record(events.Accepted(result))
        scope.steps[self._step.id] = vars(result)  # The commit's message may tell of it.
        try:
            with waiting.at_work(), scope.watching_the_config():
                await self._delivery.deliver()
        except Conflict as conflict:
            return failed(f"its changes conflict with changes made meanwhile, in {listing(conflict.paths)}")
        return result

    async def _recover(self) -> None:
        await trees.remove_unready(self._tree_scope)
        await self._delivery.recover()
        has_had_a_tree = bool(self._scope.history.tasks[self._tree_scope.key].worktrees)
        if has_had_a_tree and not self._delivery.holds_the_work:
            # What its finished steps did is in no tree that could be delivered.
            self._scope.record(events.StartedOver())
            self._delivery = self._new_delivery()

    @asynccontextmanager
    async def _inside_the_tree(self) -> AsyncIterator[Scope]:
        """The tree has snapshots of its own, for handovers and for worktrees within it. `undo` never sees them."""
        inner = self._delivery.inner_scope
        assert inner.isolation is not None
        await inner.isolation.mend()
        stored = StoredRun(inner.isolation.path.resolve(), self._delivery.records)
        if steps_at_work(stored):
            await record_death(stored, time.time_ns(), was_seen=True)
        snapshots = Snapshots(stored, self._scope.warn, is_lazy=True, written=self._delivery.written)
        await snapshots.resume()
        try:
            yield replace(inner, key=self._scope.key, snapshots=snapshots)
        finally:
            snapshots.drop()
