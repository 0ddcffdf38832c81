"""The state file, through which runs and cron passes tell each other what they have learnt about the agents."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import jsonschema_rs

from junction import files
from junction.config.settings import Agent, Settings
from junction.errors import JunctionError
from junction.failover.policy import Health, Rest

FORMAT_VERSION = 1
T = TypeVar("T")


class StateError(JunctionError):
    pass


def now_text() -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")


class State:
    """A view of the file's JSON. What it does not know, such as an agent since removed, is kept as it is."""

    def __init__(self, data: dict[str, Any], agents: tuple[Agent, ...]) -> None:
        first = agents[0].name if agents else None
        blank = {
            "active": first,
            "last_switch": None,
            "switches": 0,
            "agents": {},
            "telemetry": {"last_collapse": None},
        }
        self.data: dict[str, Any] = {
            "version": FORMAT_VERSION,
            **blank,
            **{k: v for k, v in data.items() if v is not None},
        }
        self._agents = agents
        for agent in agents:
            self._take_own_entry(agent)
            unchecked = {"status": "offline", "last_check": None, "last_probe": None, "consecutive_failures": 0}
            self.data["agents"][agent.name] = {
                "name": agent.name,
                **unchecked,
                **self.data["agents"].get(agent.name, {}),
                "identity": agent.identity,
            }

    def _take_own_entry(self, agent: Agent) -> None:
        """Another recipe may give the name to another agent. That one's rest is set aside, for when it comes back."""
        entry = self.data["agents"].get(agent.name, {})
        if entry.get("identity", agent.identity) == agent.identity:
            return
        aside = self.data.get("namesakes", {}) | {f"{entry['identity']} {agent.name}": entry}
        self.data["agents"][agent.name] = aside.pop(f"{agent.identity} {agent.name}", {})
        resting = {key: other for key, other in aside.items() if other.get("rest")}
        self.data["namesakes"] = {key: other for key, other in resting.items() if other["rest"]["until"] > time.time()}

    @property
    def active(self) -> Agent:
        return next((agent for agent in self._agents if agent.name == self.data["active"]), self._agents[0])

    @property
    def revision(self) -> object:
        """Changes whenever somebody has decided which agent is active."""
        return self.data["switches"], self.data.get("decisions")

    def switch(self, agent: Agent, *, kind: str, reason: str, announce: bool, pin: bool = False) -> None:
        if agent.name != self.data["active"]:
            if announce:
                switch = {"from": self.data["active"], "to": agent.name, "kind": kind, "reason": reason}
                self.data.setdefault("unannounced", []).append(switch)
            self.data |= {"last_switch": now_text(), "switches": self.data["switches"] + 1}
        self.data |= {"active": agent.name, "pinned": agent.name if pin else None}
        self.data["decisions"] = self.data.get("decisions", 0) + 1

    @property
    def parked(self) -> dict[str, Any]:
        """By its folder, each run that waits for an agent: {agents, position}."""
        parked: dict[str, Any] = self.data.setdefault("parked", {})
        return parked

    def health(self, name: str) -> Health:
        entry = self.data["agents"][name]
        return Health(entry["consecutive_failures"], Rest(**entry["rest"]) if entry.get("rest") else None)

    def set_health(self, name: str, health: Health) -> None:
        self.data["agents"][name] |= {
            "status": "offline" if health.last_rest else "online",
            "last_check": now_text(),
            "consecutive_failures": health.streak,
            "rest": asdict(health.last_rest) if health.last_rest else None,
        }

    def set_probe(self, name: str, record: dict[str, object]) -> None:
        self.data["agents"][name]["last_probe"] = record


class StateFile:
    def __init__(self, settings: Settings, warn: Callable[[str], None]) -> None:
        self.path = settings.state_file
        self._agents = settings.agents
        self._warn = warn
        self._in_memory = State({}, self._agents)
        self._last_read: tuple[bytes, State | None] | None = None

    def read(self) -> State:
        """Not to be changed. It needs no lock, since the file is only ever replaced whole."""
        if self.path is None:
            return self._in_memory
        # Every task asks several times, and with many agents the parsing would cost more than the task.
        content = _content(self.path)
        if self._last_read is None or self._last_read[0] != content:
            self._last_read = content, self._parse(content)
        if state := self._last_read[1]:
            return state
        with self.editing() as state:
            return state

    def peek(self) -> State:
        """For a view, which must write nothing, not even to set a damaged file aside."""
        return (self.path and self._parse(_content(self.path))) or State({}, self._agents)

    def is_damaged(self) -> bool:
        return self.path is not None and self._parse(_content(self.path)) is None

    def keep_in_memory(self) -> None:
        """Go on from what the file holds, and never write it."""
        with suppress(StateError):
            self._in_memory = self.peek()
        self.path = None

    @contextmanager
    def editing(self) -> Iterator[State]:
        """Read, change and write under the lock. Nothing slow may happen inside."""
        if self.path is None:
            yield self._in_memory
            return
        with _explained(self.path), files.locked(self.path), self._changing(self.path) as state:
            yield state

    async def edit(self, change: Callable[[State], T]) -> T:
        """The same, while the event loop goes on with its other work."""
        if (path := self.path) is None:
            return change(self._in_memory)
        with _explained(path), await files.locked_in_turn(path), self._changing(path) as state:
            return change(state)

    @contextmanager
    def _changing(self, path: Path) -> Iterator[State]:
        state = self._parse(_content(path)) or self._set_aside(path)
        yield state
        files.replace(path, json.dumps(state.data, indent=2) + "\n")

    def _parse(self, content: bytes) -> State | None:
        """None if the file is damaged."""
        with suppress(ValueError, RecursionError):
            match data := json.loads(content):
                case {"version": int(version)} if version > FORMAT_VERSION:
                    raise StateError(f"{self.path} was written by a newer junction; upgrade this one")
            if _validator().is_valid(data):
                return State(data, self._agents)
        return None

    def _set_aside(self, path: Path) -> State:
        aside = path.with_name(f"{path.name}.damaged-{time.time_ns()}")
        path.resolve().rename(aside)
        self._warn(f"the state file was damaged; it is kept as {aside}, and a new one is begun")
        return State({}, self._agents)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StateError(f"cannot write the state file {path}: {error.strerror}") from error


def _content(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return b"{}"
    except OSError as error:
        raise StateError(f"cannot read the state file {path}: {error.strerror}") from error


@cache
def _validator() -> jsonschema_rs.Validator:
    return jsonschema_rs.validator_for(json.loads(Path(__file__).with_name("state.schema.json").read_bytes()))
