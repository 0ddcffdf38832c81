"""Each agent's environment, with its own secrets in and the others' out."""

import asyncio
import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from junction.config.settings import Agent, Secret
from junction.errors import JunctionError
from junction.hub.token import HUB_TOKEN_VARIABLE
from junction.redaction import MASK, Redactor
from junction.text import ending, one_line

if TYPE_CHECKING:
    from junction.agents.sign_in import SignIn

_COMMAND_TIMEOUT_SECONDS = 30


class SecretError(JunctionError):
    pass


class Secrets:
    def __init__(self, agents: Iterable[Agent]) -> None:
        self.redactor = Redactor(os.environ)
        self._routed = {HUB_TOKEN_VARIABLE, "JUNCTION_STORE", "JUNCTION_STORE_KEY"}
        self._fetched: dict[Secret, str] = {}
        self._one_at_a_time = asyncio.Lock()
        for agent in agents:
            for name, value in agent.env.items():
                if isinstance(value, str):
                    self.redactor.learn_variable(name, value)
                elif isinstance(value, Secret):
                    self._learn(value)

    def _learn(self, secret: Secret) -> None:
        reference = str(secret.reference)
        if secret.source == "from_env":
            self._routed.add(reference)
            self.redactor.learn(os.environ.get(reference, ""))
        elif secret.source == "from_file" and Path(reference).is_file():
            # Any agent or command might print this file, long before its owner is needed.
            self.redactor.learn(_read(secret, missing_ok=True))

    def routed(self, *, but_to: Agent | None) -> set[str]:
        """The variables that hold the hub's secrets, or those of any agent other than `but_to`."""
        variables = set(self._routed)
        if but_to:
            for value in but_to.env.values():
                if isinstance(value, Secret) and value.source == "from_env":
                    variables.discard(str(value.reference))
        return variables

    async def environment(self, agent: Agent) -> dict[str, str]:
        env = self._without_secrets(agent)
        for name, value in agent.env.items():
            if isinstance(value, Secret):
                env[name] = await self.fetch(name, value)
        return env

    def sign_in(self, agent: Agent) -> "SignIn":
        """Which credential a `cli` agent will use."""
        from junction.agents import sign_in

        return sign_in.find(agent.cli or "", self._without_secrets(agent))

    def account(self, agent: Agent, folder: Path, salt: str) -> str:
        """A digest of whom a `cli` agent signs in as, and where. Its secrets must have been fetched."""
        from junction.agents.accounts import identity

        env = self._without_secrets(agent)
        for name, value in agent.env.items():
            if isinstance(value, Secret):
                env[name] = self._fetched.get(value, MASK)
        return identity(agent.cli or "", env, agent.args, folder, salt)

    def known_environment(self, agent: Agent) -> dict[str, str] | None:
        """None while one of its secrets is missing, or would take a command to fetch."""
        env = self._without_secrets(agent)
        for name, value in agent.env.items():
            if isinstance(value, Secret):
                env[name] = self._fetched.get(value) or _at_hand(value).strip()
                if not env[name]:
                    return None
        return env

    def _without_secrets(self, agent: Agent) -> dict[str, str]:
        """Its environment, with a mask in the place of each secret that is still to be fetched."""
        env = {name: value for name, value in os.environ.items() if name not in self._routed}
        for name, value in agent.env.items():
            if value is None:
                env.pop(name, None)
            elif isinstance(value, str):
                env[name] = value
            else:
                env[name] = MASK
        return env

    async def fetch(self, name: str, secret: Secret) -> str:
        # Parallel tasks must not each make a password manager ask for its passphrase.
        async with self._one_at_a_time:
            if secret not in self._fetched:
                try:
                    self._fetched[secret] = await _fetch(secret, self.redactor)
                except JunctionError as error:
                    raise SecretError(self.redactor.text(f"cannot get {name}: {error}")) from error
                self.redactor.learn(self._fetched[secret])
        return self._fetched[secret]


async def _fetch(secret: Secret, redactor: Redactor) -> str:
    if secret.source == "from_env":
        value = os.environ.get(str(secret.reference), "")
        problem_if_empty = f"{secret.reference} is not set"
    elif secret.source == "from_file":
        value = _read(secret)
        problem_if_empty = f"{secret.reference} is empty"
    else:
        value = await _run_command(secret, redactor)
        problem_if_empty = "its command printed nothing"
    if not value.strip():
        raise SecretError(problem_if_empty)
    return value.strip()


def _at_hand(secret: Secret) -> str:
    if secret.source == "from_env":
        return os.environ.get(str(secret.reference), "")
    # A pipe could be read only once.
    if secret.source == "from_file" and Path(str(secret.reference)).is_file():
        return _read(secret, missing_ok=True)
    return ""


async def _run_command(secret: Secret, redactor: Redactor) -> str:
    from junction import process

    finished = await process.run(secret.reference, cwd=secret.folder, env=os.environ, timeout=_COMMAND_TIMEOUT_SECONDS)
    if finished.code != 0:
        problem = f"its command {finished.ending}"
        said = one_line(ending(redactor.text(finished.stderr.text), 200))
        if said:
            problem += f": {said}"
        raise SecretError(problem)
    return finished.stdout.text


def _read(secret: Secret, *, missing_ok: bool = False) -> str:
    try:
        return Path(str(secret.reference)).read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        if missing_ok:
            return ""
        raise SecretError(f"{secret.reference}: {error.strerror}") from error
