"""What the agents that junction knows need beyond the protocol."""

import json
import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from junction.agents.cli.stream import Json
from junction.agents.driver import Assignment, TranscriptCopy

_OPENCODE_ASKS = {**dict.fromkeys(["edit", "bash", "webfetch", "websearch"], "ask"), "task": "deny"}
"""A sub-agent has permissions of its own."""


class Start(NamedTuple):
    command: list[str]
    assignment: Assignment


@dataclass(frozen=True)
class Habits:
    titles_are_commands: bool = False
    forgets_a_cancelled_turn: bool = False
    tokens_cover: str = "turn"
    """What the usage at the end of a turn is of: the `turn`, the whole `process`, or only the last `request`."""
    notices: tuple[str, ...] = ()
    """How the remarks begin that it sends as if the model had said them."""
    errors: tuple[str, ...] = ()
    """The same for its errors."""

    def was_said_by_the_model(self, words: str, session_id: str, env: Mapping[str, str]) -> bool:
        """For words that look like one of its `errors`. In doubt, they are one."""
        return False


class _CopilotsHabits(Habits):
    def was_said_by_the_model(self, words: str, session_id: str, env: Mapping[str, str]) -> bool:
        """Only its stored conversation tells the two apart."""
        folder = Path(env.get("COPILOT_HOME") or Path(env.get("HOME") or Path.home()) / ".copilot")
        with suppress(OSError, ValueError):
            for line in reversed((folder / "session-state" / session_id / "events.jsonl").read_bytes().splitlines()):
                match json.loads(line):
                    case {"type": "assistant.message", "data": {"content": str(said)}}:
                        return said.endswith(words)
                    case {"type": "session.error" | "user.message"}:
                        return False
        return False


def habits_of(greeting: Json) -> Habits:
    """By the name that the agent gives itself, so that a script around it changes nothing."""
    match greeting:
        case {"agentInfo": {"name": "gemini-cli"}}:
            return Habits(titles_are_commands=True, forgets_a_cancelled_turn=True)
        case {"agentInfo": {"name": "OpenCode"}}:
            return Habits(tokens_cover="request")
        case {"agentInfo": {"name": "Copilot"}}:
            return _CopilotsHabits(tokens_cover="process", notices=("Info: ", "Warning: "), errors=("Error: ",))
    return Habits()


def start_of(assignment: Assignment, folder: Path) -> Start:
    """`folder` is for files that last as long as the attempt."""
    agent = assignment.agent
    command = [*(agent.acp or ()), *agent.args]
    variables = {}
    if agent.vendor == "gemini":
        variables["NO_BROWSER"] = "true"
        # In a folder that it does not trust, it leaves out the hub without a word.
        command.append("--skip-trust")
        if assignment.transcripts:
            command.append(f"--include-directories={folder}")
            assignment = _with_transcripts_in(folder, assignment)
    if agent.vendor == "opencode" and assignment.access != "full" and "OPENCODE_PERMISSION" not in agent.env:
        variables["OPENCODE_PERMISSION"] = json.dumps(_OPENCODE_ASKS)
    return Start(command, replace(assignment, env={**assignment.env, **variables}))


def _with_transcripts_in(folder: Path, assignment: Assignment) -> Assignment:
    """Gemini CLI reads nothing in a git folder, and nothing that git ignores."""
    prompt = assignment.prompt
    copies = []
    for number, copy in enumerate(assignment.transcripts):
        path = folder / str(number) / copy.path.name
        path.parent.mkdir()
        with suppress(FileNotFoundError):
            shutil.copyfile(copy.path, path, follow_symlinks=False)
        prompt = prompt.replace(str(copy.path), str(path))
        copies.append(TranscriptCopy(path, copy.text))
    return replace(assignment, prompt=prompt, transcripts=tuple(copies))
