"""A scratch workspace in which the real `junction` command runs."""

import json
import os
import re
import subprocess
import sys
import textwrap
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
import yaml

ROOT = Path(__file__).parent.parent
PATIENCE = 60

AGENT_PRELUDE = """\
import json, os, signal, subprocess, sys, time
from pathlib import Path
from junction.hub.client import Client, Refusal
hub, env = Client.from_environment(), os.environ
prompt = sys.stdin.buffer.read().decode()
def note(text):
    hub.call("send_message", target_alias=env["JUNCTION_RUNNER"], message={"type": "status_update", "note": text})
def calls():
    "How often this agent has been called, this time included."
    with open(Path.home() / env["JUNCTION_AGENT"], "ab") as log:
        log.write(b".")
        return log.tell()
"""
QUOTA = "sys.exit('Error: your credit balance is too low')"
ECHO = "sys.stdout.buffer.write(prompt.encode())"


def need(found, what):
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def slow_except(kept, cases):
    """Parameters of which the default run has only `kept`. `make test-slow` runs the others."""
    return [pytest.param(case, marks=() if case in kept else pytest.mark.slow) for case in cases]


def wait_until(condition):
    """For what another process does, where there is no event to wait on."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return value


def is_alive(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def kill(runner, *, everything):
    """With SIGKILL: the runner alone, or its guardian and all else that it has started too."""
    with suppress(psutil.Error):
        psutil.Process(runner.pid).suspend()
        for victim in psutil.Process(runner.pid).children(recursive=True) if everything else ():
            with suppress(psutil.Error):
                victim.kill()
    runner.kill()
    runner.wait()


class Outcome:
    def __init__(self, code, stdout, stderr):
        self.code, self.raw = code, stdout
        self.out, self.err = stdout.decode(), stderr.decode()
        assert "Traceback" not in self.err and code != 70, self.err

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def output(self):
        """Of a run that must have succeeded."""
        assert self.code == 0, self.err
        return self.json["output"]

    def step(self, name):
        return self.json["steps"][name]

    def attempts(self, name):
        return [(attempt["agent"], attempt["outcome"]) for attempt in self.step(name)["attempts"]]


class Project:
    def __init__(self, root, path):
        self.folder, self.home = root / "work space é", root / "home"
        self.folder.mkdir()
        self.home.mkdir()
        self.env = {"PATH": path, "HOME": str(self.home)}
        if sys.platform == "win32":
            self.env |= {"SYSTEMROOT": os.environ["SYSTEMROOT"], "USERPROFILE": str(self.home)}
        self.clis_as_shipped = False
        self._started = []

    def __truediv__(self, name):
        return self.folder / name

    def write(self, name, content):
        """Takes text, or data to be written as YAML."""
        path = self / name
        path.parent.mkdir(parents=True, exist_ok=True)
        text = textwrap.dedent(content) if isinstance(content, str) else yaml.safe_dump(content, sort_keys=False)
        path.write_text(text, encoding="utf-8")
        return path

    def agent(self, name, body, **keys):
        """An agent that is a real program."""
        script = self.home / f"{name}.py"
        script.write_text(AGENT_PRELUDE + textwrap.dedent(body))
        return {"name": name, "run": [sys.executable, str(script)], **keys}

    def calls(self, agent):
        log = self.home / agent
        return log.stat().st_size if log.exists() else 0

    def start(self, *arguments, env=None, cwd=None, inside=(), **options):
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        command = [*inside, sys.executable, "-m", "junction", *map(str, arguments)]
        self._started.append(subprocess.Popen(command, cwd=cwd or self.folder, env=self.env | (env or {}), **options))
        return self._started[-1]

    def finish(self, started, stdin=None):
        stdout, stderr = started.communicate(stdin, timeout=2 * PATIENCE)
        if started.returncode == 70:
            stderr += b"".join(log.read_bytes() for log in self.home.rglob("bug.log"))
        return Outcome(started.returncode, stdout, stderr)

    def junction(self, *arguments, stdin=None, **options):
        return self.finish(self.start(*arguments, **options), stdin)

    def launch(self, *steps, arguments=(), env=None, **top):
        self.write("recipe.yaml", {**top, "steps": list(steps)})
        return self.start("run", "recipe.yaml", "--json", *arguments, env=env)

    def run(self, *steps, **keys):
        return self.finish(self.launch(*steps, **keys))

    def serve(self, *arguments, port=0, **options):
        """Start a lasting hub, and return its base URL. The project's shell commands use it from then on."""
        self.hub = self.start("serve", *(["--port", port] if port is not None else []), *arguments, **options)
        found = re.search(rb"http://[\d.:]+", self.hub.stdout.readline())
        assert found, self.hub.stderr.read()
        self.env["JUNCTION_PORT"] = found[0].decode().rpartition(":")[2]
        return found[0].decode()

    def git(self, *arguments, cwd=None):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "init.defaultBranch=main"]
        done = subprocess.run(["git", *identity, *arguments], cwd=cwd or self.folder, env=self.env, capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode()

    def commit_all(self):
        self.git("init", "-q")
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", "start")

    @property
    def state(self):
        return json.loads((self / ".junction/state.json").read_text())

    def kept_bytes(self):
        """All that junction has stored."""
        return b"".join(path.read_bytes() for path in self.folder.glob("**/.junction/**/*") if path.is_file())

    def wait_for_file(self, name):
        return wait_until(lambda: (self / name).exists() and (self / name).read_text())

    def end_processes(self):
        for started in self._started:
            if started.poll() is None:
                started.terminate()
                self.finish(started)
