"""The agents as one run sees them: who could take a task, who rests, and who has room."""

import asyncio
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import suppress
from typing import TypeVar

from junction.agents.secrets import SecretError
from junction.config.settings import Agent
from junction.failover.health import HealthTracker, health_of, set_health
from junction.failover.policy import Decision, Failure, Health, Rest
from junction.failover.state import State, StateError
from junction.journal.runs import StoredRun

T = TypeVar("T")


class Candidates:
    def __init__(self, tracker: HealthTracker) -> None:
        self.tracker = tracker
        self.began = time.time()
        self.room = {
            agent.name: asyncio.Semaphore(agent.max_parallel or sys.maxsize) for agent in tracker.settings.agents
        }
        self._probing: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._probed: dict[str, Failure | None] = {}

    def candidates(self, names: tuple[str, ...], role: str | None, access: str | None) -> list[Agent]:
        """In the order in which they are preferred."""
        settings = self.tracker.settings
        if names:
            return [agent for name in dict.fromkeys(names) if (agent := settings.agent(name)) and agent.may(access)]
        able = [agent for agent in settings.agents if agent.takes(role) and agent.may(access)]
        active = able and self._read().active
        return sorted(able, key=lambda agent: agent is not active)

    def rests(self, agents: Iterable[Agent]) -> dict[str, Rest]:
        state, now = self._read(), time.time()
        return {
            agent.name: rest
            for agent in agents
            if (rest := health_of(state, agent).rest(now))
            # What an earlier probe found is for this run's own probe to confirm.
            and not (rest.source == "probe" and agent.probes and agent.name not in self._probed)
        }

    async def probe(self, agent: Agent) -> tuple[Failure, Decision] | None:
        """Run an agent's declared probes, unless they have passed in this run. None if all is well."""
        async with self._probing[agent.name]:
            if not agent.probes or (agent.name in self._probed and self._probed[agent.name] is None):
                return None
            if (failure := self._probed.get(agent.name)) and self.rests([agent]):
                return failure, Decision(True, health_of(self._read(), agent))  # Another task has just found out.
            began = time.time()
            result = await self.tracker.probe(agent, agent.probes)
            self._probed[agent.name] = result.failure

            def record(state: State) -> None:
                state.set_probe(agent.name, result.record)
                if not result.failure:
                    self.tracker.record_success(state, agent, proof="probe", began=began)

            await self._edit(record)
            if result.failure:
                return result.failure, await self.failed(agent, result.failure, began, "probe")
            return None

    async def failed(self, agent: Agent, failure: Failure, began: float, source: str = "task") -> Decision:
        holds = await self.tracker.gate_holds(self._read(), agent, failure)

        def record(state: State) -> Decision:
            decision = self.tracker.decide(state, agent, failure, gate_holds=holds, source=source, began=began)
            set_health(state, agent, decision.health)
            return decision

        return await self._edit(record)

    async def succeeded(self, agent: Agent, began: float) -> None:
        if health_of(self._read(), agent) != Health():
            await self._edit(lambda state: self.tracker.record_success(state, agent, proof="task", began=began))

    async def list_parked(self, run: StoredRun, agents: set[str], position: str | None) -> None:
        entry = {"agents": sorted(agents), "position": position}
        await self._edit(lambda state: state.parked.update({str(run.address): entry}))
        if self.tracker.state_file.path:
            with suppress(OSError):
                run.awaits_agents.touch()

    async def unlist(self, run: StoredRun) -> None:
        run.awaits_agents.unlink(missing_ok=True)
        if str(run.address) in self._read().parked:
            await self._edit(lambda state: state.parked.pop(str(run.address), None))

    async def fetch_secrets_again(self, names: Container[str]) -> None:
        """Those of the agents that worked before a resume, so that what was redacted then still is."""
        for agent in (agent for agent in self.tracker.settings.agents if agent.name in names):
            with suppress(SecretError):
                await self.tracker.secrets.environment(agent)

    def overridden_sign_ins(self) -> Iterator[str]:
        """Nobody should learn from a bill that their subscription was not used."""
        for agent in self.tracker.settings.agents:
            if agent.cli and (found := self.tracker.secrets.sign_in(agent)).overrides:
                yield f"{agent.name} uses {found.describe()}"

    def _read(self) -> State:
        try:
            return self.tracker.state_file.read()
        except StateError as error:
            self._do_without_the_file(error)
            return self.tracker.state_file.read()

    async def _edit(self, change: Callable[[State], T]) -> T:
        try:
            return await self.tracker.state_file.edit(change)
        except StateError as error:
            self._do_without_the_file(error)
            return await self.tracker.state_file.edit(change)

    def _do_without_the_file(self, error: StateError) -> None:
        """A takeover must not fail because a folder is read-only."""
        self.tracker.warn(f"{error}; this run keeps the agents' health to itself")
        self.tracker.state_file.keep_in_memory()
