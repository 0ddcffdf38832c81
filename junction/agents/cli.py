"""What the drivers of the coding-agent CLIs share. A CLI's events say how it has ended, and its exit code does not."""

from abc import abstractmethod
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from junction import files, process
from junction.agents.driver import AgentError, Assignment, Driver, Seat
from junction.agents.events import AgentEvent, Emit, Unreadable
from junction.agents.launch import launch
from junction.agents.report import Report
from junction.agents.stream import SERVER_NAME, Stream
from junction.agents.usage import Usage
from junction.jsonc import JsonText

TOOL_TIMEOUT_SECONDS = 600


class Cli(Driver):
    """A subclass gives `command` and `stream`. The other public methods are there to be overridden where needed."""

    BYPASS_FLAGS: tuple[str, ...] = ()
    """Those that would undo a lower access level."""

    def __init__(self, assignment: Assignment, emit: Emit) -> None:
        super().__init__(assignment, emit)
        self.report = Report(assignment.conversation)
        self._stray_output = process.Tail()
        self._error_output = process.Tail()

    @abstractmethod
    def command(self) -> list[str]: ...

    @abstractmethod
    def stream(self) -> Stream: ...

    async def check_version(self) -> None:
        """Raises process.StartError if this one cannot be given the task."""

    def surroundings(self) -> AbstractContextManager[dict[str, str]]:
        """Sets up what the CLI needs besides its arguments, and gives the variables that point to it."""
        return nullcontext({})

    async def talk(self, child: process.Child, prompt: str) -> int:
        """Write to the CLI until it exits, and return its exit code."""
        child.write(prompt)
        child.close_input()
        return await child.wait()

    def after_exit(self) -> Iterable[AgentEvent]:
        """What it has written only elsewhere. What `surroundings` has set up is still there."""
        return ()

    @property
    def is_reading(self) -> bool:
        """Then the project may be a stranger's branch, whose settings could run commands or send the key elsewhere."""
        return self.assignment.access == "read"

    @property
    def own_arguments(self) -> list[str]:
        """The agent's `args`."""
        agent = self.assignment.agent
        is_confined = self.is_reading or self.assignment.access != agent.access
        if is_confined:
            return [argument for argument in agent.args if argument not in self.BYPASS_FLAGS]
        return list(agent.args)

    @property
    def project_folders(self) -> list[Path]:
        """Where the project may keep settings for the CLI, outermost first."""
        return files.up_to_repository_root(self.assignment.cwd)[::-1]

    @property
    def home(self) -> Path:
        return Path(self.assignment.env.get("HOME") or Path.home())

    @property
    def earlier_totals(self) -> Usage:
        if self.assignment.conversation:
            return self.assignment.conversation.totals
        return Usage()

    async def work(self) -> str:
        await self.check_version()
        try:
            with self.surroundings() as variables:
                code = await self._run(variables)
                self._pass_on(self.after_exit())
        except OSError as error:
            raise process.StartError(f"cannot prepare {self.assignment.agent.cli}: {error}") from error
        answer = self.report.answer
        if answer is None:
            ending = process.describe_exit(code) if code else "stopped without finishing"
            evidence = (self.report.last_error, self._error_output.text, self._stray_output.text)
            raise AgentError(ending, *evidence, is_a_cli=True)
        if not answer.strip():
            raise AgentError("gave an empty answer")
        return answer

    async def _run(self, variables: dict[str, str]) -> int:
        stream = self.stream()

        def read_error(line: str) -> None:
            self._error_output(f"{line}\n".encode())
            self._pass_on(stream.read_error(line))

        stdout = process.Lines(lambda line: self._pass_on(stream.read(line)))
        stderr = process.Lines(read_error)
        assignment = replace(self.assignment, env={**self.assignment.env, **variables})
        async with launch(self.command(), assignment, self.emit, stdout, stderr) as child:
            code = await self.talk(child, self._prompt())
        stdout.flush()
        stderr.flush()
        return code

    def _prompt(self) -> str:
        assignment = self.assignment
        if assignment.seat and not assignment.conversation:
            return _briefing(assignment.seat) + assignment.prompt
        return assignment.prompt

    def _pass_on(self, events: Iterable[AgentEvent]) -> None:
        for event in events:
            if isinstance(event, Unreadable) and not event.is_json:
                self._stray_output(f"{event.line}\n".encode())
            self.notice(event)
            self.emit(event)

    def notice(self, event: AgentEvent) -> None:
        self.report.add(event)


def settings_in(paths: Iterable[Path], key: str) -> dict[str, list[Any]]:
    """For each name under this key, its values in the CLI's own settings files. A broken file is passed over."""
    found: dict[str, list[Any]] = {}
    for path in paths:
        with suppress(OSError, ValueError, AttributeError):
            settings = JsonText(path.read_text(encoding="utf-8-sig")).value
            for name, value in settings.get(key, {}).items():
                found.setdefault(name, []).append(value)
    return found


def _briefing(seat: Seat) -> str:
    briefing = (
        f"You are {seat.alias}, working unattended, and already registered on the MCP server `{SERVER_NAME}` with the "
        f"role {seat.role}. After each piece of work, call its send_message tool with target_alias {seat.hub.alias} "
        "and a short note of what is done and what comes next: if you are cut off, another agent carries on from your "
        "notes. list_peers shows who works beside you, and read_messages has their mail. Your last message is your "
        "answer, so make it complete."
    )
    if seat.coordinator:
        briefing += (
            f' If the task is unclear, send {{"type": "query", "question": "..."}} to {seat.coordinator}, who planned '
            "it, and wait for the response with read_messages."
        )
    return briefing + "\n\n"
