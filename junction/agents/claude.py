"""Claude Code."""

import json
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from junction import files, process, scratch
from junction.agents.cli import SERVER_NAME, TOOL_TIMEOUT_SECONDS, Cli, Event, settings_in
from junction.agents.protocol import Usage
from junction.config.json_editing import JsonText

_ACCESS = {
    # Leaving the other tools out holds even against rules in the user's settings that allow them.
    "read": ["--permission-mode", "dontAsk", "--tools", "Read,Grep,Glob"],
    "edit": ["--permission-mode", "acceptEdits"],
    "full": ["--permission-mode", "bypassPermissions"],
}
# Or `@~/.netrc` in a diff under review would attach that file, whatever the access.
_VARIABLES = {"CLAUDE_CODE_DISABLE_FILE_MENTIONS": "1"}
_FIRST_VERSION_THAT_OBEYS = (2, 1, 299)
_MENTION = re.compile(r"(?<![A-Za-z0-9@])@[^\s@]")
_VERSION_SECONDS = 30
# Without the project's settings, its CLAUDE.md is read only as that of an added folder.
_READING_VARIABLES = {"CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD": "1"}
_PROJECT_SETTINGS = (".claude/settings.json", ".claude/settings.local.json")
_INPUT_KINDS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


class Claude(Cli):
    BYPASS_FLAGS = ("--dangerously-skip-permissions",)
    _settings_file: Path | None = None
    _earlier_parts = _reply = ""
    _error_code = ""
    _reset = ""

    def command(self) -> list[str]:
        agent, seat = self.assignment.agent, self.assignment.seat
        command = ["claude", "-p", "--output-format", "stream-json", "--verbose", "--strict-mcp-config"]
        if seat:
            server = {
                "type": "http",
                "url": seat.post.url,
                "headers": {"Authorization": "Bearer ${JUNCTION_TOKEN}"},
                "timeout": TOOL_TIMEOUT_SECONDS * 1000,
                "alwaysLoad": True,  # Or the model must search for the tools before it can use them.
            }
            command += ["--mcp-config", json.dumps({"mcpServers": {SERVER_NAME: server}})]
            command += ["--allowedTools", f"mcp__{SERVER_NAME}"]
        if agent.model:
            command += ["--model", agent.model]
        if conversation := self.assignment.conversation:
            command += ["--resume", conversation.id]
        if self.is_reading:
            command += ["--setting-sources", "user"]
            for folder in self.project_folders:
                command += ["--add-dir", str(folder), *(f"--disallowedTools={rule}" for rule in _deny_rules(folder))]
        settings = ["--settings", str(self._settings_file)] if self._settings_file else []
        return [*command, *self.own_arguments, *settings, *_ACCESS[self.assignment.access]]

    async def check_version(self) -> None:
        """Only for a prompt that could name a file, since asking takes a tenth of a second."""
        if not _MENTION.search(self.assignment.prompt):
            return
        cwd, env = self.assignment.cwd, self.assignment.env
        said = await process.run(["claude", "--version"], cwd=cwd, env=env, timeout=_VERSION_SECONDS)
        found = re.search(r"(\d+)\.(\d+)\.(\d+)", said.stdout.text)
        if found is None or tuple(map(int, found.groups())) < _FIRST_VERSION_THAT_OBEYS:
            version = found[0] if found else "of an unknown version"
            needed = ".".join(map(str, _FIRST_VERSION_THAT_OBEYS))
            raise process.StartError(
                f"Claude Code {version} would attach any file that the prompt names after an @, whatever its access. "
                f"`claude update` gets {needed} or later, which does not"
            )

    @contextmanager
    def surroundings(self) -> Iterator[dict[str, str]]:
        env = self.assignment.env
        user = Path(env.get("CLAUDE_CONFIG_DIR") or self.home / ".claude") / "settings.json"
        project = [folder / name for folder in self.project_folders for name in _PROJECT_SETTINGS]
        with ExitStack() as cleaning:
            # Its settings go before its environment, so an agent with a key of its own would use the shared one.
            if overruled := settings_in([user, *project], "env").keys() & self.assignment.agent.env:
                self._settings_file = cleaning.enter_context(scratch.folder()) / "env.json"
                settings = self._settings_in_arguments()
                settings["env"] = settings.get("env", {}) | {name: env.get(name, "") for name in overruled}
                files.replace(self._settings_file, json.dumps(settings))
            yield _VARIABLES | (_READING_VARIABLES if self.is_reading else {})

    def _settings_in_arguments(self) -> dict[str, Any]:
        """Only the last `--settings` counts, so junction's file must hold these too."""
        given = [found[1] for found in re.finditer(r"\0--settings[=\0]([^\0]+)", "\0".join(["", *self.own_arguments]))]
        if not given:
            return {}
        try:
            is_inline = given[-1].lstrip().startswith("{")
            return JsonText(given[-1] if is_inline else (self.assignment.cwd / given[-1]).read_text("utf-8-sig")).value
        except ValueError as error:
            raise process.StartError(f"the --settings in the agent's `args` are not JSON: {error}") from error

    def read_event(self, event: Event) -> None:
        match event:
            case {"type": "system", "subtype": "init", "session_id": str(session)}:
                self.conversation_id = session
            case {"type": "system", "subtype": "api_retry"}:
                status = event.get("error_status")
                self.retries(f"API error {status}: {event.get('error')}" if status else "API connection error")
            case {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": moment}}:
                self._reset = f"resets_at: {moment}"
            case {"type": "assistant", "error": str(code)}:
                self._error_code = code
            case {"type": "assistant"}:
                for block in event["message"]["content"]:
                    if block["type"] == "text":
                        self.says(block["text"])
                        self._reply += block["text"]
                    elif block["type"] == "tool_use":
                        self.does(block["name"])
            case {"type": "user", "parent_tool_use_id": None}:
                # It has the model go on with an answer that was cut off, and then reports only the last part.
                goes_on = event.get("isSynthetic") and "Output token limit hit" in str(event["message"])
                self._earlier_parts, self._reply = (self._earlier_parts + self._reply if goes_on else ""), ""
            case {"type": "result"}:
                self._read_result(event)

    def _read_result(self, event: Event) -> None:
        # A failed run's subtype is "success" too.
        self.ended_well = event["is_error"] is False and event["subtype"] == "success"
        if self.ended_well:
            self.words = self._earlier_parts + str(event.get("result") or "")
        else:
            status = event.get("api_error_status")
            said = event.get("result") or " ".join(event.get("errors") or [])
            subtype = event["subtype"].removeprefix("success")
            details = ", ".join(filter(None, [status and f"status {status}", self._error_code, subtype, self._reset]))
            self.errors.append(f"{said} ({details})" if details else str(said))
        usage = event["usage"]
        tokens_in = sum(usage.get(kind) or 0 for kind in _INPUT_KINDS)
        # The tokens are this run's, and the cost is the whole conversation's.
        total = event.get("total_cost_usd")
        cost = None if total is None else max(0, total - (self.totals.cost_usd or 0))
        self.spent(Usage(tokens_in, usage["output_tokens"], cost), Usage(cost_usd=total))


def _deny_rules(folder: Path) -> Iterator[str]:
    """As a flag, a rule would start from the working folder. `//` starts an absolute path."""
    for rules in settings_in((folder / name for name in _PROJECT_SETTINGS), "permissions").get("deny", []):
        for rule in map(str, rules) if isinstance(rules, list) else ():
            yield rule
            if found := re.fullmatch(r"(Read|Edit)\((?![/~]/)(?:\.?/)?(.*)\)", rule):
                yield f"{found[1]}(/{folder.as_posix()}/{found[2]})"


work = Claude.work
