"""The hooks that Codex trusts. Its config lists each by its place in `hooks.json`, with a hash of its definition."""

import os
import re
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any

import tomlkit

from junction.agents.codex.hooks import trusted_hash
from junction.interactive.installing.changes import Change
from junction.interactive.installing.hooks import Hook, hooks_in, without_hooks


def has_rules_for_approval(config: Path, server: str) -> bool:
    """Whether the user has told Codex always to ask before a tool of this server."""
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        entry = tomllib.loads(config.read_text(encoding="utf-8-sig"))["mcp_servers"][server]
        modes = [tool.get("approval_mode") for tool in entry.get("tools", {}).values()]
        return "prompt" in [entry.get("default_tools_approval_mode"), *modes]
    return False


def with_trust(config: str, hooks: Change) -> str:
    """The config, once the hooks' file has changed so. No hook is trusted that was not, except junction's."""
    return _trusting(config, hooks, hooks.after)


def without_trust(config: str, hooks: Change) -> str:
    return _trusting(config, hooks, without_hooks(hooks.before or ""))


def _trusting(config: str, hooks: Change, new_hooks: str | None) -> str:
    document = tomlkit.parse(config)
    present = document.unwrap().get("hooks", {}).get("state", {})
    wanted = _wanted_state(present, hooks, list(hooks_in(new_hooks)))
    if wanted == present:
        return config
    for key in present:
        if present[key] != wanted.get(key):
            _state_of(document).pop(key)
    for key in wanted:
        if wanted[key] != present.get(key):
            _state_of(document)[key] = wanted[key]
    text = tomlkit.dumps(document)
    tomllib.loads(text)  # Raises ValueError, rather than leave Codex a config that it cannot read.
    return text


def _state_of(document: Any) -> Any:
    for name in ("hooks", "state"):
        if name not in document:
            document[name] = tomlkit.table(is_super_table=True)
        document = document[name]
    return document


def _wanted_state(present: dict[str, Any], hooks: Change, new: list[Hook]) -> dict[str, Any]:
    old = list(hooks_in(hooks.before))
    own_hashes = [_hash(hook) for hook in [*old, *hooks_in(hooks.after)] if hook.is_junctions]
    others = {key: entry for key, entry in present.items() if entry.get("trusted_hash") not in own_hashes}

    # The user's hooks move up when one of junction's goes from in front of them.
    moves = dict(zip(_users_keys(hooks.path, old), _users_keys(hooks.path, new), strict=True))
    wanted = {key: entry for key, entry in others.items() if key not in moves}
    wanted |= {moves[key]: entry for key, entry in others.items() if key in moves}

    for hook in new:
        key = _key(hooks.path, hook)
        if hook.is_junctions and present.get(key, {}).get("trusted_hash") == _hash(hook):
            wanted[key] = present[key]
        elif hook.is_junctions:
            wanted[key] = {"trusted_hash": _hash(hook)}
    return wanted


def _users_keys(path: Path, hooks: list[Hook]) -> list[str]:
    return [_key(path, hook) for hook in hooks if not hook.is_junctions]


def _key(path: Path, hook: Hook) -> str:
    folder = path.parent
    if os.environ.get("CODEX_HOME"):  # Only then does Codex follow the links in it.
        folder = folder.resolve()
    return f"{folder / path.name}:{_event_name(hook)}:{hook.group}:{hook.position}"


def _hash(hook: Hook) -> str:
    return trusted_hash(_event_name(hook), hook.definition, hook.matcher)


def _event_name(hook: Hook) -> str:
    return re.sub(r"(?<!^)(?=[A-Z])", "_", hook.cli_event).lower()
