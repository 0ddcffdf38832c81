"""A real agent CLI, opened as a person opens it, in a terminal of tmux's. For `offline` tests only."""

import json
import shutil
import subprocess
import tempfile
import time
from contextlib import suppress

import psutil

from tests.project import need, wait_until

READY = {"claude": "for shortcuts", "codex": "mock-model default", "opencode": "Ask anything"}

PASTE_SECONDS = 0.3
"""Codex takes an Enter that follows other keys at once for a part of a paste."""


def processes_of(project, word=""):
    """Those that have the project's own home, so a test has started them. Daemons are among them."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get("HOME") == str(project.home) and word in ["", *process.cmdline()]:
                found.append(process)
    return found


def skip_the_welcome(project, cli):
    """What a person has answered on the first start."""
    if cli == "claude":
        path = project.home / ".claude.json"
        known = json.loads(path.read_text()) if path.exists() else {}
        known |= {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": ["dummy"]},
            "projects": {str(project.folder): {"hasTrustDialogAccepted": True, "enabledMcpjsonServers": ["junction"]}},
        }
        path.write_text(json.dumps(known))
    if cli == "codex":
        with (project.home / ".codex/config.toml").open("a") as config:
            config.write(f'[projects."{project.folder}"]\ntrust_level = "trusted"\n')


class Terminal:
    def __init__(self, project, agent, *arguments):
        need(shutil.which("tmux"), "tmux")
        self._folder = tempfile.TemporaryDirectory()  # A socket's path must be short.
        self._tmux = [shutil.which("tmux"), "-u", "-f", "/dev/null", "-S", f"{self._folder.name}/tmux"]
        self._env = project.env | agent["env"] | {"LANG": "C.UTF-8", "SHELL": "/bin/sh"}
        command = [agent["cli"], "--model", agent["model"], *arguments]
        size = ["-x", "200", "-y", "60"]
        new = ["new", "-d", *size, "-c", str(project.folder), "-P", "-F", "#{pane_pid}", *command]
        self.pid = int(self._ask("start", ";", "set", "-g", "remain-on-exit", "on", ";", *new))
        self._ready = READY[agent["cli"]]

    def _ask(self, *words):
        return subprocess.run([*self._tmux, *words], env=self._env, capture_output=True, text=True).stdout

    @property
    def screen(self):
        return self._ask("capture-pane", "-p", "-J", "-S", "-")

    def wait_for(self, text):
        try:
            wait_until(lambda: text in self.screen)
        except AssertionError:
            raise AssertionError(f"`{text}` never came. The screen has:\n{self.screen}") from None

    def press(self, key):
        self._ask("send-keys", key)

    def type(self, text):
        self.wait_for(self._ready)
        self._ready = ""
        self._ask("send-keys", "-l", text)
        self.wait_for(text)
        time.sleep(PASTE_SECONDS)
        self.press("Enter")

    def close(self):
        self._ask("kill-server")
        self._folder.cleanup()
