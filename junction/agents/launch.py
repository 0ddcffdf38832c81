"""Starting an agent's program, with the variables by which it finds its seat."""

from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager

from junction import process
from junction.agents.driver import Assignment
from junction.agents.events import Emit, Heard
from junction.process.streams import Sink

_PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy")


def launch(
    command: str | Sequence[str], assignment: Assignment, emit: Emit, stdout: Sink, stderr: Sink
) -> AbstractAsyncContextManager[process.Child]:
    """The caller writes the prompt."""

    def noticed(sink: Sink) -> Sink:
        def take(chunk: bytes) -> None:
            emit(Heard())
            sink(chunk)

        return take

    env = _environment(assignment)
    return process.start(command, cwd=assignment.cwd, env=env, stdout=noticed(stdout), stderr=noticed(stderr))


def _environment(assignment: Assignment) -> dict[str, str]:
    env = {**assignment.env, "JUNCTION_AGENT": assignment.agent.name}
    seat = assignment.seat
    if seat is None:
        return env
    env |= {
        "JUNCTION_URL": seat.hub.url,
        "JUNCTION_TOKEN": seat.token,
        "JUNCTION_ALIAS": seat.alias,
        "JUNCTION_ROLE": seat.role,
        "JUNCTION_RUNNER": seat.hub.alias,
        "JUNCTION_COORDINATOR": seat.coordinator or "",
        "JUNCTION_VERIFY": assignment.verify,
    }
    return env | _past_any_proxy(env)


def _past_any_proxy(env: dict[str, str]) -> dict[str, str]:
    """A proxy cannot reach a hub on loopback, and must not be shown the token."""
    has_a_proxy = any(name.lower() in _PROXY_VARIABLES for name in env)
    bypassed = env.get("no_proxy") or env.get("NO_PROXY") or ""
    if not has_a_proxy or "*" in bypassed.split(","):
        return {}
    hosts = ",".join(filter(None, [bypassed, "127.0.0.1", "localhost"]))
    return {"no_proxy": hosts, "NO_PROXY": hosts}
