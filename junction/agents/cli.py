"""What the coding-agent CLIs share: each prints one JSON event a line, and its exit code proves nothing."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from junction import files, process
from junction.agents.driver import AgentError, Assignment, Conversation, Denial, Report, Seat, Usage
from junction.agents.launch import launch
from junction.jsonc import JsonText

SERVER_NAME = "runhub"
"""One that no server of the user's own will have."""
TOOL_TIMEOUT_SECONDS = 600

Event = dict[str, Any]
_SUBJECT_KEYS = ("command", "cmd", "file_path", "filePath", "notebook_path", "path", "url")


class Cli(ABC):
    BYPASS_FLAGS: tuple[str, ...] = ()
    """Those that would undo a lower access level."""

    def __init__(self, assignment: Assignment, report: Report) -> None:
        self.assignment = assignment
        self.report = report
        self.words = ""
        """The latest thing that the model said. After a good ending, the answer."""
        self.ended_well = False
        self.errors: list[str] = []
        """From its events, oldest first."""
        self.conversation_id = ""
        self.totals = assignment.conversation.totals if assignment.conversation else Usage()
        """As the CLI last reported them for this conversation."""
        self._stray_output, self._error_output = process.Tail(), process.Tail()

    @abstractmethod
    def command(self) -> list[str]: ...

    @abstractmethod
    def read_event(self, event: Event) -> None: ...

    def read_error_line(self, line: str) -> None:  # noqa: B027 - only some tell of their retries there
        pass

    def surroundings(self) -> AbstractContextManager[dict[str, str]]:
        """Sets up what the CLI needs besides its arguments, and gives the variables that point to it."""
        return nullcontext({})

    async def check_version(self) -> None:  # noqa: B027 - only some have versions that are unsafe
        """Raises process.StartError if this one cannot be given the task."""

    def verbatim(self, prompt: str) -> str:
        """What to send so that the model reads this, and the CLI makes nothing of it."""
        return prompt

    def after_exit(self) -> None:  # noqa: B027 - only some keep to themselves what their events should say
        """Read what it has written elsewhere. What `surroundings` has set up is still there."""

    def answer(self) -> str:
        return self.words

    @property
    def is_reading(self) -> bool:
        """Then the project may be a stranger's branch, whose settings could run commands or send the key elsewhere."""
        return self.assignment.access == "read"

    @property
    def own_arguments(self) -> list[str]:
        agent, access = self.assignment.agent, self.assignment.access
        is_confined = self.is_reading or access != agent.access
        return [argument for argument in agent.args if not (is_confined and argument in self.BYPASS_FLAGS)]

    @property
    def project_folders(self) -> list[Path]:
        """Where the project may keep settings for the CLI, outermost first."""
        return files.up_to_repository_root(self.assignment.cwd)[::-1]

    @property
    def home(self) -> Path:
        return Path(self.assignment.env.get("HOME") or Path.home())

    @classmethod
    async def work(cls, assignment: Assignment, report: Report) -> str:
        return await cls(assignment, report)._work()

    def says(self, text: str) -> None:
        if text.strip():
            self.words = text
            self.does(text)

    def does(self, activity: object) -> None:
        self._note_conversation()
        self.report.on_activity(str(activity))

    def was_denied(self, tool: str, arguments: object = None, *, needs: str = "full", or_else: str = "") -> None:
        """`needs` is the access level that allows it. `or_else` is a narrower way, if the CLI has one."""
        named = arguments if isinstance(arguments, dict) else {}
        subject = next(
            (named[key] for key in _SUBJECT_KEYS if key in named), arguments if isinstance(arguments, str) else ""
        )
        own, given = self.assignment.agent, self.assignment.access
        if given == "full":
            setting = "change the CLI's own settings"
        else:
            needs = "full" if given == needs else needs
            holder = "the task" if own.may(needs) else "the agent"
            setting = f"set `access: {needs}` on {holder}"
        if or_else and given == "edit":
            setting += f", or {or_else}"
        self.report.on_denied(Denial(tool, str(subject), setting))

    def spent(self, usage: Usage, totals: Usage) -> None:
        self.report.usage, self.totals = usage, totals
        if self.report.conversation:
            self._note_conversation()

    def _note_conversation(self) -> None:
        if self.conversation_id:
            self.report.conversation = Conversation(self.conversation_id, self.totals)

    def retries(self, error: str) -> None:
        self.errors.append(error)
        self.report.on_retry(error)

    async def _work(self) -> str:
        assignment = self.assignment
        if assignment.seat and not assignment.conversation:
            assignment = replace(assignment, prompt=_briefing(assignment.seat) + assignment.prompt)
        self.report.last_words = lambda: self.words
        await self.check_version()
        stdout, stderr = process.Lines(self.read_line), process.Lines(self._read_error_line)
        try:
            with self.surroundings() as variables:
                assignment = replace(
                    assignment, env={**assignment.env, **variables}, prompt=self.verbatim(assignment.prompt)
                )
                code = await launch(self.command(), assignment, self.report, stdout, stderr)
                stdout.flush()
                stderr.flush()
                self.after_exit()
        except OSError as error:
            raise process.StartError(f"cannot prepare {assignment.agent.cli}: {error}") from error
        if not self.ended_well:
            ending = process.describe_exit(code) if code else "stopped without finishing"
            evidence = (*self.errors[-1:], self._error_output.text, self._stray_output.text)
            raise AgentError(ending, *evidence, is_a_cli=True)
        if not self.words.strip():
            raise AgentError("gave an empty answer")
        return self.answer()

    def _read_error_line(self, line: str) -> None:
        self._error_output(f"{line}\n".encode())
        self.read_error_line(line)

    def read_line(self, line: str) -> None:
        try:
            event = json.loads(line)
        except (ValueError, RecursionError):
            self._stray_output(f"{line}\n".encode())
            return
        # An event of a shape that this version does not know is none of its business.
        with suppress(LookupError, TypeError, AttributeError, ValueError, OverflowError):
            self.read_event(event)


def settings_in(paths: Iterable[Path], key: str) -> dict[str, list[Any]]:
    """For each name under this key, its values in the CLI's own settings files. A broken file is passed over."""
    found: dict[str, list[Any]] = {}
    for path in paths:
        with suppress(OSError, ValueError, AttributeError):
            for name, value in JsonText(path.read_text(encoding="utf-8-sig")).value.get(key, {}).items():
                found.setdefault(name, []).append(value)
    return found


def _briefing(seat: Seat) -> str:
    asking = (
        f' If the task is unclear, send {{"type": "query", "question": "..."}} to {seat.coordinator}, who planned it, '
        "and wait for the response with read_messages."
    )
    return (
        f"You are {seat.alias}, working unattended, and already registered on the MCP server `{SERVER_NAME}` with the "
        f"role {seat.role}. After each piece of work, call its send_message tool with target_alias {seat.post.alias} "
        "and a short note of what is done and what comes next: if you are cut off, another agent carries on from your "
        "notes. list_peers shows who works beside you, and read_messages has their mail. Your last message is your "
        f"answer, so make it complete.{asking if seat.coordinator else ''}\n\n"
    )
