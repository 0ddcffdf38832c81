"""The agents' health: probing it, and recording what probes and tasks find."""

import json
import os
import time
from collections.abc import Callable
from pathlib import Path

from junction import files
from junction.agents.secrets import Secrets
from junction.config.settings import Agent, Probe, Settings
from junction.failover import policy
from junction.failover.policy import Failure, Health, Question, Rest
from junction.failover.probes import ProbeResult, run_probe
from junction.failover.state import State, StateFile, now_text

MAX_LOG_BYTES = 2**20
"""A larger diagnostics log is renamed to NAME.1, in place of the one before."""


def health_of(state: State, agent: Agent) -> Health:
    """All look-ups come through here, so that only this file knows what health is kept under."""
    return state.health(agent.name)


def set_health(state: State, agent: Agent, health: Health) -> None:
    state.set_health(agent.name, health)


def rest_of(state: State, agent: Agent) -> Rest | None:
    """The rest that the agent is in now."""
    return health_of(state, agent).rest(time.time())


class HealthTracker:
    def __init__(self, settings: Settings, warn: Callable[[str], None]) -> None:
        self.settings = settings
        self.secrets = Secrets(settings.agents)
        self.state_file = StateFile(settings, warn)
        self.warn = warn

    async def probe(self, agent: Agent, stack: tuple[Probe, ...]) -> ProbeResult:
        """The first probe decides when it passes. The later ones are fallbacks."""
        failed = []
        for probe in stack:
            result = await run_probe(probe, agent, self.secrets)
            self._log(agent, result)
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

        streak = health_of(state, agent).streak + 1
        holds, trouble = await gates.consult(self.settings.gate, Question(agent.name, failure, streak))
        if trouble:
            warning = f"the {self.settings.gate.type} gate failed, which means switch: {trouble}"
            self.warn(self.secrets.redactor.text(warning))
        return holds

    def decide(
        self, state: State, agent: Agent, failure: Failure, *, gate_holds: bool, source: str, began: float
    ) -> policy.Decision:
        return policy.decide(
            health_of(state, agent),
            failure,
            gate_holds=gate_holds,
            streak_limit=self.settings.fail_streak_limit,
            source=source,
            began=began,
            now=time.time(),
            jitter=os.urandom(1)[0] / 255,
        )

    def record_success(self, state: State, agent: Agent, *, proof: str, began: float) -> None:
        health = policy.recovered(health_of(state, agent), proof=proof, began=began, now=time.time())
        set_health(state, agent, health)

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


def _is_full(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > MAX_LOG_BYTES
