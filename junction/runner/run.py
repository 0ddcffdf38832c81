"""A run from its first event to its last, and on from wherever it stopped."""

import asyncio
import os
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from typing import TYPE_CHECKING

from junction import git, scratch
from junction.errors import JunctionError
from junction.failover.candidates import Candidates
from junction.failover.health import HealthTracker
from junction.git.changes import Baselines
from junction.hub.connection import HubConnection
from junction.journal import places
from junction.journal.database import Event, Journal, JournalError
from junction.journal.disk_space import HeldBackSpace
from junction.journal.history import History
from junction.journal.results import Result, failed
from junction.journal.runs import Runs, StoredRun
from junction.process import clock
from junction.process.family import Family
from junction.process.signals import on_stop
from junction.runner import needs, scheduler
from junction.runner.budget import Budgets
from junction.runner.request import Request
from junction.runner.safeguards import death
from junction.runner.scope import Run, Scope, settled

if TYPE_CHECKING:
    from junction.drills.script import Script

Listener = Callable[[Event], None]


def start(request: Request, listener: Listener, *, again: bool = False, stage: "Script | None" = None) -> History:
    """Run a recipe to its end, whatever that is."""
    needs.check(request)
    archive = Runs(request.workspace)
    death.tidy_all(archive)
    places.shield_stored_runs(request.workspace)
    stored, lock = archive.begin(request.recipe.path, request.inputs, again=again)
    with lock:
        return clock.run(Runner(request, stored, lock, History(), listener, stage).conduct())


def resume(request: Request, stored: StoredRun, lock: ExitStack, history: History, listener: Listener) -> History:
    return clock.run(Runner(request, stored, lock, history, listener, None).conduct())


async def run_for_another(request: Request, listener: Listener, *, in_a_clone: bool) -> tuple[StoredRun, History]:
    """A worker's task. Cancelling this stops it. It never parks, since its runner gives it to another."""
    stored, lock = Runs(request.workspace).begin(request.recipe.path, {}, again=True)
    with lock:
        conductor = Runner(request, stored, lock, History(), listener, None, in_a_clone=in_a_clone)
        conducting = asyncio.create_task(conductor.conduct(on_its_own=False))
        try:
            return stored, await asyncio.shield(conducting)
        finally:
            conductor.stop(Result("cancelled"))
            await asyncio.wait([conducting])


class Runner:
    def __init__(
        self,
        request: Request,
        stored: StoredRun,
        lock: ExitStack,
        history: History,
        listener: Listener,
        stage: "Script | None",
        *,
        in_a_clone: bool = False,
    ) -> None:
        self._request, self._stored = request, stored
        tracker = HealthTracker(request.settings, self._warn)
        request.teach(tracker.secrets.redactor)
        journal = Journal(stored.folder, tracker.secrets.redactor)
        journal.listeners += [history.apply, listener]
        journal.on_restored = lambda: lock.enter_context(stored.lock())
        snapshots = None
        if needs.takes_snapshots(request) and not in_a_clone:
            from junction.runner.safeguards.snapshots import Snapshots

            snapshots = Snapshots(stored, self._warn)
        self._run = Run(
            stored=stored,
            recipe=request.recipe,
            journal=journal,
            history=history,
            staff=Candidates(tracker),
            post=HubConnection(request.settings.hub, f"{request.recipe.name} {stored.id}", self.stop),
            environment=dict(os.environ),
            baselines=Baselines(),
            snapshots=snapshots,
            stage=stage,
        )
        self._stopped_by: Result | Exception | None = None

    async def conduct(self, *, on_its_own: bool = True) -> History:
        run, stored, family = self._run, self._stored, Family()
        scratch.sweep()
        with (
            closing(run.journal),
            death.guarded(stored, family),
            closing(HeldBackSpace(stored.folder, self._stop_for_room)) as reserve,
        ):
            run.journal.make_room = reserve.use
            own = {"run": run.id, "pid": os.getpid(), "family": family.mark, **self._request.loaded_config()}
            is_resumed = bool(run.history.start)
            has_moved = is_resumed and await self._take_over()
            self._work = asyncio.create_task(settled(self._perform()))
            if on_its_own:
                on_stop(self._stop_on_signal)
            if is_resumed:
                run.journal.emit("run_resumed", **own)
                if has_moved:
                    self._warn("the workspace's branch or HEAD has moved since the run parked")
            else:
                run.journal.emit("run_started", **own, **self._request.saved())
            await asyncio.wait([self._work])
            await run.post.close()
            result = self._outcome()
            if result.status == "parked" and not on_its_own:
                result = failed(result.error or "")
            is_in_order = await self._take_last_snapshot()
            is_in_order &= await self._finish(result)
        if is_in_order:
            stored.heartbeat.unlink(missing_ok=True)
            if run.snapshots:
                run.snapshots.shrink(may_resume=result.status not in ("succeeded", "cancelled"))
        return run.history

    async def _take_over(self) -> bool:
        """From the runner before. Returns whether HEAD has moved since that parked."""
        self._stored.cancel_request.unlink(missing_ok=True)
        places.shield_stored_runs(self._run.workspace)
        parked_at = self._run.history.end.get("position")
        return bool(parked_at) and parked_at != await git.position(self._run.workspace)

    async def _perform(self) -> Result:
        run = self._run
        await run.staff.unlist(self._stored)
        for remark in run.staff.overridden_sign_ins() if run.recipe.needs_agents and not run.stage else ():
            self._warn(remark)
        if run.snapshots:
            await run.snapshots.resume()
        await run.staff.fetch_secrets_again(run.history.agents)
        scope = Scope(run, run.workspace, {}, {}, Budgets.of_the_system())
        result = await scheduler.run_recipe(run.recipe, self._request.inputs, scope)
        return failed(reached) if result.status == "parked" and (reached := run.history.limit_reached) else result

    async def _take_last_snapshot(self) -> bool:
        """False if it has to be made up for, as after a kill."""
        try:
            if self._run.snapshots:
                await self._run.snapshots.close()
        except JunctionError as error:
            with suppress(JournalError):
                self._warn(f"{error}; the next `resume`, `diff` or `undo` makes up for that")
            return False
        return True

    async def _finish(self, result: Result) -> bool:
        """False if the journal could not take it."""
        run = self._run
        position = await git.position(run.workspace) if result.status == "parked" else None
        # Listed first, so that a kill in between leaves `tick` a run that it checks and passes over.
        if result.status == "parked" and run.history.agents_awaited:
            await run.staff.list_parked(self._stored, run.history.agents_awaited, position)
        with suppress(JournalError):
            run.journal.emit(
                "run_finished",
                status=result.status,
                output=result.output,
                error=result.error,
                position=position,
                is_final=result.is_final,
            )
            return True
        return False

    def _outcome(self) -> Result:
        cause: Result | BaseException | None = self._stopped_by
        if not self._work.cancelled():
            cause = self._work.exception() or self._work.result()
        while isinstance(cause, BaseExceptionGroup):
            cause = cause.exceptions[0]
        if isinstance(cause, JunctionError | OSError):
            return failed(str(cause))
        if isinstance(cause, BaseException):
            raise cause
        assert cause is not None
        return cause

    def _stop_on_signal(self, name: str) -> None:
        cancelled = self._stored.cancel_request.exists()
        self.stop(Result("cancelled") if cancelled else Result("interrupted", error=f"stopped by {name}"))

    def _stop_for_room(self) -> None:
        self.stop(JunctionError(f"the disk of {self._stored.folder} is full. What has finished is recorded; make room"))

    def stop(self, cause: Result | Exception) -> None:
        if self._stopped_by is None:
            self._stopped_by = cause
            self._work.cancel()

    def _warn(self, text: str) -> None:
        self._run.journal.emit("warning", text=text)
