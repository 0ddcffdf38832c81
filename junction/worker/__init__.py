"""`junction worker`: a role's tasks from a hub, done with this machine's agents, keys and failover."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import cast

from junction.agents.peers.worker_task import IDLE, RESTING
from junction.config.settings import Settings
from junction.failover.health import HealthTracker
from junction.failover.policy import Rest
from junction.hub.connection import HubConnection
from junction.hub.errors import HubUnreachable, Refusal, TokenRefused
from junction.hub.messages import fields_of
from junction.process.signals import on_stop
from junction.text import clock_time
from junction.worker.task import AssignedTask, Message

_RETRY_SECONDS = 2.0
_GOODBYE_SECONDS = 3.0
_LONGEST_REST_TOLD_SECONDS = 15 * 60


class Worker:
    def __init__(
        self, address: str, role: str, settings: Settings, workspace: Path, say: Callable[[str], None]
    ) -> None:
        self.hub_settings = replace(settings.hub, url=address)
        # Its agents sit on a private hub of this machine's, and never get the team's token.
        own = tuple(agent for agent in settings.agents if not agent.peer_role)
        self.settings = replace(settings, agents=own, hub=replace(settings.hub, url=None))
        self.role = role
        self.workspace = workspace
        self.say = say
        self.draining = asyncio.Event()

    async def serve(self, slots: int) -> None:
        """The first signal lets the tasks under way finish, and a second stops them."""
        staying = [asyncio.create_task(self._stay()) for _ in range(slots)]
        serving = asyncio.gather(*staying)

        def stop(name: str) -> None:
            if self.draining.is_set():
                serving.cancel()
            self.say("finishing the tasks under way; signal again to stop them")
            self.draining.set()

        on_stop(stop)
        try:
            with suppress(asyncio.CancelledError):
                await serving
        finally:
            self.draining.set()
            await asyncio.gather(*staying, return_exceptions=True)

    def shortest_rest(self) -> Rest | None:
        """None if an agent is ready."""
        tracker = HealthTracker(self.settings, self.say)
        state = tracker.state_file.peek()
        rests = [tracker.rest_of(state, agent) for agent in self.settings.agents if agent.takes(self.role)]
        if not all(rests):
            return None
        return min(filter(None, rests), key=lambda rest: rest.until)

    async def _rest(self, rest: Rest) -> str:
        """On the hub in another role, so that a runner that finds no worker can tell a spent quota from a crash."""
        troubles: list[Exception] = []
        hub = HubConnection(self.hub_settings, "", troubles.append, role=RESTING + self.role)
        try:
            await hub.connect()
            self.say(f"all agents here are resting, until {clock_time(rest.until)}: {rest.kind}")
            while not self.draining.is_set() and not troubles:
                current = self.shortest_rest()
                if current is None:
                    break
                # The runner rests all its workers for this long, though another may join.
                seconds = min(current.until - time.time(), _LONGEST_REST_TOLD_SECONDS)
                await hub.call("register", task=f"{current.reason} (resets_in_seconds: {seconds:.0f})")
                await self._pause()
        finally:
            await _leave(hub)
        if troubles:
            return str(troubles[0])
        return ""

    async def _pause(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self.draining.wait(), _RETRY_SECONDS)

    async def _stay(self) -> None:
        """One slot. It has its role only while it could take a task, and joins again after any trouble."""
        trouble = ""
        while not self.draining.is_set():
            before = trouble
            try:
                if rest := self.shortest_rest():
                    trouble = await self._rest(rest)
                else:
                    trouble = await _Slot(self).attend()
            except TokenRefused:
                raise
            except (HubUnreachable, Refusal) as error:
                trouble = str(error)
            if trouble and trouble != before:
                self.say(f"{trouble}; trying again")
            if trouble:
                await self._pause()


class _Slot:
    """One peer on the hub, which does one task at a time."""

    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._mail: asyncio.Queue[tuple[str, Message] | Exception | None] = asyncio.Queue()
        """None only says: look whether to stay."""
        self._hub = HubConnection(worker.hub_settings, IDLE, self._mail.put_nowait, role=worker.role)
        self._hub.on_other_mail = lambda sender, text: self._mail.put_nowait((sender, fields_of(text)))
        self._pieces: dict[str, list[Message]] = {}
        """By runner."""
        self._current: tuple[str, AssignedTask] | None = None
        self._last_taken: str | None = None
        self._doing: set[asyncio.Task[None]] = set()

    async def attend(self) -> str:
        """Returns why it has left, if that was a trouble."""
        draining = asyncio.create_task(self._worker.draining.wait())
        draining.add_done_callback(lambda _: self._mail.put_nowait(None))
        try:
            await self._hub.connect()
            self._worker.say(f"{self._hub.alias} is on the hub as a {self._worker.role}")
            while self._doing or self._wants_work():
                mail = await self._mail.get()
                if isinstance(mail, TokenRefused):
                    raise mail
                if isinstance(mail, Exception):
                    return str(mail)
                if mail:
                    await self._read(*mail)
            return ""
        finally:
            draining.cancel()
            for task in self._doing:
                task.cancel()
            await asyncio.gather(*self._doing, return_exceptions=True)
            await _leave(self._hub)

    def _wants_work(self) -> bool:
        return not self._worker.draining.is_set() and not self._worker.shortest_rest()

    async def _read(self, sender: str, message: Message) -> None:
        match message:
            case {"type": "cancel", "task_id": task_id}:
                self._pieces.pop(sender, None)
                if task := self._task_of(sender, task_id):
                    task.working.cancel()
            case {"type": "steer", "task_id": task_id, "text": str(text)}:
                if task := self._task_of(sender, task_id):
                    task.steer(text)
            case {"type": "task_assignment", "task_id": task_id} if task_id == self._last_taken:
                pass  # It was sent again after a stall.
            case {"type": "files"} if await self._holds_the_token(sender):
                self._pieces.setdefault(sender, []).append(message)
            case {"type": "task_assignment", "task_id": task_id} if await self._holds_the_token(sender):
                await self._take(sender, message)

    def _task_of(self, runner: str, task_id: object) -> AssignedTask | None:
        if self._current is None:
            return None
        its_runner, task = self._current
        if (its_runner, task.id) != (runner, task_id):
            return None
        return task

    async def _take(self, runner: str, assignment: Message) -> None:
        task_id = assignment["task_id"]
        pieces = self._pieces.pop(runner, [])
        if self._current or not self._wants_work():
            with suppress(Refusal):
                await self._send(runner, {"type": "response", "task_id": task_id, "busy": True})
            return
        self._last_taken = task_id
        task = AssignedTask(assignment, pieces, self._worker.role, self._worker.settings, self._worker.workspace)
        self._current = runner, task
        doing = asyncio.create_task(self._do(runner, task))
        self._doing.add(doing)
        doing.add_done_callback(self._done)

    async def _holds_the_token(self, sender: str) -> bool:
        # Only the token opens a peer that owns itself.
        runners = await self._hub.call("list_peers", role="runner")
        if any(peer["alias"] == sender == peer.get("runner") for peer in runners):
            return True
        self._worker.say(f"a task from {sender} is refused, because it is not a runner with the hub's token")
        return False

    async def _do(self, runner: str, task: AssignedTask) -> None:
        self._worker.say(f"{self._hub.alias} takes task {task.id}")
        send = partial(self._send, runner)
        trouble = None
        try:
            await self._hub.call("register", task=f"task {task.id} of {runner}")
            await task.report(send)
        except Refusal as refusal:
            trouble = refusal
        finally:
            task.working.cancel()
            await asyncio.wait([task.working])
        self._worker.say(f"{self._hub.alias} has ended task {task.id}: {trouble or task.outcome}")
        # Before the response, upon which the runner looks for a free worker.
        self._current = None
        await self._hub.call("register", task=IDLE)
        with suppress(Refusal):  # The runner may have gone.
            await task.respond(send, trouble)

    def _done(self, doing: asyncio.Task[None]) -> None:
        self._doing.discard(doing)
        error = None
        if not doing.cancelled():
            error = cast(Exception | None, doing.exception())
        self._mail.put_nowait(error)

    async def _send(self, runner: str, message: Message) -> None:
        await self._hub.call("send_message", target_alias=runner, message=message)


async def _leave(hub: HubConnection) -> None:
    with suppress(TimeoutError):
        await asyncio.wait_for(hub.close(), _GOODBYE_SECONDS)
