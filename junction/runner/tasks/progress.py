"""What the journal is told of an agent's events."""

from junction.agents import events as agent_events
from junction.config.settings import Agent
from junction.hub.messages import fields_of
from junction.journal import events
from junction.runner.scope import Scope
from junction.text import one_line

_MOST_UNREADABLE_LINES = 3
"""Of one attempt. A CLI whose format has changed would fill the log."""


class ProgressLog:
    def __init__(self, scope: Scope, agent: Agent, access: str) -> None:
        self.has_sent_a_note = False
        self._scope = scope
        self._agent = agent
        self._access = access
        self._denials: set[agent_events.Denied] = set()
        self._unreadable_lines = 0

    def notice(self, event: agent_events.AgentEvent) -> None:
        match event:
            case agent_events.Said(text) | agent_events.Progressed(text) | agent_events.ToolUsed(text):
                self._scope.record(events.Activity(self._line(text)))
            case agent_events.Noted():
                self._record_note(event.message)
            case agent_events.Denied():
                self._record_denial(event)
            case agent_events.Unreadable():
                self._record_unreadable(event.line)
            case agent_events.Assigned():
                self._scope.record(events.Assigned(event.peer))
            case agent_events.Warned():
                self._scope.warn(f"{self._agent.name}: {event.text}")

    def _record_note(self, message: str) -> None:
        self.has_sent_a_note = True
        note = fields_of(message).get("note")
        if not isinstance(note, str):
            note = message
        self._scope.record(events.Note(note))

    def _record_denial(self, denial: agent_events.Denied) -> None:
        if denial in self._denials:
            return
        self._denials.add(denial)
        setting = self._line(self._how_to_allow(denial))
        self._scope.record(
            events.Denied(self._agent.name, self._line(denial.tool), self._line(denial.subject), setting)
        )

    def _how_to_allow(self, denial: agent_events.Denied) -> str:
        if self._access == "full":
            return "change the CLI's own settings"
        needs = denial.needs
        if needs == self._access:
            needs = "full"
        holder = "the task" if self._agent.may(needs) else "the agent"
        setting = f"set `access: {needs}` on {holder}"
        if denial.narrower_way and self._access == "edit":
            setting += f", or {denial.narrower_way}"
        return setting

    def _record_unreadable(self, line: str) -> None:
        self._unreadable_lines += 1
        if self._unreadable_lines <= _MOST_UNREADABLE_LINES:
            self._scope.record(events.Unreadable(self._agent.name, self._line(line)))

    def _line(self, text: str) -> str:
        """Redacted before it is cut, or half a secret could be left."""
        return one_line(self._scope.redact(text))
