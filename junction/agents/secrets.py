"""Each agent's environment, with its own secrets in and the others' out."""

import asyncio
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

from junction.config.settings import Agent, Recipient, Secret
from junction.errors import JunctionError
from junction.hub.token import HUB_TOKEN_VARIABLE
from junction.redaction import MASK, Redactor
from junction.text import ending, one_line

if TYPE_CHECKING:
    from junction.agents.sign_in import SignIn

_COMMAND_TIMEOUT_SECONDS = 30
_PASSWORD = r"://[^:/@\s]*:([^/\s]{6,})@"
_HOST_NAME = r"[a-z\d-]+(?:\.[a-z\d-]+)+"
_TOKEN = r"(?=.*[A-Z\d]).{8,}|.{16,}"
"""To mask a short or plain word, such as a topic named after the project, would spoil answers."""


class SecretError(JunctionError):
    pass


class Secrets:
    def __init__(self, agents: Iterable[Agent], notify: Iterable[Recipient] = ()) -> None:
        self.redactor = Redactor(os.environ)
        self._routed = {HUB_TOKEN_VARIABLE, "JUNCTION_STORE", "JUNCTION_STORE_KEY"}
        self._fetched: dict[Secret, str] = {}
        self._one_at_a_time = asyncio.Lock()
        # Apart from the agents' secrets, so that a URL whose command hangs holds up no task.
        self._one_url_at_a_time = asyncio.Lock()
        for agent in agents:
            for name, value in agent.env.items():
                if isinstance(value, str):
                    self.redactor.learn_variable(name, value)
                elif isinstance(value, Secret):
                    self.redactor.learn(self._route(value))
        for recipient in notify:
            if isinstance(recipient.url, Secret):
                learn_url(self.redactor, self._route(recipient.url))

    def _route(self, secret: Secret) -> str:
        """Withhold its variable from the agents. Returns its value, if that can be had without running anything."""
        reference = str(secret.reference)
        if secret.source == "from_env":
            self._routed.add(reference)
            return os.environ.get(reference, "")
        if secret.source == "from_file" and Path(reference).is_file():
            # Any agent or command might print this file, long before its owner is needed.
            return _read(secret, missing_ok=True)
        return ""

    def routed(self, *, but_to: Agent | None) -> set[str]:
        """The variables that hold the hub's secrets, a URL of `notify`, or a secret of any agent but `but_to`."""
        variables = set(self._routed)
        if but_to:
            for value in but_to.env.values():
                if isinstance(value, Secret) and value.source == "from_env":
                    variables.discard(str(value.reference))
        return variables

    async def environment(self, agent: Agent) -> dict[str, str]:
        env = self.without_secrets(agent)
        for name, value in agent.env.items():
            if isinstance(value, Secret):
                env[name] = await self.fetch(name, value)
        return env

    def sign_in(self, agent: Agent) -> "SignIn":
        """Which credential a `cli` agent will use."""
        from junction.agents import sign_in

        return sign_in.find(agent.cli or "", self.without_secrets(agent))

    def account(self, agent: Agent, folder: Path, salt: str) -> str:
        """A digest of whom a `cli` agent signs in as, and where. Its secrets must have been fetched."""
        from junction.agents.accounts import identity

        env = self.without_secrets(agent)
        for name, value in agent.env.items():
            if isinstance(value, Secret):
                env[name] = self._fetched.get(value, MASK)
        if agent.acp:
            return identity(agent.vendor or "acp", env, [*agent.acp, *agent.args], folder, salt)
        return identity(agent.cli or "", env, agent.args, folder, salt)

    def known_environment(self, agent: Agent) -> dict[str, str] | None:
        known = self.known_secrets(agent)
        if known is None:
            return None
        return self.without_secrets(agent) | known

    def known_secrets(self, agent: Agent) -> dict[str, str] | None:
        """By variable. None while one of them is missing, or would take a command to fetch."""
        known = {}
        for name, value in agent.env.items():
            if isinstance(value, Secret):
                known[name] = self._fetched.get(value) or _at_hand(value).strip()
                if not known[name]:
                    return None
        return known

    def without_secrets(self, agent: Agent) -> dict[str, str]:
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
            return await self._fetch_once(name, secret)

    async def url(self, recipient: Recipient) -> str:
        url = recipient.url or ""
        if isinstance(url, Secret):
            async with self._one_url_at_a_time:
                url = await self._fetch_once("its URL", url)
        learn_url(self.redactor, url)
        return url

    async def _fetch_once(self, name: str, secret: Secret) -> str:
        if secret not in self._fetched:
            try:
                self._fetched[secret] = await _fetch(secret, self.redactor)
            except JunctionError as error:
                raise SecretError(self.redactor.text(f"cannot get {name}: {error}")) from error
            self.redactor.learn(self._fetched[secret])
        return self._fetched[secret]


def learn_url(redactor: Redactor, url: str) -> None:
    """Mask a URL of `notify` from now on, and its password and tokens where they stand alone."""
    redactor.learn(url)
    for password in re.findall(_PASSWORD, url):
        redactor.learn(password)
        redactor.learn(unquote(password))
    for part in parts_of_url(url):
        if re.fullmatch(_TOKEN, part) and not re.fullmatch(_HOST_NAME, part):
            redactor.learn(part)


def parts_of_url(url: str) -> set[str]:
    """Its user, password, host, the parts of its path and the values in its query, both encoded and decoded."""
    without_names = re.sub(r"\w+://|[?&][^=&]*=", "/", url)
    parts = re.findall(r"[^/:@,#\s]+", without_names)
    return {*parts, *map(unquote, parts)}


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
