"""Whom a CLI signs in as, and where. Only a digest of that leaves this file."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from junction.jsonc import JsonText

_GOOGLE = r"GOOGLE_(APPLICATION_CREDENTIALS|CLOUD_PROJECT\w*)"
_CLOUDS = rf"AWS_(PROFILE|ACCESS_KEY_ID|BEARER_TOKEN_\w+|ROLE_ARN|ENDPOINT_URL\w*)|AZURE_(CLIENT|TENANT)_ID|{_GOOGLE}"
_OF_A_PROVIDER = r"\w*(API_KEY|(AUTH|ACCESS)_TOKEN|BASE_URL|PROJECT_ID|RESOURCE(_NAME)?|CUSTOM_HEADERS|ORGANIZATION)"
_VARIABLES = {
    "claude": rf"ANTHROPIC_{_OF_A_PROVIDER}|CLAUDE_CODE_(OAUTH_TOKEN|USE_\w+)|{_CLOUDS}",
    "codex": rf"(CODEX|OPENAI)_{_OF_A_PROVIDER}|{_CLOUDS}",
    "gemini": rf"(GEMINI|GOOGLE)_{_OF_A_PROVIDER}|{_GOOGLE}",
    "opencode": rf"{_OF_A_PROVIDER}|OPENCODE_(CONFIG|AUTH)\w*|(GITHUB|GITLAB|HF)_TOKEN|{_CLOUDS}",
    "copilot": r"COPILOT_PROVIDER_(BASE_URL|API_KEY\w*|BEARER_TOKEN)|(COPILOT_)?(GH_TOKEN|GH_HOST|GITHUB_TOKEN)",
    "acp": rf"{_OF_A_PROVIDER}|{_CLOUDS}",
}
"""Those that hold a CLI's key or its endpoint."""
_LARGEST_FILE = 2**20


def identity(cli: str, env: Mapping[str, str], args: Sequence[str], folder: Path, salt: str) -> str:
    """It outlasts the refresh of a token where the CLI stores the account's name. In doubt, it changes."""
    home = Path(env.get("HOME") or Path.home())
    stored = {"claude": _claude, "codex": _codex, "gemini": _gemini, "opencode": _opencode, "copilot": _copilot}
    signed_in_as = stored[cli](env, home) if cli in stored else None
    credentials = _credentials_among(env, cli)
    named = [_named_by(text, env, folder) for text in [*args, *sorted(credentials.values())]]
    facts = [salt, cli, credentials, args, named, signed_in_as, _of_the_project(cli, folder)]
    return hashlib.sha256(json.dumps(facts, sort_keys=True, default=str).encode()).hexdigest()[:32]


def _named_by(setting: str, env: Mapping[str, str], folder: Path) -> object:
    """The variables and the file that a setting names, as `env_key="KEY"` and `--settings=work.json` do."""
    variables = [env.get(name) for name in re.findall(r"\b[A-Z][A-Z\d_]+\b", setting)]
    contents = []
    for name in (setting, setting.partition("=")[2]):
        path = folder / name
        with suppress(OSError, ValueError):
            if path.is_file() and path.stat().st_size <= _LARGEST_FILE:
                contents.append(path.read_bytes())
    return [variables, contents]


def _of_the_project(cli: str, folder: Path) -> object:
    if cli == "claude":
        return [_claude_settings(folder / ".claude" / name) for name in ("settings.json", "settings.local.json")]
    if cli == "opencode":
        return _opencode_providers(folder)
    return None


def _credentials_among(variables: Mapping[str, Any], cli: str) -> dict[str, Any]:
    return {name: value for name, value in variables.items() if value and re.fullmatch(_VARIABLES[cli], name)}


def _claude(env: Mapping[str, str], home: Path) -> object:
    folder = Path(env.get("CLAUDE_CONFIG_DIR") or home / ".claude")
    about = _read_plain(Path(env.get("CLAUDE_CONFIG_DIR") or home) / ".claude.json")
    account = _pick(_table(about, "oauthAccount"), "accountUuid", "organizationUuid", "emailAddress")
    token = _pick(_table(_read(folder / ".credentials.json"), "claudeAiOauth"), "refreshToken")
    return [folder, account or token, about.get("primaryApiKey"), _claude_settings(folder / "settings.json")]


def _claude_settings(path: Path) -> object:
    settings = _read(path)
    return [settings.get("apiKeyHelper"), _credentials_among(_table(settings, "env"), "claude")]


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
    return [folder, accounts, _opencode_providers(Path(env.get("XDG_CONFIG_HOME") or home / ".config") / "opencode")]


def _copilot(env: Mapping[str, str], home: Path) -> object:
    folder = Path(env.get("COPILOT_HOME") or home / ".copilot")
    return [folder, _pick(_read(folder / "config.json"), "lastLoggedInUser")]


def _opencode_providers(folder: Path) -> object:
    return [_read(folder / name).get("provider") for name in ("opencode.json", "opencode.jsonc")]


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


def _read_plain(path: Path) -> dict[str, Any]:
    """For a file that no person writes, and that can have megabytes."""
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads(path.read_bytes()))
    return {}


def _read(path: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError):
        return JsonText(path.read_text(encoding="utf-8-sig")).value
    return {}
