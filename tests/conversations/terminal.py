"""A person at a terminal, with the real agent CLIs open in it. For `offline` tests only."""

import json
import shlex
import shutil
import subprocess
import sys
import time

from tests.project import PATIENCE, need

JUNCTION = [sys.executable, "-m", "junction"]
READY = {"claude": "❯", "codex": "›", "gemini": "Type your message", "opencode": "ctrl+p"}


class Terminal:
    """One program in tmux."""

    def __init__(self, project, command, env=None):
        self._program = shutil.which("tmux")
        need(self._program, "tmux")
        self._project = project
        self._env = project.env | {"LANG": "C.UTF-8", "SHELL": "/bin/sh"} | (env or {})
        self._socket = f"../tmux-{time.monotonic_ns() % 10**9}"
        self._tmux("new-session", "-d", "-x", 200, "-y", 50, f"{shlex.join(map(str, command))}; echo exit $?; cat")

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._tmux("kill-server")

    @property
    def screen(self):
        return self._tmux("capture-pane", "-p", "-J", "-S", "-200")

    def wait_until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline, self.screen
            time.sleep(0.05)

    def wait_for(self, text):
        self.wait_until(lambda: text in self.screen)
        return self.screen

    def press(self, *keys):
        self._tmux("send-keys", *keys)

    def say(self, text):
        """A CLI takes an Enter that comes together with the text for part of a paste."""
        shown = self.screen.count(text[-20:])
        self.press("-l", text)
        self.wait_until(lambda: self.screen.count(text[-20:]) > shown)
        time.sleep(0.3)
        self.press("Enter")

    def _tmux(self, *arguments):
        command = [self._program, "-u", "-f", "/dev/null", "-S", self._socket, *map(str, arguments)]
        return subprocess.run(command, cwd=self._project.folder, env=self._env, capture_output=True, text=True).stdout


def used_before(project, folder=None):
    """The CLIs ask nothing at their start, as for a user who has worked in this folder."""
    folder = str(folder or project.folder)
    path = project.home / ".claude.json"
    about = json.loads(path.read_text()) if path.exists() else {}
    about |= {"hasCompletedOnboarding": True, "theme": "dark", "customApiKeyResponses": {"approved": ["dummy"]}}
    about |= {"hasSeenAutoDefaultNudge": True, "hasSeenAutoDefaultNotice": True}
    about["projects"] = {folder: {"hasTrustDialogAccepted": True}}
    path.write_text(json.dumps(about))
    settings = {"permissions": {"defaultMode": "acceptEdits", "allow": ["Bash"]}}
    project.write("../home/.claude/settings.json", json.dumps(settings))
    config = project.home / ".codex/config.toml"
    if config.exists():
        own = 'approval_policy = "never"\nsandbox_mode = "danger-full-access"\ncheck_for_update_on_startup = false\n'
        trust = f'[projects.{json.dumps(folder, ensure_ascii=False)}]\ntrust_level = "trusted"\n'
        config.write_text(own + config.read_text().removeprefix(own).partition("[projects.")[0] + trust)
    project.write("../home/.gemini/trustedFolders.json", json.dumps({folder: "TRUST_FOLDER"}))
