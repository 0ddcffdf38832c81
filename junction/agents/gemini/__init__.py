"""Gemini CLI."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from junction.agents.cli import SERVER_NAME, TOOL_TIMEOUT_SECONDS, Cli, Event
from junction.agents.driver import Assignment, Report, Usage
from junction.agents.gemini.home import (
    EXTENSION,
    FLUSH_SCRIPT,
    TASK_COMMAND,
    finish_reason,
    recorded_answer,
    temporary_home,
)

_MODES = {"read": "default", "edit": "auto_edit", "full": "yolo"}
# Leaving a tool out holds even against the user's own policies. Plan mode could lead to another approval mode.
_WITHHELD = {
    "read": ["write_file", "replace", "run_shell_command", "save_memory", "enter_plan_mode"],
    "edit": ["enter_plan_mode"],
    "full": [],
}
_ACCESS_NEEDED = {"write_file": "edit", "replace": "edit", "web_fetch": "edit", "run_shell_command": "full"}
_CUT_OFF = "the answer exceeded the output token maximum"
_SIGN_IN = {"GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_LOCATION"}


class Gemini(Cli):
    BYPASS_FLAGS = ("-y", "--yolo")
    _message = ""
    _retry = ""
    _home = Path()

    def __init__(self, assignment: Assignment, report: Report) -> None:
        super().__init__(assignment, report)
        self._calls: dict[str, Event] = {}

    def command(self) -> list[str]:
        agent, conversation = self.assignment.agent, self.assignment.conversation
        command = ["gemini", "--skip-trust", "-o", "stream-json", "--approval-mode", _MODES[self.assignment.access]]
        command += ["--allowed-mcp-server-names", SERVER_NAME]
        command += ["-m", agent.model] if agent.model else []
        command += ["--resume", conversation.id] if conversation else []
        # Naming any extension turns off the others, and "none" counts only when it stands alone.
        if any(re.match(r"(-e|--extensions)(=|$)", argument) for argument in agent.args):
            command += ["-e", EXTENSION]
        return [*command, *self.own_arguments]

    @contextmanager
    def surroundings(self) -> Iterator[dict[str, str]]:
        with temporary_home(self._own_home, self._extension(), keeps=not self.assignment.is_probe) as home:
            self._home = home
            options = f'{self.assignment.env.get("NODE_OPTIONS", "")} --require "{(home / FLUSH_SCRIPT).as_posix()}"'
            # With a lapsed sign-in it would offer to open a browser, and take the prompt for the answer.
            yield self._blanks() | {"GEMINI_CLI_HOME": str(home), "NODE_OPTIONS": options.strip(), "NO_BROWSER": "true"}

    def verbatim(self, prompt: str) -> str:
        return f"{TASK_COMMAND} {prompt}"

    def after_exit(self) -> None:
        reason = finish_reason(self._home)
        if self.ended_well and reason not in (None, "STOP"):
            self.ended_well = False
            self.errors.append(
                _CUT_OFF if reason == "MAX_TOKENS" else f"the answer was cut off, finish reason: {reason}"
            )

    def answer(self) -> str:
        # When a stream breaks it asks again without a word, and prints the new answer after the broken one.
        recorded = recorded_answer(self._own_home, self.conversation_id).strip()
        return recorded if recorded and self.words.rstrip().endswith(recorded) else self.words

    @property
    def _own_home(self) -> Path:
        return Path(self.assignment.env.get("GEMINI_CLI_HOME") or self.home)

    def _blanks(self) -> dict[str, str]:
        """A project's `.env` changes no variable that is already set."""
        names: set[str] = set()
        for folder in self.project_folders if self.is_reading else ():
            for path in (folder / ".env", folder / ".gemini/.env") if folder != self._own_home else ():
                with suppress(OSError):
                    names.update(
                        re.findall(
                            r"(?m)^\s*(?:export\s+)?([\w.-]+)\s*[=:]",
                            path.read_text(encoding="utf-8-sig", errors="replace"),
                        )
                    )
        return dict.fromkeys(names - _SIGN_IN - self.assignment.env.keys(), "")

    def _extension(self) -> dict[str, object]:
        servers = {}
        if seat := self.assignment.seat:
            headers = {"Authorization": "Bearer ${JUNCTION_TOKEN}"}
            timeout = TOOL_TIMEOUT_SECONDS * 1000
            servers[SERVER_NAME] = {"type": "http", "url": seat.post.url, "headers": headers, "timeout": timeout}
        withheld = _WITHHELD[self.assignment.access]
        return {"name": EXTENSION, "version": "1", "mcpServers": servers, "excludeTools": withheld}

    def read_event(self, event: Event) -> None:
        match event:
            case {"type": "init", "session_id": str(session)}:
                self.conversation_id = session
            case {"type": "message", "role": "assistant"}:
                # Its words come in pieces, and a secret may lie across two of them, so no piece is shown.
                if not self._message:
                    self.does("writing")
                self.words = self._message = self._message + event["content"]
            case {"type": "tool_use"}:
                self.says(self._message)
                self._message = ""
                self.does(event["tool_name"])
                self._calls[event["tool_id"]] = event
            case {"type": "tool_result"}:
                self._read_outcome(self._calls.pop(event["tool_id"]), event.get("error") or {})
            case {"type": "error", "severity": "error", "message": str(message)}:
                self.errors.append(message)
            case {"type": "result"}:
                self.ended_well = event["status"] == "success"
                if self.ended_well:
                    self.words = self._message
                elif "error" in event:
                    self.errors.append(f"{event['error'].get('type')}: {event['error']['message']}")
                self.spent(Usage(event["stats"]["input_tokens"], event["stats"]["output_tokens"]), Usage())

    def _read_outcome(self, call: Event, error: Event) -> None:
        tool, kind = call["tool_name"], error.get("type")
        # A tool that is withheld does not exist for the model, as one that it has made up does not.
        is_withheld = kind == "tool_not_registered" and tool in _ACCESS_NEEDED
        if is_withheld or kind == "policy_violation" or "Path not in workspace" in error.get("message", ""):
            self.was_denied(tool, call["parameters"], needs=_ACCESS_NEEDED.get(tool, "full"))

    def read_error_line(self, line: str) -> None:
        # Only the whole notice, up to "Retrying", tells a minute's limit from a day's.
        if self._retry or line.startswith("Attempt "):
            self._retry += line + "\n"
            if "Retrying" in line or "Max attempts" in line:
                notice, self._retry = self._retry, ""
                self.retries(notice)


work = Gemini.work
