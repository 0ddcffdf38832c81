"""One reader for each CLI's store of conversations."""

from collections.abc import Mapping
from pathlib import Path

from junction.conversations.stores.store import Store

_HOMES = {
    "claude": ("CLAUDE_CONFIG_DIR", ".claude"),
    "codex": ("CODEX_HOME", ".codex"),
    "gemini": ("GEMINI_CLI_HOME", ""),
    "opencode": ("XDG_DATA_HOME", ".local/share"),
}
"""The variable that moves each store, and its usual place in the user's home."""
CLIS = tuple(_HOMES)
"""Those whose conversations junction can read."""


def store_of(cli: str | None, env: Mapping[str, str], folder: Path) -> Store | None:
    """The one that the CLI uses if it is started in this folder, with this environment."""
    if cli not in _HOMES:
        return None
    variable, usual = _HOMES[cli]
    home = env.get(variable) or Path(env.get("HOME") or Path.home(), usual)
    return store_at(cli, (folder / home).resolve())


def store_at(cli: str, home: Path) -> Store:
    match cli:
        case "claude":
            from junction.conversations.stores.claude import ClaudeStore

            return ClaudeStore(home)
        case "codex":
            from junction.conversations.stores.codex import CodexStore

            return CodexStore(home)
        case "gemini":
            from junction.conversations.stores.gemini import GeminiStore

            return GeminiStore(home)
        case "opencode":
            from junction.conversations.stores.opencode import OpenCodeStore

            return OpenCodeStore(home)
    raise LookupError(f"there is no reader for {cli}")
