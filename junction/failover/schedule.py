"""What a job under cron has of the user's environment, and what it lacks. `cron` and `doctor` both go by this."""

import getpass
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from junction.agents.secrets import Secrets
from junction.config.settings import Command, Probe, Settings

# They say where a CLI's sign-in and settings are, and how it reaches its provider. None is a secret by itself.
_CARRIED = re.compile(
    r"CLAUDE_CONFIG_DIR|CODEX_HOME|GEMINI_CLI_HOME|XDG_(CONFIG|DATA|STATE|CACHE)_HOME|(HTTPS?|ALL|NO)_PROXY"
    r"|NODE_EXTRA_CA_CERTS|SSL_CERT_(FILE|DIR)|(ANTHROPIC|OPENAI|GOOGLE_GEMINI)_BASE_URL|GOOGLE_CLOUD_(PROJECT|LOCATION)"
    r"|GOOGLE_APPLICATION_CREDENTIALS|COPILOT_(HOME|MODEL|OFFLINE|PROVIDER_(BASE_URL|TYPE|WIRE_API))|(COPILOT_)?GH_HOST",
    re.IGNORECASE,
)
_ALWAYS_NEEDED = ("git", "node", "bash")
_SYSTEM_FOLDERS = ("/usr/local/bin", "/usr/bin", "/bin")


def environment() -> dict[str, str]:
    """The variables that a printed schedule sets."""
    folders = (folder for folder in os.get_exec_path() if Path(folder).is_absolute())
    variables = {"PATH": os.pathsep.join(dict.fromkeys(folders)), "HOME": str(Path.home())}
    with suppress(KeyError, OSError):
        variables["USER"] = getpass.getuser()
    for name, value in sorted(os.environ.items()):
        if _CARRIED.fullmatch(name) and value and not _has_a_password(value):
            variables[name] = value
    return variables


def shortest_path(settings: Settings) -> str:
    """A PATH with only the folders in which the config's programs are."""
    needed = set(_SYSTEM_FOLDERS)
    for program in (*_ALWAYS_NEEDED, *_programs(settings)):
        path = shutil.which(program)
        if path:
            needed.add(str(Path(path).parent))
    folders = environment()["PATH"].split(os.pathsep)
    return os.pathsep.join(folder for folder in folders if folder in needed)


def lacks(settings: Settings) -> Iterator[str]:
    """What a job under cron will lack, each with what to do about it.

    A schedule is no place for a secret, so these are not printed into one.
    """
    routed = {str(secret.reference) for secret in settings.secrets() if secret.source == "from_env"}
    for name in sorted(routed):
        yield f"cron does not set {name}; set it there, or route that secret with from_file or from_command"
    if settings.gate.url and "LAYA_API_KEY" in os.environ:
        yield "cron does not set LAYA_API_KEY; set it there"
    for name, value in sorted(os.environ.items()):
        if _CARRIED.fullmatch(name) and _has_a_password(value):
            yield f"cron does not set {name}, which holds a password; give it to the agents under `env`, with from_file"
    yield from _lacking_sign_ins(settings)


def _lacking_sign_ins(settings: Settings) -> Iterator[str]:
    secrets = Secrets(settings.agents)
    for agent in settings.agents:
        if not agent.cli:
            continue
        used = secrets.sign_in(agent)
        if used.variable and used.variable not in agent.env and used.variable not in environment():
            yield (
                f"cron does not set {used.variable}, by which {agent.name} signs in here; give it to the agent under "
                "`env`, with from_file or from_command"
            )
        elif used.is_in_a_keychain and not used.variable:
            yield (
                f"cron cannot open the keychain, where the sign-in of {agent.name} is; run `claude setup-token`, and "
                "give the agent CLAUDE_CODE_OAUTH_TOKEN under `env`, with from_file"
            )


def commands_of(probes: Iterable[Probe]) -> Iterator[Command]:
    for probe in probes:
        if probe.command:
            yield probe.command
        else:
            yield from commands_of(probe.parts)


def _programs(settings: Settings) -> Iterator[str]:
    for command in _commands(settings):
        if isinstance(command, str):
            # Any word of a shell string may be a program.
            yield from re.findall(r"[\w.+-]+", command)
        elif command:
            yield command[0]


def _commands(settings: Settings) -> Iterator[Command]:
    yield settings.gate.command
    if settings.on_switch:
        yield settings.on_switch.command
    for recipient in settings.notify:
        yield recipient.command
    for secret in settings.secrets():
        if secret.source == "from_command":
            yield secret.reference
    for agent in settings.agents:
        yield agent.cli or agent.acp or agent.run or ()
        yield from commands_of(agent.probes)


def _has_a_password(value: str) -> bool:
    return bool(re.match(r"(?:\w+://)?[^/@]*:[^/@]*@", value))
