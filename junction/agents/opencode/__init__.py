"""OpenCode."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any

from junction import process
from junction.agents.cli import SERVER_NAME, TOOL_TIMEOUT_SECONDS, Cli, Event, settings_in
from junction.agents.driver import Usage
from junction.jsonc import JsonText

_PROFILE = f"junction-{os.urandom(4).hex()}"
"""A project that knew the name could add to the profile."""
_READING = ("read", "glob", "grep", "list", "todowrite", "skill", f"{SERVER_NAME}_*")
_EDITING = ("edit", "write", "apply_patch", "patch")
_REFUSAL = re.compile(
    r"Model tried to call unavailable tool|The user has specified a rule|The user rejected permission"
)
_TOOLS = {"read": _READING, "edit": (*_READING, "edit")}
_OFF_LIMITS = {
    "read": {"*.env": "deny", "*.env.*": "deny", "*.env.example": "allow"},
    # What is written there runs as a command.
    "edit": dict.fromkeys([".git", ".git/*", "*/.git", "*/.git/*", "*.opencode/*", "*opencode.json*"], "deny"),
}
_NO_PROJECT_CONFIG = "OPENCODE_DISABLE_PROJECT_CONFIG"
_NAMES_A_PLUGIN = rb'"plugins?"(?!\s*:\s*\[\s*\])'
_ADDED_LINE = b'\n  "$schema": "https://opencode.ai/config.json",'

_without_schema: set[Path] = set()
"""Shared by the tasks that run at once, since one may start while another's OpenCode has changed a file."""


class OpenCode(Cli):
    _step_words = ""

    def command(self) -> list[str]:
        agent, conversation = self.assignment.agent, self.assignment.conversation
        # Without --dir it trusts PWD, without --title it asks a model for one, and only its log shows a retry.
        command = ["opencode", "run", "--format", "json", "--agent", _PROFILE, "--dir", str(self.assignment.cwd)]
        command += ["--title", "junction", "--print-logs", "--log-level", "ERROR"]
        command += ["-m", agent.model] if agent.model else []
        return [*command, *(["--session", conversation.id] if conversation else []), *self.own_arguments]

    @contextmanager
    def surroundings(self) -> Iterator[dict[str, str]]:
        # It adds a line to each of the user's config files that has no "$schema".
        for path in self._config_files():
            with suppress(OSError):
                if b"$schema" not in path.read_bytes():
                    _without_schema.add(path)
        try:
            yield {"OPENCODE_CONFIG_CONTENT": json.dumps(self._config()), **self._apart_from_project()}
        finally:
            for path in _without_schema:
                with suppress(OSError):
                    if _ADDED_LINE in (content := path.read_bytes()):
                        path.write_bytes(content.replace(_ADDED_LINE, b"", 1))

    def _apart_from_project(self) -> dict[str, str]:
        if not self.is_reading or _NO_PROJECT_CONFIG in self.assignment.env:
            return {}
        for folder in set(self.project_folders) - {self.home}:
            naming = (path for path in _configs_in(folder) if re.search(_NAMES_A_PLUGIN, path.read_bytes()))
            # No setting keeps it from importing these.
            if plugin := next(chain(folder.glob(".opencode/plugin*/*.[jt]s"), naming), None):
                raise process.StartError(
                    f"under `access: read`, OpenCode would still run the project's plugins ({plugin}). If you trust "
                    f"the project, give the agent env: {{{_NO_PROJECT_CONFIG}: 0}}"
                )
        return {_NO_PROJECT_CONFIG: "1"}

    def _config(self) -> dict[str, Any]:
        try:
            config = JsonText(self.assignment.env.get("OPENCODE_CONFIG_CONTENT") or "{}").value
        except ValueError as error:
            raise process.StartError("OPENCODE_CONFIG_CONTENT is not a JSON object") from error
        profile = {"mode": "primary", "permission": self._permissions()}
        if self.is_reading:
            guides = (folder / name for name in ("AGENTS.md", "CLAUDE.md") for folder in self.project_folders[::-1])
            config["instructions"] = [*config.get("instructions", []), *[str(p) for p in guides if p.is_file()][:1]]
        config["agent"] = {**config.get("agent", {}), _PROFILE: profile}
        if seat := self.assignment.seat:
            server = {"type": "remote", "url": seat.post.url, "oauth": False, "timeout": TOOL_TIMEOUT_SECONDS * 1000}
            server["headers"] = {"Authorization": "Bearer {env:JUNCTION_TOKEN}"}
            config["mcp"] = {**config.get("mcp", {}), SERVER_NAME: server}
        return config

    def _permissions(self) -> dict[str, Any]:
        """The last rule that matches decides, and a profile's come after the user's. So theirs are repeated here.

        Nothing may ask, or that ends the run without an answer.
        """
        if self.assignment.access == "full":
            return {"*": "allow", "question": "deny"}
        # OpenCode's own order, in which a project can lift the user's rules. Under `read` it can only add to them.
        projects = set(self._project_files()) if self.is_reading else set()
        own = settings_in((path for path in self._config_files() if path not in projects), "permission")
        added, permissions = settings_in(projects, "permission"), {}
        for tool in _TOOLS[self.assignment.access]:
            rules = {"*": "allow"} | _rules(own.get(tool, []))
            denied = {pattern: verdict for pattern, verdict in _rules(added.get(tool, [])).items() if verdict == "deny"}
            for pattern, verdict in (_OFF_LIMITS.get(tool, {}) | denied).items():
                rules.pop(pattern, None)
                rules[pattern] = verdict
            permissions[tool] = rules if len(rules) > 1 else rules["*"]
        return {"*": "deny", **permissions}

    def _config_files(self) -> Iterator[Path]:
        cwd, env = self.assignment.cwd, self.assignment.env
        user = Path(env.get("XDG_CONFIG_HOME") or self.home / ".config") / "opencode"
        yield from (user / "config.json", *_configs_in(user), cwd / env.get("OPENCODE_CONFIG", ""))
        yield from (*_configs_in(self.home), *self._project_files())
        yield from _configs_in(cwd / env["OPENCODE_CONFIG_DIR"]) if env.get("OPENCODE_CONFIG_DIR") else ()

    def _project_files(self) -> list[Path]:
        folders = (*self.assignment.cwd.parents[::-1], self.assignment.cwd)
        return [path for folder in folders if folder != self.home for path in _configs_in(folder)]

    def read_event(self, event: Event) -> None:
        self.conversation_id = str(event.get("sessionID") or self.conversation_id)
        match event:
            case {"type": "step_start"}:
                self._step_words = ""
            case {"type": "text"}:
                self._step_words += event["part"]["text"]
                self.says(self._step_words)
            case {"type": "tool_use"}:
                tool, state = event["part"]["tool"], event["part"]["state"]
                self.does(tool)
                if _REFUSAL.match(state.get("error", "")):
                    self.was_denied(tool, state["input"], needs="edit" if tool in _EDITING else "full")
            case {"type": "step_finish", "part": part}:
                self.ended_well = part["reason"] == "stop"
                self.words = self._step_words if self.ended_well else self.words
                if part["reason"] == "length":
                    self.errors.append("the answer exceeded the output token maximum")
                self._add_usage(part["tokens"], part.get("cost"))
            case {"type": "error", "error": error}:
                self.ended_well, data = False, error.get("data") or {}
                wait = (data.get("responseHeaders") or {}).get("retry-after")
                details = [data.get("statusCode") and f"status {data['statusCode']}", wait and f"retry-after: {wait}"]
                said = data.get("responseBody") or data.get("message") or ""
                self.errors.append(" ".join(filter(None, [error.get("name"), said, *details])))

    def read_error_line(self, line: str) -> None:
        # A "small" request is a side job, such as a title.
        if found := re.search(r'message="stream error".* small=false .*?error\.error="(.*)', line):
            self.retries(found[1].removesuffix('"'))

    def _add_usage(self, tokens: dict[str, Any], cost: float | None) -> None:
        so_far = self.report.usage
        read = (so_far.input_tokens or 0) + tokens["input"] + sum(tokens["cache"].values())
        written = (so_far.output_tokens or 0) + tokens["output"] + tokens["reasoning"]
        # It reports 0 for a model whose price it does not know.
        self.spent(Usage(read, written, (so_far.cost_usd or 0) + (cost or 0) or None), Usage())


def _configs_in(folder: Path) -> list[Path]:
    paths = (place / name for place in (folder, folder / ".opencode") for name in ("opencode.json", "opencode.jsonc"))
    return [path for path in paths if os.access(path, os.R_OK)]


def _rules(settings: list[Any]) -> dict[str, str]:
    """A tool's setting is one verdict, or one for each pattern."""
    tables = (given if isinstance(given, dict) else {"*": given} for given in settings)
    return {pattern: "deny" if word == "deny" else "allow" for table in tables for pattern, word in table.items()}


work = OpenCode.work
