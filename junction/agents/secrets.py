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
                elif isinstance(value, Secret) and value.source == "from_env":
                    self._routed.add(str(value.reference))
                    self.redactor.learn(os.environ.get(str(value.reference), ""))
                elif isinstance(value, Secret) and value.source == "from_file" and Path(str(value.reference)).is_file():
                    # Any agent or command might print this file, long before its owner is needed.
                    self.redactor.learn(_read(value, missing_ok=True))

    def routed(self, *, but_to: Agent | None) -> set[str]:
        """The variables that hold an agent's secret, or the hub's."""
        own = but_to.env.values() if but_to else ()
        secrets = (value for value in own if isinstance(value, Secret))
        return self._routed - {str(secret.reference) for secret in secrets if secret.source == "from_env"}

    async def environment(self, agent: Agent) -> dict[str, str]:
        secrets = {name: value for name, value in agent.env.items() if isinstance(value, Secret)}
        return self._without_secrets(agent) | {name: await self.fetch(name, value) for name, value in secrets.items()}

    def sign_in(self, agent: Agent) -> "SignIn":
        """Of a `cli` agent."""
        from junction.agents import sign_in

        return sign_in.find(agent.cli or "", self._without_secrets(agent))

    def _without_secrets(self, agent: Agent) -> dict[str, str]:
        """Its environment, with a mask in the place of each secret that is still to be fetched."""
        env = {name: value for name, value in os.environ.items() if name not in self._routed}
        for name, value in agent.env.items():
            if value is None:
                env.pop(name, None)
            else:
                env[name] = value if isinstance(value, str) else MASK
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
        value, problem = os.environ.get(str(secret.reference), ""), f"{secret.reference} is not set"
    elif secret.source == "from_file":
        value, problem = _read(secret), f"{secret.reference} is empty"
    else:
        from junction import process

        finished = await process.run(
            secret.reference, cwd=secret.folder, env=os.environ, timeout=_COMMAND_TIMEOUT_SECONDS
        )
        if finished.code != 0:
            said = one_line(ending(redactor.text(finished.stderr.text), 200))
            raise SecretError(f"its command {finished.ending}" + (f": {said}" if said else ""))
        value, problem = finished.stdout.text, "its command printed nothing"
    if not value.strip():
        raise SecretError(problem)
    return value.strip()


def _read(secret: Secret, *, missing_ok: bool = False) -> str:
    try:
        return Path(str(secret.reference)).read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        if missing_ok:
            return ""
        raise SecretError(f"{secret.reference}: {error.strerror}") from error
