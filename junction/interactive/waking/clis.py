"""What differs between the CLIs, as a hook sees them."""

import os
import sys
import time
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

if TYPE_CHECKING:
    import psutil

Json = dict[str, Any]

_SHELLS = ("sh", "dash", "ash", "bash", "zsh", "ksh", "fish", "csh", "tcsh", "nu", "pwsh")
_CODEX_WITHOUT_A_USER = {"exec", "e", "review", "app-server", "mcp-server", "exec-server", "queue"}
_CODEX_LINGERS_SECONDS = 65
"""Its daemon keeps a conversation for a minute after the terminal has closed, and only then tells of its end."""
_QUEUE_SECONDS = 60


class Cli:
    APPROVAL: ClassVar[Json] = {}
    """What a hook prints to let a tool be called without a question."""
    TELLS_THE_END_OF_A_FAILED_TURN = True

    def __init__(self, name: str, told: Json) -> None:
        self.name = name
        self.told = told

    def is_about_the_conversation(self) -> bool:
        """False for a sub-agent that is a peer of its own."""
        return True

    def is_interactive(self) -> bool:
        return True

    def is_typed(self) -> bool:
        """Whether the prompt is the user's, as far as the CLI tells."""
        return True

    def is_open(self) -> bool:
        return _is_alive(self._process)

    def is_surely_open(self) -> bool:
        return True

    def error(self) -> str:
        return str(self.told.get("error") or "")

    def workspace(self) -> Path:
        return Path(self.told["cwd"])

    def models(self) -> list[str | None]:
        """Those of the agents for which a limit of this conversation holds."""
        return [self.told.get("model")]

    def refusal(self, reason: str) -> Json:
        """What a hook prints to keep a prompt from the model, and to show the user why."""
        return {"decision": "block", "reason": reason}

    def go_to_the_background(self) -> None:
        """Most CLIs do not wait for a hook that may take long."""

    def deliver(self, notice: str) -> None:
        print(notice, flush=True)

    def _stated_pid(self) -> int | None:
        """A hook in the background may start after its CLI has gone, and then has another parent."""
        return self.told.get("pid")

    @cached_property
    def _process(self) -> "psutil.Process":
        import psutil

        pid = self._stated_pid()
        if pid:
            return psutil.Process(pid)
        return next(process for process in psutil.Process().parents() if process.name() not in _SHELLS)


class _Claude(Cli):
    APPROVAL: ClassVar[Json] = {"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "allow"}}

    def is_interactive(self) -> bool:
        is_headless = os.environ.get("CLAUDE_CODE_ENTRYPOINT", "sdk").startswith("sdk")
        return not is_headless and os.environ.get("CLAUDE_CODE_SESSION_ATTENDED") != "0"

    def is_typed(self) -> bool:
        is_from_a_task = self.told["prompt"].startswith("<task-notification>")
        return not is_from_a_task and self.told.get("source", "user") == "user"

    def error(self) -> str:
        return str(self.told.get("last_assistant_message") or "")

    def workspace(self) -> Path:
        return Path(os.environ.get("CLAUDE_PROJECT_DIR") or self.told["cwd"])

    def refusal(self, reason: str) -> Json:
        quietly = {"hookEventName": "UserPromptSubmit", "suppressOriginalPrompt": True}
        return super().refusal(reason) | {"hookSpecificOutput": quietly}

    def _stated_pid(self) -> int | None:
        return int(os.environ.get("CLAUDE_PID") or 0)


class _Codex(Cli):
    """Its hooks mostly run in a daemon, which does not say in which terminal a conversation is open."""

    APPROVAL: ClassVar[Json] = {
        "hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}
    }
    TELLS_THE_END_OF_A_FAILED_TURN = False
    _in_doubt_until = 0.0

    def is_about_the_conversation(self) -> bool:
        conversation_id = self.told["session_id"]
        return "agent_id" not in self.told and self.told.get("thread_id", conversation_id) == conversation_id

    def is_interactive(self) -> bool:
        return bool(self._terminals)

    def is_open(self) -> bool:
        for terminal in list(self._terminals):
            if not _is_alive(terminal):
                self._terminals.remove(terminal)
                self._in_doubt_until = time.monotonic() + _CODEX_LINGERS_SECONDS
        return bool(self._terminals) and super().is_open()

    def is_surely_open(self) -> bool:
        """The daemon would work on a notice with nobody watching."""
        return time.monotonic() >= self._in_doubt_until

    def go_to_the_background(self) -> None:
        assert sys.platform != "win32"
        if os.fork():
            os._exit(0)
        os.setsid()
        nowhere = os.open(os.devnull, os.O_RDWR)
        for descriptor in (0, 1, 2):
            os.dup2(nowhere, descriptor)

    def deliver(self, notice: str) -> None:
        import subprocess

        # By the program that runs already, since PATH may lead into the workspace.
        command = [self._process.exe(), "queue", f"--thread={self.told['session_id']}", f"--message={notice}"]
        subprocess.run(command, timeout=_QUEUE_SECONDS)

    @cached_property
    def _terminals(self) -> "list[psutil.Process]":
        """The Codex processes that may be showing the conversation."""
        import psutil

        if "--managed-daemon" not in self._process.cmdline():
            return [self._process] if _is_a_codex_terminal(self._process) else []
        everywhere = []
        here = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.name() == "codex" and _is_a_codex_terminal(process):
                    everywhere.append(process)
                    if Path(process.cwd()) == self.workspace().resolve():
                        here.append(process)
        return here or everywhere


class _OpenCode(Cli):
    """Its plugin runs no hook in a headless conversation."""

    def error(self) -> str:
        error = self.told.get("error") or ""
        if isinstance(error, str):
            return error
        from junction.agents.tools.opencode import error_of

        return error_of(error)

    def models(self) -> list[str | None]:
        """Told no model, it takes the one that was used last."""
        return [*super().models(), None]


def cli_named(name: str, told: Json) -> Cli:
    return {"claude": _Claude, "codex": _Codex, "opencode": _OpenCode}[name](name, told)


def _is_a_codex_terminal(process: "psutil.Process") -> bool:
    is_own = process.uids().real == os.getuid()
    return is_own and process.terminal() is not None and _CODEX_WITHOUT_A_USER.isdisjoint(process.cmdline())


def _is_alive(process: "psutil.Process") -> bool:
    import psutil

    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
