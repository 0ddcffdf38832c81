"""Which account an agent works on. Its id is a keyed hash, from which no credential can be guessed."""

import hmac
import json
import os
import re
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from junction import files
from junction.agents.accounts import identity
from junction.agents.secrets import Secrets
from junction.agents.sign_in import first_set
from junction.config.settings import Agent, Command, Settings

_KEY_BYTES = 32
_STILL_CURRENT_SECONDS = 2.0
"""The user may sign in as somebody else while a run waits."""
_ABOUT_THE_ACCOUNT = re.compile(r"^(-p|--oss)$|settings|profile|provider|base.?url|api.?key", re.IGNORECASE)
_CLOUD_PROVIDER = re.compile(r"bedrock|vertex|azure", re.IGNORECASE)
_ABOUT_THE_PLACE = re.compile(r"PATH$|GIT_")
"""These say where a program works, and not for whom. A worker sets git's anew for each clone."""
_OF_A_CLOUD = re.compile(r"AWS_|AZURE_|GOOGLE_(APPLICATION|CLOUD)_")


class AccountIds:
    def __init__(self, settings: Settings, secrets: Secrets, key_file: Path | None) -> None:
        """Without a file for the key, the ids mean nothing to another process."""
        self._folders = [settings.workspace]
        if settings.config_path:
            self._folders.append(settings.config_path.parent)
        if settings.workspace == Path.home():  # That is where cron starts `tick`, and no project.
            self._folders.reverse()
        self._secrets = secrets
        self._key_file = key_file
        self._known: dict[str, tuple[str, float]] = {}

    def of(self, agent: Agent, *, within: object = None) -> str | None:
        """None if it has no account, or one of its secrets is not known yet. Raises OSError."""
        facts = self._facts(agent)
        if facts is None:
            return None
        return hmac.digest(self._key, f"{within} {facts}".encode(errors="replace"), "sha256").hex()[:32]

    def _facts(self, agent: Agent) -> str | None:
        described = repr(agent)
        facts, good_until = self._known.get(described, ("", 0.0))
        if time.monotonic() < good_until:
            return facts
        env = self._secrets.known_environment(agent)
        if env is None:
            return None
        if agent.cli:
            facts = self._of_a_cli(agent, env)
        elif agent.program:
            own_variables = {name: env.get(name) for name in agent.env if not _ABOUT_THE_PLACE.match(name)}
            facts = json.dumps([self._resolved(agent.program, env), own_variables], sort_keys=True)
        else:
            return None
        self._known[described] = facts, time.monotonic() + _STILL_CURRENT_SECONDS
        return facts

    def _of_a_cli(self, agent: Agent, env: Mapping[str, str]) -> str:
        # OpenCode has an account with each provider, and a model's name starts with that.
        provider = ""
        if agent.cli == "opencode":
            provider = (agent.model or "").partition("/")[0]
        uses_a_cloud = _CLOUD_PROVIDER.search(f"{provider} {agent.args}") or first_set(env, *_claudes_clouds(env))
        if agent.cli != "gemini" and not uses_a_cloud:
            # A developer's shell has these for other work, and cron has not.
            env = {name: value for name, value in env.items() if not _OF_A_CLOUD.match(name)}
        return identity(agent.cli or "", env, list(_about_the_account(agent.args)), self._folders[0], provider)

    def _resolved(self, command: Command, env: Mapping[str, str]) -> list[str]:
        """Two projects may each have a program of their own under the same relative name."""
        words = command.split() if isinstance(command, str) else list(command)
        resolved = [self._as_a_file(word) or word for word in words]
        if words and os.sep not in words[0]:
            program = shutil.which(words[0], path=env.get("PATH"))
            resolved[0] = os.path.realpath(program) if program else words[0]
        return resolved

    def _as_a_file(self, word: str) -> str | None:
        for folder in self._folders:
            name = word.strip("'\";")
            # As in `sh agent.sh`, `cd tools` and `python -m agent`.
            for path in (folder / name, folder / f"{name}.py"):
                with suppress(OSError, ValueError):
                    if name and path.exists():
                        return os.path.normpath(path)
        return None

    @cached_property
    def _key(self) -> bytes:
        if self._key_file is None:
            return os.urandom(_KEY_BYTES)
        if not self._key_file.exists():
            with files.locked(self._key_file):
                if not self._key_file.exists():
                    files.replace(self._key_file, os.urandom(_KEY_BYTES))
        return self._key_file.read_bytes()


def _claudes_clouds(env: Mapping[str, str]) -> list[str]:
    return [name for name in env if name.startswith("CLAUDE_CODE_USE_")]


def _about_the_account(arguments: tuple[str, ...]) -> Iterator[str]:
    """Those that may choose a key or an endpoint, and the value after each that is a flag."""
    for before, argument in pairwise(["", *arguments]):
        is_its_value = before.startswith("-") and "=" not in before and _ABOUT_THE_ACCOUNT.search(before)
        if is_its_value or _ABOUT_THE_ACCOUNT.search(argument):
            yield argument
