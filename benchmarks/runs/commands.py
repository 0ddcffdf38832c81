"""Every command as a whole process, in a small project and in a large one."""

import json
import os
import random
import shutil
import socket
import statistics
import subprocess
import time
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks.hubs.hub import own_hub
from benchmarks.timing import JUNCTION, commit_all, scratch, write
from junction.cli import junction
from junction.hub.client import Client
from tests.conversations.stored import Claude


@dataclass
class Size:
    steps: int
    agents: int
    files: int
    runs: int
    message_bytes: int
    rounds: int


SMALL, LARGE = Size(5, 2, 50, 1, 256, rounds=7), Size(5000, 200, 50_000, 1000, 2**20 - 200, rounds=3)
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}


def text_of(size):
    words = random.Random(size).choices(['"quoted"', "token", "task-1", "a\\b", "line\n", "{x}", "café"], k=size // 4)
    return " ".join(words).encode()[:size].decode(errors="ignore")


def long_recipe(size):
    """Each step has a template of its own, and half of them a condition."""
    steps = [{"id": "s0", "run": ["echo", "{{ inputs.word }}"]}]
    for n in range(1, size.steps):
        condition = {"if": f"steps.s{n // 2}.status == 'succeeded'"} if n % 2 else {}
        steps.append({"id": f"s{n}", "run": ["echo", f"{{{{ steps.s{n - 1}.output | upper }}}}"], **condition})
    return {"inputs": {"word": {"default": "x"}}, "steps": [*steps, {"id": "gate", "approve": "Done?"}]}


class Project:
    def __init__(self, size, resources):
        self.size, self.folder = size, resources.enter_context(scratch())
        for n in range(size.files):
            (path := self.folder / f"src/{n // 2000}/{n // 40}/{n}.py").parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"number = {n}\n")
        port = resources.enter_context(socket.create_server(("127.0.0.1", 0), backlog=4096)).getsockname()[1]
        agent = {"run": ["tee", "answer.txt"], "probes": [{"tcp": f"127.0.0.1:{port}"}]}
        write(self.folder / "junction.yaml", {"agents": [{"name": f"a{n}", **agent} for n in range(size.agents)]})
        write(self.folder / "long.yaml", long_recipe(size))
        write(self.folder / "poll.yaml", {"steps": [{"broadcast": {"prompt": "Well?"}}]})
        write(self.folder / "worktree.yaml", {"steps": [{"prompt": "{{ run.id }}", "worktree": True}]})
        # Junction's own share: a program that does nothing stands in for the CLI's sign-in.
        (self.folder / "bin").mkdir()
        (self.folder / "bin/codex").symlink_to(shutil.which("true"))
        signing_in = {"name": "a", "cli": "codex", "env": {"PATH": str(self.folder / "bin")}}
        write(self.folder / "login.yaml", {"agents": [signing_in]})
        commit_all(self.folder)
        self.url, _ = resources.enter_context(own_hub())
        self.peers = [Client(self.url).call("register", role="worker") for _ in range(size.agents)]
        self.message = text_of(size.message_bytes)
        self.runs = self.folder / ".git/.junction/runs"
        self.time("ask", "Hello")
        self.past_run = shutil.copytree(next(self.runs.iterdir()), self.folder / ".junction/past")
        self.store_runs()
        for _ in range(size.runs):
            Claude(Path.home() / ".claude", self.folder).user(self.message[:2000]).ran("make", self.message[:2000])

    def store_runs(self):
        for n in range(self.size.runs):
            shutil.copytree(self.past_run, self.runs / f"20200101-000000-{n:04x}", dirs_exist_ok=True)

    def time(self, *arguments, stdin="", code=0, inside=".", until=None):
        """Seconds to its end, or to the first line on the stream `until`."""
        streams = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        (cwd := self.folder / inside).mkdir(exist_ok=True)
        began, env = time.perf_counter(), os.environ | {"JUNCTION_URL": self.url}
        with subprocess.Popen([JUNCTION, *arguments], cwd=cwd, env=env, text=True, **streams) as process:
            if until:
                print(stdin, file=process.stdin, flush=True)
                assert getattr(process, until).readline()
                seconds = time.perf_counter() - began
                process.terminate()
                return seconds
            _, errors = process.communicate(stdin)
        assert process.returncode == code, errors[-2000:]
        return time.perf_counter() - began

    def one_round(self):
        """In an order in which each command finds what it needs."""
        timed, receiver = partial(partial, self.time), self.peers[0]["alias"]
        hello = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": HELLO})
        cases = {
            "validate": timed("validate", "long.yaml"),
            "graph": timed("graph", "long.yaml"),
            "run --dry-run": timed("run", "long.yaml", "--dry-run"),
            "run": timed("run", "long.yaml", code=75),
            "show": timed("show"),
            "show --json": timed("show", "--json"),
            "show --html": timed("show", "--html", ".junction/run.html"),
            "logs": timed("logs"),
            "resume": timed("resume", code=75),
            "approve": timed("approve", "--reject", code=1),
            "steer (refused)": timed("steer", "Hurry.", code=2),
            "cancel": timed("cancel"),
            "run (every agent answers)": timed("run", "poll.yaml"),
            "run (in a worktree)": timed("run", "worktree.yaml"),
            "diff": timed("diff"),
            "undo": timed("undo"),
            "run tour": timed("run", "tour"),
            "ask": timed("ask", "-", stdin=self.message),
            "open (refused)": timed("open", code=2),
            "continue --print": timed("continue", "--print"),
            "continue --list": timed("continue", "--list"),
            "runs": timed("runs"),
            "clean": timed("clean"),
            "test": timed("test", "review"),
            **{name: timed(name) for name in ("recipes", "schema", "tick", "status", "doctor", "cron", "active")},
            "switch": timed("switch", f"a{self.size.agents - 1}"),
            "failback": timed("failback"),
            "exec": timed("exec", "true"),
            "login": timed("login", "a", "-c", "login.yaml"),
            "init": timed("init", inside=f"new-{time.time_ns()}"),
            "setup": timed("setup", "claude"),
            "completion": timed("completion", "bash"),
            "invite": timed("invite", "--address", "127.0.0.1"),
            "peers": timed("peers"),
            "send": timed("send", receiver, "-", stdin=self.message),
            "relay": timed("relay", receiver, "-", stdin=self.message),
            "read": self._read,
            "serve (until ready)": timed("serve", "--port", "0", until="stdout"),
            "bridge (until ready)": timed("bridge", stdin=hello, until="stdout"),
            "worker (until ready)": timed("worker", "--role", "remote", until="stderr"),
        }
        assert {name.split()[0] for name in cases} == set(junction.list_commands(None))
        self.store_runs()
        return {name: case() for name, case in cases.items()}

    def _read(self):
        sender = partial(Client(self.url).call, session_id=self.peers[0]["sessionId"])
        sender("send_message", target_alias=sender("read_messages")[0]["from"], message=self.message)
        return self.time("read")


def measure(size):
    with ExitStack() as resources:
        project = Project(size, resources)
        rounds = [project.one_round() for _ in range(size.rounds)]
    return {name: statistics.median(times[name] for times in rounds) for name in rounds[0]}


def main():
    small, large = measure(SMALL), measure(LARGE)
    for name, seconds in small.items():
        ratio = large[name] / seconds
        print(f"  {name:26} {seconds * 1000:6.0f} ms small {large[name] * 1000:7.0f} ms large {ratio:6.1f} x")
