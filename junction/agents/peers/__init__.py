"""A `peer` agent: whoever is on the lasting hub in a role. The runner holds the seat for it."""

import asyncio
from contextlib import suppress

from junction import durations, process
from junction.agents.driver import AgentError, Assignment, Report, Seat
from junction.agents.peers.task import PeerTask
from junction.agents.peers.worker_task import IDLE, RESTING, WorkerBusy, WorkerTask
from junction.config.settings import Agent
from junction.errors import JunctionError
from junction.hub.connection import WAIT_SECONDS, HubConnection
from junction.process import clock

_NEWCOMER_SECONDS = 1.0
"""While every peer is busy with another task, how often to look for a new one."""


async def work(assignment: Assignment, report: Report) -> str:
    seat = assignment.seat
    if seat is None or not seat.post.is_lasting:
        raise process.StartError("a peer can be reached only on a lasting hub; set hub.url, and run `junction serve`")
    while True:
        with suppress(WorkerBusy):
            return await _ask_a_peer(assignment, seat, report)


async def _ask_a_peer(assignment: Assignment, seat: Seat, report: Report) -> str:
    report.heard_at = None
    alias, is_worker = await _free_peer(assignment.agent, seat.post)
    report.heard()
    errand = (WorkerTask if is_worker else PeerTask)(assignment, seat, alias, report)
    with seat.post.listening(alias, errand.hear):
        try:
            return await errand.run()
        finally:
            if not errand.is_answered:
                with suppress(JunctionError):
                    await errand.send({"type": "cancel", "task_id": errand.id})


async def _free_peer(agent: Agent, post: HubConnection) -> tuple[str, bool]:
    role, deadline = agent.peer_role or "", clock.now() + agent.peer_wait
    while True:
        post.listener_left.clear()
        peers = await post.seats.find_peers(role=role, seconds=min(deadline - clock.now(), WAIT_SECONDS))
        alive = peers.keys() - post.lost
        busy = await _busy_workers(post, role) if any(peers.values()) else set()
        if free := [alias for alias in peers if alias in alive and alias not in busy and not post.listens_to(alias)]:
            return free[0], peers[free[0]]
        if alive or (peers and clock.now() < deadline):
            with suppress(TimeoutError):
                async with asyncio.timeout(_NEWCOMER_SECONDS):
                    await post.listener_left.wait()
        elif clock.now() >= deadline:
            resting = await post.call("list_peers", role=RESTING + role)
            raise AgentError(
                f"no peer with the role {role} joined within {durations.spell(agent.peer_wait)}; "
                f"`junction worker --role {role}` starts one",
                *(peer["context"].get("task", "") for peer in resting if "runner" in peer),
            )


async def _busy_workers(post: HubConnection, role: str) -> set[str]:
    listed = await post.call("list_peers", role=role)
    return {peer["alias"] for peer in listed if "runner" in peer and peer["context"].get("task") != IDLE}
