"""Opening an agent's CLI on the user's terminal, with the permissions that they have set for it.

A handover never goes into an argument, where other users could read it. No way that is used here attaches a file that
the handover names after an @.
"""

import json
import os
import re
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from junction import files
from junction.config.settings import Agent
from junction.errors import JunctionError
from junction.jsonc import JsonText
from junction.process import system
from junction.process.shims import without_cmd

_CLIS = ("claude", "codex", "gemini", "opencode")
_ONLY_HEADLESS = {"codex": ("--skip-git-repo-check", "--ephemeral", "--json")}
"""Flags in an agent's `args` that its CLI would refuse here."""
_PRINTS_A_FILE_ONCE = (
    "import os, sys; path = sys.argv[1]; os.path.exists(path) and (print(open(path).read()), os.remove(path))"
)
"""The hook runs again for each new conversation that the user starts."""
_NO_LIMIT = 0


def has_a_terminal() -> bool:
    return os.isatty(0) and os.isatty(1)


def can_open(agent: Agent) -> bool:
    return agent.cli in _CLIS


def keeps_a_handover(agent: Agent) -> bool:
    """The others get it among their instructions, for one launch, and take no prompt when they resume."""
    return agent.cli in ("claude", "codex")


def mention(agent: Agent, path: Path) -> str:
    """How a prompt names the handover. Claude Code attaches the file by that."""
    if agent.cli == "claude":
        return f'@"{path}"'
    return str(path)


class Launch:
    def __init__(self, agent: Agent, env: Mapping[str, str], folder: Path, conversation: str | None) -> None:
        self._agent = agent
        self._cli = agent.cli or ""
        self._env = {**env, "JUNCTION_AGENT": agent.name, "PWD": str(folder)}
        self._folder = folder
        self._conversation = conversation
        self._prompt: str | None = None
        self._hook: list[str] = []

    def hand_over(self, handover: Path, prompt: str) -> None:
        """What else the CLI needs for that is written beside the handover."""
        self._prompt = prompt
        match self._cli:
            case "codex":
                self._give_a_hook(handover)
            case "gemini":
                self._give_an_extension(handover)
            case "opencode":
                self._give_instructions(handover)

    def command(self) -> list[str]:
        agent = self._agent
        options = [word for word in agent.args if word not in _ONLY_HEADLESS.get(self._cli, ())]
        if agent.model:
            options = ["--model", agent.model, *options]
        prompt = [self._prompt] if self._prompt else []
        match self._cli, self._conversation:
            case "claude", None:
                return ["claude", *prompt, *options]  # A flag that takes a list would take the prompt too.
            case "claude", str(conversation):
                return ["claude", *prompt, "--resume", conversation, *options]
            case "codex", None:
                return ["codex", *self._codex_options(), *options, "--", *prompt]
            case "codex", str(conversation):
                return ["codex", "resume", *self._codex_options(), *options, "--", conversation, *prompt]
            case "gemini", str(conversation):
                return ["gemini", "--resume", conversation, *options]  # With a prompt, it destroys the conversation.
            case "gemini", None:
                return ["gemini", *options, "-i", *prompt]
            case _, str(conversation):
                return ["opencode", "--session", conversation, *options]
        return ["opencode", *options, "--prompt", *prompt]

    def become(self) -> int:
        """Give this process over to the CLI."""
        os.chdir(self._folder)
        with self._explained():
            return system.become(self.command(), self._env)

    def start(self) -> "subprocess.Popen[bytes]":
        with self._explained():
            command = without_cmd(self.command(), self._env.get("PATH"))
            return subprocess.Popen(command, cwd=self._folder, env=self._env)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise JunctionError(f"cannot start `{self._cli}`: {error.strerror}") from error

    def _codex_options(self) -> list[str]:
        """Its daemon would outlive it, and run commands with the environment of whichever launch came first."""
        return ["--no-daemon", "-C", str(self._folder), *self._hook]

    def _give_a_hook(self, handover: Path) -> None:
        from junction.agents.codex.hooks import hook_arguments

        output = {"hookEventName": "SessionStart", "additionalContext": handover.read_text(encoding="utf-8")}
        path = handover.with_name("hook.json")
        files.replace(path, json.dumps({"hookSpecificOutput": output}), sync=False)
        command = system.command_line([sys.executable, "-I", "-c", _PRINTS_A_FILE_ONCE, str(path)])
        self._hook = hook_arguments("SessionStart", command, additionalContextLimit=_NO_LIMIT)

    def _give_an_extension(self, handover: Path) -> None:
        from junction.agents.gemini.home import EXTENSION, EXTENSION_FOLDER, set_up_home

        home = handover.with_name("home")
        own_home = Path(self._env.get("GEMINI_CLI_HOME") or self._env.get("HOME") or Path.home())
        manifest: dict[str, object] = {"name": EXTENSION, "version": "1", "contextFileName": handover.name}
        set_up_home(home, self._folder / own_home, manifest, keeps=True)
        text = handover.read_text(encoding="utf-8")
        # Outside a fence it would import each file that is named after an @.
        fence = "```" + max(re.findall("`+", text), key=len, default="")
        files.replace(home / EXTENSION_FOLDER / handover.name, f"{fence}\n{text}{fence}\n", sync=False)
        self._env["GEMINI_CLI_HOME"] = str(home)

    def _give_instructions(self, handover: Path) -> None:
        try:
            config = JsonText(self._env.get("OPENCODE_CONFIG_CONTENT") or "{}").value
        except ValueError as error:
            raise JunctionError("OPENCODE_CONFIG_CONTENT is not a JSON object") from error
        config["instructions"] = [*config.get("instructions", []), str(handover)]
        self._env["OPENCODE_CONFIG_CONTENT"] = json.dumps(config)


def wait_for(child: "subprocess.Popen[bytes]") -> int:
    """Until the user leaves it. The keys that send signals are meant for the CLI alone."""
    for name in ("SIGINT", "SIGQUIT"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda number, frame: child.terminate())
    return child.wait()
