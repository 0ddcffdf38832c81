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


@dataclass(frozen=True)
class _Target:
    path: Path
    table: str
    entry: dict[str, Any]
    skills: Path | None = None


def _target(cli: str, project: Path | None) -> _Target:
    def folder(variable: str, default: Path) -> Path:
        return Path(os.environ.get(variable) or default)

    home = Path.home()
    match cli:
        case "claude" if project:
            return _Target(project / ".mcp.json", "mcpServers", {"type": "http"}, project / ".claude/skills")
        case "claude":
            skills = folder("CLAUDE_CONFIG_DIR", home / ".claude") / "skills"
            return _Target(folder("CLAUDE_CONFIG_DIR", home) / ".claude.json", "mcpServers", {"type": "http"}, skills)
        case "codex":
            path = folder("CODEX_HOME", home / ".codex") / "config.toml"
            return _Target(path, "mcp_servers", {"tool_timeout_sec": _LONGEST_CALL_SECONDS})
        case "gemini":
            path = (project or folder("GEMINI_CLI_HOME", home)) / ".gemini/settings.json"
            return _Target(path, "mcpServers", {"type": "http"})
    assert cli == "opencode"
    path = (project or folder("XDG_CONFIG_HOME", home / ".config") / "opencode") / "opencode.jsonc"
    entry = {"type": "remote", "oauth": False, "timeout": _LONGEST_CALL_SECONDS * 1000}
    return _Target(path if path.exists() else path.with_suffix(".json"), "mcp", entry)


def connect(cli: str, project: Path | None, url: str | None) -> Iterator[str]:
    """Add the entry, or with no URL remove it. Without a project it is the user's. Says what it did."""
    target = _target(cli, project)
    try:
        before = target.path.read_bytes().decode() if target.path.exists() else ""
        mark, text = "\ufeff" * before.startswith("\ufeff"), before.removeprefix("\ufeff")
        after = (_edited_toml if target.path.suffix == ".toml" else _edited_json)(text, target, url)
    except (ValueError, TypeError, AttributeError) as error:
        raise UsageError(f"{target.path} is left as it is, because it cannot be understood: {error}") from error
    if after == text:
        yield f"{target.path}: {'already connected' if url else 'not connected'}"
    elif after or target.path.is_symlink():
        target.path.parent.mkdir(parents=True, exist_ok=True)
        files.replace(target.path, mark + (after or "{}" * (target.path.suffix != ".toml")), private=False)
        yield f"{target.path}: {f'connected to {url}' if url else 'disconnected'}"
    else:
        target.path.unlink()
        yield f"{target.path}: removed, since nothing else was in it"
    if target.skills:
        yield from _skills(target.skills, wanted=bool(url))


def _edited_json(text: str, target: _Target, url: str | None) -> str:
    document, place = JsonText(text if text.strip() else "{}\n"), (target.table, ENTRY_NAME)
    present = (document.value.get(target.table) or {}).get(ENTRY_NAME)
    if url:
        if present and "url" in present:
            return text if present["url"] == url else document.with_member((*place, "url"), url).text
        return document.with_member(place, {**target.entry, "url": url}).text
    if present is None:
        return text
    document = document.without_member(place)
    if not document.value[target.table] and "/" not in document.text.partition(target.table)[2].partition("}")[0]:
        document = document.without_member(place[:1])
    return "" if "".join(document.text.split()) == "{}" else document.text


def _edited_toml(text: str, target: _Target, url: str | None) -> str:
    document = tomlkit.parse(text)
    present = document.get(target.table, {}).get(ENTRY_NAME)
    if url and present is not None:
        present["url"] = url
    elif url:
        document.setdefault(target.table, tomlkit.table(is_super_table=True))[ENTRY_NAME] = {
            "url": url,
            **target.entry,
        }
    elif present is not None:
        servers: Any = document[target.table]
        del servers[ENTRY_NAME]
        return (tomlkit.dumps(document).rstrip() + "\n").lstrip("\n")
    return tomlkit.dumps(document)


def _skills(folder: Path, *, wanted: bool) -> Iterator[str]:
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
