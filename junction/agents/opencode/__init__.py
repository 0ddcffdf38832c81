"""How OpenCode is started."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from junction import files, process
from junction.agents.cli import TOOL_TIMEOUT_SECONDS, Cli
from junction.agents.cli.stream import SERVER_NAME
from junction.agents.events import AgentEvent, Spent
from junction.agents.opencode import plugin
from junction.agents.opencode.permissions import command_patterns, permissions_for
from junction.agents.opencode.stream import OpenCodeStream
from junction.jsonc import JsonText

_PROFILE = f"junction-{os.urandom(4).hex()}"
"""A project that knew the name could add to the profile."""
_NO_PROJECT_CONFIG = "OPENCODE_DISABLE_PROJECT_CONFIG"
_NAMES_A_PLUGIN = rb'"plugins?"(?!\s*:\s*\[\s*\])'
_ADDED_LINE = b'\n  "$schema": "https://opencode.ai/config.json",'

_without_schema: set[Path] = set()
"""Shared by the tasks that run at once, since one may start while another's OpenCode has changed a file."""


class OpenCode(Cli):
    REPORTS_COST = True
    PAUSES_TO_HEAR_IN = 0
    """Only a plugin could steer it while it runs, and with any plugin its start waits for npm, offline for minutes."""

    def command(self) -> list[str]:
        assignment = self.assignment
        # Without --dir it trusts PWD, without --title it asks a model for one, and only its log shows a retry.
        command = ["opencode", "run", "--format", "json", "--agent", _PROFILE, "--dir", str(assignment.cwd)]
        command += ["--title", "junction", "--print-logs", "--log-level", "ERROR", "--thinking"]
        if assignment.agent.model:
            command += ["-m", assignment.agent.model]
        if assignment.conversation:
            command += ["--session", assignment.conversation.id]
        return command + self.own_arguments

    def stream(self) -> OpenCodeStream:
        return OpenCodeStream()

    def is_a_pause(self, event: AgentEvent) -> bool:
        """It tells of a call only at its end, so only the end of a step shows that none is under way."""
        return isinstance(event, Spent) and self.report.answer is None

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
                    content = path.read_bytes()
                    if _ADDED_LINE in content:
                        path.write_bytes(content.replace(_ADDED_LINE, b"", 1))

    def _apart_from_project(self) -> dict[str, str]:
        if not self.is_reading or _NO_PROJECT_CONFIG in self.assignment.env:
            return {}
        for folder in set(self.project_folders) - {self.home}:
            # No setting keeps it from importing these.
            if plugins := _plugins_in(folder):
                raise process.StartError(
                    f"under `access: read`, OpenCode would still run the project's plugins ({plugins[0]}). If you "
                    f"trust the project, give the agent env: {{{_NO_PROJECT_CONFIG}: 0}}"
                )
        return {_NO_PROJECT_CONFIG: "1"}

    def _config(self) -> dict[str, Any]:
        try:
            config = JsonText(self.assignment.env.get("OPENCODE_CONFIG_CONTENT") or "{}").value
        except ValueError as error:
            raise process.StartError("OPENCODE_CONFIG_CONTENT is not a JSON object") from error
        profile = {"mode": "primary", "permission": self._permissions()}
        config["agent"] = {**config.get("agent", {}), _PROFILE: profile}
        if self.is_reading:
            config["instructions"] = [*config.get("instructions", []), *self._project_guides()[:1]]
        if self.assignment.seat:
            config["mcp"] = {**config.get("mcp", {}), SERVER_NAME: _hub_server(self.hub_address(self.assignment.seat))}
        return config

    def _project_guides(self) -> list[str]:
        """In the order in which OpenCode looks for one."""
        guides = []
        for name in ("AGENTS.md", "CLAUDE.md"):
            guides += [folder / name for folder in reversed(self.project_folders)]
        return [str(guide) for guide in guides if guide.is_file()]

    def _permissions(self) -> dict[str, Any]:
        # In OpenCode's own order a project can lift the user's rules. Under `read` it can only add to them.
        untrusted = set(self._project_files()) if self.is_reading else set()
        trusted = [path for path in self._config_files() if path not in untrusted]
        readable = [copy.path.parent for copy in self.assignment.transcripts]
        commands = {}
        if self.needs_rules:
            commands = command_patterns(self.assignment.agent.allow, self.verify_command)
        editable = []
        if self.assignment.run_folder:
            readable.append(self.assignment.run_folder)
            editable.append(self._from_the_root(self.assignment.run_folder))
        return permissions_for(self.assignment.access, trusted, untrusted, readable, editable, commands)

    def _from_the_root(self, folder: Path) -> str:
        """As its rules for edits name it: from the root of the repository, or else from that of the disk."""
        cwd = self.assignment.cwd
        root = files.repository_root(cwd) or cwd.anchor
        return Path(os.path.relpath(folder, root)).as_posix()

    def _config_files(self) -> list[Path]:
        cwd = self.assignment.cwd
        env = self.assignment.env
        user = Path(env.get("XDG_CONFIG_HOME") or self.home / ".config") / "opencode"
        paths = [user / "config.json", *_configs_in(user), cwd / env.get("OPENCODE_CONFIG", "")]
        paths += _configs_in(self.home)
        paths += self._project_files()
        if env.get("OPENCODE_CONFIG_DIR"):
            paths += _configs_in(cwd / env["OPENCODE_CONFIG_DIR"])
        return paths

    def _project_files(self) -> list[Path]:
        paths = []
        for folder in (*reversed(self.assignment.cwd.parents), self.assignment.cwd):
            if folder != self.home:
                paths += _configs_in(folder)
        return paths


def _hub_server(address: str) -> dict[str, object]:
    return {
        "type": "remote",
        "url": address,
        "oauth": False,
        "timeout": TOOL_TIMEOUT_SECONDS * 1000,
        "headers": {"Authorization": "Bearer {env:JUNCTION_TOKEN}"},
    }


def _configs_in(folder: Path) -> list[Path]:
    paths = []
    for place in (folder, folder / ".opencode"):
        paths += [place / "opencode.json", place / "opencode.jsonc"]
    return [path for path in paths if os.access(path, os.R_OK)]


def _plugins_in(folder: Path) -> list[Path]:
    """The plugins themselves, and the config files that name any."""
    naming = [path for path in _configs_in(folder) if re.search(_NAMES_A_PLUGIN, path.read_bytes())]
    plugins = [path for path in folder.glob(".opencode/plugin*/*.[jt]s") if not plugin.is_junctions(path)]
    return [*plugins, *naming]
