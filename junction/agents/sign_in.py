"""Which credential a CLI will use. Each takes a key in its environment over a sign-in, and none of them says so."""

import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from junction.jsonc import JsonText

_CLAUDE_CLOUDS = ("CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY")
CLAUDE_BILLED_BY = (*_CLAUDE_CLOUDS, "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY")
"""In the order in which Claude Code prefers them."""


@dataclass(frozen=True)
class SignIn:
    variable: str | None = None
    """The variable from which the CLI takes its credential."""
    stored: str | None = None
    """The credential that it has stored, in words."""
    is_in_a_keychain: bool = False
    remark: str = ""
    is_a_key: bool = False
    """Its settings choose a key or another provider, and so no subscription."""
    may_be_hidden: bool = False
    """Its files show a way to sign in whose credential junction cannot see."""
    endpoint: str | None = None
    """The URL to which it has been told to send its requests."""

    @property
    def is_missing(self) -> bool:
        return not (self.variable or self.stored or self.may_be_hidden)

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
        if self.remark:
            return f"{used}; {self.remark}"
        return used


def find(cli: str, env: Mapping[str, str]) -> SignIn:
    """Find the CLI's credential from variables and files alone. No value is kept, and no CLI is started."""
    home = Path(env.get("HOME") or Path.home())
    finder = {"claude": _claude, "codex": _codex, "gemini": _gemini, "opencode": _opencode, "copilot": _copilot}[cli]
    return finder(env, home)


def _claude(env: Mapping[str, str], home: Path) -> SignIn:
    chosen_folder = env.get("CLAUDE_CONFIG_DIR")
    folder = Path(chosen_folder or home / ".claude")
    in_a_file = "claudeAiOauth" in _read(folder / ".credentials.json")
    # On macOS the sign-in is in the keychain, and only the account's name is in a file.
    account_file = Path(chosen_folder or home) / ".claude.json"
    in_a_keychain = sys.platform == "darwin" and "oauthAccount" in _read(account_file)
    settings_file = folder / "settings.json"
    stored = None
    if in_a_file or in_a_keychain:
        stored = "your Claude sign-in"

    variable = first_set(env, *CLAUDE_BILLED_BY, "CLAUDE_CODE_OAUTH_TOKEN")
    if variable not in CLAUDE_BILLED_BY:
        setting = _billed_by_settings(settings_file)
        if setting:
            remark = f"it goes before {stored}" if stored else ""
            return SignIn(stored=f"{setting} in {settings_file}", remark=remark, is_a_key=True)
    elif stored is None and env.get("CLAUDE_CODE_OAUTH_TOKEN"):
        stored = "the sign-in in CLAUDE_CODE_OAUTH_TOKEN"
    endpoint = env.get("ANTHROPIC_BASE_URL")
    match _read(settings_file):
        case {"env": {"ANTHROPIC_BASE_URL": str(url)}}:
            endpoint = url
    return SignIn(
        variable,
        stored,
        is_in_a_keychain=in_a_keychain and not in_a_file,
        may_be_hidden=not (variable or stored) and _has_a_console_account(account_file),
        endpoint=endpoint,
    )


def _has_a_console_account(account_file: Path) -> bool:
    return not _read(account_file).keys().isdisjoint({"oauthAccount", "primaryApiKey"})


def _billed_by_settings(path: Path) -> str | None:
    """The name of a setting in this file that gives Claude Code a key or a cloud, if there is one."""
    settings = _read(path)
    env = settings.get("env")
    if isinstance(env, dict):
        variables = {name: str(value) for name, value in env.items() if value}
        variable = first_set(variables, *CLAUDE_BILLED_BY)
        if variable:
            return variable
    if settings.get("apiKeyHelper"):
        return "apiKeyHelper"
    return None


def _codex(env: Mapping[str, str], home: Path) -> SignIn:
    import tomllib

    folder = Path(env.get("CODEX_HOME") or home / ".codex")
    config = {}
    with suppress(OSError, ValueError):
        config = tomllib.loads((folder / "config.toml").read_text(encoding="utf-8"))
    provider: dict[str, Any] = {}
    with suppress(LookupError, TypeError, ValueError):
        provider = dict(config["model_providers"][config["model_provider"]])
    if "env_key" in provider:
        return SignIn(first_set(env, str(provider["env_key"])), is_a_key=True)
    used = _codex_credential(env, folder)
    is_openais = config.get("model_provider", "openai") == "openai" or provider.get("requires_openai_auth")
    if not is_openais:
        return replace(used, is_a_key=True, may_be_hidden=True)
    endpoint = provider.get("base_url") or config.get("openai_base_url")
    may_use_a_keyring = config.get("cli_auth_credentials_store", "file") != "file"
    may_be_hidden = may_use_a_keyring or (folder / "auth.json").exists()
    return replace(used, may_be_hidden=may_be_hidden, endpoint=str(endpoint or "") or None)


def _codex_credential(env: Mapping[str, str], folder: Path) -> SignIn:
    saved = _read(folder / "auth.json")
    variable = first_set(env, "CODEX_API_KEY", "CODEX_ACCESS_TOKEN")
    if saved.get("tokens"):
        return SignIn(variable, "your ChatGPT sign-in")
    if variable:
        return SignIn(variable)
    if saved.get("OPENAI_API_KEY"):
        return SignIn(stored="the API key that it has stored", is_a_key=True)
    if env.get("OPENAI_API_KEY"):
        return SignIn(remark="Codex takes a key from CODEX_API_KEY, not OPENAI_API_KEY")
    return SignIn()


def _gemini(env: Mapping[str, str], home: Path) -> SignIn:
    folder = Path(env.get("GEMINI_CLI_HOME") or home) / ".gemini"
    variable = first_set(env, "GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_APPLICATION_CREDENTIALS")
    match _read(folder / "settings.json"):
        case {"security": {"auth": {"selectedType": "oauth-personal"}}}:  # That choice goes before any key.
            return SignIn(stored="your Google sign-in")
        case {"security": {"auth": {"selectedType": _}}}:
            return SignIn(variable, may_be_hidden=True)
    return SignIn(variable)


def _opencode(env: Mapping[str, str], home: Path) -> SignIn:
    folder = Path(env.get("XDG_DATA_HOME") or home / ".local/share") / "opencode"
    providers = _read(folder / "auth.json")
    if providers:
        return SignIn(stored=f"what it has stored for {', '.join(providers)}")
    return SignIn(first_set(env, "ANTHROPIC_API_KEY", "OPENAI_API_KEY", "OPENROUTER_API_KEY", "OPENCODE_API_KEY"))


def _copilot(env: Mapping[str, str], home: Path) -> SignIn:
    config = _read(Path(env.get("COPILOT_HOME") or home / ".copilot") / "config.json")
    stored = None
    if config.get("lastLoggedInUser"):
        stored = "your GitHub sign-in"
    if env.get("COPILOT_PROVIDER_BASE_URL"):
        return SignIn(first_set(env, "COPILOT_PROVIDER_BEARER_TOKEN", "COPILOT_PROVIDER_API_KEY"))
    return SignIn(first_set(env, "COPILOT_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN"), stored)


def first_set(env: Mapping[str, str], *names: str) -> str | None:
    for name in names:
        if env.get(name, "").lower() not in ("", "0", "false"):
            return name
    return None


def _read(path: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError):
        return JsonText(path.read_text(encoding="utf-8-sig")).value
    return {}
