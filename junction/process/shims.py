"""Starting a program on Windows without `cmd.exe`, which would read the arguments a second time, as commands."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path

_BATCH_ENDINGS = (".cmd", ".bat")
# The line with which a shim of npm, pnpm or Yarn starts its target, which is named from the shim's own folder.
_TARGET = re.compile(r'"%(?:dp0%|~dp0)\\?([^"]+)"\s+%\*')
_RUNS_NODE = re.compile(r'\\node\.exe"')
_SPECIAL_TO_CMD = re.compile(r'[&|<>^%!"()\r\n]')


def without_cmd(command: Sequence[str], search_path: str | None) -> list[str]:
    """The command with its program's full name, or for a shim with what that would start.

    Raises ValueError for another batch file, if an argument would not reach it as text.
    """
    program, *arguments = command
    found = Path(shutil.which(program, path=search_path) or program)
    if found.suffix.lower() not in _BATCH_ENDINGS:
        return [str(found), *arguments]
    target = _target(found, search_path)
    if target:
        return [*target, *arguments]
    for argument in arguments:
        special = _SPECIAL_TO_CMD.search(argument)
        if special:
            raise ValueError(f"{found.name} is a batch file, which would obey the {special[0]!r} in an argument")
    return [str(found), *arguments]


def _target(shim: Path, search_path: str | None) -> list[str] | None:
    text = shim.read_text(encoding="utf-8", errors="replace")
    named = _TARGET.search(text)
    if named is None:
        return None
    target = shim.parent.joinpath(*named[1].split("\\"))
    if target.suffix.lower() == ".exe":
        return [str(target)]
    if not _RUNS_NODE.search(text):
        return None
    beside = shim.with_name("node.exe")
    if beside.exists():
        return [str(beside), str(target)]
    node = shutil.which("node", path=search_path)
    if node is None or Path(node).suffix.lower() in _BATCH_ENDINGS:
        return None
    return [node, str(target)]
