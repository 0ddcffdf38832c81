"""Whom a CLI signs in as, and where. Only a digest of that leaves this file."""

import hashlib
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from junction.jsonc import JsonText

_VARIABLES = {
    "claude": r"ANTHROPIC_(API_KEY|AUTH_TOKEN|\w*BASE_URL|\w*PROJECT_ID)|CLAUDE_CODE_(OAUTH_TOKEN|USE_\w+)|AWS_PROFILE",
    "codex": r"CODEX_API_KEY|OPENAI_BASE_URL",
    "gemini": r"GEMINI_API_KEY|GOOGLE_(API_KEY|APPLICATION_CREDENTIALS|CLOUD_PROJECT|GEMINI_BASE_URL)",
    "opencode": r"\w+_API_KEY",
}
"""Those that hold a CLI's key or its endpoint."""


def identity(cli: str, env: Mapping[str, str], salt: str) -> str:
    """It outlasts the refresh of a token where the CLI stores the account's name. In doubt, it changes."""
    home = Path(env.get("HOME") or Path.home())
    stored = {"claude": _claude, "codex": _codex, "gemini": _gemini, "opencode": _opencode}[cli]
    facts = [salt, cli, _credentials_among(env, cli), stored(env, home)]
    return hashlib.sha256(json.dumps(facts, sort_keys=True, default=str).encode()).hexdigest()[:32]


def _credentials_among(variables: Mapping[str, Any], cli: str) -> dict[str, Any]:
    return {name: value for name, value in variables.items() if value and re.fullmatch(_VARIABLES[cli], name)}


def _claude(env: Mapping[str, str], home: Path) -> object:
    folder = Path(env.get("CLAUDE_CONFIG_DIR") or home / ".claude")
    about = _read(Path(env.get("CLAUDE_CONFIG_DIR") or home) / ".claude.json")
    account = _pick(_table(about, "oauthAccount"), "accountUuid", "organizationUuid", "emailAddress")
    token = _pick(_table(_read(folder / ".credentials.json"), "claudeAiOauth"), "refreshToken")
    settings = _read(folder / "settings.json")
    keys = [about.get("primaryApiKey"), settings.get("apiKeyHelper")]
    return [folder, account or token, keys, _credentials_among(_table(settings, "env"), "claude")]


def _codex(env: Mapping[str, str], home: Path) -> object:
    import tomllib

    folder = Path(env.get("CODEX_HOME") or home / ".codex")
    provider = []
    with suppress(OSError, ValueError, LookupError, TypeError):
        config = tomllib.loads((folder / "config.toml").read_text(encoding="utf-8"))
        chosen = config["model_providers"][config["model_provider"]]
        provider = [chosen.get("base_url"), env.get(chosen.get("env_key", ""))]
    saved = _read(folder / "auth.json")
    tokens = _table(saved, "tokens")
    # The members of a team share the id of its account.
    return [folder, provider, saved.get("OPENAI_API_KEY"), tokens.get("account_id"), _person(tokens.get("id_token"))]


def _gemini(env: Mapping[str, str], home: Path) -> object:
    folder = Path(env.get("GEMINI_CLI_HOME") or home) / ".gemini"
    account = _pick(_read(folder / "google_accounts.json"), "active")
    token = _pick(_read(folder / "oauth_creds.json"), "refresh_token")
    way = _table(_read(folder / "settings.json"), "security").get("auth")
    return [folder, account or token, way]


def _opencode(env: Mapping[str, str], home: Path) -> object:
    folder = Path(env.get("XDG_DATA_HOME") or home / ".local/share") / "opencode"
    saved = _read(folder / "auth.json")
    accounts = {}
    for provider in saved:
        entry = _table(saved, provider)
        accounts[provider] = _pick(entry, "accountId") or _pick(entry, "key", "refresh")
    return [folder, accounts]


def _person(id_token: object) -> object:
    import base64

    with suppress(ValueError, LookupError, AttributeError):
        claims = json.loads(base64.urlsafe_b64decode(str(id_token).split(".")[1] + "=="))
        return _pick(claims, "sub", "email")
    return id_token


def _pick(table: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: table[name] for name in names if table.get(name)}


def _table(outer: dict[str, Any], name: str) -> dict[str, Any]:
    inner = outer.get(name)
    return inner if isinstance(inner, dict) else {}


def _read(path: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError):
        return JsonText(path.read_text(encoding="utf-8-sig")).value
    return {}
