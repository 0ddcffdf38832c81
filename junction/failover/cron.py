"""The cron commands. Each is one bounded pass, which probes without the lock and then decides under it."""

import asyncio
import time
from itertools import takewhile
from typing import Any

from junction.config.settings import Agent
from junction.failover import policy
from junction.failover.health import HealthTracker, health_of, set_health
from junction.failover.policy import Decision, Failure, Health
from junction.failover.probes import ProbeResult, is_free, stack_of
from junction.failover.state import State, StateError, now_text


class Pass:
    def __init__(self, tracker: HealthTracker) -> None:
        self._tracker = tracker
        self._agents = tracker.settings.agents
        self._began = time.time()
        self._before = tracker.state_file.read()
        self._results: dict[str, ProbeResult] = {}

    async def tick(self) -> dict[str, Any]:
        active, switches, standby = self._before.active, False, None
        self._results[active.name] = await self._tracker.probe(active, stack_of(active))
        if failure := self._trouble(self._before, active):
            holds = await self._tracker.gate_holds(self._before, active, failure)
            if switches := self._decide(self._before, active, failure, gate_holds=holds).switch:
                standby = await self._first_healthy([agent for agent in self._agents if agent is not active])

        outcome: dict[str, Any] = {}
        with self._tracker.state_file.editing() as state:
            is_stale = state.revision != self._before.revision
            self._record(state)
            if state.data["active"] != state.active.name:
                self._switch(state, state.active, "config", f"{state.data['active']} is no longer in the config")
            if is_stale or failure is None:
                pass
            elif not switches:
                outcome = {"held": True}
            elif standby is None:
                state.data["telemetry"]["last_collapse"] = now_text()
                outcome = {"collapse": True}
            else:
                self._switch(state, standby, failure.kind, failure.reason)
                outcome = {"switched_to": standby.name}
        await self._announce(state)
        statuses = {agent.name: state.data["agents"][agent.name]["status"] for agent in self._agents}
        is_up = statuses[state.active.name] == "online" if is_stale else failure is None
        return {"active": state.active.name, "active_ok": is_up, "agents": statuses, **outcome}

    async def failback(self) -> Agent | None:
        active = self._before.active
        better = [agent for agent in self._agents if agent.priority < active.priority]
        if not better or self._before.data.get("pinned") == active.name:
            return None
        best = await self._first_healthy(better)
        with self._tracker.state_file.editing() as state:
            self._record(state)
            if state.revision != self._before.revision:
                best = None
            elif best:
                self._switch(state, best, "failback", f"{best.name} is healthy again")
        await self._announce(state)
        return best

    async def switch(self, agent: Agent, reason: str, *, pin: bool) -> None:
        with self._tracker.state_file.editing() as state:
            self._switch(state, agent, "manual", self._tracker.secrets.redactor.text(reason), pin=pin)
            set_health(state, agent, Health())
        await self._announce(state)

    async def status(self) -> dict[str, Any]:
        """Only good news is recorded: a person who looks three times has not seen three failures."""
        results = await asyncio.gather(*(self._tracker.probe(agent, stack_of(agent)) for agent in self._agents))
        found = dict(zip((agent.name for agent in self._agents), results, strict=True))
        state = self._tracker.state_file.read()
        for agent in self._agents:
            if found[agent.name].failure is None and health_of(state, agent).last_rest:
                self._results[agent.name] = found[agent.name]
        if self._results:
            try:
                with self._tracker.state_file.editing() as state:
                    self._record(state)
            except StateError as error:
                self._tracker.warn(str(error))
        self._results = found
        return {"active": state.active.name, "agents": {agent.name: self._row(state, agent) for agent in self._agents}}

    async def _first_healthy(self, candidates: list[Agent]) -> Agent | None:
        """Free probes run for all at once. Those that may cost tokens run in order, until one passes."""

        async def probe_free(agent: Agent) -> int:
            if free := tuple(takewhile(is_free, stack_of(agent))):
                result = await self._tracker.probe(agent, free)
                # A failure is no verdict while there are fallbacks left to try.
                if result.failure is None or len(free) == len(stack_of(agent)):
                    self._results[agent.name] = result
            return len(free)

        probing = [asyncio.create_task(probe_free(agent)) for agent in candidates]
        try:
            for agent, free in zip(candidates, probing, strict=True):
                rest_of_stack = stack_of(agent)[await free :]
                if agent.name not in self._results:
                    self._results[agent.name] = await self._tracker.probe(agent, rest_of_stack)
                if self._trouble(self._tracker.state_file.read(), agent) is None:
                    return agent
        finally:
            for task in probing:
                task.cancel()
        return None

    def _trouble(self, state: State, agent: Agent) -> Failure | None:
        """Why a probed agent is down. It may pass its probe and still be resting."""
        result, now = self._results[agent.name], time.time()
        health = policy.recovered(health_of(state, agent), proof=_proof(result), began=self._began, now=now)
        rest = health.rest(now)
        return result.failure or (Failure(rest.kind, rest.reason) if rest else None)

    def _record(self, state: State) -> None:
        for agent in self._agents:
            if result := self._results.get(agent.name):
                state.set_probe(agent.name, result.record)
                if failure := self._trouble(state, agent):
                    set_health(state, agent, self._decide(state, agent, failure, gate_holds=False).health)
                else:
                    self._tracker.record_success(state, agent, proof=_proof(result), began=self._began)

    def _decide(self, state: State, agent: Agent, failure: Failure, *, gate_holds: bool) -> Decision:
        return self._tracker.decide(state, agent, failure, gate_holds=gate_holds, source="probe", began=self._began)

    def _row(self, state: State, agent: Agent) -> dict[str, Any]:
        trouble, rest = self._trouble(state, agent), health_of(state, agent).rest(time.time())
        return {
            "status": "offline" if trouble else "online",
            "kind": trouble and trouble.kind,
            "reason": trouble and trouble.reason,
            "rests_until": rest.until if trouble and rest else None,
            "probe": self._results[agent.name].record,
        }

    def _switch(self, state: State, agent: Agent, kind: str, reason: str, *, pin: bool = False) -> None:
        state.switch(agent, kind=kind, reason=reason, announce=self._tracker.settings.on_switch is not None, pin=pin)

    async def _announce(self, state: State) -> None:
        if state.data.get("unannounced"):
            from junction.failover.on_switch import announce_switches

            await announce_switches(self._tracker)


def _proof(result: ProbeResult) -> str:
    return "task" if result.method == "request" else "probe"
