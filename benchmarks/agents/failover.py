"""`tick`, beside the agent-junction tool."""

import socket
from contextlib import ExitStack

from benchmarks.peers import peer
from benchmarks.timing import JUNCTION, compare, medians, scratch, write


def address(listener):
    return f"127.0.0.1:{listener.getsockname()[1]}"


def hanging_port(sockets):
    """A listener whose queue is full, so that the kernel answers no further connection."""
    listener = sockets.enter_context(socket.create_server(("127.0.0.1", 0), backlog=0))
    sockets.enter_context(socket.create_connection(listener.getsockname()))
    return listener


def main():
    tools = [[JUNCTION], *filter(None, [peer("PEER_TICK")])]
    with scratch() as folder, ExitStack() as sockets:
        up = sockets.enter_context(socket.create_server(("127.0.0.1", 0), backlog=1000))
        down = sockets.enter_context(socket.socket())
        down.bind(("127.0.0.1", 0))
        scenes = {
            "a healthy tick": ([up, up], 25),
            "a healthy tick, 200 agents": ([up] * 200, 9),
            "a switch past four hanging ports": ([down, *(hanging_port(sockets) for _ in range(4)), up], 1),
        }
        for scene, (listeners, rounds) in scenes.items():
            agents = [{"name": f"a{number}", "tcp": address(listener)} for number, listener in enumerate(listeners)]
            config = write(folder / "c.json", {"agents": agents, "state_file": "state.json"})
            commands = [[*tool, "--config", config, "tick"] for tool in tools]
            ours, *theirs = medians(commands, folder, rounds, lambda: (folder / "state.json").unlink(missing_ok=True))
            compare(scene, ours, {"agent-junction": theirs[0]} if theirs else {})
