"""Codex."""

import glob
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from junction.agents.cli import SERVER_NAME, TOOL_TIMEOUT_SECONDS, Cli, Event
from junction.agents.driver import Assignment, Conversation, Report, Usage

_SANDBOXES = {"read": "read-only", "edit": "workspace-write", "full": "danger-full-access"}
_ABOUT_WEBSOCKETS = re.compile(r"\bwss?://")
_REJECTION = re.compile(r"tools::router: error=(?:(patch rejected)|approval policy is Never)")
_FAILED = re.compile(r"(?:exited with code|exit_code\W+) ?[1-9]")
_STOPPED_BY_THE_SANDBOX = re.compile(r"Read-only file system|Operation not permitted")


class Codex(Cli):
    BYPASS_FLAGS = ("--dangerously-bypass-approvals-and-sandbox", "--yolo", "--full-auto")

    def __init__(self, assignment: Assignment, report: Report) -> None:
        super().__init__(assignment, report)
        self._items_told: set[str] = set()
        self._stored_before = sum(path.stat().st_size for path in self._stored_conversation(assignment.conversation))

    def command(self) -> list[str]:
        agent, seat = self.assignment.agent, self.assignment.seat
        settings: dict[str, object] = {"approval_policy": "never"}
        if seat:
            server = {
                "url": seat.post.url,
                "bearer_token_env_var": "JUNCTION_TOKEN",
                "default_tools_approval_mode": "approve",
                "required": True,  # Or it starts without the hub after a second.
                "tool_timeout_sec": TOOL_TIMEOUT_SECONDS,
            }
            settings |= {f"mcp_servers.{SERVER_NAME}.{key}": value for key, value in server.items()}
        command = ["codex", "exec", "--json", "--skip-git-repo-check", "-s", _SANDBOXES[self.assignment.access]]
        if self.is_reading:
            command.append("--ignore-rules")  # A command that was once "always allowed" runs outside the sandbox.
            settings["features.apps"] = False  # A ChatGPT account's connectors can send mail and change documents.
        # Only where there is a need, since it then leaves out AGENTS.md too.
        if self.is_reading and any((folder / ".codex").is_dir() for folder in set(self.project_folders) - {self.home}):
            folders = (json.dumps(str(folder), ensure_ascii=False) for folder in self.project_folders)
            command += ["-c", "projects={" + ",".join(f'{name}={{trust_level="untrusted"}}' for name in folders) + "}"]
        for key, value in settings.items():
            command += ["-c", f"{key}={json.dumps(value)}"]
        if self.assignment.is_probe:
            # It makes both in the background, and would leave them half done.
            command += ["--ephemeral", "-c", "features.plugins=false", "-c", "features.shell_snapshot=false"]
        if agent.model:
            command += ["-m", agent.model]
        conversation = self.assignment.conversation
        return [*command, *self.own_arguments, *(["resume", conversation.id] if conversation else []), "-"]

    def read_event(self, event: Event) -> None:
        match event:
            case {"type": "thread.started", "thread_id": str(thread)}:
                self.conversation_id = thread
            case {"type": "item.completed", "item": {"type": "agent_message", "text": str(text)}}:
                self.says(text)
            case {"type": "item.started" | "item.completed", "item": item} if item["type"] != "error":
                if item["id"] not in self._items_told:
                    self._items_told.add(item["id"])
                    self.does(str(item.get("command") or item.get("tool") or item["type"]))
            # Other errors may be mere warnings. Only `turn.failed` is final.
            case {"type": "error", "message": str(message)} if message.startswith("Reconnecting"):
                # When WebSockets are refused, it goes on over HTTPS.
                if not _ABOUT_WEBSOCKETS.search(message):
                    self.retries(message)
            case {"type": "error", "message": str(message)} | {
                "type": "turn.failed",
                "error": {"message": str(message)},
            }:
                self.errors.append(message)
            case {"type": "turn.completed"}:
                self.ended_well = True
                # These count from the start of the conversation.
                read, written = event["usage"]["input_tokens"], event["usage"]["output_tokens"]
                own = Usage(read - (self.totals.input_tokens or 0), written - (self.totals.output_tokens or 0))
                self.spent(own, Usage(read, written))

    def read_error_line(self, line: str) -> None:
        if found := _REJECTION.search(line):
            self.was_denied("a patch" if found[1] else "a command outside its sandbox", needs="edit")

    def after_exit(self) -> None:
        """A command that its sandbox has stopped leaves no event, and shows only in the stored conversation."""
        if self.assignment.access == "full":
            return
        for path in self._stored_conversation(self.report.conversation):
            with path.open("rb") as stored:
                stored.seek(self._stored_before)
                for call in _stopped_calls(stored):
                    self.was_denied("a command", call, needs="edit")

    def _stored_conversation(self, conversation: Conversation | None) -> list[Path]:
        home = Path(self.assignment.env.get("CODEX_HOME") or self.home / ".codex")
        return list(home.glob(f"sessions/*/*/*/rollout-*-{glob.escape(conversation.id)}.jsonl")) if conversation else []


def _stopped_calls(lines: Iterable[bytes]) -> Iterator[object]:
    """The arguments of each."""
    calls: dict[str, object] = {}
    for line in lines:
        with suppress(ValueError, LookupError, TypeError):
            match json.loads(line)["payload"]:
                case {"type": "function_call", "call_id": call, "arguments": arguments}:
                    calls[call] = json.loads(arguments)
                case {"type": "custom_tool_call", "call_id": call, "input": script}:
                    calls[call] = script
                case {"type": "function_call_output" | "custom_tool_call_output", "call_id": call, "output": output}:
                    if _FAILED.search(str(output)) and _STOPPED_BY_THE_SANDBOX.search(str(output)):
                        yield calls.pop(call)


work = Codex.work
