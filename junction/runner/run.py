"""A run from its first event to its last, and on from wherever it stopped."""

import asyncio
import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace

from junction import files, git, scratch
from junction.agents.records import Record
from junction.errors import JunctionError
from junction.failover.candidates import Candidates
from junction.git.changes import Baselines
from junction.hub.connection import HubConnection
from junction.journal import events, places
from junction.journal.database import Journal, JournalError
from junction.journal.disk_space import HeldBackSpace
from junction.journal.entries import Listener
from junction.journal.history import History
from junction.journal.results import Result, failed
from junction.journal.runs import Runs, StoredRun
from junction.notifications.notifier import Notifier
from junction.process import clock
from junction.process.family import Family
from junction.process.signals import on_stop
from junction.runner import needs, scheduler
from junction.runner.budget import Budgets
from junction.runner.pieces import settled
from junction.runner.request import Request
from junction.runner.safeguards import death
from junction.runner.scope import Scope
from junction.runner.steering import Steering
from junction.runner.waiting import Stopwatch
from junction.runner.world import RealWorld, World
from junction.text import listing


def start(request: Request, listener: Listener, *, again: bool = False, world: World | None = None) -> History:
    """Run a recipe to its end, whatever that is."""
    needs.check(request)
    runs = Runs(request.workspace)
    death.tidy_all(runs)
    places.shield_stored_runs(request.workspace)
    stored, lock = runs.begin(request.recipe.path, request.inputs, again=again)
    with lock:
        return clock.run(Runner(request, stored, lock, History(), listener, world or RealWorld()).run())


def resume(
    request: Request,
    stored: StoredRun,
    lock: ExitStack,
    history: History,
    listener: Listener,
    note: str | None,
    revisions: Sequence[events.Keyed],
) -> History:
    return clock.run(Runner(request, stored, lock, history, listener, RealWorld()).run(note=note, revisions=revisions))


def cancel(request: Request, stored: StoredRun, lock: ExitStack, history: History, listener: Listener) -> None:
    """Walk the recipe to where it had stopped, and cancel it there, so that its `always` steps run."""
    runner = Runner(request, stored, lock, history, listener, RealWorld())
    runner.only_cleans_up = True
    clock.run(runner.run())


async def run_for_another(
    request: Request, listener: Listener, on_record: Callable[[Record], None], *, in_a_clone: bool
) -> tuple[StoredRun, History]:
    """A worker's task. Cancelling this stops it. It never parks, since its runner gives it to another."""
    stored, lock = Runs(request.workspace).begin(request.recipe.path, {}, again=True)
    with lock:
        runner = Runner(request, stored, lock, History(), listener, RealWorld(), in_a_clone=in_a_clone)
        runner.on_record = on_record
        running = asyncio.create_task(runner.run(on_its_own=False))
        try:
            return stored, await asyncio.shield(running)
        finally:
            runner.stop(Result("cancelled"))
            await asyncio.wait([running])


class Runner:
    def __init__(
        self,
        request: Request,
        stored: StoredRun,
        lock: ExitStack,
        history: History,
        listener: Listener,
        world: World,
        *,
        in_a_clone: bool = False,
    ) -> None:
        self._request = request
        self._stored = stored
        self._lock = lock
        self._history = history
        self._world = world
        self._agents = Candidates(request.settings, self._warn)
        request.teach(self._agents.secrets.redactor)
        self._journal = Journal(stored.folder, self._agents.secrets.redactor)
        self._journal.listeners += [history.apply, listener]
        self._journal.on_restored = lambda: lock.enter_context(stored.lock())
        self._hub = HubConnection(request.settings.hub, f"{request.recipe.name} {stored.id}", self.stop)
        self._steering = Steering(stored, self._journal, history)
        self.on_record: Callable[[Record], None] = lambda record: None
        self.only_cleans_up = False
        self._snapshots = None
        if needs.takes_snapshots(request) and not in_a_clone:
            from junction.runner.safeguards.snapshots import Snapshots

            self._snapshots = Snapshots(stored, self._warn)
        self._stopped_by: Result | Exception | None = None
        self._running_work: asyncio.Task[Result] | None = None
        self._stopwatch = Stopwatch()

    async def run(
        self, *, on_its_own: bool = True, note: str | None = None, revisions: Sequence[events.Keyed] = ()
    ) -> History:
        """`on_its_own` is false for a worker's task, which leaves the signals to the worker."""
        # First of all, or asyncio's own handler would cancel this task and leave the work running.
        if on_its_own:
            on_stop(self._stop_on_signal)
        family = Family()
        scratch.sweep()
        self._notifier = Notifier(self._request.settings, self._stored.workspace, self._history, self._agents)
        if on_its_own:
            self._notifier.listen_to(self._journal)
        with (
            closing(self._journal),
            death.guarded(self._stored, family, notifies=self._notifier.is_listening),
            closing(HeldBackSpace(self._stored.folder, self._stop_for_room)) as held_back,
        ):
            self._journal.make_room = held_back.use
            has_moved = self._history.has_begun and await self._follow_the_last_runner()
            self._work = asyncio.create_task(settled(self._perform()))
            self._journal.record(self._first_event(family))
            for event, key in revisions:
                self._journal.record(event, key)
            if has_moved:
                self._warn("the workspace's branch or HEAD has moved since the run parked")
            if note:
                self._steering.record(note)
            awake = asyncio.create_task(self._world.stay_awake())
            watching = asyncio.create_task(self._watch_steering())
            await asyncio.wait([self._work])
            watching.cancel()
            await self._hub.close()
            if self._stored.spares.exists():
                await asyncio.to_thread(files.remove_folder, self._stored.spares)
            result = self._outcome()
            if result.status == "parked" and not on_its_own:
                result = failed(result.error or "")
            result = _with_its_branches(result, self._history)
            if result.status in ("succeeded", "cancelled"):
                self._steering.remark_on_what_is_left()
            has_its_snapshot = await self._take_last_snapshot()
            is_recorded = await self._finish(result)
        if has_its_snapshot and is_recorded:
            self._stored.heartbeat.unlink(missing_ok=True)
            if self._snapshots:
                self._snapshots.shrink(may_resume=result.status not in ("succeeded", "cancelled"))
        self._lock.close()  # The command that a notification names must work at once.
        await self._notifier.close()
        awake.cancel()
        await asyncio.wait([awake])
        return self._history

    def stop(self, cause: Result | Exception) -> None:
        if self._stopped_by is None:
            self._stopped_by = cause
            self._cancel_the_work()

    def _cancel_the_work(self) -> None:
        if self._running_work:
            self._running_work.cancel()

    def _first_event(self, family: Family) -> events.Event:
        if self._history.has_begun:
            return self._request.run_resumed(self._stored.id, family.mark)
        return self._request.run_started(self._stored.id, family.mark)

    async def _follow_the_last_runner(self) -> bool:
        """Returns whether HEAD has moved since that runner parked."""
        self._stored.cancel_request.unlink(missing_ok=True)
        places.shield_stored_runs(self._stored.workspace)
        parked_at = self._history.end.position
        return bool(parked_at) and parked_at != await git.position(self._stored.workspace)

    async def _perform(self) -> Result:
        if self._stopped_by:  # Before it had begun.
            raise asyncio.CancelledError
        self._running_work = self._work
        recipe = self._request.recipe
        self._stored.awaits_agents.unlink(missing_ok=True)
        await self._agents.unlist_parked(str(self._stored.address))
        if recipe.needs_agents:
            for warning in self._agents.overridden_sign_ins():
                self._warn(warning)
        await self._notifier.check()
        if self._snapshots:
            await self._snapshots.resume()
        await self._agents.fetch_secrets_again(self._history.agents)
        with self._stopwatch.running():
            result = await scheduler.run_recipe(recipe, self._request.inputs, self._scope())
        if result.status == "parked" and self._history.limit_reached:
            return failed(self._history.limit_reached)
        return result

    async def _watch_steering(self) -> None:
        try:
            await self._steering.watch()
        except (JournalError, OSError) as error:
            self.stop(error)

    def _scope(self) -> Scope:
        return Scope(
            stored=self._stored,
            settings=self._request.settings,
            journal=self._journal,
            history=self._history,
            hub=self._hub,
            agents=self._agents,
            world=self._world,
            steering=self._steering,
            on_record=self.on_record,
            transcripts=self._request.transcripts,
            environment=dict(os.environ),
            handover_template=self._request.recipe.handover_template,
            baselines=Baselines(),
            spares=[],
            snapshots=self._snapshots,
            cwd=self._stored.workspace,
            budgets=Budgets.of_the_system(self._request.wait),
            cancel=self._cancel if self.only_cleans_up else None,
        )

    async def _cancel(self) -> None:
        self.stop(Result("cancelled"))
        await asyncio.Future()

    async def _take_last_snapshot(self) -> bool:
        """False if it has to be made up for, as after a kill."""
        try:
            if self._snapshots:
                await self._snapshots.close()
        except JunctionError as error:
            with suppress(JournalError):
                self._warn(f"{error}; the next `resume`, `diff` or `undo` makes up for that")
            return False
        return True

    async def _finish(self, result: Result) -> bool:
        """False if the journal could not take it."""
        position = None
        if result.status == "parked":
            position = await git.position(self._stored.workspace)
            # Listed first, so that a kill in between leaves `tick` a run that it checks and passes over.
            await self._list_for_tick(position)
        try:
            self._journal.record(
                events.RunFinished(result.status, result.output, result.error, position, result.is_final)
            )
        except JournalError:
            return False
        return True

    async def _list_for_tick(self, position: str | None) -> None:
        awaited = self._history.agents_awaited
        if not awaited:
            return
        await self._agents.list_parked(str(self._stored.address), awaited, position)
        if self._agents.has_a_state_file:
            with suppress(OSError):
                self._stored.awaits_agents.touch()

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
        interrupted = Result("interrupted", error=f"stopped by {name}")
        if self._stored.cancel_request.exists():
            self.stop(Result("cancelled"))
        elif self._stopped_by and name == "SIGINT":
            self._cancel_the_work()  # Its `always` steps are at work, and the user will not wait for them.
        elif self._stopwatch.stands_still and not self._stopwatch.has_ended_the_waiting:
            self._stopwatch.end_the_waiting()
            # The signal may have come between two steps beside the task that waits.
            self._stopwatch.on_work = lambda: self.stop(interrupted)
        else:
            self.stop(interrupted)

    def _stop_for_room(self) -> None:
        self.stop(JunctionError(f"the disk of {self._stored.folder} is full. What has finished is recorded; make room"))

    def _warn(self, text: str) -> None:
        self._journal.record(events.Warning(text))


def _with_its_branches(result: Result, history: History) -> Result:
    """A run that ends before its output, as at a limit, must still say what it has delivered."""
    branches = [task.committed.branch for task in history.tasks.values() if task.committed and task.is_merged]
    if not (branches and result.error and result.output is None):
        return result
    return replace(result, error=f"{result.error}\nDelivered so far: {listing(branches, most=100)}")
