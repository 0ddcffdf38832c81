"""Whole processes, beside the bare import of the libraries that such a command needs."""

import socket
import sys

from benchmarks.peers import peer
from benchmarks.timing import JUNCTION, compare, medians, scratch, write

CALLS_THE_HUB = "from junction.hub.client import Client; print(Client.from_environment().call('list_peers'))"


def beside_another_release(other):
    with scratch() as folder, socket.create_server(("127.0.0.1", 0), backlog=1000) as server:
        agent = {"name": "a", "run": ["cat"], "probes": [{"tcp": f"127.0.0.1:{server.getsockname()[1]}"}]}
        write(folder / "junction.yaml", {"agents": [agent]})
        write(folder / "command.yaml", {"steps": [{"run": ["echo", "hello"]}]})
        write(folder / "task.yaml", {"steps": [{"prompt": "hello"}]})
        for words in ("validate task.yaml", "tick", "run command.yaml", "run task.yaml"):
            ours, theirs = medians([[JUNCTION, *words.split()], [*other, *words.split()]], folder)
            compare(words, ours, {"the other junction": theirs})


def main():
    if peer("PEER_JUNCTION"):
        beside_another_release(peer("PEER_JUNCTION"))
    with scratch() as folder:
        steps = [{"id": "a", "run": ["echo", "{{ inputs.x }}"]}, {"prompt": "{{ steps.a.output }}"}]
        small = write(folder / "small.yaml", {"inputs": {"x": {}}, "steps": steps})
        ours, theirs = medians(
            [[JUNCTION, "validate", small], [sys.executable, "-c", "import yaml, jsonschema, jinja2, click"]], folder
        )
        compare("validate", ours, {"importing yaml, jsonschema, jinja2 and click": theirs})

        def one_task(name, command):
            recipe = {"agents": [{"name": "a", "run": command}], "steps": [{"prompt": "hello"}]}
            return [JUNCTION, "run", write(folder / name, recipe)]

        quiet, talking = one_task("a.yaml", ["cat"]), one_task("b.yaml", [sys.executable, "-c", CALLS_THE_HUB])
        *runs, theirs = medians([quiet, talking, [sys.executable, "-c", "import mcp.server.lowlevel"]], folder, 9)
        compare("run one task", runs[0], {"importing the MCP server": theirs})
        compare("run one task whose agent calls the hub", runs[1], {"importing the MCP server": theirs})
