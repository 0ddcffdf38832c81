"""Whose account has met a limit, and which agent carries on."""

import os
import shutil
import time
from dataclasses import replace
from pathlib import Path

from junction.config.settings import Agent
from junction.conversations import saved, stores
from junction.conversations.story import Part, Story
from junction.errors import JunctionError, UsageError
from junction.failover import policy
from junction.failover.classifier import classify
from junction.failover.health import HealthTracker
from junction.failover.policy import Health, Rest
from junction.failover.state import State, StateError
from junction.interactive import launching
from junction.interactive.continuing.source import store_of
from junction.text import clock_time, suggestion

_USUAL_SECONDS = {"quota": policy.QUOTA_REST_SECONDS, "rate_limit": policy.LONGEST_BACK_OFF_SECONDS}
"""The kinds of failure that are limits, and how long each lasts if it does not say."""


class Agents:
    def __init__(self, tracker: HealthTracker, folder: Path) -> None:
        self._tracker = tracker
        self._secrets = tracker.secrets
        self._folder = folder
        self._all = tracker.settings.agents

    def named(self, name: str) -> Agent:
        agent = self._tracker.settings.agent(name)
        if agent is None and name in stores.CLIS and not self._tracker.settings.declares_agents:
            raise UsageError(f"`{name}` is not on PATH")
        if agent is None:
            raise UsageError(f"unknown agent `{name}`{suggestion(name, [known.name for known in self._all])}")
        return agent

    def can_resume(self, agent: Agent, part: Part) -> bool:
        store = store_of(agent, self._secrets, self._folder)
        return store is not None and (store.CLI, store.home) == (part.stored.store.CLI, part.stored.store.home)

    def owner_of(self, part: Part) -> Agent:
        """The agent whose account a conversation ran on. No config need have the one that the user starts by hand."""
        sharing = [agent for agent in self.in_order() if self.can_resume(agent, part)]
        receiver = saved.read(part.mark and part.mark.saved_as, saved.RECEIVER)
        by_hand = Agent(part.stored.store.TITLE, cli=part.stored.store.CLI)
        if not self.can_resume(by_hand, part):
            return next((agent for agent in sharing if agent.name == receiver), sharing[0])
        sign_in = self._secrets.sign_in(by_hand)
        fitting = [agent for agent in sharing if agent.name == receiver]
        fitting += [agent for agent in sharing if self._account(agent) == self._account(by_hand)]
        fitting += [agent for agent in sharing if self._signs_in_like(agent, by_hand)]
        if not (sign_in.variable or sign_in.stored):
            fitting += sharing
        return next(iter(fitting), by_hand)

    def rest_after(self, part: Part) -> tuple[Agent, Rest] | None:
        """Put its account to rest, if it has ended at a limit that has not reset yet."""
        if part.error is None:
            return None
        moment, error = part.error
        failure = classify(self._secrets.redactor.text(error), now=moment)
        if failure.kind not in _USUAL_SECONDS:
            return None
        seconds = failure.retry_after
        if seconds is None:
            seconds = _USUAL_SECONDS[failure.kind]
        rest = Rest(failure.kind, failure.reason, "task", time.time(), moment + seconds)
        if rest.until <= rest.since:
            return None
        owner = self.owner_of(part)
        try:
            self._record(owner, rest)
        except StateError as trouble:
            self._tracker.warn(f"{trouble}; the rest is not kept there")
            self._tracker.state_file.keep_in_memory()
            self._record(owner, rest)
        return owner, rest

    def rest_of(self, agent: Agent) -> Rest | None:
        return self._tracker.rest_of(self._state(), agent)

    def in_order(self) -> list[Agent]:
        if not self._all:
            return []
        active = self._state().active
        return sorted(self._all, key=lambda agent: agent is not active)

    def best(self, story: Story) -> Agent:
        """Another than the one that the user is leaving, and rather one that has worked on this before."""
        able = [agent for agent in self.in_order() if self._can_be_opened(agent)]
        if not able:
            raise UsageError(
                "none of the agents is a CLI that is installed and that junction can open. "
                "`--print` prints the handover, and `--headless` gives it to any agent"
            )
        rests = {agent.name: self.rest_of(agent) for agent in able}
        ready = [agent for agent in able if rests[agent.name] is None]
        if not ready:
            until, name = min((rest.until, name) for name, rest in rests.items() if rest)
            raise JunctionError(
                f"no agent is ready. The first to be back is {name}, at {clock_time(until)}. Run `junction continue` "
                "again then, or `junction continue --headless --wait` now"
            )
        left = self.owner_of(story.chosen)
        earlier = [self.owner_of(part) for part in story.parts if not part.is_of_a_run]

        def drawbacks(agent: Agent) -> tuple[bool, ...]:
            is_nearly_empty = self._tracker.accounts.of(agent).is_nearly_empty(agent, time.time())
            seems_signed_out = self._secrets.sign_in(agent).is_missing
            return agent is left, seems_signed_out, is_nearly_empty, agent not in earlier

        return min(ready, key=drawbacks)

    def own_part(self, agent: Agent, story: Story) -> Part | None:
        """The latest conversation that the agent has had in this story."""
        own = [part for part in story.parts if not part.is_of_a_run and self.owner_of(part) is agent]
        return max(own, key=lambda part: part.stored.updated, default=None)

    def _record(self, owner: Agent, rest: Rest) -> None:
        if owner not in self._all and self._tracker.accounts.shares(owner, rest):
            self._tracker.accounts.add_rest(owner, rest)
        alike = [
            agent for agent in self._all if agent.cli == owner.cli and self._account(agent) == self._account(owner)
        ]
        # The others learn of it from the account, which knows whether the limit is one model's.
        if self._tracker.accounts.shares(owner, rest):
            alike = [agent for agent in alike if agent is owner]
        if not alike:
            return
        with self._tracker.state_file.editing() as state:
            for agent in alike:
                health = self._tracker.health_of(state, agent)
                known = health.rest(rest.since)
                if known is None or known.until < rest.until:
                    self._tracker.record_failure(state, agent, Health(max(1, health.streak), rest))

    def _state(self) -> State:
        return self._tracker.state_file.read()

    def _account(self, agent: Agent) -> str:
        return self._secrets.account(replace(agent, args=()), self._folder, salt="")

    def _signs_in_like(self, agent: Agent, other: Agent) -> bool:
        """Whatever their endpoints are, since a proxy in front of a sign-in does not lift its limit."""
        sign_in = replace(self._secrets.sign_in(agent), endpoint=None)
        if sign_in != replace(self._secrets.sign_in(other), endpoint=None):
            return False
        variable = sign_in.variable or ""
        return (self._secrets.known_environment(agent) or {}).get(variable) == os.environ.get(variable)

    def _can_be_opened(self, agent: Agent) -> bool:
        path = self._secrets.without_secrets(agent).get("PATH")
        return launching.can_open(agent) and shutil.which(agent.cli or "", path=path) is not None
