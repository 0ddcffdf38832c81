"""How GitHub's Copilot CLI is started.

This is its own headless mode. Over ACP it would hide a failing request for a minute, send the error as an answer, and
end its turn at each denial.
"""

import json
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from junction import process
from junction.agents.cli import TOOL_TIMEOUT_SECONDS, Cli, verify
from junction.agents.cli.stream import SERVER_NAME
from junction.agents.copilot import commands
from junction.agents.copilot.stream import CopilotStream
from junction.agents.driver import Assignment
from junction.agents.events import Emit, Spent
from junction.agents.usage import Usage

_USAGE_FILE = "usage.json"


class Copilot(Cli):
    BYPASS_FLAGS = ("--allow-all", "--yolo", "--allow-all-tools", "--allow-all-paths", "--allow-all-urls")
    PAUSES_TO_HEAR_IN = 0

    def __init__(self, assignment: Assignment, emit: Emit) -> None:
        super().__init__(assignment, emit)
        self._totals_before = self.earlier_totals
        # It tells its own id for a conversation only at the end.
        self._conversation_id = assignment.conversation.id if assignment.conversation else str(uuid.uuid4())

    def command(self) -> list[str]:
        assignment = self.assignment
        command = ["copilot", "--output-format=json", "--no-ask-user", "--no-auto-update", "--disable-builtin-mcps"]
        command.append(f"--usage-output-file={self.folder / _USAGE_FILE}")
        if assignment.conversation:
            command.append(f"--resume={self._conversation_id}")
        else:
            command.append(f"--session-id={self._conversation_id}")
        if assignment.seat:
            servers = {SERVER_NAME: _hub_server(self.hub_address(assignment.seat))}
            command.append(f"--additional-mcp-config={json.dumps({'mcpServers': servers})}")
        if assignment.agent.model:
            command.append(f"--model={assignment.agent.model}")
        return command + self._permissions() + self.own_arguments

    def stream(self) -> CopilotStream:
        return CopilotStream(self._conversation_id)

    def fits_a_rule(self, script: str) -> bool:
        """A rule names a program, and allows it any arguments."""
        return False

    @contextmanager
    def surroundings(self) -> Iterator[dict[str, str]]:
        variables = {}
        if self.assignment.access != "full":
            variables["COPILOT_ALLOW_ALL"] = "false"
        if self._longer_commands:
            path = commands.install(self._longer_commands, self.folder, self.assignment.env)
            # The program for `verify` is put in front of this.
            self.assignment = replace(self.assignment, env={**self.assignment.env, "PATH": path})
        yield variables

    def begin(self, child: process.Child, prompt: str) -> None:
        super().begin(child, prompt + commands.notice(self._longer_commands))

    def after_exit(self) -> Iterator[Spent]:
        """Its events hold no tokens. Those in the file count from the start of the conversation."""
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            models = json.loads((self.folder / _USAGE_FILE).read_bytes())["modelMetrics"].values()
            read = sum(model["usage"]["inputTokens"] for model in models)
            written = sum(model["usage"]["outputTokens"] for model in models)
            before = self._totals_before
            usage = Usage(read - (before.input_tokens or 0), written - (before.output_tokens or 0))
            yield Spent(usage, Usage(read, written))

    @property
    def _longer_commands(self) -> list[str]:
        """The entries of `allow` that have arguments, which its rules cannot express."""
        if not self.needs_rules:
            return []
        return [command for command in self.assignment.agent.allow if " " in command]

    def _permissions(self) -> list[str]:
        """What is not allowed here is denied, since there is nobody to ask."""
        assignment = self.assignment
        if assignment.access == "full":
            return ["--allow-all"]
        arguments = ["--disallow-temp-dir", f"--allow-tool={SERVER_NAME}"]
        arguments += [f"--add-dir={copy.path.parent}" for copy in assignment.transcripts]
        if assignment.run_folder:
            arguments.append(f"--add-dir={assignment.run_folder}")
        if self.is_reading:
            return [*arguments, "--deny-tool=write", "--deny-tool=shell"]
        programs = [command for command in assignment.agent.allow if " " not in command]
        if self._longer_commands:
            programs.append(commands.PROGRAM)
        if self.verify_command:
            programs.append(verify.PROGRAM)
        arguments += [f"--allow-tool=shell({program}:*)" for program in programs]
        # What is written there runs as a command.
        return [*arguments, "--allow-tool=write", "--deny-tool=write(.git)", "--deny-tool=write(.git/**)"]


def _hub_server(address: str) -> dict[str, object]:
    return {
        "type": "http",
        "url": address,
        "tools": ["*"],
        "timeout": TOOL_TIMEOUT_SECONDS * 1000,
        "headers": {"Authorization": "Bearer ${JUNCTION_TOKEN}"},
    }
