"""Following an account's quota while its agent works, and stopping the agent before it uses what it must not."""

import time
from collections.abc import Callable

from junction.agents import events as agent_events
from junction.agents.report import Report
from junction.config.settings import Agent
from junction.failover.policy import Failure, HeldBack
from junction.journal import events
from junction.runner.scope import Scope

_ITS_OWN_TURN = (agent_events.Saying, agent_events.Said, agent_events.ToolCalled, agent_events.Ended)


class QuotaWatch:
    def __init__(self, scope: Scope, agent: Agent, report: Report, stop: Callable[[Failure], None]) -> None:
        self._scope = scope
        self._accounts = scope.agents.accounts
        self._agent = agent
        self._report = report
        self._stop = stop
        self._is_between_calls = False

    def tell(self) -> None:
        """For the views."""
        if self._agent.cli is None:
            return
        known = self._scope.history.quota
        summary = self._accounts.of(self._agent).summary(time.time())
        if self._agent.name not in known or summary != known[self._agent.name]:
            self._scope.record(events.QuotaKnown(self._agent.name, summary))

    def notice(self, event: agent_events.AgentEvent) -> None:
        if isinstance(event, agent_events.QuotaRead):
            self._accounts.add_quota(self._agent, event.quota)
            self.tell()
            self._stop_if_due()
        elif isinstance(event, agent_events.ToolReturned):
            self._is_between_calls = not self._report.open_calls
            self._stop_if_due()
        elif isinstance(event, _ITS_OWN_TURN):
            self._is_between_calls = False

    def _stop_if_due(self) -> None:
        """Only between tool calls, so that none is left half done and no finished answer is thrown away."""
        if not self._is_between_calls:
            return
        rest = self._accounts.held_back(self._agent)
        if rest:
            self._stop(HeldBack(rest.kind, rest.reason))
