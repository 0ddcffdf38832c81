"""A config as typed values: the agents, and how junction fails over between them."""

from collections.abc import Mapping
from dataclasses import field
from pathlib import Path

from junction.config.addresses import DEFAULT_PORT
from junction.values import frozen

ACCESS_LEVELS = ("read", "edit", "shell", "full")
NOTIFY_EVENTS = ("succeeded", "failed", "parked", "approval", "takeover")

_VENDORS = {
    "claude-agent-acp": "claude",
    "codex-acp": "codex",
    "gemini": "gemini",
    "gemini-cli": "gemini",
    "opencode": "opencode",
    "opencode-ai": "opencode",
    "copilot": "copilot",
}
"""The CLI behind an ACP program, by the name of the program or of its npm package."""

Command = str | tuple[str, ...]
"""A script for the shell, or a program and its arguments."""


@frozen
class Secret:
    source: str
    """`from_env`, `from_file` or `from_command`."""
    reference: Command
    folder: Path


@frozen
class Probe:
    kind: str
    folder: Path
    address: str = ""
    command: Command = ()
    parts: tuple["Probe", ...] = ()
    name: str = ""
    exe_contains: str = ""
    cmdline_contains: tuple[str, ...] = ()
    expect: str = ""
    forbid: str = ""
    timeout: float | None = None
    may_spend: bool = field(default=True, repr=False)
    """Whether a CLI that cannot tell its usage may be sent a request."""


@frozen
class Agent:
    name: str
    priority: int = 0
    cli: str | None = None
    run: Command | None = None
    acp: tuple[str, ...] | None = None
    peer_role: str | None = None
    peer_wait: float = 30.0
    model: str | None = None
    args: tuple[str, ...] = ()
    access: str = "edit"
    allow: tuple[str, ...] = ()
    login: str | None = None
    reserve_percent: float = 0.0
    overage: bool = False
    roles: tuple[str, ...] | None = None
    env: Mapping[str, str | Secret | None] = field(default_factory=dict)
    probes: tuple[Probe, ...] = ()
    max_parallel: int | None = None
    identity: str = ""
    """A digest of what it is. Two recipes may give one name to different agents."""

    @property
    def kind(self) -> str | None:
        """How it takes a task. None if it is only watched."""
        if self.cli:
            return self.cli
        if self.acp:
            return "acp"
        if self.run:
            return "program"
        if self.peer_role:
            return "peer"
        return None

    @property
    def program(self) -> Command | None:
        """The command of an agent that is no known CLI."""
        return self.run or self.acp

    @property
    def has_an_account(self) -> bool:
        return bool(self.cli or self.program)

    @property
    def vendor(self) -> str | None:
        """The CLI that does its work, as far as that is known."""
        if not self.acp:
            return self.cli
        for word in self.acp:
            name = Path(word).name.partition("@")[0].partition(".")[0]
            if name not in ("npx", "bunx") and not word.startswith("-"):
                return _VENDORS.get(name)
        return None

    def takes(self, role: str | None) -> bool:
        """Whether it takes a task with this role. An agent without `roles` takes any."""
        if self.kind is None:
            return False
        return role is None or self.roles is None or role in self.roles

    def may(self, access: str | None) -> bool:
        """Whether it can do a task that asks for this access. A `run` or a `peer` agent has no level."""
        if access is None or not (self.cli or self.acp):
            return True
        return ACCESS_LEVELS.index(access) <= ACCESS_LEVELS.index(self.access)


@frozen
class Gate:
    type: str
    folder: Path
    command: Command = ()
    url: str | None = None
    module_path: Path | None = None
    escalate_threshold: float = 0.85
    timeout: float = 10.0


@frozen
class Hook:
    command: Command
    folder: Path


@frozen
class Recipient:
    """One entry of `notify`. It has either a command or a URL."""

    command: Command
    url: str | Secret | None
    events: tuple[str, ...]
    folder: Path


@frozen
class HubSettings:
    url: str | None = None
    host: str = "127.0.0.1"
    port: int = DEFAULT_PORT
    lan_port: int | None = None
    tls: bool = True
    tls_cert: Path | None = None
    tls_key: Path | None = None
    discover: bool | None = None
    store: str | None = None
    store_key: str | None = None
    session_timeout: float = 30 * 60
    sweep_interval: float = 60
    known_hosts: tuple[tuple[str, str], ...] = ()
    """Names and base URLs."""
    max_message_bytes: int = 2**20
    max_inbox_messages: int = 10_000
    max_inbox_bytes: int = 64 * 2**20
    max_total_bytes: int = 2**30
    max_peers: int = 10_000

    @property
    def port_for_lan(self) -> int:
        """By default this is the next port up. If `port` is 0, which means any free port, this is 0 too."""
        if self.lan_port is not None:
            return self.lan_port
        if self.port == 0:
            return 0
        return self.port + 1


@frozen
class Settings:
    agents: tuple[Agent, ...]
    """The agents, in order of priority."""
    declares_agents: bool
    gate: Gate
    fail_streak_limit: int
    state_file: Path | None
    shares_rests: bool
    """With the user's other projects. A config that names its `state_file` keeps them to itself."""
    diagnostics_log: Path | None
    on_switch: Hook | None
    notify: tuple[Recipient, ...]
    resume_parked: bool
    config_path: Path | None
    hub: HubSettings
    workspace: Path
    is_a_drill: bool = False

    def secrets(self) -> list[Secret]:
        secrets = [recipient.url for recipient in self.notify if isinstance(recipient.url, Secret)]
        for agent in self.agents:
            secrets += [value for value in agent.env.values() if isinstance(value, Secret)]
        return secrets

    def agent(self, name: str) -> Agent | None:
        for agent in self.agents:
            if agent.name == name:
                return agent
        return None
