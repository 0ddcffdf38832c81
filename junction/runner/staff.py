"""The agents as one run sees them: who could take a task, who rests, and who has room."""

import asyncio
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TypeVar

from junction.config.settings import Agent
from junction.failover.policy import Decision, Failure, Health, Rest
from junction.failover.roster import Roster
from junction.failover.state import State, StateError
from junction.runner.archive import StoredRun

T = TypeVar("T")


class Staff:
    def __init__(self, roster: Roster) -> None:
        self.roster = roster
        self.began = time.time()
        self.room = {
            agent.name: asyncio.Semaphore(agent.max_parallel or sys.maxsize) for agent in roster.settings.agents
        }
        self._probing: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._probed: dict[str, Failure | None] = {}

    def candidates(self, names: tuple[str, ...], role: str | None) -> list[Agent]:
        """In the order in which they are preferred."""
        settings = self.roster.settings
        if names:
            return [agent for name in dict.fromkeys(names) if (agent := settings.agent(name))]
        able = [agent for agent in settings.agents if agent.takes(role)]
        active = able and self._read().active
        return sorted(able, key=lambda agent: agent is not active)

    def rests(self, agents: Iterable[Agent]) -> dict[str, Rest]:
        state, now = self._read(), time.time()
        return {
            agent.name: rest
            for agent in agents
            if (rest := state.health(agent.name).rest(now))
            # What an earlier probe found is for this run's own probe to confirm.
            and not (rest.source == "probe" and agent.probes and agent.name not in self._probed)
        }

    async def probe(self, agent: Agent) -> tuple[Failure, Decision] | None:
        """Run an agent's declared probes, unless they have passed in this run. None if all is well."""
        async with self._probing[agent.name]:
            if not agent.probes or (agent.name in self._probed and self._probed[agent.name] is None):
                return None
            if (failure := self._probed.get(agent.name)) and self.rests([agent]):
                return failure, Decision(True, self._read().health(agent.name))  # Another task has just found out.
            began = time.time()
            result = await self.roster.probe(agent, agent.probes)
            self._probed[agent.name] = result.failure

            def record(state: State) -> None:
                state.set_probe(agent.name, result.record)
                if not result.failure:
                    self.roster.record_success(state, agent, proof="probe", began=began)

            self._edit(record)
            if result.failure:
                return result.failure, await self.failed(agent, result.failure, began, "probe")
            return None

    async def failed(self, agent: Agent, failure: Failure, began: float, source: str = "task") -> Decision:
        holds = await self.roster.gate_holds(self._read(), agent, failure)

        def record(state: State) -> Decision:
            decision = self.roster.decide(state, agent, failure, gate_holds=holds, source=source, began=began)
            state.set_health(agent.name, decision.health)
            return decision

        return self._edit(record)

    def succeeded(self, agent: Agent, began: float) -> None:
        if self._read().health(agent.name) != Health():
            self._edit(lambda state: self.roster.record_success(state, agent, proof="task", began=began))

    def list_parked(self, run: StoredRun, agents: set[str], position: str | None) -> None:
        entry = {"agents": sorted(agents), "position": position}
        self._edit(lambda state: state.parked.update({str(run.address): entry}))
        if self.roster.state_file.path:
            with suppress(OSError):
                run.awaits_agents.touch()

    def unlist(self, run: StoredRun) -> None:
        run.awaits_agents.unlink(missing_ok=True)
        if str(run.address) in self._read().parked:
            self._edit(lambda state: state.parked.pop(str(run.address), None))

    def _read(self) -> State:
        return self._despite_the_file(self.roster.state_file.read)

    def _edit(self, change: Callable[[State], T]) -> T:
        def edit() -> T:
            with self.roster.state_file.editing() as state:
                return change(state)

        return self._despite_the_file(edit)

    def _despite_the_file(self, use: Callable[[], T]) -> T:
        # A takeover must not fail because a folder is read-only.
        try:
            return use()
        except StateError as error:
            self.roster.warn(f"{error}; this run keeps the agents' health to itself")
            self.roster.state_file.keep_in_memory()
            return use()
