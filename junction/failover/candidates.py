"""The agents as one run sees them: who could take a task, who rests, and who has room."""

import asyncio
import sys
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Container, Iterable, Iterator
from contextlib import asynccontextmanager
from typing import TypeVar

from junction.config.settings import Agent, Settings
from junction.failover.health import HealthTracker
from junction.failover.policy import Decision, Failure, Health, HeldBack, Rest
from junction.failover.state import State, StateError

T = TypeVar("T")


class Candidates:
    def __init__(self, settings: Settings, warn: Callable[[str], None]) -> None:
        self._settings = settings
        self._tracker = HealthTracker(settings, warn)
        self.secrets = self._tracker.secrets
        self.began = time.time()
        self.accounts = self._tracker.accounts
        self._room = {agent.name: asyncio.Semaphore(agent.max_parallel or sys.maxsize) for agent in settings.agents}
        """By name, for each agent's `max_parallel`."""
        self._probing: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._probed: dict[str, Failure | None] = {}

    @property
    def has_a_state_file(self) -> bool:
        return self._tracker.state_file.path is not None

    def leave_the_state_file_alone(self) -> None:
        """From now on, what is learnt stays in memory."""
        self._tracker.state_file.keep_in_memory()

    def able(self, names: tuple[str, ...], role: str | None, access: str | None) -> list[Agent]:
        """Those that could take such a task, in the order in which they are preferred."""
        if names:
            named = map(self._settings.agent, dict.fromkeys(names))
            return [agent for agent in named if agent and agent.may(access)]
        able = [agent for agent in self._settings.agents if agent.takes(role) and agent.may(access)]
        if not able:
            return []
        active = self._read().active
        return sorted(able, key=lambda agent: agent is not active)

    def rests(self, agents: Iterable[Agent]) -> dict[str, Rest]:
        state = self._read()
        rests = {}
        for agent in agents:
            rest = self._tracker.rest_of(state, agent)
            if rest is None:
                continue
            # What an earlier probe found is for this run's own probe to confirm.
            is_unconfirmed = rest.source == "probe" and agent.probes and agent.name not in self._probed
            # And whether the copy of an account's rest still holds can be told only once its key is fetched.
            may_be_stale = rest == state.copied_rest(agent.name) and self.secrets.known_environment(agent) is None
            if not (is_unconfirmed or may_be_stale):
                rests[agent.name] = rest
        return rests

    def nearly_empty(self, agents: Iterable[Agent]) -> set[str]:
        return {agent.name for agent in agents if self.accounts.of(agent).is_nearly_empty(agent, time.time())}

    async def identify(self, agent: Agent) -> None:
        await self._tracker.identify(agent)

    @asynccontextmanager
    async def room(self, agent: Agent, on_waiting_for_others: Callable[[], None]) -> AsyncIterator[None]:
        """A place under the agent's `max_parallel`. This run's own tasks get theirs in order."""
        async with self._room[agent.name]:
            with await self.accounts.take_a_place(agent, on_waiting_for_others):
                yield

    async def probe(self, agent: Agent) -> tuple[Failure, Decision] | None:
        """Run an agent's declared probes, unless they have passed in this run. None if all is well."""
        async with self._probing[agent.name]:
            earlier_failure = self._probed.get(agent.name)
            has_passed = agent.name in self._probed and earlier_failure is None
            if has_passed or not agent.probes:
                return None
            if earlier_failure and self.rests([agent]):  # Another task has just found out.
                return earlier_failure, Decision(switch=True, health=self._tracker.health_of(self._read(), agent))
            began = time.time()
            result = await self._tracker.probe(agent, agent.probes)
            self._probed[agent.name] = result.failure

            def record(state: State) -> None:
                state.set_probe(agent.name, result.record)
                if not result.failure:
                    self._tracker.record_success(state, agent, proof="probe", began=began)

            await self._edit(record)
            if result.failure:
                return result.failure, await self.record_failure(agent, result.failure, began, "probe")
            return None

    async def record_failure(self, agent: Agent, failure: Failure, began: float, source: str = "task") -> Decision:
        """Put the agent to rest. The decision says whether to switch to another, or to wait for this one."""
        if isinstance(failure, HeldBack):
            return Decision(switch=True, health=Health(0, self.accounts.held_back(agent)))
        holds = await self._tracker.gate_holds(self._read(), agent, failure)

        def record(state: State) -> Decision:
            decision = self._tracker.decide(state, agent, failure, gate_holds=holds, source=source, began=began)
            self._tracker.record_failure(state, agent, decision.health)
            return decision

        return await self._edit(record)

    async def record_success(self, agent: Agent, began: float) -> None:
        if self._tracker.health_of(self._read(), agent) != Health():
            await self._edit(lambda state: self._tracker.record_success(state, agent, proof="task", began=began))

    async def list_parked(self, address: str, agents: set[str], position: str | None) -> None:
        """So that `tick` restarts the run when one of these agents is back."""
        entry = {"agents": sorted(agents), "position": position}
        await self._edit(lambda state: state.parked.update({address: entry}))

    async def unlist_parked(self, address: str) -> None:
        if address in self._read().parked:
            await self._edit(lambda state: state.parked.pop(address, None))

    async def fetch_secrets_again(self, names: Container[str]) -> None:
        """Those of the agents that worked before a resume, so that what was redacted then still is."""
        for agent in self._settings.agents:
            if agent.name in names:
                await self.identify(agent)

    def overridden_sign_ins(self) -> Iterator[str]:
        """Nobody should learn from a bill that their subscription was not used."""
        for agent in self._settings.agents:
            if agent.cli and not agent.run:
                sign_in = self.secrets.sign_in(agent)
                if sign_in.overrides:
                    yield f"{agent.name} uses {sign_in.describe()}"

    def _read(self) -> State:
        try:
            return self._tracker.state_file.read()
        except StateError as error:
            self._do_without_the_file(error)
            return self._tracker.state_file.read()

    async def _edit(self, change: Callable[[State], T]) -> T:
        try:
            return await self._tracker.state_file.edit(change)
        except StateError as error:
            self._do_without_the_file(error)
            return await self._tracker.state_file.edit(change)

    def _do_without_the_file(self, error: StateError) -> None:
        """A takeover must not fail because a folder is read-only."""
        self._tracker.warn(f"{error}; this run keeps the agents' health to itself")
        self.leave_the_state_file_alone()
