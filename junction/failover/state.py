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
        self._agents = agents
        self.data: dict[str, Any] = {
            "version": FORMAT_VERSION,
            "active": agents[0].name if agents else None,
            "last_switch": None,
            "switches": 0,
            "agents": {},
            "telemetry": {"last_collapse": None},
        }
        for key, value in data.items():
            if value is not None:
                self.data[key] = value
        for agent in agents:
            self._take_own_entry(agent)
            self._complete_entry(agent)

    def _take_own_entry(self, agent: Agent) -> None:
        """Another recipe may give the name to another agent. That one's rest is set aside, for when it comes back."""
        entry = self.data["agents"].get(agent.name, {})
        if entry.get("identity", agent.identity) == agent.identity:
            return
        namesakes = dict(self.data.get("namesakes", {}))
        namesakes[f"{entry['identity']} {agent.name}"] = entry
        self.data["agents"][agent.name] = namesakes.pop(f"{agent.identity} {agent.name}", {})
        self.data["namesakes"] = {key: other for key, other in namesakes.items() if _is_resting(other)}

    def _complete_entry(self, agent: Agent) -> None:
        entry = {
            "name": agent.name,
            "status": "offline",
            "last_check": None,
            "last_probe": None,
            "consecutive_failures": 0,
        }
        entry.update(self.data["agents"].get(agent.name, {}))
        entry["identity"] = agent.identity
        self.data["agents"][agent.name] = entry

    @property
    def active(self) -> Agent:
        """The first agent stands in for one that is no longer in the config."""
        for agent in self._agents:
            if agent.name == self.data["active"]:
                return agent
        return self._agents[0]

    @property
    def revision(self) -> object:
        """Changes whenever somebody has decided which agent is active."""
        return self.data["switches"], self.data.get("decisions")

    def switch(self, agent: Agent, *, kind: str, reason: str, announce: bool, pin: bool = False) -> None:
        if agent.name != self.data["active"]:
            if announce:
                switch = {"from": self.data["active"], "to": agent.name, "kind": kind, "reason": reason}
                self.data.setdefault("unannounced", []).append(switch)
            self.data["last_switch"] = now_text()
            self.data["switches"] += 1
        self.data["active"] = agent.name
        self.data["pinned"] = agent.name if pin else None
        self.data["decisions"] = self.data.get("decisions", 0) + 1

    @property
    def parked(self) -> dict[str, Any]:
        """The runs that wait for an agent. Each run's folder maps to its `agents` and its `position`."""
        parked: dict[str, Any] = self.data.setdefault("parked", {})
        return parked

    def health(self, name: str) -> Health:
        entry = self.data["agents"][name]
        streak = entry["consecutive_failures"]
        if entry.get("rest"):
            return Health(streak, Rest(**entry["rest"]))
        return Health(streak)

    def copied_rest(self, name: str) -> Rest | None:
        """The account's rest of which the agent's entry was given a copy. The account says whether it still holds."""
        copied = self.data["agents"][name].get("copied_rest")
        if copied:
            return Rest(**copied)
        return None

    def set_health(self, name: str, health: Health, *, is_rest_a_copy: bool = False) -> None:
        entry = self.data["agents"][name]
        entry.pop("copied_rest", None)
        if health.last_rest and is_rest_a_copy:
            entry["copied_rest"] = asdict(health.last_rest)
        entry["last_check"] = now_text()
        entry["consecutive_failures"] = health.streak
        if health.last_rest:
            entry["status"] = "offline"
            entry["rest"] = asdict(health.last_rest)
        else:
            entry["status"] = "online"
            entry["rest"] = None

    def set_offline(self, name: str) -> None:
        self.data["agents"][name]["status"] = "offline"

    def set_probe(self, name: str, record: dict[str, object]) -> None:
        self.data["agents"][name]["last_probe"] = record


class StateFile:
    def __init__(self, settings: Settings, warn: Callable[[str], None]) -> None:
        self.path = settings.state_file
        self._agents = settings.agents
        self._warn = warn
        self._in_memory = State({}, self._agents)
        self._last_content: bytes | None = None
        self._last_parsed: State | None = None

    def read(self) -> State:
        """The caller must not change the state. Reading needs no lock, since the file is only ever replaced whole."""
        if self.path is None:
            return self._in_memory
        # Every task asks several times, and with many agents the parsing would cost more than the task.
        content = _content(self.path)
        if content != self._last_content:
            self._last_parsed = self._parse(content)
            self._last_content = content
        if self._last_parsed:
            return self._last_parsed
        # The file is damaged, and an edit sets it aside.
        with self.editing() as state:
            return state

    def peek(self) -> State:
        """Read the state for a view, which must write nothing, not even to set a damaged file aside."""
        if self.path is None:
            return State({}, self._agents)
        return self._parse(_content(self.path)) or State({}, self._agents)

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
        """Like `editing`, but the event loop goes on with its other work while this waits for the lock."""
        path = self.path
        if path is None:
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
            data = json.loads(content)
            match data:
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


def _is_resting(entry: dict[str, Any]) -> bool:
    rest = entry.get("rest")
    return bool(rest and rest["until"] > time.time())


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
    schema = json.loads(Path(__file__).with_name("state.schema.json").read_bytes())
    return jsonschema_rs.validator_for(schema)
