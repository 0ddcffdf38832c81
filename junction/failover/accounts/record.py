"""What is known of one account, and what follows from that for an agent on it. No clock or file is touched here."""

import re
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

from junction.agents.quota import Quota, Window
from junction.config.settings import Agent
from junction.failover.policy import QUOTA_REST_SECONDS, Rest

NEARLY_EMPTY_PERCENT = 95
SHARED_KINDS = ("quota", "auth", "rate_limit")
"""Any other trouble may come from one project's settings or work."""

_FAMILY_AT_ITS_LIMIT = re.compile(r"\b(opus|sonnet|haiku)[\w .-]{0,16} limit", re.IGNORECASE)
_ABOUT_ONE_MODEL = re.compile(r"per.?model|(another|for|this) model", re.IGNORECASE)
_SAME_REFUSAL_SECONDS = 30
_KEPT_AFTER_ITS_END_SECONDS = 3600
"""Tasks that were under way when a rest began must still find it, to count as one failure."""


class SharedRest(NamedTuple):
    rest: Rest
    model: str | None = None
    """None if it holds for all models. Empty for the model that the CLI takes when it is told none."""
    family: str | None = None
    """A word in the names of the other models that it holds for."""

    def holds_for(self, agent: Agent) -> bool:
        model = agent.model or ""
        return self.model in (None, model) or _is_of_family(model, self.family)


@dataclass
class Account:
    rests: list[SharedRest] = field(default_factory=list)
    quota: Quota | None = None

    @classmethod
    def decode(cls, stored: dict[str, Any]) -> "Account":
        rests = [SharedRest(Rest(**entry["rest"]), entry["model"], entry["family"]) for entry in stored["rests"]]
        quota = stored["quota"]
        if quota is None:
            return cls(rests)
        windows = tuple(Window(**window) for window in quota["windows"])
        return cls(rests, Quota(**quota | {"windows": windows}))

    def encode(self) -> dict[str, Any]:
        rests = [shared._asdict() | {"rest": asdict(shared.rest)} for shared in self.rests]
        if self.quota is None:
            return {"rests": rests, "quota": None}
        windows = [window._asdict() for window in self.quota.windows]
        return {"rests": rests, "quota": self.quota._asdict() | {"windows": windows}}

    def last_rest(self, agent: Agent) -> Rest | None:
        """It may be over."""
        rests = [shared.rest for shared in self.rests if shared.holds_for(agent)]
        return max(rests, key=lambda rest: rest.until, default=None)

    def add_rest(self, agent: Agent, rest: Rest) -> None:
        added = self._with_its_reach(agent, rest)
        for other in list(self.rests):
            if other.model != added.model:
                continue
            if other.rest.source == "task" and other.rest.since <= rest.since < rest.until < other.rest.until:
                return  # Another run has learnt of a longer one meanwhile.
            self.rests.remove(other)
        self.rests.append(added)

    def add_quota(self, quota: Quota) -> None:
        """A reading need not tell of every window."""
        if self.quota is None:
            self.quota = quota
            return
        told = {(window.name, window.model) for window in quota.windows}
        others = [window for window in self.windows(quota.read_at) if (window.name, window.model) not in told]
        self.quota = quota._replace(windows=(*quota.windows, *others))

    def windows(self, now: float) -> list[Window]:
        """Those that have not been reset since they were read."""
        if self.quota is None:
            return []
        return [window for window in self.quota.windows if now < self._end_of(window)]

    def summary(self, now: float) -> dict[str, Any] | None:
        """For the views. None if nothing is known."""
        windows = [window._asdict() for window in self.windows(now)]
        if self.quota is None or not windows:
            return None
        is_in_overage = now < (self.quota.overage_until or 0)
        return {"windows": windows, "read_at": self.quota.read_at, "overage": is_in_overage}

    def is_nearly_empty(self, agent: Agent, now: float) -> bool:
        return any(window.used_percent >= NEARLY_EMPTY_PERCENT for window in self._windows_of(agent, now))

    def end_of_its_limit(self, agent: Agent, now: float) -> float | None:
        full = [window for window in self._windows_of(agent, now) if window.used_percent >= 100]
        return max((window.resets_at for window in full if window.resets_at), default=None)

    def held_back(self, agent: Agent, now: float) -> Rest | None:
        """The rest that the agent's own `reserve` and `overage` call for. Other agents may still use the account."""
        if self.quota is None:
            return None
        reasons = {}
        overage_until = self.quota.overage_until
        if overage_until and now < overage_until and not agent.overage and self._would_bill(agent):
            reasons[overage_until] = (
                "its subscription is used up, and more would be billed; `overage: true` allows that"
            )
        for window in self._windows_of(agent, now):
            if agent.reserve_percent and window.used_percent >= 100 - agent.reserve_percent:
                used = f"{window.used_percent:g}% of its {window.name} window is used"
                reasons[self._end_of(window)] = f"{used}, and `reserve` keeps {agent.reserve_percent:g}% for you"
        if not reasons:
            return None
        until = max(reasons)
        return Rest("quota", reasons[until], "reading", min(self.quota.read_at, now), until)

    def forget_what_is_over(self, now: float) -> None:
        self.rests = [shared for shared in self.rests if now < shared.rest.until + _KEPT_AFTER_ITS_END_SECONDS]
        if self.quota and not self.windows(now) and (self.quota.overage_until or 0) < now:
            is_fresh = now < self.quota.read_at + _KEPT_AFTER_ITS_END_SECONDS
            if not is_fresh:
                self.quota = None

    def _would_bill(self, agent: Agent) -> bool:
        """The model that a CLI takes when it is told none may be the one that is billed."""
        family = self.quota and self.quota.limited_model
        return not (family and agent.model) or _is_of_family(agent.model or "", family)

    def _windows_of(self, agent: Agent, now: float) -> list[Window]:
        model = agent.model or ""
        return [window for window in self.windows(now) if window.model is None or _is_of_family(model, window.model)]

    def _end_of(self, window: Window) -> float:
        assert self.quota is not None
        return window.resets_at or self.quota.read_at + QUOTA_REST_SECONDS

    def _with_its_reach(self, agent: Agent, rest: Rest) -> SharedRest:
        """Providers count requests for each model. A quota is the whole account's, unless the CLI says otherwise."""
        if rest.kind == "auth":
            return SharedRest(rest)
        model = agent.model or ""
        if self.quota and self.quota.limited_model and rest.since < self.quota.read_at + _SAME_REFUSAL_SECONDS:
            return SharedRest(rest, model, self.quota.limited_model)
        family = _FAMILY_AT_ITS_LIMIT.search(rest.reason)
        if family and agent.cli:
            return SharedRest(rest, model, family[1])
        names_the_model = bool(model) and model.lower() in rest.reason.lower()
        if (
            rest.kind == "rate_limit"
            or agent.cli == "gemini"
            or names_the_model
            or _ABOUT_ONE_MODEL.search(rest.reason)
        ):
            return SharedRest(rest, model)
        return SharedRest(rest)


def _is_of_family(model: str, family: str | None) -> bool:
    return family is not None and family.lower() in model.lower()
