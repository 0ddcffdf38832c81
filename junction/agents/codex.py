"""Codex."""

import json

from junction.agents.cli import SERVER_NAME, TOOL_TIMEOUT_SECONDS, Cli, Event
from junction.agents.protocol import Usage

_SANDBOXES = {"read": "read-only", "edit": "workspace-write", "full": "danger-full-access"}


class Codex(Cli):
    BYPASS_FLAGS = ("--dangerously-bypass-approvals-and-sandbox", "--yolo", "--full-auto")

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
                self.does(str(item.get("command") or item.get("tool") or item["type"]))
            # Other errors may be mere warnings. Only `turn.failed` is final.
            case {"type": "error", "message": str(message)} if message.startswith("Reconnecting"):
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


work = Codex.work
