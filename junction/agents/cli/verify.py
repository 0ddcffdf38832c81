"""How a CLI is told of its task's `verify`, and in which form it may run that.

Each CLI cuts a script into commands before it looks at its rules, and each gives some characters a meaning in a rule.
So only plain words go into one. Any other script is run through a program of one word, which the agent cannot change.
"""

import os
import shlex
from collections.abc import Mapping
from pathlib import Path

from junction import shell

PROGRAM = "junction-verify"


def notice(script: str, command: str | None) -> str:
    """`command` is what the agent may type to run the script, if junction allows it one."""
    leave = ""
    if command == script:
        leave = " You may run it, exactly as it stands."
    elif command:
        leave = f" To run it, use exactly the command `{command}`."
    return f"This check must pass when you are done.{leave}\n```\n{script}\n```\n\n"


def install(script: str, cwd: Path, folder: Path, env: Mapping[str, str]) -> dict[str, str]:
    """Write the program into the folder, and return the variables by which it is found."""
    command = shlex.join([shell.program(), "-c", shell.strict(script)])
    text = f"#!/bin/sh\ncd {shlex.quote(str(cwd))} && exec {command}\n"
    program = folder / "bin" / PROGRAM
    program.parent.mkdir()
    program.write_bytes(os.fsencode(text))
    program.chmod(0o500)
    return {"PATH": os.pathsep.join([str(program.parent), env.get("PATH", os.defpath)])}
