"""Which commands Gemini CLI may run: the rules of its policy, and its sandbox."""

import json
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from junction import process
from junction.agents.cli import settings_in
from junction.agents.gemini.home import SETTINGS, changing_settings

_POLICIES = ".gemini/policies"
_SYSTEM_SETTINGS = ("/etc/gemini-cli/settings.json", "/Library/Application Support/GeminiCli/settings.json")
_PLACEHOLDERS = (".gitignore", ".geminiignore", ".git")
"""Its sandbox makes these in the working folder, if they are missing."""

Rule = dict[str, object]

ANY_COMMAND: Rule = {"commandRegex": ".", "allowRedirection": True, "allowCommandSubstitution": True}


def rules_for(with_any_arguments: Sequence[str], exact: str | None) -> list[Rule]:
    """The patterns are held against the call as JSON, in which a quote ends the command."""
    patterns = [f'{_literal(command)}[ "]' for command in with_any_arguments]
    if exact:
        patterns.append(f'{_literal(exact)}"')
    return [{"commandRegex": pattern} for pattern in patterns]


def allow(home: Path, rules: list[Rule]) -> None:
    """Beside the user's own policies, which `--policy` would replace. Any of theirs goes before these."""
    if not rules:
        return
    lines = []
    for rule in rules:
        whole = {"toolName": "run_shell_command", "decision": "allow", "priority": 0, **rule}
        lines += ["[[rule]]", *(f"{key} = {json.dumps(value)}" for key, value in whole.items())]
    policies = home / _POLICIES
    own_policies = list(policies.resolve().glob("*.toml"))
    policies.unlink(missing_ok=True)
    policies.mkdir()
    for path in own_policies:
        shutil.copy(path, policies)
    (policies / "~junction.toml").write_text("\n".join(lines), encoding="utf-8")


@contextmanager
def sandbox(home: Path, cwd: Path, env: Mapping[str, str]) -> Iterator[None]:
    """No flag turns it on, so the temporary home gets a changed copy of the user's settings."""
    system_settings = filter(None, [env.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH"), *_SYSTEM_SETTINGS])
    _refuse_if_turned_off([cwd / SETTINGS, *map(Path, system_settings)])
    with changing_settings(home) as settings:
        settings["security"] = {**settings.get("security", {}), "toolSandboxing": True}
    placeholders = [cwd / name for name in _PLACEHOLDERS if not (cwd / name).exists()]
    try:
        yield
    finally:
        for path in placeholders:
            with suppress(OSError):
                _remove_if_empty(path)


def _refuse_if_turned_off(paths: Iterable[Path]) -> None:
    """These go before the user's settings."""
    for path in paths:
        if settings_in([path], "security").get("toolSandboxing", [True]) != [True]:
            raise process.StartError(f"`access: shell` needs a sandbox, and {path} turns off security.toolSandboxing")


def _remove_if_empty(path: Path) -> None:
    if path.is_dir():
        path.rmdir()
    elif path.stat().st_size == 0:
        path.unlink()


def _literal(plain_words: str) -> str:
    return re.sub(r"[.+]", r"\\\g<0>", plain_words)
