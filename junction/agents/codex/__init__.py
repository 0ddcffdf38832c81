"""How Codex is started."""

import json
import time
from collections.abc import Iterator
from pathlib import Path

from junction import __version__
from junction.agents import events
from junction.agents.cli import TOOL_TIMEOUT_SECONDS, Cli, asking, windows
from junction.agents.cli.stream import SERVER_NAME, Json, subject_of
from junction.agents.codex import limits
from junction.agents.codex.hooks import hook_arguments
from junction.agents.codex.stored import StoredConversation
from junction.agents.codex.stream import CodexStream
from junction.agents.driver import Assignment
from junction.agents.quota import Quota

_SANDBOXES = {"read": "read-only", "edit": "workspace-write", "shell": "workspace-write", "full": "danger-full-access"}
_USAGE_QUESTION: list[Json] = [
    {"id": "hello", "method": "initialize", "params": {"clientInfo": {"name": "junction", "version": __version__}}},
    {"method": "initialized"},
    {"id": "usage", "method": "account/rateLimits/read"},
]


class Codex(Cli):
    BYPASS_FLAGS = ("--dangerously-bypass-approvals-and-sandbox", "--yolo", "--full-auto")
    HAS_A_SHELL_UNDER_EDIT = True
    STATUS_COMMAND = ("codex", "login", "status")
    SIGNED_OUT = r"(?m)^Not logged in"
    CHOOSES_AN_ACCOUNT = r"^(-p|--profile|--oss|--ignore-user-config)|provider|base_url|profile *=|credentials_store"

    def __init__(self, assignment: Assignment, emit: events.Emit) -> None:
        super().__init__(assignment, emit)
        self._stored: StoredConversation | None = None
        if assignment.conversation:
            self._stored = StoredConversation(self._codex_home, assignment.conversation.id)
            self._stored.skip_what_is_there()

    def command(self) -> list[str]:
        assignment = self.assignment
        command = ["codex", "exec", "--json", "--skip-git-repo-check", "-s", _SANDBOXES[assignment.access]]
        settings: dict[str, object] = {"approval_policy": "never"}
        if assignment.seat:
            settings |= _hub_settings(self.hub_address(assignment.seat))
        if self.is_reading:
            command.append("--ignore-rules")  # A command that was once "always allowed" runs outside the sandbox.
            command += self._distrust_of_the_project()
            settings["features.apps"] = False  # A ChatGPT account's connectors can send mail and change documents.
        if assignment.access == "shell":
            # Or it refuses every socket: a test's own server, and the pair by which asyncio wakes its loop.
            settings["sandbox_workspace_write.network_access"] = True
        if assignment.run_folder and not self.is_reading:
            command += ["--add-dir", str(assignment.run_folder)]
        if assignment.is_probe:
            command.append("--ephemeral")
            # It makes both in the background, and would leave them half done.
            settings |= {"features.plugins": False, "features.shell_snapshot": False}
        for key, value in settings.items():
            command += ["-c", f"{key}={json.dumps(value)}"]
        if self.needs_the_hook:
            command += hook_arguments("PostToolUse", self.hook.command("PostToolUse"))
        if assignment.agent.model:
            command += ["-m", assignment.agent.model]
        command += self.own_arguments
        if assignment.conversation:
            command += ["resume", assignment.conversation.id]
        return [*command, "-"]

    def stream(self) -> CodexStream:
        return CodexStream(self.earlier_totals)

    async def ask_for_quota(self) -> Quota | None:
        command = ["codex", "app-server", "-c", "features.plugins=false"]
        answer = await asking.ask(command, _USAGE_QUESTION, lambda line: line.get("id") == "usage", self.assignment)
        result = windows.table(answer.get("result"))
        snapshots = list(windows.table(result.get("rateLimitsByLimitId")).values()) or [result.get("rateLimits")]
        return limits.of_snapshots(snapshots, self.assignment.agent.model, time.time())

    def after_event(self, event: events.AgentEvent) -> Iterator[events.QuotaRead]:
        """Its usage shows only in the stored conversation."""
        if isinstance(event, events.InConversation) and not (self._stored and self._stored.id == event.id):
            self._stored = StoredConversation(self._codex_home, event.id)
        # A reply's figures are stored just after its tool calls have returned, so the next event looks too.
        is_work = isinstance(event, events.Progress | events.ToolReturned)
        if is_work and self._stored and self._stored.read_on():
            quota = self._quota_in(self._stored)
            if quota:
                yield events.QuotaRead(quota)

    def after_exit(self) -> Iterator[events.AgentEvent]:
        stored = self._stored
        if stored is None:
            return
        has_news = stored.read_on()
        quota = self._quota_in(stored)
        if quota and (has_news or stored.has_hit_a_limit):
            yield events.QuotaRead(quota)
        if quota and stored.has_hit_a_limit:
            yield from self._exact_reset(quota)
        # A command that its sandbox has stopped leaves no event.
        for arguments, needs in stored.take_stopped_calls():
            if self.assignment.access != "full":
                yield events.Denied("a command", subject_of(arguments), needs)

    def _quota_in(self, stored: StoredConversation) -> Quota | None:
        model = self.assignment.agent.model
        return limits.of_snapshots([stored.rate_limits], model, time.time(), is_refused=stored.has_hit_a_limit)

    def _exact_reset(self, quota: Quota) -> Iterator[events.Erred]:
        """Its own message gives only the minute."""
        resets_at = windows.last_reset(windows.full(quota.windows, quota.limited_model, quota.read_at))
        if resets_at and self.report.last_error:
            yield events.Erred(f"{self.report.last_error} (resets_at: {resets_at:.0f})")

    def _distrust_of_the_project(self) -> list[str]:
        """Only where the project has settings, since Codex then leaves out AGENTS.md too."""
        own_folders = set(self.project_folders) - {self.home}
        if not any((folder / ".codex").is_dir() for folder in own_folders):
            return []
        names = [json.dumps(str(folder), ensure_ascii=False) for folder in self.project_folders]
        projects = ",".join(f'{name}={{trust_level="untrusted"}}' for name in names)
        return ["-c", f"projects={{{projects}}}"]

    @property
    def _codex_home(self) -> Path:
        return self.assignment.cwd / (self.assignment.env.get("CODEX_HOME") or self.home / ".codex")


def _hub_settings(address: str) -> dict[str, object]:
    server = {
        "url": address,
        "bearer_token_env_var": "JUNCTION_TOKEN",
        "default_tools_approval_mode": "approve",
        "required": True,  # Or it starts without the hub after a second.
        "tool_timeout_sec": TOOL_TIMEOUT_SECONDS,
    }
    return {f"mcp_servers.{SERVER_NAME}.{key}": value for key, value in server.items()}
