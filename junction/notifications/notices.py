"""Which of a run's events the user is told of, and in what words."""

from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from junction.journal import events, keys
from junction.journal.entries import Entry
from junction.journal.history import History
from junction.process.system import command_line
from junction.templates import as_text
from junction.text import clock_time, one_line, printable

_LONGEST_ERROR = 600
_LONGEST_TEXT = 3000
"""With an error and the headline, a summary stays below the 4 KB that ntfy takes."""
_QUIET_SECONDS = 3600
"""After a takeover has been told, those from the same agent are not for this long."""


class Notice(NamedTuple):
    event: str
    title: str
    summary: str
    next: str
    facts: dict[str, Any]

    def as_json(self) -> dict[str, Any]:
        return {"event": self.event, "summary": self.summary, "next": self.next, **self.facts}


def for_a_test() -> Notice:
    facts = {"run": None, "recipe": None, "workspace": str(Path.cwd()), "status": None}
    summary = "This is a test from `junction doctor --notify`."
    return Notice("test", "junction: test", summary, command_line(["junction", "runs", "-C", str(Path.cwd())]), facts)


class Notices:
    def __init__(
        self, history: History, workspace: Path, config: Path | None, earliest_reset: Callable[[], float | None]
    ) -> None:
        """The history must have taken in each entry before `of` gets it."""
        self._history = history
        self._workspace = workspace
        self._config = config
        self._earliest_reset = earliest_reset
        self._earlier_questions = set(history.questions)
        self._has_asked = False
        self._lost_at: dict[str, float] = {}

    def of(self, entry: Entry) -> Notice | None:
        match entry.event:
            # A resume asks every open question again.
            case events.ApprovalAsked() if entry.key not in self._earlier_questions:
                return self._approval(entry.key)
            case events.AttemptStarted():
                return self._takeover(entry)
            case events.RunFinished(status="succeeded"):
                return self._end("succeeded", self._command("show"))
            case events.RunFinished(status="failed"):
                return self.failure()
            case events.RunFinished(status="parked"):
                return self._parking()
        return None

    def failure(self) -> Notice:
        if not self._history.end.is_final:
            return self._end("failed", self._command_to_go_on("resume"))
        if any(done.tolerated and done.result.error for done in self._history.finished.values()):
            return self._end("failed", self._command_to_go_on("resume", "--retry-failed"))
        return self._end("failed", self._command("show"))

    def _end(self, event: str, next_command: str) -> Notice:
        end = self._history.end
        texts = [_start(end.error or "", _LONGEST_ERROR), _start(as_text(end.output), _LONGEST_TEXT)]
        return self._notice(event, event, texts, next_command, output=end.output, error=end.error)

    def _parking(self) -> Notice | None:
        history = self._history
        if history.questions and not history.agents_awaited:
            if self._has_asked:
                return None
            # Only earlier questions are open. Without a reminder, this run would stop unheard of.
            return self._approval(next(iter(history.questions)))
        headline = "has parked"
        resets_at = None
        reset = self._earliest_reset()
        if reset:
            headline += f" until {clock_time(reset)} at the earliest"
            resets_at = datetime.fromtimestamp(reset).astimezone().isoformat(timespec="seconds")
        texts = [_start(history.end.error or "", _LONGEST_ERROR)]
        return self._notice("parked", headline, texts, self._command_to_go_on("resume"), resets_at=resets_at)

    def _approval(self, key: str) -> Notice:
        self._has_asked = True
        question = self._history.questions[key]
        texts = [f"{keys.shown(key)}: {_start(question, _LONGEST_TEXT)}"]
        options = ["--step", key]
        if self._history.choices[key]:
            options += ["--choice", "CHOICE"]
        next_command = self._command_to_go_on("approve", *options)
        return self._notice("approval", "asks for an approval", texts, next_command, step=key, question=question)

    def _takeover(self, entry: Entry) -> Notice | None:
        attempts = self._history.tasks[entry.key].attempts
        if len(attempts) < 2:
            return None
        before, now = attempts[-2:]
        is_told = entry.time < self._lost_at.get(before.agent, 0) + _QUIET_SECONDS
        if before.agent == now.agent or is_told:
            return None
        self._lost_at[before.agent] = entry.time
        stop = before.stop()
        text = f"{keys.shown(entry.key)}: {now.agent} took over from {before.agent}: {stop.kind}"
        texts = [f"{text} ({one_line(stop.reason, _LONGEST_ERROR)})"]
        facts = {"step": entry.key, "from": before.agent, "to": now.agent, "kind": stop.kind}
        return self._notice("takeover", "had a takeover", texts, self._command("logs", "--follow"), **facts)

    def _notice(self, event: str, headline: str, texts: list[str], next_command: str, **more: Any) -> Notice:
        start = self._history.start
        name = printable(one_line(start.name))
        paragraphs = [f"{name} {headline} in {self._workspace.name}.", *filter(None, texts)]
        summary = printable("\n\n".join(paragraphs))
        facts = {
            "run": start.run,
            "recipe": start.name,
            "workspace": str(self._workspace),
            "status": self._history.status,
        }
        return Notice(event, f"junction: {name}: {event}", summary, next_command, facts | more)

    def _command_to_go_on(self, name: str, *options: str) -> str:
        # A resume that is told no config reads the one with which the run began.
        if self._config and str(self._config) != self._history.start.config:
            options += ("-c", str(self._config))
        return self._command(name, *options)

    def _command(self, name: str, *options: str) -> str:
        return command_line(["junction", name, self._history.start.run, *options, "-C", str(self._workspace)])


def _start(text: str, length: int) -> str:
    text = text.strip()
    if len(text) <= length:
        return text
    return text[:length] + "..."
