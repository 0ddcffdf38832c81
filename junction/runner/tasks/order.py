"""Who takes a task next, when to wait, and when to give up. No clock, process or file is touched here."""

from collections.abc import Mapping
from dataclasses import dataclass

from junction.config.settings import Agent
from junction.failover.policy import PASSING_TROUBLES, UNMENDED_BY_WAITING, Failure, Rest
from junction.journal.results import Result, failed, parked
from junction.text import clock_time, one_line

MAX_ATTEMPTS = 20
DEFAULT_MAX_WAIT_SECONDS = 600.0


@dataclass(frozen=True)
class Wait:
    agent: Agent
    rest: Rest


class FailoverOrder:
    def __init__(self, candidates: list[Agent], *, retries: int, max_wait: float, run_began: float) -> None:
        self.retries = retries
        self.wait_left = max_wait
        self._candidates = candidates
        self._run_began = run_began
        self._attempts = 0
        self._failures: dict[str, Failure] = {}
        self._held: Agent | None = None

    def next(self, rests: Mapping[str, Rest], now: float) -> Agent | Wait | Result:
        hopeful = [agent for agent in self._candidates if not self._is_hopeless(agent, rests.get(agent.name))]
        if not hopeful:
            return failed(f"no agent could do it. {self._reasons(rests)}")
        if self._attempts >= MAX_ATTEMPTS:
            return parked(f"{MAX_ATTEMPTS} attempts have failed. {self._reasons(rests)}")
        # One that has not failed at this task goes before one that has.
        hopeful.sort(key=lambda agent: (agent is not self._held, agent.name in self._failures))
        held_rest = rests.get(hopeful[0].name) if hopeful[0] is self._held else None
        if held_rest and held_rest.until - now <= self.wait_left:
            return Wait(hopeful[0], held_rest)
        ready = [agent for agent in hopeful if agent.name not in rests]
        # With nobody else ready: a key or a setting that an earlier run found broken may have been mended since.
        ready += [agent for agent in hopeful if agent.name in rests and _is_broken(rests[agent.name])]
        # And peers that were resting then may be back.
        ready += [agent for agent in hopeful if agent.peer_role and self._rests_from_before(agent, rests)]
        if ready:
            return ready[0]
        first = min(hopeful, key=lambda agent: rests[agent.name].until)
        until = rests[first.name].until
        if until - now <= self.wait_left:
            return Wait(first, rests[first.name])
        return parked(
            f"every agent is resting, until {clock_time(until)} at the earliest (`junction switch {first.name}` ends "
            f"that rest). {self._reasons(rests)}"
        )

    def awaited(self, rests: Mapping[str, Rest]) -> list[str]:
        """The agents whose return would let a parked task go on."""
        return [agent.name for agent in self._candidates if not self._is_hopeless(agent, rests.get(agent.name))]

    def begin(self, agent: Agent) -> None:
        self._attempts += 1
        earlier = self._failures.pop(agent.name, None)
        if earlier and _may_be_the_task(earlier):
            self.retries -= 1

    def agent_failed(self, agent: Agent, failure: Failure, *, switch: bool) -> None:
        self._failures[agent.name] = failure
        self._held = None if switch else agent

    def try_again(self, agent: Agent, reason: str) -> bool:
        """The agent is well, but its work was not. False if the retries are used up."""
        self._failures[agent.name] = Failure("task", one_line(reason))
        self.retries -= 1
        self._held = agent
        return self.retries >= 0

    def _rests_from_before(self, agent: Agent, rests: Mapping[str, Rest]) -> bool:
        return agent.name in rests and rests[agent.name].since < self._run_began and agent.name not in self._failures

    def _is_hopeless(self, agent: Agent, rest: Rest | None) -> bool:
        failure = self._failures.get(agent.name)
        if failure and _may_be_the_task(failure) and self.retries <= 0:
            return True
        if failure and failure.kind in UNMENDED_BY_WAITING:
            return True
        return rest is not None and _is_broken(rest) and rest.since >= self._run_began

    def _reasons(self, rests: Mapping[str, Rest]) -> str:
        causes = ((agent, self._failures.get(agent.name) or rests.get(agent.name)) for agent in self._candidates)
        return "; ".join(f"{agent.name}: {cause.kind} ({cause.reason})" for agent, cause in causes if cause)


def _may_be_the_task(failure: Failure) -> bool:
    """Then it cannot be tried for ever."""
    return failure.kind in ("crash", "hang") or (failure.is_doubtful and failure.kind not in PASSING_TROUBLES)


def _is_broken(rest: Rest) -> bool:
    return rest.kind in UNMENDED_BY_WAITING and rest.source != "doubt"
