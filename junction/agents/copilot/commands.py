"""A program through which Copilot runs an `allow` entry of several words, since its rules name only programs."""

import os
from collections.abc import Mapping
from pathlib import Path

PROGRAM = "junction-run"


def notice(allowed: list[str]) -> str:
    if not allowed:
        return ""
    commands = ", ".join(f"`{PROGRAM} {command}`" for command in allowed)
    return f"\n\nYou may run these, with any further arguments, but only with that first word: {commands}"


def install(allowed: list[str], folder: Path, env: Mapping[str, str]) -> str:
    """Write the program into the folder, and return the PATH on which it is found. The entries are plain words."""
    lines = ["#!/bin/sh"]
    for command in allowed:
        tests = [f"[ \"${{{number}}}\" = '{word}' ]" for number, word in enumerate(command.split(), start=1)]
        lines.append(" && ".join([*tests, 'exec "$@"']))
    lines.append("echo 'That command is not allowed.' >&2; exit 126\n")
    program = folder / "allowed" / PROGRAM
    program.parent.mkdir()
    program.write_text("\n".join(lines), encoding="utf-8")
    program.chmod(0o500)
    return os.pathsep.join([str(program.parent), env.get("PATH", os.defpath)])
