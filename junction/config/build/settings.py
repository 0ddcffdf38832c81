"""From the fields of a config to `Settings`, with the checks that the schema cannot make."""

import hashlib
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from junction import files
from junction.config import logins
from junction.config.addresses import base_url
from junction.config.build import values
from junction.config.build.probes import build_probes
from junction.config.invite import parse_invite
from junction.config.read import schema
from junction.config.read.document import Field
from junction.config.settings import NOTIFY_EVENTS, Agent, Gate, Hook, HubSettings, Recipient, Secret, Settings
from junction.errors import UsageError

DEFAULT_STREAK_LIMIT = 3

_GATE_KEYS = {"command": {"command", "timeout"}, "laya": {"url", "module_path", "escalate_threshold", "timeout"}}
_CLI_ONLY_KEYS = {"login", "reserve", "overage"}
_CLI_AND_ACP_KEYS = {"model", "args", "access", "allow"}
_AGENT_KINDS = ("cli", "acp", "run", "peer")
_MARKS_OF_GO = (b"\x04\0\0\0Go\0\0", b"\xff Go build ID: ")
"""Go's linker puts one of these near the start of a program."""
_HEAD_BYTES = 32 * 2**10


def known_clis() -> list[str]:
    clis: list[str] = schema.root()["$defs"]["agent"]["properties"]["cli"]["enum"]
    return clis


def installed_clis() -> list[str]:
    return [cli for cli in known_clis() if _is_installed(cli)]


def _is_installed(cli: str) -> bool:
    path = shutil.which(cli)
    if path is None or cli != "copilot":
        return path is not None
    # AWS has a `copilot` too. That one is written in Go, and GitHub's is not.
    with suppress(OSError), Path(path).open("rb") as program:
        head = program.read(_HEAD_BYTES)
        return not any(mark in head for mark in _MARKS_OF_GO)
    return False


def build_settings(top: Callable[[str], Field], config_path: Path | None, workspace: Path) -> Settings:
    """Build the settings. `top` gives a top-level key, from whichever file has the say over it."""
    declared = _agents(top("agents"))
    if declared:
        agents = declared
        default_gate = "immediate"
    else:
        agents = [Agent(cli, priority, cli=cli) for priority, cli in enumerate(installed_clis())]
        default_gate = "classifier"
    agents = [replace(agent, identity=_identity(agent)) for agent in agents]
    home = config_path.parent if config_path else workspace
    return Settings(
        agents=tuple(sorted(agents, key=lambda agent: agent.priority)),
        declares_agents=bool(declared),
        gate=_gate(top("decision_gate"), default_gate),
        fail_streak_limit=top("fail_streak_limit").value or DEFAULT_STREAK_LIMIT,
        state_file=_state_file(top("state_file"), home),
        shares_rests=not _is_written(top("state_file")),
        diagnostics_log=top("diagnostics_log").as_path(),
        on_switch=_hook(top("on_switch")),
        notify=tuple(map(_recipient, top("notify").items())),
        resume_parked=bool(top("resume_parked").value),
        config_path=config_path,
        hub=_hub(top("hub")),
        workspace=workspace,
    )


def _hook(field: Field) -> Hook | None:
    if not field:
        return None
    return Hook(values.own_command(field), field.folder)


def _recipient(field: Field) -> Recipient:
    return Recipient(
        command=values.own_command(field["command"]),
        url=_variable("url", field["url"]),
        events=field["events"].texts() or NOTIFY_EVENTS,
        folder=field.folder,
    )


def _identity(agent: Agent) -> str:
    """A digest of what an agent runs, and with which model and key. For one that is only watched, of its probes."""
    if not agent.kind:
        return _digest(agent.probes)
    # PATH may take in the caller's own, which differs under cron.
    variables = sorted((name, value) for name, value in agent.env.items() if name != "PATH")
    return _digest((agent.cli, agent.run or agent.acp, agent.peer_role, agent.model, agent.args, variables))


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]


def _hub(field: Field) -> HubSettings:
    given = {key: entry.value for key, entry in field.entries() if entry}
    for key in given.keys() & {"session_timeout", "sweep_interval"}:
        given[key] = values.duration(field[key])
    for key in given.keys() & {"tls_cert", "tls_key"}:
        given[key] = field[key].as_path()
    if "tls_cert" not in field:
        field.refuse_keys({"tls_key"}, "has an effect only beside `tls_cert`")
    try:
        parse_invite(field.get("url", ""))
    except UsageError as error:
        field["url"].complain(str(error))
    given["known_hosts"] = _known_hosts(field["known_hosts"])
    return HubSettings(**given)


def _known_hosts(field: Field) -> tuple[tuple[str, str], ...]:
    hosts = []
    for name, entry in field.entries():
        if not entry:
            continue
        try:
            hosts.append((name, base_url(entry.value)))
        except UsageError as error:
            entry.complain(str(error))
    return tuple(hosts)


def _is_written(field: Field) -> bool:
    """Also as null."""
    return field.path in field.document.places


def _state_file(field: Field, home: Path) -> Path | None:
    if _is_written(field):
        return field.as_path()
    # That is where the agent-junction tool keeps its state.
    inherited = home / "junction-state.json"
    if inherited.exists():
        return inherited
    return home / files.OWN_FOLDER / "state.json"


def _gate(field: Field, default: str) -> Gate:
    kind = field.get("type", default)
    if field["type"] or "type" not in field:
        keys_of_any_gate = set[str]().union(*_GATE_KEYS.values())
        own_keys = _GATE_KEYS.get(kind, set())
        field.refuse_keys(keys_of_any_gate - own_keys, f"has no effect on the `{kind}` gate")
    if kind == "command" and "command" not in field:
        field["type"].complain("the `command` gate needs `command`")
    if field["module_path"]:
        field.refuse_keys({"url"}, "cannot stand beside `module_path`; the gate takes one of them")
    return Gate(
        type=kind,
        folder=field.folder,
        command=values.own_command(field["command"]),
        url=field.get("url"),
        module_path=field["module_path"].as_path(),
        escalate_threshold=field.get("escalate_threshold", Gate.escalate_threshold),
        timeout=values.duration(field["timeout"]) or Gate.timeout,
    )


def _agents(field: Field) -> list[Agent]:
    agents: dict[str, Agent] = {}
    for position, item in enumerate(field.items()):
        agent = _agent(item, position)
        if agent.name in agents:
            item["name"].complain(f"there is already an agent named `{agent.name}`")
        elif agent.name:
            agents[agent.name] = agent
    return list(agents.values())


def _agent(field: Field, position: int) -> Agent:
    kinds = [kind for kind in _AGENT_KINDS if kind in field]
    if kinds:
        field.refuse_keys(set(kinds[1:]), f"cannot stand beside `{kinds[0]}`; an agent takes its tasks in one way")
    if "cli" not in field:
        field.refuse_keys(_CLI_ONLY_KEYS, "has an effect only on a `cli` agent")
    if "cli" not in field and "acp" not in field:
        field.refuse_keys(_CLI_AND_ACP_KEYS, "has an effect only on a `cli` or an `acp` agent")
    peer_wait = values.duration(field["peer"]["wait"])
    if peer_wait is None:
        peer_wait = Agent.peer_wait
    # A rejected `cli`, `acp` or `peer` still counts as one, or every task for this agent would be reported too.
    cli = None
    if "cli" in field:
        cli = field.get("cli", "?")
    acp = None
    if "acp" in field:
        acp = tuple(values.own_command(field["acp"])) or ("?",)
    peer_role = None
    if "peer" in field:
        peer_role = field["peer"].get("role", "?")
    run = None
    if field["run"]:
        run = values.own_command(field["run"])
    roles = None
    if field["roles"]:
        roles = field["roles"].texts()
    return Agent(
        name=field.get("name", ""),
        priority=field.get("priority", position),
        cli=cli,
        run=run,
        acp=acp,
        peer_role=peer_role,
        peer_wait=peer_wait,
        model=field.get("model"),
        args=field["args"].texts(),
        access=field.get("access", "edit"),
        allow=tuple(map(values.allowed_command, field["allow"].items())),
        login=field.get("login"),
        reserve_percent=float(field.get("reserve", "0").strip(" %")),
        overage=field.get("overage", False),
        roles=roles,
        env=_login_variables(field) | {name: _variable(name, value) for name, value in field["env"].entries()},
        probes=build_probes(field),
        max_parallel=field.get("max_parallel"),
    )


def _login_variables(agent: Field) -> dict[str, str | None]:
    cli = agent.get("cli")
    login = agent.get("login")
    if not (cli and login and cli in logins.WAYS):
        return {}
    folder_variable = logins.WAYS[cli].folder_variable
    agent["env"].refuse_keys({folder_variable}, "cannot stand beside `login`, which sets that variable")
    return logins.variables_of(cli, login)


def _variable(name: str, field: Field) -> str | Secret | None:
    """One value of an agent's `env`: plain text, or the place from which a secret is read."""
    if not isinstance(field.value, dict):
        if "${{" in (field.value or ""):
            field.complain("`${{ }}` is not junction's syntax; to pass on a variable, write {from_env: NAME}")
        return values.variable(name, field.value)
    if field["from_command"]:
        return Secret("from_command", values.own_command(field["from_command"]), field.folder)
    if field["from_file"]:
        return Secret("from_file", str(field["from_file"].as_path()), field.folder)
    return Secret("from_env", field.get("from_env", ""), field.folder)
