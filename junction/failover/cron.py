"""The cron commands. Each is one bounded pass, which probes without the lock and then decides under it."""

import asyncio
import time
from itertools import takewhile
from typing import Any

from junction.config.settings import Agent, Probe
from junction.failover import policy
from junction.failover.health import HealthTracker
from junction.failover.policy import Decision, Failure, HeldBack
from junction.failover.probes import ProbeResult, is_free, stack_of
from junction.failover.state import State, StateError, now_text


class Pass:
    """One run of `tick`, `failback`, `switch` or `status`."""

    def __init__(self, tracker: HealthTracker) -> None:
        self._tracker = tracker
        self._agents = tracker.settings.agents
        self._began = time.time()
        self._before = tracker.state_file.read()
        self._results: dict[str, ProbeResult] = {}

    async def tick(self) -> dict[str, Any]:
        """Probe the active agent, and switch to a standby if it is down. Returns the summary that `tick` prints."""
        active = self._before.active
        self._results[active.name] = await self._tracker.probe(active, stack_of(active))
        failure = self._trouble(self._before, active)
        must_switch = failure is not None and await self._must_switch(active, failure)
        standby = None
        if must_switch:
            standby = await self._first_healthy([agent for agent in self._agents if agent is not active])

        outcome: dict[str, Any] = {}
        with self._tracker.state_file.editing() as state:
            is_stale = self._is_stale(state)
            self._record(state)
            if state.data["active"] != state.active.name:
                self._switch(state, state.active, "config", f"{state.data['active']} is no longer in the config")
            if failure and not is_stale:
                outcome = self._hold_or_switch(state, failure, standby, must_switch=must_switch)
        await self._announce(state)

        statuses = {agent.name: state.data["agents"][agent.name]["status"] for agent in self._agents}
        is_up = failure is None
        if is_stale:
            is_up = statuses[state.active.name] == "online"
        return {"active": state.active.name, "active_ok": is_up, "agents": statuses, **outcome}

    async def failback(self) -> Agent | None:
        """Return to the best healthy agent that is preferred to the active one. Returns that agent, if there is one."""
        active = self._before.active
        better = [agent for agent in self._agents if agent.priority < active.priority]
        if not better or self._before.data.get("pinned") == active.name:
            return None
        best = await self._first_healthy(better)
        with self._tracker.state_file.editing() as state:
            self._record(state)
            if self._is_stale(state):
                best = None
            elif best:
                self._switch(state, best, "failback", f"{best.name} is healthy again")
        await self._announce(state)
        return best

    async def switch(self, agent: Agent, reason: str, *, pin: bool) -> None:
        await self._tracker.identify(agent)
        reason = self._tracker.secrets.redactor.text(reason)
        with self._tracker.state_file.editing() as state:
            self._switch(state, agent, "manual", reason, pin=pin)
            self._tracker.end_rest(state, agent)
        await self._announce(state)

    async def status(self) -> dict[str, Any]:
        """Only good news is recorded: a person who looks three times has not seen three failures."""
        results = await asyncio.gather(*(self._tracker.probe(agent, stack_of(agent)) for agent in self._agents))
        found = {agent.name: result for agent, result in zip(self._agents, results, strict=True)}
        state = self._tracker.state_file.read()
        for agent in self._agents:
            if found[agent.name].failure is None and self._tracker.health_of(state, agent).last_rest:
                self._results[agent.name] = found[agent.name]
        if self._results:
            try:
                with self._tracker.state_file.editing() as state:
                    self._record(state)
            except StateError as error:
                self._tracker.warn(str(error))
        self._results = found
        rows = {agent.name: self._row(state, agent) for agent in self._agents}
        return {"active": state.active.name, "agents": rows}

    async def _must_switch(self, agent: Agent, failure: Failure) -> bool:
        if isinstance(failure, HeldBack):
            return True
        gate_holds = await self._tracker.gate_holds(self._before, agent, failure)
        return self._decide(self._before, agent, failure, gate_holds=gate_holds).switch

    def _is_stale(self, state: State) -> bool:
        """Whether somebody else has decided which agent is active since this pass began."""
        return state.revision != self._before.revision

    def _hold_or_switch(
        self, state: State, failure: Failure, standby: Agent | None, *, must_switch: bool
    ) -> dict[str, Any]:
        """Act on the active agent's failure. Returns what the summary says about that."""
        if not must_switch:
            return {"held": True}
        if standby is None:
            state.data["telemetry"]["last_collapse"] = now_text()
            return {"collapse": True}
        self._switch(state, standby, failure.kind, failure.reason)
        return {"switched_to": standby.name}

    async def _first_healthy(self, candidates: list[Agent]) -> Agent | None:
        """Free probes run for all at once. Those that may cost tokens run in order, until one passes."""
        tasks = [asyncio.create_task(self._run_free_probes(agent)) for agent in candidates]
        try:
            for agent, task in zip(candidates, tasks, strict=True):
                remaining_probes = await task
                if agent.name not in self._results:
                    self._results[agent.name] = await self._tracker.probe(agent, remaining_probes)
                if self._trouble(self._tracker.state_file.read(), agent) is None:
                    return agent
        finally:
            for task in tasks:
                task.cancel()
        return None

    async def _run_free_probes(self, agent: Agent) -> tuple[Probe, ...]:
        """Run the agent's probes up to the first that may cost tokens. Returns the remaining ones."""
        stack = stack_of(agent)
        free = tuple(takewhile(is_free, stack))
        remaining = stack[len(free) :]
        if free:
            result = await self._tracker.probe(agent, free)
            # A failure is no verdict while there are fallbacks left to try.
            if result.failure is None or not remaining:
                self._results[agent.name] = result
        return remaining

    def _trouble(self, state: State, agent: Agent) -> Failure | None:
        """Why a probed agent is down. It may pass its probe and still be resting."""
        result = self._results[agent.name]
        if result.failure:
            return result.failure
        now = time.time()
        health = policy.recovered(
            self._tracker.health_of(state, agent), proof=_proof(result), began=self._began, now=now
        )
        rest = health.rest(now)
        if rest:
            return Failure(rest.kind, rest.reason)
        held_back = self._tracker.accounts.held_back(agent)
        if held_back:
            return HeldBack(held_back.kind, held_back.reason)
        return None

    def _record(self, state: State) -> None:
        """Write what the probes have found into the state."""
        for agent in self._agents:
            result = self._results.get(agent.name)
            if result is None:
                continue
            state.set_probe(agent.name, result.record)
            failure = self._trouble(state, agent)
            if isinstance(failure, HeldBack):
                self._tracker.record_success(state, agent, proof=_proof(result), began=self._began)
                state.set_offline(agent.name)
            elif failure:
                decision = self._decide(state, agent, failure, gate_holds=False)
                self._tracker.record_failure(state, agent, decision.health)
            else:
                self._tracker.record_success(state, agent, proof=_proof(result), began=self._began)

    def _decide(self, state: State, agent: Agent, failure: Failure, *, gate_holds: bool) -> Decision:
        return self._tracker.decide(state, agent, failure, gate_holds=gate_holds, source="probe", began=self._began)

    def _row(self, state: State, agent: Agent) -> dict[str, Any]:
        """What `status` says about one agent."""
        row: dict[str, Any] = {
            "status": "online",
            "kind": None,
            "reason": None,
            "rests_until": None,
            "probe": self._results[agent.name].record,
            "quota": self._tracker.accounts.of(agent).summary(time.time()),
        }
        trouble = self._trouble(state, agent)
        if trouble:
            row.update(status="offline", kind=trouble.kind, reason=trouble.reason)
            rest = self._tracker.rest_of(state, agent)
            if rest:
                row["rests_until"] = rest.until
        return row

    def _switch(self, state: State, agent: Agent, kind: str, reason: str, *, pin: bool = False) -> None:
        has_a_hook = self._tracker.settings.on_switch is not None
        state.switch(agent, kind=kind, reason=reason, announce=has_a_hook, pin=pin)

    async def _announce(self, state: State) -> None:
        if state.data.get("unannounced"):
            from junction.failover.on_switch import announce_switches

            await announce_switches(self._tracker)


def _proof(result: ProbeResult) -> str:
    """A `request` probe really reaches the model, so it proves as much as a task does."""
    if result.method == "request":
        return "task"
    if result.has_reached_the_provider:
        return "account"
    return "probe"
