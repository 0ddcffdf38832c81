"""The agents' health: probing it, and recording what probes and tasks find."""

import json
import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from junction import files
from junction.agents.secrets import SecretError, Secrets
from junction.config.settings import Agent, Probe, Settings
from junction.failover import policy
from junction.failover.accounts import Accounts
from junction.failover.policy import Failure, Health, Question, Rest
from junction.failover.probes import ProbeResult, run_probe
from junction.failover.state import State, StateFile, now_text

MAX_LOG_BYTES = 2**20
"""A larger diagnostics log is renamed to NAME.1, in place of the one before."""


class HealthTracker:
    def __init__(self, settings: Settings, warn: Callable[[str], None]) -> None:
        self.settings = settings
        self.secrets = Secrets(settings.agents, settings.notify)
        self.state_file = StateFile(settings, warn)
        self.accounts = Accounts(settings, self.secrets, warn)
        self.warn = warn

    def health_of(self, state: State, agent: Agent) -> Health:
        """All look-ups come through here, so that only this file knows where a rest is kept."""
        own = state.health(agent.name)
        if not self.accounts.keeps_the_rests_of(agent):
            return own
        shared = self.accounts.of(agent).last_rest(agent)
        copied = state.copied_rest(agent.name)
        # Of a rest and its copy, the one that has changed since counts.
        if own.last_rest == copied:
            return Health(own.streak, shared)
        if shared == copied:
            return own
        return Health(own.streak, _longer(own.last_rest, shared))

    def rest_of(self, state: State, agent: Agent) -> Rest | None:
        """The rest that the agent is in now, after a failure or to spare its account."""
        return _longer(self.health_of(state, agent).rest(time.time()), self.accounts.held_back(agent))

    def record_failure(self, state: State, agent: Agent, health: Health) -> None:
        rest = health.last_rest
        assert rest is not None
        is_the_accounts = rest == self.accounts.of(agent).last_rest(agent)
        if not is_the_accounts and self.accounts.shares(agent, rest):
            self.accounts.add_rest(agent, rest)
            is_the_accounts = self.accounts.keeps_the_rests_of(agent)
        state.set_health(agent.name, health, is_rest_a_copy=is_the_accounts)

    def end_rest(self, state: State, agent: Agent) -> None:
        """At the user's word, which goes before all that was read."""
        self.accounts.end_rests(agent, lambda rest: True)
        self.accounts.forget_quota(agent)
        state.set_health(agent.name, Health())

    async def identify(self, agent: Agent) -> None:
        """Fetch its secrets, without which its account may be unknown. Whoever starts it will tell of a failure."""
        with suppress(SecretError):
            await self.secrets.environment(agent)

    async def probe(self, agent: Agent, stack: tuple[Probe, ...]) -> ProbeResult:
        """The first probe decides when it passes. The later ones are fallbacks."""
        failed = []
        for probe in stack:
            if probe.kind == "usage":
                await self.identify(agent)
                probe = replace(probe, may_spend=self.accounts.held_back(agent) is None)
            result = await run_probe(probe, agent, self.secrets)
            self._log(agent, result)
            if result.quota:
                self.accounts.add_quota(agent, result.quota)
            if result.failure is None:
                return result
            failed.append(result)
        # A closed port says less than a refused key or a spent quota, whichever was found last.
        for result in reversed(failed):
            if result.failure and result.failure.kind in ("auth", "quota"):
                return result
        return failed[-1]

    async def gate_holds(self, state: State, agent: Agent, failure: Failure) -> bool:
        from junction.failover import gates

        streak = self.health_of(state, agent).streak + 1
        holds, trouble = await gates.consult(self.settings.gate, Question(agent.name, failure, streak))
        if trouble:
            warning = f"the {self.settings.gate.type} gate failed, which means switch: {trouble}"
            self.warn(self.secrets.redactor.text(warning))
        return holds

    def decide(
        self, state: State, agent: Agent, failure: Failure, *, gate_holds: bool, source: str, began: float
    ) -> policy.Decision:
        return policy.decide(
            self.health_of(state, agent),
            failure,
            gate_holds=gate_holds,
            streak_limit=self.settings.fail_streak_limit,
            source=source,
            began=began,
            now=time.time(),
            jitter=os.urandom(1)[0] / 255,
            resets_at=self.accounts.of(agent).end_of_its_limit(agent, time.time()),
        )

    def record_success(self, state: State, agent: Agent, *, proof: str, began: float) -> None:
        def after(health: Health) -> Health:
            return policy.recovered(health, proof=proof, began=began, now=time.time())

        # The user may have ended its copy by hand, and the success then bears that out.
        overruled = None
        if state.health(agent.name).last_rest != state.copied_rest(agent.name):
            overruled = state.copied_rest(agent.name)
        self.accounts.end_rests(agent, lambda rest: rest == overruled or after(Health(0, rest)) == Health())
        health = after(self.health_of(state, agent))
        if health.last_rest:
            self.record_failure(state, agent, health)
        else:
            state.set_health(agent.name, health)

    def _log(self, agent: Agent, result: ProbeResult) -> None:
        path = self.settings.diagnostics_log
        if path is None:
            return
        try:
            files.make_folder(path.parent)
            with path.open("a", encoding="utf-8") as log:
                log.write(json.dumps({"ts": now_text(), "agent": agent.name, **result.record}) + "\n")
            if _is_full(path):
                with files.locked(path):
                    if _is_full(path):
                        path.replace(f"{path}.1")
        except OSError as error:
            self.warn(f"cannot write the diagnostics log {path}: {error.strerror}")


def _longer(one: Rest | None, other: Rest | None) -> Rest | None:
    return max(filter(None, (one, other)), key=lambda rest: rest.until, default=None)


def _is_full(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > MAX_LOG_BYTES
