"""An access level, as answers to an agent's permission requests."""

import os
import re
from pathlib import Path

from junction import files
from junction.agents.acp.calls import Call
from junction.agents.cli.stream import Json
from junction.agents.driver import Assignment
from junction.agents.events import Denied

_QUOTABLE = r"[^'\"`$&|<>^\\\r\n]"
_ARGUMENTS = re.compile(rf"""(?:[\w ./+=:,@%*?\[\]-]|'{_QUOTABLE}*'|"{_QUOTABLE}*")*+""")
"""In no shell can these start another command or name a file to write."""
_HARMLESS_REDIRECTION = re.compile(r" 2>(?:&1| ?/dev/null)(?= |$)")
_ONLY_LOOKS = re.compile(
    r"(?:cat|cd|cut|diff|echo|find(?!.* -(?:delete|exec|ok|fprint|fls))|grep|head|ls|nl|pwd|rg|sed -n|sort|stat|tail|tr"
    r"|uniq|wc|which|git (?:blame|branch|diff|grep|log|ls-files|rev-parse|show|status))(?: [^>`]*)?"
)
_QUOTED = re.compile(r"""'[^']*'|"[^"$`]*\"""")


class Permissions:
    def __init__(self, assignment: Assignment) -> None:
        self._assignment = assignment
        self._folder = Path(os.path.realpath(assignment.cwd))
        readable = files.up_to_repository_root(assignment.cwd) + [copy.path.parent for copy in assignment.transcripts]
        self._writable = [self._folder]
        if assignment.run_folder:
            self._writable.append(Path(os.path.realpath(assignment.run_folder)))
        self._readable = [Path(os.path.realpath(folder)) for folder in readable] + self._writable
        # What is written there runs as a command.
        self._off_limits = {".git"}
        vendor = assignment.agent.vendor
        if vendor:
            self._off_limits |= {f".{vendor}", f"{vendor}.json", f"{vendor}.jsonc"}

    def denial_of(self, call: Call) -> Denied | None:
        """None if the call is allowed."""
        access = self._assignment.access
        if access == "full" or call.is_for_the_hub or call.action == "plan" or call.kind == "think":
            return None
        match call.action:
            case "read" | "search" if all(map(self._may_read, call.paths)):
                return None
            case "edit" if call.paths and all(map(self._may_edit, call.paths)):
                if access == "edit":
                    return None
                return Denied("an edit", call.subject, needs="edit")
            case "edit":
                return Denied("an edit", call.subject)
            case "run" if access == "edit" and self._may_run(call.command):
                return None
            case "run":
                return Denied("a command", call.subject, can_be_listed=bool(call.command))
        return Denied(call.tool or "a tool", call.subject)

    def was_taken_unasked(self, call: Call) -> bool:
        """Whether the agent has completed an edit or a command that would have been denied."""
        if call.has_asked or call.status != "completed" or call.action not in ("edit", "run"):
            return False
        return self.denial_of(call) is not None and not _only_looks(call.command)

    def _may_read(self, path: str) -> bool:
        place = self._real(path)
        return any(place.is_relative_to(folder) for folder in self._readable)

    def _may_edit(self, path: str) -> bool:
        # An agent may take `..` out of a path before it follows the links in it, or after.
        for place in (self._real(path), self._real(os.path.normpath(path))):
            inside = [place.relative_to(folder) for folder in self._writable if place.is_relative_to(folder)]
            if not inside or any(name.lower() in self._off_limits for name in inside[0].parts):
                return False
        return True

    def _real(self, path: str) -> Path:
        if path.startswith("~") or "\0" in path or "://" in path:  # Nobody knows what the agent makes of these.
            return Path(os.devnull)
        return Path(os.path.realpath(self._assignment.cwd / path))

    def _may_run(self, command: str) -> bool:
        assignment = self._assignment
        command = command.strip()
        if command and command == assignment.verify and assignment.is_verify_allowed:
            return True
        command = _HARMLESS_REDIRECTION.sub("", command)
        if not _ARGUMENTS.fullmatch(command):
            return False
        return any(f"{command} ".startswith(f"{allowed} ") for allowed in assignment.agent.allow)


def option_for(options: list[Json], *, is_allowed: bool) -> str | None:
    """Never one that is for always, since the agent would keep that for the user's own work too."""
    wanted = "allow_once" if is_allowed else "reject_once"
    for option in options:
        if option["kind"] == wanted:
            return str(option["optionId"])
    return None


def _only_looks(command: str) -> bool:
    """Agents that do ask, such as Gemini CLI, still run `ls` unasked. This allows nothing, so it may be rough."""
    bare = _HARMLESS_REDIRECTION.sub("", _QUOTED.sub("x", command))
    parts = re.split(r"&&?|\|\|?|;|\n|\$\(", bare.strip())
    return all(_ONLY_LOOKS.fullmatch(part.strip()) for part in parts)
