"""Connecting a CLI that a person has open to the lasting hub, by an entry in its own config file."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit

from junction import files
from junction.errors import UsageError
from junction.jsonc import JsonText

ENTRY_NAME = "junction"
_LONGEST_CALL_SECONDS = 150
_BYTE_ORDER_MARK = "\ufeff"


@dataclass(frozen=True)
class _Target:
    """A CLI's config file, and what junction adds to it."""

    path: Path
    table: str
    """The key under which the file lists its MCP servers."""
    entry: dict[str, Any]
    """What junction's entry holds besides the URL."""
    skills: Path | None = None
    """The folder for junction's skills, if the CLI takes any."""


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
            return _Target(path, "mcp_servers", {"tool_timeout_sec": _LONGEST_CALL_SECONDS})
        case "gemini":
            folder = project or _folder_from("GEMINI_CLI_HOME", home)
            return _Target(folder / ".gemini/settings.json", "mcpServers", {"type": "http"})
        case "copilot":
            path = _folder_from("COPILOT_HOME", home / ".copilot") / "mcp-config.json"
            entry = {"type": "http", "tools": ["*"], "timeout": _LONGEST_CALL_SECONDS * 1000}
            return _Target(path, "mcpServers", entry)
    assert cli == "opencode"
    folder = project or _folder_from("XDG_CONFIG_HOME", home / ".config") / "opencode"
    path = folder / "opencode.jsonc"
    if not path.exists():
        path = folder / "opencode.json"
    entry = {"type": "remote", "oauth": False, "timeout": _LONGEST_CALL_SECONDS * 1000}
    return _Target(path, "mcp", entry)


def _folder_from(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default)


def connect(cli: str, project: Path | None, url: str | None) -> Iterator[str]:
    """Add junction's entry to a CLI's config, or remove it if there is no URL. Yields lines that say what it did.

    Without a project, it changes the config that holds for all the user's projects.
    """
    target = _target(cli, project)
    outcome = _update_config(target, url)
    yield f"{target.path}: {outcome}"
    if target.skills:
        yield from _update_skills(target.skills, wanted=bool(url))


def _update_config(target: _Target, url: str | None) -> str:
    """Returns a few words on what became of the file."""
    path = target.path
    is_toml = path.suffix == ".toml"
    try:
        content = _read_if_present(path)
        before = content.removeprefix(_BYTE_ORDER_MARK)
        after = _edited_toml(before, target, url) if is_toml else _edited_json(before, target, url)
    except (ValueError, TypeError, AttributeError) as error:
        raise UsageError(f"{path} is left as it is, because it cannot be understood: {error}") from error
    if after == before:
        if url:
            return "already connected"
        return "not connected"
    if not after and not path.is_symlink():
        path.unlink()
        return "removed, since nothing else was in it"
    if not after and not is_toml:
        after = "{}"
    if content.startswith(_BYTE_ORDER_MARK):
        after = _BYTE_ORDER_MARK + after
    path.parent.mkdir(parents=True, exist_ok=True)
    files.replace(path, after, private=False)
    if url:
        return f"connected to {url}"
    return "disconnected"


def _read_if_present(path: Path) -> str:
    if not path.exists():
        return ""
    return path.read_bytes().decode()


def _edited_json(text: str, target: _Target, url: str | None) -> str:
    document = JsonText(text if text.strip() else "{}\n")
    servers = document.value.get(target.table) or {}
    present = servers.get(ENTRY_NAME)
    if not url:
        if present is None:
            return text
        return _json_without_entry(document, target.table)
    if not present or "url" not in present:
        entry = {**target.entry, "url": url}
        return document.with_member((target.table, ENTRY_NAME), entry).text
    if present["url"] == url:
        return text
    return document.with_member((target.table, ENTRY_NAME, "url"), url).text


def _json_without_entry(document: JsonText, table: str) -> str:
    """The text without junction's entry. It is empty if nothing else is left, not even a comment."""
    document = document.without_member((table, ENTRY_NAME))
    from_table_on = document.text.partition(table)[2]
    table_has_comment = "/" in from_table_on.partition("}")[0]
    if not document.value[table] and not table_has_comment:
        document = document.without_member((table,))
    without_spaces = "".join(document.text.split())
    if without_spaces == "{}":
        return ""
    return document.text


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


def _update_skills(folder: Path, *, wanted: bool) -> Iterator[str]:
    """Copy junction's skills into the folder, or take them out. Yields lines that say what it did."""
    for source in sorted(files.shipped("skills").glob("*/SKILL.md")):
        copy = folder / source.parent.name / source.name
        if copy.exists() and copy.read_bytes() != source.read_bytes():
            yield f"{copy}: differs from junction's, so it is left as it is"
        elif wanted and not copy.exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(source.read_bytes())
            yield f"{copy}: added"
        elif not wanted and copy.exists():
            copy.unlink()
            with suppress(OSError):
                for emptied in copy.parents[:3]:
                    emptied.rmdir()
            yield f"{copy}: removed"
