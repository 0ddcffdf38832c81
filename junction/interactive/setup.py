"""Connecting a CLI that a person has open to the lasting hub, by an entry in its own config file, hooks and skills."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit

from junction.interactive.installing import hooks
from junction.interactive.installing.changes import Change, Edit, edited, unless_empty, without_member
from junction.interactive.installing.skills import skill_changes
from junction.jsonc import JsonText

ENTRY_NAME = "junction"
_LONGEST_CALL_SECONDS = 150


@dataclass(frozen=True)
class _Target:
    """A CLI's config file, and what junction adds to it."""

    path: Path
    table: str
    """The key under which the file lists its MCP servers."""
    entry: dict[str, Any]
    """What junction's entry holds besides the URL."""
    skills: Path | None = None
    """The folder for junction's skills, if the CLI takes any. Its parent is the CLI's own folder."""


def _target(cli: str, project: Path | None) -> _Target:
    home = Path.home()
    match cli:
        case "claude" if project:
            return _Target(project / ".mcp.json", "mcpServers", {"type": "http"}, project / ".claude/skills")
        case "claude":
            path = _folder_from("CLAUDE_CONFIG_DIR", home) / ".claude.json"
            skills = _folder_from("CLAUDE_CONFIG_DIR", home / ".claude") / "skills"
            return _Target(path, "mcpServers", {"type": "http"}, skills)
        case "codex":
            path = _folder_from("CODEX_HOME", home / ".codex") / "config.toml"
            return _Target(path, "mcp_servers", {"tool_timeout_sec": _LONGEST_CALL_SECONDS}, path.parent / "skills")
        case "gemini":
            folder = project or _folder_from("GEMINI_CLI_HOME", home)
            return _Target(folder / ".gemini/settings.json", "mcpServers", {"type": "http"}, folder / ".gemini/skills")
        case "copilot":
            path = _folder_from("COPILOT_HOME", home / ".copilot") / "mcp-config.json"
            entry = {"type": "http", "tools": ["*"], "timeout": _LONGEST_CALL_SECONDS * 1000}
            return _Target(path, "mcpServers", entry, path.parent / "skills")
    assert cli == "opencode"
    folder = project or _folder_from("XDG_CONFIG_HOME", home / ".config") / "opencode"
    path = folder / "opencode.jsonc"
    if not path.exists():
        path = folder / "opencode.json"
    entry = {"type": "remote", "oauth": False, "timeout": _LONGEST_CALL_SECONDS * 1000}
    if project:
        return _Target(path, "mcp", entry, project / ".opencode/skills")
    return _Target(path, "mcp", entry, folder / "skills")


def _folder_from(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default)


def connect(cli: str, project: Path | None, url: str | None) -> Iterator[str]:
    """Add junction to a CLI's settings, or remove it if there is no URL. Yields lines that say what it did.

    Without a project, it changes the settings that hold for all the user's projects.
    """
    # All are worked out first, so that a file that cannot be understood leaves the others alone too.
    changes = list(_changes(cli, project, url))
    for change in changes:
        change.make()
        if change.outcome:
            yield f"{change.path}: {change.outcome}"


def _changes(cli: str, project: Path | None, url: str | None) -> Iterator[Change]:
    target = _target(cli, project)
    if cli == "codex":
        yield from _codex_changes(target, url)
    else:
        yield _config_change(target, url, lambda text, url: _edited_json(text, target, url))
    if target.skills is None:
        return
    if cli == "claude":
        name = "settings.local.json" if project else "settings.json"  # A hook names a path of this machine's.
        yield hooks.settings_change(cli, target.skills.with_name(name), url)
    if cli == "opencode":
        yield hooks.plugin_change(target.skills.with_name("plugins"), url)
    yield from skill_changes(target.skills, wanted=bool(url))


def _codex_changes(target: _Target, url: str | None) -> Iterator[Change]:
    """Its hooks have a file of their own, and its config says which of them it trusts."""
    from junction.interactive.installing import trust

    may_approve = not trust.has_rules_for_approval(target.path, ENTRY_NAME)
    hooks_change = hooks.settings_change("codex", target.path.with_name("hooks.json"), url, may_approve=may_approve)

    def edit(text: str, url: str | None) -> str:
        if url:
            return trust.with_trust(_edited_toml(text, target, url), hooks_change)
        return _edited_toml(trust.without_trust(text, hooks_change), target, url)

    yield _config_change(target, url, edit)
    yield hooks_change


def _config_change(target: _Target, url: str | None, edit: Edit) -> Change:
    change = edited(target.path, edit, url)
    if change.after == change.before:
        change.outcome = "already connected" if url else "not connected"
    elif url:
        change.outcome = f"connected to {url}"
    elif change.after is None:
        change.outcome = "removed, since nothing else was in it"
    else:
        change.outcome = "disconnected"
    return change


def _edited_json(text: str, target: _Target, url: str | None) -> str:
    document = JsonText(text if text.strip() else "{}\n")
    servers = document.value.get(target.table) or {}
    present = servers.get(ENTRY_NAME)
    if not url:
        if present is None:
            return text
        return unless_empty(without_member(document, (target.table, ENTRY_NAME)))
    if not present or "url" not in present:
        entry = {**target.entry, "url": url}
        return document.with_member((target.table, ENTRY_NAME), entry).text
    if present["url"] == url:
        return text
    return document.with_member((target.table, ENTRY_NAME, "url"), url).text


def _edited_toml(text: str, target: _Target, url: str | None) -> str:
    document = tomlkit.parse(text)
    present = document.get(target.table, {}).get(ENTRY_NAME)
    if url and present is not None:
        present["url"] = url
    elif url:
        servers: Any = document.setdefault(target.table, tomlkit.table(is_super_table=True))
        servers[ENTRY_NAME] = {"url": url, **target.entry}
    elif present is not None:
        servers = document[target.table]
        del servers[ENTRY_NAME]
        rest = tomlkit.dumps(document).rstrip() + "\n"
        return rest.lstrip("\n")
    return tomlkit.dumps(document)
