"""Who takes a task next, when to wait, and when to give up. No clock, process or file is touched here."""

import math
from collections import Counter
from collections.abc import Container, Mapping
from dataclasses import dataclass

from junction.config.settings import Agent
from junction.failover.policy import PASSING_TROUBLES, SHORTEST_QUOTA_REST_SECONDS, UNMENDED_BY_WAITING, Failure, Rest
from junction.journal.results import Result, failed, parked
from junction.text import clock_time, one_line

MAX_ATTEMPTS = 20
MAX_RESETS = 48
"""Of one agent at one task. That is a day for a quota that names no time, as when an account has no credit left."""
DEFAULT_MAX_WAIT_SECONDS = 600.0

Rests = Mapping[str, Rest]
"""By the agent's name."""


@dataclass(frozen=True)
class Wait:
    agent: Agent
    rest: Rest


class FailoverOrder:
    def __init__(
        self, candidates: list[Agent], *, retries: int, max_wait: float, wait: bool | None, run_began: float
    ) -> None:
        """`max_wait` is infinite if no limit is given, and `wait` is as in `Request`."""
        self._wait = wait
        self._wait_left = max_wait
        self._has_no_limit = math.isinf(max_wait) and bool(wait)
        if math.isinf(max_wait):
            self._wait_left = DEFAULT_MAX_WAIT_SECONDS
        self._resets: Counter[str] = Counter()
        self._retries = retries
        self._candidates = candidates
        self._run_began = run_began
        self._attempts = 0
        self._failures: dict[str, Failure] = {}
        self._held: Agent | None = None
        """The agent that keeps the task, because the gate holds or only its answer was wrong."""

    def next(self, rests: Rests, nearly_empty: Container[str], now: float) -> Agent | Wait | Result:
        """A result ends the task."""
        hopeful = self._hopeful(rests)
        if not hopeful:
            return failed(f"no agent could do it. {self._reasons(rests)}")
        if self._attempts >= MAX_ATTEMPTS:
            before_a_reset = [agent for agent in hopeful if self._wait and _ends_in_a_reset(rests.get(agent.name))]
            wait = self._soonest(before_a_reset, rests, now)
            return wait or parked(f"{MAX_ATTEMPTS} attempts have failed. {self._reasons(rests)}")
        # One that has not failed at this task goes before one that has.
        hopeful.sort(
            key=lambda agent: (agent is not self._held, agent.name in self._failures, agent.name in nearly_empty)
        )
        first = hopeful[0]
        if first is self._held and first.name in rests and self._is_short_enough(rests[first.name], now):
            return Wait(first, rests[first.name])
        ready = self._ready(hopeful, rests)
        if ready:
            return ready[0]
        soonest = min(hopeful, key=lambda agent: rests[agent.name].until)
        return self._soonest(hopeful, rests, now) or self.parking(Wait(soonest, rests[soonest.name]), rests)

    def parking(self, wait: Wait, rests: Rests) -> Result:
        """Instead of that wait."""
        return parked(
            f"every agent is resting, until {clock_time(wait.rest.until)} at the earliest "
            f"(`junction switch {wait.agent.name}` ends that rest). {self._reasons(rests)}"
        )

    def waited(self, wait: Wait, seconds: float, ended: Rests) -> None:
        """`ended` has the rests that are over now."""
        if not (self._has_no_limit and _ends_in_a_reset(wait.rest)):
            self._wait_left -= seconds
        for name, rest in ended.items():
            if self._wait and _ends_in_a_reset(rest):
                self._resets[name] += 1
                if self._resets[name] <= MAX_RESETS:
                    self._attempts = 0

    def awaited(self, rests: Rests) -> list[str]:
        """The agents whose return would let a parked task go on."""
        return [agent.name for agent in self._hopeful(rests)]

    def begin(self, agent: Agent) -> None:
        self._attempts += 1
        earlier = self._failures.pop(agent.name, None)
        if earlier and _may_be_the_task(earlier):
            self._retries -= 1

    def agent_failed(self, agent: Agent, failure: Failure, *, switch: bool) -> None:
        self._failures[agent.name] = failure
        self._held = None if switch else agent

    def try_again(self, agent: Agent, reason: str) -> bool:
        """The agent is well, but its work was not. False if the retries are used up."""
        self._failures[agent.name] = Failure("task", one_line(reason))
        self._retries -= 1
        self._held = agent
        return self._retries >= 0

    def _soonest(self, resting: list[Agent], rests: Rests, now: float) -> Wait | None:
        """The shortest wait for one of these that is allowed."""
        for agent in sorted(resting, key=lambda agent: rests[agent.name].until):
            rest = rests[agent.name]
            is_allowed = self._has_no_limit or self._is_short_enough(rest, now)
            if is_allowed and self._resets[agent.name] < MAX_RESETS:
                return Wait(agent, rest)
        return None

    def _is_short_enough(self, rest: Rest, now: float) -> bool:
        if self._wait is False and _ends_in_a_reset(rest):
            return False
        return rest.until - now <= self._wait_left

    def _hopeful(self, rests: Rests) -> list[Agent]:
        return [agent for agent in self._candidates if not self._is_hopeless(agent, rests.get(agent.name))]

    def _ready(self, hopeful: list[Agent], rests: Rests) -> list[Agent]:
        ready = [agent for agent in hopeful if agent.name not in rests]
        resting = [agent for agent in hopeful if agent.name in rests]
        # With nobody else ready: a key or a setting that an earlier run found broken may have been mended since.
        ready += [agent for agent in resting if _is_broken(rests[agent.name])]
        # And peers that were resting then may be back.
        ready += [agent for agent in resting if agent.peer_role and self._rests_from_before(agent, rests)]
        return ready

    def _rests_from_before(self, agent: Agent, rests: Rests) -> bool:
        return rests[agent.name].since < self._run_began and agent.name not in self._failures

    def _is_hopeless(self, agent: Agent, rest: Rest | None) -> bool:
        failure = self._failures.get(agent.name)
        if failure and _may_be_the_task(failure) and self._retries <= 0:
            return True
        if failure and failure.kind in UNMENDED_BY_WAITING:
            return True
        return rest is not None and _is_broken(rest) and rest.since >= self._run_began

    def _reasons(self, rests: Rests) -> str:
        reasons = []
        for agent in self._candidates:
            cause = self._failures.get(agent.name) or rests.get(agent.name)
            if cause:
                reasons.append(f"{agent.name}: {cause.kind} ({cause.reason})")
        return "; ".join(reasons)


def _may_be_the_task(failure: Failure) -> bool:
    """Then it cannot be tried for ever."""
    return failure.kind in ("crash", "hang") or (failure.is_doubtful and failure.kind not in PASSING_TROUBLES)


def _ends_in_a_reset(rest: Rest | None) -> bool:
    """Such a rest is long, so that trying again after each cannot burn requests."""
    if rest is None or rest.source == "doubt":
        return False
    is_long = rest.until - rest.since >= SHORTEST_QUOTA_REST_SECONDS
    return rest.kind == "quota" or (rest.kind == "rate_limit" and is_long)


def _is_broken(rest: Rest) -> bool:
    return rest.kind in UNMENDED_BY_WAITING and rest.source != "doubt"
