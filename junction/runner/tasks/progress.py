"""What the transcript and the journal are told of an agent's events."""

import json
from pathlib import Path

from junction import shell
from junction.agents import events as agent_events
from junction.agents.records import Began, Record
from junction.config.settings import ACCESS_LEVELS, Agent
from junction.hub.messages import fields_of
from junction.journal import events
from junction.runner.scope import Scope
from junction.text import one_line
from junction.transcripts import wording
from junction.transcripts.knowledge import Knowledge
from junction.transcripts.store import FORMAT_VERSION, Transcript

_LONGEST_COMMAND_QUOTED = 60
_MOST_UNREADABLE_LINES = 3
"""Of one attempt. A CLI whose format has changed would fill the log."""


class ProgressLog:
    def __init__(self, scope: Scope, agent: Agent, access: str, folder: Path, knowledge: Knowledge) -> None:
        self.has_sent_a_note = False
        self.transcript_name = scope.history.name_for_a_transcript()
        self._scope = scope
        self._agent = agent
        self._access = access
        self._folder = folder
        self._knowledge = knowledge
        self._transcript = Transcript(scope.stored.transcripts / self.transcript_name, scope.redactor)
        self._has_begun = False
        self._calls: dict[str, agent_events.ToolCalled] = {}
        self._denials: set[agent_events.Denied] = set()
        self._unreadable_lines = 0

    def notice(self, event: agent_events.AgentEvent) -> None:
        if isinstance(event, Record):
            self._tell(self._write(event))
        match event:
            case agent_events.Progressed():
                self._scope.record(events.Activity(self._line(event.text), event.is_in_the_transcript))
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

    def close(self) -> None:
        """Only now is a full disk told of, since that may stop the run."""
        self._transcript.close()
        if self._transcript.failure:
            self._scope.warn(self._transcript.failure)

    def _write(self, record: Record) -> Record | None:
        """Returns it redacted."""
        if not self._has_begun:
            self._has_begun = True
            self._write(Began(self._agent.name, FORMAT_VERSION))
        if isinstance(record, agent_events.ToolCalled) and record.action in ("read", "edit"):
            record = record._replace(subject=_from_the_folder(record.subject, self._folder))
        stored = self._transcript.write(record)
        if stored is not None:
            self._knowledge.add(stored)
            self._scope.on_record(stored)
        return stored

    def _tell(self, record: Record | None) -> None:
        match record:
            case agent_events.Said():
                self._scope.record(events.Activity(one_line(record.text), is_in_the_transcript=True))
            case agent_events.ToolCalled():
                self._calls[record.id] = record
                self._scope.record(events.Activity(wording.doing(record), is_in_the_transcript=True))
            case agent_events.ToolReturned() if record.id in self._calls:
                self._scope.record(events.Action(wording.done(self._calls.pop(record.id), record)))
            case agent_events.Steered():
                self._scope.record(events.Action("got the steering"))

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
        if ACCESS_LEVELS.index(needs) <= ACCESS_LEVELS.index(self._access):
            needs = "full"
        holder = "the task" if self._agent.may(needs) else "the agent"
        setting = f"set `access: {needs}` on {holder}"
        if not (denial.can_be_listed and self._access == "edit"):
            return setting
        if shell.is_plain(denial.subject) and len(denial.subject) <= _LONGEST_COMMAND_QUOTED:
            return f"give the agent `allow: [{json.dumps(denial.subject)}]`, or {setting}"
        return f"list its programs under the agent's `allow`, or {setting}"

    def _record_unreadable(self, line: str) -> None:
        self._unreadable_lines += 1
        if self._unreadable_lines <= _MOST_UNREADABLE_LINES:
            self._scope.record(events.Unreadable(self._agent.name, self._line(line)))

    def _line(self, text: str) -> str:
        """Redacted before it is cut, or half a secret could be left."""
        return one_line(self._scope.redact(text))


def _from_the_folder(path: str, folder: Path) -> str:
    """A successor may work in another worktree, or on another machine."""
    if Path(path).is_relative_to(folder):
        return Path(path).relative_to(folder).as_posix()
    return path
