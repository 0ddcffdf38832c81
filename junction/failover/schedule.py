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
    r"|GOOGLE_APPLICATION_CREDENTIALS",
    re.IGNORECASE,
)
_ALWAYS_NEEDED = ("git", "node", "bash")
_SYSTEM_FOLDERS = ("/usr/local/bin", "/usr/bin", "/bin")


def environment() -> dict[str, str]:
    """What the printed schedules set."""
    folders = (folder for folder in os.get_exec_path() if Path(folder).is_absolute())
    variables = {"PATH": os.pathsep.join(dict.fromkeys(folders)), "HOME": str(Path.home())}
    with suppress(KeyError, OSError):
        variables["USER"] = getpass.getuser()
    carried = {name: value for name, value in sorted(os.environ.items()) if _CARRIED.fullmatch(name) and value}
    return variables | {name: value for name, value in carried.items() if not _has_a_password(value)}


def shortest_path(settings: Settings) -> str:
    """A PATH with only the folders in which the config's programs are."""
    found = (shutil.which(program) for program in (*_ALWAYS_NEEDED, *_programs(settings)))
    needed = {str(Path(path).parent) for path in found if path}.union(_SYSTEM_FOLDERS)
    return os.pathsep.join(folder for folder in environment()["PATH"].split(os.pathsep) if folder in needed)


def lacks(settings: Settings) -> Iterator[str]:
    """Each with what to do about it. A schedule is no place for a secret, so these are not printed into one."""
    routed = {str(secret.reference) for secret in settings.secrets() if secret.source == "from_env"}
    for name in sorted(routed):
        yield f"cron does not set {name}; set it there, or route that secret with from_file or from_command"
    if settings.gate.url and "LAYA_API_KEY" in os.environ:
        yield "cron does not set LAYA_API_KEY; set it there"
    for name, value in sorted(os.environ.items()):
        if _CARRIED.fullmatch(name) and _has_a_password(value):
            yield f"cron does not set {name}, which holds a password; give it to the agents under `env`, with from_file"
    secrets = Secrets(settings.agents)
    for agent in (agent for agent in settings.agents if agent.cli):
        used = secrets.sign_in(agent)
        if used.variable and used.variable not in agent.env.keys() | environment().keys():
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
        yield from [probe.command] if probe.command else commands_of(probe.parts)


def _programs(settings: Settings) -> Iterator[str]:
    commands: list[Command] = [settings.gate.command, settings.on_switch.command if settings.on_switch else ()]
    commands += [secret.reference for secret in settings.secrets() if secret.source == "from_command"]
    for agent in settings.agents:
        commands += [agent.cli or agent.run or (), *commands_of(agent.probes)]
    for command in commands:
        # Any word of a shell string may be a program.
        yield from re.findall(r"[\w.+-]+", command) if isinstance(command, str) else command[:1]


def _has_a_password(value: str) -> bool:
    return bool(re.match(r"(?:\w+://)?[^/@]*:[^/@]*@", value))
