"""A `peer` agent: whoever is on the lasting hub in a role. The runner holds the seat for it."""

import asyncio
from contextlib import suppress
from typing import NamedTuple

from junction import durations, process
from junction.agents.driver import AgentError, Assignment, Driver, Seat
from junction.agents.events import AwaitingPeer, Emit, Heard
from junction.agents.peers.task import PeerTask
from junction.agents.peers.worker_task import IDLE, RESTING, WorkerBusy, WorkerTask
from junction.config.settings import Agent
from junction.errors import JunctionError
from junction.hub.connection import WAIT_SECONDS, HubConnection
from junction.process import clock

_NEWCOMER_SECONDS = 1.0
"""While every peer is busy with another task, how often to look for a new one."""


class _Peer(NamedTuple):
    alias: str
    is_a_worker: bool


class Peers(Driver):
    def __init__(self, assignment: Assignment, emit: Emit) -> None:
        super().__init__(assignment, emit)
        self._steering: asyncio.Queue[str] = asyncio.Queue()
        """It waits here until a peer has the task."""

    async def work(self) -> str:
        seat = self.assignment.seat
        if seat is None or not seat.hub.is_lasting:
            raise process.StartError(
                "a peer can be reached only on a lasting hub; set hub.url, and run `junction serve`"
            )
        with self.reading_the_inbox(self._steering.put):
            while True:
                with suppress(WorkerBusy):
                    return await self._ask_a_peer(seat)

    async def _ask_a_peer(self, seat: Seat) -> str:
        self.emit(AwaitingPeer())
        peer = await _free_peer(self.assignment.agent, seat.hub)
        self.emit(Heard())
        kind_of_task = WorkerTask if peer.is_a_worker else PeerTask
        task = kind_of_task(self.assignment, seat, peer.alias, self.emit)
        with seat.hub.listening(peer.alias, task.hear):
            try:
                return await task.run(self._steering)
            finally:
                if not task.is_answered:
                    with suppress(JunctionError):
                        await task.send({"type": "cancel", "task_id": task.id})


async def _free_peer(agent: Agent, hub: HubConnection) -> _Peer:
    role = agent.peer_role or ""
    deadline = clock.now() + agent.peer_wait
    while True:
        hub.listener_left.clear()
        peers = await hub.seats.find_peers(role=role, seconds=min(deadline - clock.now(), WAIT_SECONDS))
        alive = peers.keys() - hub.lost
        free = alive
        if any(peers.values()):
            free = alive - await _busy_workers(hub, role)
        for alias, is_a_worker in peers.items():
            if alias in free and not hub.listens_to(alias):
                return _Peer(alias, is_a_worker)
        if alive or (peers and clock.now() < deadline):
            with suppress(TimeoutError):
                async with asyncio.timeout(_NEWCOMER_SECONDS):
                    await hub.listener_left.wait()
        elif clock.now() >= deadline:
            raise AgentError(
                f"no peer with the role {role} joined within {durations.spell(agent.peer_wait)}; "
                f"`junction worker --role {role}` starts one",
                *await _errors_of_resting_workers(hub, role),
            )


async def _busy_workers(hub: HubConnection, role: str) -> set[str]:
    listed = await hub.call("list_peers", role=role)
    return {peer["alias"] for peer in listed if "runner" in peer and peer["context"].get("task") != IDLE}


async def _errors_of_resting_workers(hub: HubConnection, role: str) -> list[str]:
    resting = await hub.call("list_peers", role=RESTING + role)
    return [peer["context"].get("task", "") for peer in resting if "runner" in peer]
