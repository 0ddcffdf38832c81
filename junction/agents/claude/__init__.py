"""Claude Code."""

import json
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from http import HTTPStatus
from pathlib import Path
from typing import Any

from junction import files, process, scratch
from junction.agents.cli import SERVER_NAME, TOOL_TIMEOUT_SECONDS, Cli, Event, settings_in
from junction.agents.driver import Assignment, Report, Usage
from junction.agents.sign_in import CLAUDE_BILLED_BY, first_set
from junction.jsonc import JsonText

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
_EDITING_TOOLS = ("Edit", "MultiEdit", "Write", "NotebookEdit")
_BOOKKEEPING_TOOLS = ("TodoWrite", "TaskUpdate", f"mcp__{SERVER_NAME}__")
_RETRIES_TO_REFRESH = 2
"""With a sign-in it reports a 401, and only then refreshes its token."""
_INPUT_KINDS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


class Claude(Cli):
    BYPASS_FLAGS = ("--dangerously-skip-permissions",)
    _settings_file: Path | None = None
    _earlier_parts = _reply = ""
    _error_code = ""
    _reset = ""
    _closing_words = ""
    """What it has said since its last tool call that did any work."""
    _key_source: str | None = None
    _has_overage = False

    def __init__(self, assignment: Assignment, report: Report) -> None:
        super().__init__(assignment, report)
        self._cost_at_the_start = self.totals.cost_usd or 0
        self._calls: dict[str, Event] = {}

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
        if self.assignment.is_probe:
            command.append("--no-session-persistence")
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
        with ExitStack() as cleaning:
            # Its settings go before its environment, so an agent with a key of its own would use the shared one.
            if overruled := self._variables_in_settings() & self.assignment.agent.env.keys():
                self._settings_file = cleaning.enter_context(scratch.folder()) / "env.json"
                settings = self._settings_in_arguments()
                settings["env"] = settings.get("env", {}) | {name: env.get(name, "") for name in overruled}
                files.replace(self._settings_file, json.dumps(settings))
            yield _VARIABLES | (_READING_VARIABLES if self.is_reading else {})

    def _variables_in_settings(self) -> set[str]:
        user = Path(self.assignment.env.get("CLAUDE_CONFIG_DIR") or self.home / ".claude") / "settings.json"
        project = [folder / name for folder in self.project_folders for name in _PROJECT_SETTINGS]
        return set(settings_in([user, *project], "env"))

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
                self.conversation_id, self._key_source = session, event.get("apiKeySource")
            case {"type": "system", "subtype": "api_retry"}:
                self._read_retry(event.get("error_status"), event)
            case {"type": "rate_limit_event", "rate_limit_info": limit}:
                self._has_overage |= bool(limit.get("isUsingOverage"))
                if limit["status"] == "rejected" and not limit.get("isUsingOverage"):
                    self._reset = f"resets_at: {limit['resetsAt']}"
            case {"type": "assistant", "error": str(code)}:
                self._error_code = code
            case {"type": "assistant"}:
                for block in event["message"]["content"]:
                    self._read_block(block, is_its_own=event.get("parent_tool_use_id") is None)
            case {"type": "user"}:
                self._read_reply_to_the_model(event)
            case {"type": "result"}:
                self._read_result(event)

    def _read_retry(self, status: int | None, event: Event) -> None:
        can_refresh = status == HTTPStatus.UNAUTHORIZED and self._key_source != "ANTHROPIC_API_KEY"
        if not (can_refresh and event.get("attempt", 1) <= _RETRIES_TO_REFRESH):
            self.retries(f"API error {status}: {event.get('error')}" if status else "API connection error")

    def _read_block(self, block: Event, *, is_its_own: bool) -> None:
        """It may be a sub-agent's."""
        if block["type"] == "text":
            self.says(block["text"])
            if is_its_own:
                self._reply += block["text"]
                self._closing_words = self._earlier_parts + self._reply
        elif block["type"] == "tool_use":
            self.does(block["name"])
            self._calls[block.get("id", "")] = block
            if is_its_own and not block["name"].startswith(_BOOKKEEPING_TOOLS):
                self._closing_words = ""

    def _read_reply_to_the_model(self, event: Event) -> None:
        if event.get("parent_tool_use_id") is None:
            # It has the model go on with an answer that was cut off, and then reports only the last part.
            goes_on = event.get("isSynthetic") and "Output token limit hit" in str(event["message"])
            self._earlier_parts, self._reply = (self._earlier_parts + self._reply if goes_on else ""), ""
        for block in (block for block in event["message"]["content"] if isinstance(block, dict)):
            call = self._calls.pop(block.get("tool_use_id", ""), None)
            # Under `read` the other tools are left out, and so are missing from the result's own list.
            if call and block.get("is_error") and "is disabled for this session" in str(block["content"]):
                self._note_denial(call["name"], call["input"])

    def _note_denial(self, tool: str, arguments: Event) -> None:
        if tool in _EDITING_TOOLS:
            self.was_denied(tool, arguments, needs="edit")
            return
        program = re.match(r"[\w./-]+", str(arguments.get("command", "")))
        rule = f"{tool}({program[0]}:*)" if program else tool
        self.was_denied(tool, arguments, or_else=f'give it args: ["--allowedTools={rule}"]')

    def _read_result(self, event: Event) -> None:
        """After a sub-agent in the background there is a second."""
        # A failed run's subtype is "success" too.
        self.ended_well = event["is_error"] is False and event["subtype"] == "success"
        if self.ended_well:
            # With a Stop hook, some versions leave this field empty.
            self.words = self._earlier_parts + str(event["result"]) if event.get("result") else self._closing_words
            self._closing_words, self._reply = self.words, ""
        else:
            status = event.get("api_error_status")
            said = event.get("result") or " ".join(event.get("errors") or [])
            subtype = event["subtype"].removeprefix("success")
            details = ", ".join(filter(None, [status and f"status {status}", self._error_code, subtype, self._reset]))
            self.errors.append(f"{said} ({details})" if details else str(said))
        for denial in event.get("permission_denials") or ():
            self._note_denial(denial["tool_name"], denial.get("tool_input") or {})
        self._add_usage(event["usage"], event.get("total_cost_usd"))

    def _add_usage(self, tokens: Event, total: float | None) -> None:
        """The tokens are those since the last result, and the cost is the whole conversation's."""
        so_far = self.report.usage
        read = (so_far.input_tokens or 0) + sum(tokens.get(kind) or 0 for kind in _INPUT_KINDS)
        usage = replace(so_far, input_tokens=read, output_tokens=(so_far.output_tokens or 0) + tokens["output_tokens"])
        if total is None:
            self.spent(usage, self.totals)
            return
        cost = max(0, total - self._cost_at_the_start)
        billed, estimated = (cost, None) if self._is_billed() else (0.0, cost)
        self.spent(replace(usage, cost_usd=billed, estimated_cost_usd=estimated), Usage(cost_usd=total))

    def _is_billed(self) -> bool:
        """It reports a price under a subscription too. A token or a cloud also shows as no key."""
        in_settings = self._variables_in_settings().intersection(CLAUDE_BILLED_BY)
        has_a_variable = bool(in_settings or first_set(self.assignment.env, *CLAUDE_BILLED_BY))
        return self._key_source != "none" or self._has_overage or has_a_variable


def _deny_rules(folder: Path) -> Iterator[str]:
    """As a flag, a rule would start from the working folder. `//` starts an absolute path."""
    for rules in settings_in((folder / name for name in _PROJECT_SETTINGS), "permissions").get("deny", []):
        for rule in map(str, rules) if isinstance(rules, list) else ():
            yield rule
            if found := re.fullmatch(r"(Read|Edit)\((?![/~]/)(?:\.?/)?(.*)\)", rule):
                yield f"{found[1]}(/{folder.as_posix()}/{found[2]})"


work = Claude.work
