"""Which credential a CLI will use. Each takes a key in its environment over a sign-in, and none of them says so."""

import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from junction.jsonc import JsonText

_CLAUDE_CLOUDS = ("CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY")
CLAUDE_BILLED_BY = (*_CLAUDE_CLOUDS, "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY")
"""In the order in which Claude Code prefers them."""


@dataclass(frozen=True)
class SignIn:
    variable: str | None = None
    """The one that it takes its credential from."""
    stored: str | None = None
    """The credential that it has stored, in words."""
    is_in_a_keychain: bool = False
    remark: str = ""

    @property
    def overrides(self) -> bool:
        return bool(self.variable and self.stored)

    def describe(self) -> str:
        if self.overrides:
            return (
                f"{self.variable}, and not {self.stored}. To use that instead, give the agent "
                f"env: {{{self.variable}: null}}"
            )
        used = self.variable or self.stored or "no sign-in or key that junction can see"
        return f"{used}; {self.remark}" if self.remark else used


def find(cli: str, env: Mapping[str, str]) -> SignIn:
    """From variables and files alone. No value is kept, and no CLI is started."""
    home = Path(env.get("HOME") or Path.home())
    finder = {"claude": _claude, "codex": _codex, "gemini": _gemini, "opencode": _opencode}[cli]
    return finder(env, home)


def _claude(env: Mapping[str, str], home: Path) -> SignIn:
    moved = env.get("CLAUDE_CONFIG_DIR")
    folder = Path(moved or home / ".claude")
    in_a_file = "claudeAiOauth" in _read(folder / ".credentials.json")
    # On macOS the sign-in is in the keychain, and only the account's name is in a file.
    in_a_keychain = sys.platform == "darwin" and "oauthAccount" in _read(Path(moved or home) / ".claude.json")
    variable = first_set(env, *CLAUDE_BILLED_BY, "CLAUDE_CODE_OAUTH_TOKEN")
    stored = "your Claude sign-in" if in_a_file or in_a_keychain else None
    if variable not in CLAUDE_BILLED_BY and (setting := _billed_by_settings(folder / "settings.json")):
        remark = f"it goes before {stored}" if stored else ""
        return SignIn(stored=f"{setting} in {folder / 'settings.json'}", remark=remark)
    if stored is None and variable in CLAUDE_BILLED_BY and env.get("CLAUDE_CODE_OAUTH_TOKEN"):
        stored = "the sign-in in CLAUDE_CODE_OAUTH_TOKEN"
    return SignIn(variable, stored, is_in_a_keychain=in_a_keychain and not in_a_file)


def _billed_by_settings(path: Path) -> str | None:
    settings = _read(path)
    given = settings.get("env")
    variables = {name: str(value) for name, value in given.items() if value} if isinstance(given, dict) else {}
    return first_set(variables, *CLAUDE_BILLED_BY) or ("apiKeyHelper" if settings.get("apiKeyHelper") else None)


def _codex(env: Mapping[str, str], home: Path) -> SignIn:
    import tomllib

    folder = Path(env.get("CODEX_HOME") or home / ".codex")
    with suppress(OSError, ValueError, LookupError, TypeError):
        config = tomllib.loads((folder / "config.toml").read_text(encoding="utf-8"))
        variable = config["model_providers"][config["model_provider"]]["env_key"]
        return SignIn(first_set(env, variable))
    saved, variable = _read(folder / "auth.json"), first_set(env, "CODEX_API_KEY")
    if saved.get("tokens"):
        return SignIn(variable, "your ChatGPT sign-in")
    if saved.get("OPENAI_API_KEY") and not variable:
        return SignIn(stored="the API key that it has stored")
    is_misled = env.get("OPENAI_API_KEY") and not variable
    return SignIn(variable, remark="Codex takes a key from CODEX_API_KEY, not OPENAI_API_KEY" if is_misled else "")


def _gemini(env: Mapping[str, str], home: Path) -> SignIn:
    folder = Path(env.get("GEMINI_CLI_HOME") or home) / ".gemini"
    match _read(folder / "settings.json"):
        case {"security": {"auth": {"selectedType": "oauth-personal"}}}:  # That choice goes before any key.
            return SignIn(stored="your Google sign-in")
    return SignIn(first_set(env, "GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_APPLICATION_CREDENTIALS"))


def _opencode(env: Mapping[str, str], home: Path) -> SignIn:
    folder = Path(env.get("XDG_DATA_HOME") or home / ".local/share") / "opencode"
    if providers := _read(folder / "auth.json"):
        return SignIn(stored=f"what it has stored for {', '.join(providers)}")
    return SignIn(first_set(env, "ANTHROPIC_API_KEY", "OPENAI_API_KEY", "OPENROUTER_API_KEY", "OPENCODE_API_KEY"))


def first_set(env: Mapping[str, str], *names: str) -> str | None:
    return next((name for name in names if env.get(name, "").lower() not in ("", "0", "false")), None)


def _read(path: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError):
        return JsonText(path.read_text(encoding="utf-8-sig")).value
    return {}
