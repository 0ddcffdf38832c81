"""How Claude Code is started."""

import json
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

from junction import files, process
from junction.agents.claude import limits
from junction.agents.claude.stream import ClaudeStream
from junction.agents.cli import TOOL_TIMEOUT_SECONDS, Cli, asking, settings_in
from junction.agents.cli.stream import SERVER_NAME
from junction.agents.cli.windows import number, table
from junction.agents.quota import Quota
from junction.agents.sign_in import CLAUDE_BILLED_BY, first_set
from junction.jsonc import JsonText

_ACCESS = {
    # Leaving the other tools out holds even against rules in the user's settings that allow them.
    "read": ["--permission-mode", "dontAsk", "--tools", "Read,Grep,Glob"],
    "edit": ["--permission-mode", "acceptEdits"],
    "shell": ["--permission-mode", "acceptEdits"],
    "full": ["--permission-mode", "bypassPermissions"],
}
_SANDBOX = {
    "enabled": True,
    "failIfUnavailable": True,
    "autoAllowBashIfSandboxed": True,
    "allowUnsandboxedCommands": False,
}
# Or `@~/.netrc` in a diff under review would attach that file, whatever the access.
_VARIABLES = {"CLAUDE_CODE_DISABLE_FILE_MENTIONS": "1"}
_FIRST_VERSION_THAT_OBEYS = (2, 1, 299)
_MENTION = re.compile(r"(?<![A-Za-z0-9@])@[^\s@]")
_VERSION_SECONDS = 30
# Without the project's settings, its CLAUDE.md is read only as that of an added folder.
_READING_VARIABLES = {"CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD": "1"}
_PROJECT_SETTINGS = (".claude/settings.json", ".claude/settings.local.json")
_ASKING_COMMAND = "claude -p --verbose --input-format stream-json --output-format stream-json --strict-mcp-config"
# Without `skip_behaviors` it would read all conversations of the last week.
_USAGE_QUESTION = {
    "type": "control_request",
    "request_id": "1",
    "request": {"subtype": "get_usage", "skip_behaviors": True},
}


class Claude(Cli):
    REPORTS_COST = True
    BYPASS_FLAGS = ("--dangerously-skip-permissions",)
    STATUS_COMMAND = ("claude", "auth", "status")
    SIGNED_OUT = r'"loggedIn":\s*false'
    CHOOSES_AN_ACCOUNT = r"^--(settings|setting-sources|bare)\b"

    def command(self) -> list[str]:
        assignment = self.assignment
        command = ["claude", "-p", "--output-format", "stream-json", "--verbose", "--strict-mcp-config"]
        if assignment.seat:
            command += _hub_arguments(self.hub_address(assignment.seat))
        if assignment.is_probe:
            command.append("--no-session-persistence")
        if assignment.agent.model:
            command += ["--model", assignment.agent.model]
        if assignment.conversation:
            command += ["--resume", assignment.conversation.id]
        if self.is_reading:
            command += ["--setting-sources", "user"]
            for folder in self.project_folders:
                command += ["--add-dir", str(folder)]
                command += [f"--disallowedTools={rule}" for rule in _deny_rules(folder)]
        command += self.own_arguments
        command += ["--settings", str(self._settings_file)]
        return command + _ACCESS[assignment.access]

    def stream(self) -> ClaudeStream:
        in_settings = self._variables_in_settings().intersection(CLAUDE_BILLED_BY)
        in_environment = first_set(self.assignment.env, *CLAUDE_BILLED_BY)
        return ClaudeStream(
            self.earlier_totals,
            has_a_billed_variable=bool(in_settings or in_environment),
            needs_a_sandbox=self.assignment.access == "shell",
        )

    async def check_version(self) -> None:
        """Only for a prompt that could name a file, since asking takes a tenth of a second."""
        assignment = self.assignment
        if not _MENTION.search(f"{assignment.verify} {assignment.prompt}"):
            return
        command = ["claude", "--version"]
        said = await process.run(command, cwd=assignment.cwd, env=assignment.env, timeout=_VERSION_SECONDS)
        found = re.search(r"(\d+)\.(\d+)\.(\d+)", said.stdout.text)
        if found and tuple(map(int, found.groups())) >= _FIRST_VERSION_THAT_OBEYS:
            return
        version = found[0] if found else "of an unknown version"
        needed = ".".join(map(str, _FIRST_VERSION_THAT_OBEYS))
        raise process.StartError(
            f"Claude Code {version} would attach any file that the prompt names after an @, whatever its access. "
            f"`claude update` gets {needed} or later, which does not"
        )

    async def ask_for_quota(self) -> Quota | None:
        if self.assignment.env.get("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"):
            return None
        command = [*_ASKING_COMMAND.split(), "--no-session-persistence", "--setting-sources", "user"]
        answer = await asking.ask(
            command, [_USAGE_QUESTION], lambda line: line.get("type") == "control_response", self.assignment
        )
        match answer:
            case {"response": {"response": {"rate_limits": dict(told)}}}:
                return limits.of_an_answer(told, self.assignment.agent.model, self._usage_fetched_at())
        return None

    def _usage_fetched_at(self) -> float:
        """Its answer does not say whether it comes from this cache."""
        now = time.time()
        path = Path(self.assignment.env.get("CLAUDE_CONFIG_DIR") or self.home) / ".claude.json"
        with suppress(OSError, ValueError):
            cache = table(table(json.loads(path.read_bytes())).get("cachedUsageUtilization"))
            milliseconds = number(cache.get("fetchedAtMs"))
            if milliseconds:
                return min(milliseconds / 1000, now)
        return now

    @contextmanager
    def surroundings(self) -> Iterator[dict[str, str]]:
        variables = dict(_VARIABLES)
        if self.is_reading:
            variables |= _READING_VARIABLES
        files.replace(self._settings_file, json.dumps(self._settings()), sync=False)
        yield variables

    @property
    def _settings_file(self) -> Path:
        return self.folder / "settings.json"

    def _settings(self) -> dict[str, Any]:
        assignment = self.assignment
        settings = self._settings_in_arguments()
        # Its settings go before its environment, so an agent with a key of its own would use the shared one.
        for name in self._variables_in_settings() & assignment.agent.env.keys():
            settings.setdefault("env", {})[name] = assignment.env.get(name, "")
        # As a flag, a rule cannot name a folder with a comma or a bracket.
        for rule in self._rules():
            settings.setdefault("permissions", {}).setdefault("allow", []).append(rule)
        if assignment.run_folder:
            # Unlike `--add-dir`, this loads no instructions or skills from there.
            permissions = settings.setdefault("permissions", {})
            permissions.setdefault("additionalDirectories", []).append(str(assignment.run_folder))
        if assignment.access == "shell":
            sandbox = settings.setdefault("sandbox", {})
            sandbox.update(_SANDBOX)
            # On Linux a command has a loopback of its own. On macOS, a test's server needs this.
            sandbox.setdefault("network", {}).setdefault("allowLocalBinding", True)
        if self.needs_the_hook:
            for event in ("PostToolUse", "PostToolUseFailure"):
                hooks = [{"type": "command", "command": self.hook.command(event)}]
                settings.setdefault("hooks", {}).setdefault(event, []).append({"hooks": hooks})
        return settings

    def _rules(self) -> Iterator[str]:
        for copy in self.assignment.transcripts:
            yield _rule_for_reading(copy.path.parent)
        if self.assignment.access == "shell":
            yield "Bash"  # Even in its sandbox, it would ask about `PYTHONPATH=src pytest`, or a loop.
        if not self.needs_rules:
            return
        for command in self.assignment.agent.allow:
            yield f"Bash({command} *)"
        if self.verify_command:
            yield f"Bash({self.verify_command})"

    def _variables_in_settings(self) -> set[str]:
        user_folder = Path(self.assignment.env.get("CLAUDE_CONFIG_DIR") or self.home / ".claude")
        paths = [user_folder / "settings.json"]
        for folder in self.project_folders:
            paths += _project_settings(folder)
        return set(settings_in(paths, "env"))

    def _settings_in_arguments(self) -> dict[str, Any]:
        """Only the last `--settings` counts, so junction's file must hold these too."""
        given = ""
        for before, argument in pairwise(["", *self.own_arguments]):
            if before == "--settings" or argument.startswith("--settings="):
                given = argument.removeprefix("--settings=")
        if not given:
            return {}
        try:
            if not given.lstrip().startswith("{"):
                given = (self.assignment.cwd / given).read_text("utf-8-sig")
            return JsonText(given).value
        except ValueError as error:
            raise process.StartError(f"the --settings in the agent's `args` are not JSON: {error}") from error


def _rule_for_reading(folder: Path) -> str:
    escaped = re.sub(r"[\\\[\]*?()]", r"\\\g<0>", folder.as_posix())
    return f"Read(/{escaped}/**)"


def _hub_arguments(address: str) -> list[str]:
    server = {
        "type": "http",
        "url": address,
        "headers": {"Authorization": "Bearer ${JUNCTION_TOKEN}"},
        "timeout": TOOL_TIMEOUT_SECONDS * 1000,
        "alwaysLoad": True,  # Or the model must search for the tools before it can use them.
    }
    config = json.dumps({"mcpServers": {SERVER_NAME: server}})
    return ["--mcp-config", config, "--allowedTools", f"mcp__{SERVER_NAME}"]


def _project_settings(folder: Path) -> list[Path]:
    return [folder / name for name in _PROJECT_SETTINGS]


def _deny_rules(folder: Path) -> Iterator[str]:
    """As a flag, a rule would start from the working folder. `//` starts an absolute path."""
    for rules in settings_in(_project_settings(folder), "permissions").get("deny", []):
        if not isinstance(rules, list):
            continue
        for rule in map(str, rules):
            yield rule
            if found := re.fullmatch(r"(Read|Edit)\((?![/~]/)(?:\.?/)?(.*)\)", rule):
                yield f"{found[1]}(/{folder.as_posix()}/{found[2]})"
