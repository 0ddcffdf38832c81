"""How Gemini CLI is started."""

import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path

from junction import process
from junction.agents.cli import TOOL_TIMEOUT_SECONDS, Cli
from junction.agents.cli.stream import CUT_OFF, SERVER_NAME
from junction.agents.events import AgentEvent, Ended, Erred
from junction.agents.gemini import commands, run_folder, stored
from junction.agents.gemini.home import EXTENSION, FLUSH_SCRIPT, TASK_COMMAND, set_up_home
from junction.agents.gemini.hooks import ToolResults, add_hooks, finish_reason
from junction.agents.gemini.stream import GeminiStream

_MODES = {"read": "default", "edit": "auto_edit", "shell": "auto_edit", "full": "yolo"}
# Leaving a tool out holds even against the user's own policies. Plan mode could lead to another approval mode.
_WITHHELD = {
    "read": ["write_file", "replace", "run_shell_command", "save_memory", "enter_plan_mode"],
    "edit": ["enter_plan_mode"],
    "shell": ["enter_plan_mode"],
    "full": [],
}
_SIGN_IN = {"GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_LOCATION"}
_TRANSCRIPTS = "transcripts"
_THROUGH_A_SHELL = re.compile(r"sh -")
"""For the command in `bash -c COMMAND` it wants a rule of its own."""
_VARIABLE_IN_A_FILE = r"(?m)^\s*(?:export\s+)?([\w.-]+)\s*[=:]"


class Gemini(Cli):
    BYPASS_FLAGS = ("-y", "--yolo")
    _run_folder_arguments: Sequence[str] = ()

    def command(self) -> list[str]:
        assignment = self.assignment
        command = ["gemini", "--skip-trust", "-o", "stream-json", "--approval-mode", _MODES[assignment.access]]
        command += ["--allowed-mcp-server-names", SERVER_NAME]
        if assignment.agent.model:
            command += ["-m", assignment.agent.model]
        if assignment.conversation:
            command += ["--resume", assignment.conversation.id]
        if self._transcripts:
            command.append(f"--include-directories={self.folder / _TRANSCRIPTS}")
        command += self._run_folder_arguments
        # Naming any extension turns off the others, and "none" counts only when it stands alone.
        if any(re.match(r"(-e|--extensions)(=|$)", argument) for argument in assignment.agent.args):
            command += ["-e", EXTENSION]
        return command + self.own_arguments

    def stream(self) -> GeminiStream:
        return GeminiStream(ToolResults(self.folder).take)

    @contextmanager
    def surroundings(self) -> Iterator[dict[str, str]]:
        home = self.folder
        set_up_home(home, self._own_home, self._extension(), keeps=not self.assignment.is_probe)
        add_hooks(home, self.hook)
        commands.allow(home, self._rules())
        for path, own_path in self._transcripts.items():
            own_path.parent.mkdir(parents=True)
            with suppress(FileNotFoundError):
                shutil.copyfile(path, own_path, follow_symlinks=False)
        if self.assignment.run_folder:
            self._run_folder_arguments = run_folder.open_up(self.assignment.run_folder, self.assignment.cwd, home)
        options = f'{self.assignment.env.get("NODE_OPTIONS", "")} --require "{(home / FLUSH_SCRIPT).as_posix()}"'
        # With a lapsed sign-in it would offer to open a browser, and take the prompt for the answer.
        variables = {"GEMINI_CLI_HOME": str(home), "NODE_OPTIONS": options.strip(), "NO_BROWSER": "true"}
        with self._sandbox():
            yield self._blanks() | variables

    def fits_a_rule(self, script: str) -> bool:
        return super().fits_a_rule(script) and not _THROUGH_A_SHELL.search(script)

    def begin(self, child: process.Child, prompt: str) -> None:
        for path, own_path in self._transcripts.items():
            prompt = prompt.replace(str(path), str(own_path))
        super().begin(child, f"{TASK_COMMAND} {prompt}")

    def after_exit(self) -> Iterator[AgentEvent]:
        answer = self.report.answer
        if answer is None:
            return
        match finish_reason(self.folder):
            case None | "STOP":
                yield Ended(self._without_a_broken_start(answer))
            case "MAX_TOKENS":
                yield Ended(None)
                yield Erred(CUT_OFF)
            case reason:
                yield Ended(None)
                yield Erred(f"the answer was cut off, finish reason: {reason}")

    def _rules(self) -> list[commands.Rule]:
        if self.assignment.access == "shell":
            return [commands.ANY_COMMAND]
        if self.needs_rules:
            return commands.rules_for(self.assignment.agent.allow, self.verify_command)
        return []

    def _sandbox(self) -> AbstractContextManager[None]:
        if self.assignment.access == "shell":
            return commands.sandbox(self.folder, self.assignment.cwd, self.assignment.env)
        return nullcontext()

    def _without_a_broken_start(self, answer: str) -> str:
        """When a stream breaks it asks again without a word, and prints the new answer after the broken one."""
        conversation = self.report.conversation
        if conversation is None:
            return answer
        recorded = stored.answer(self._own_home, conversation.id).strip()
        if recorded and answer.rstrip().endswith(recorded):
            return recorded
        return answer

    @property
    def _transcripts(self) -> dict[Path, Path]:
        """It reads nothing in a git folder, and nothing that git ignores. So it gets each at another place."""
        folder = self.folder / _TRANSCRIPTS
        copies = enumerate(self.assignment.transcripts)
        return {copy.path: folder / str(number) / copy.path.name for number, copy in copies}

    @property
    def _own_home(self) -> Path:
        return Path(self.assignment.env.get("GEMINI_CLI_HOME") or self.home)

    def _blanks(self) -> dict[str, str]:
        """They keep a project's `.env` out, since that changes no variable that is already set."""
        if not self.is_reading:
            return {}
        names: set[str] = set()
        for folder in set(self.project_folders) - {self._own_home}:
            for path in (folder / ".env", folder / ".gemini/.env"):
                with suppress(OSError):
                    content = path.read_text(encoding="utf-8-sig", errors="replace")
                    names.update(re.findall(_VARIABLE_IN_A_FILE, content))
        return dict.fromkeys(names - _SIGN_IN - self.assignment.env.keys(), "")

    def _extension(self) -> dict[str, object]:
        servers = {}
        seat = self.assignment.seat
        if seat:
            servers[SERVER_NAME] = {
                "type": "http",
                "url": self.hub_address(seat),
                "headers": {"Authorization": "Bearer ${JUNCTION_TOKEN}"},
                "timeout": TOOL_TIMEOUT_SECONDS * 1000,
            }
        withheld = _WITHHELD[self.assignment.access]
        return {"name": EXTENSION, "version": "1", "mcpServers": servers, "excludeTools": withheld}
