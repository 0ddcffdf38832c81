"""The texts with which one agent's work is handed to another."""

from functools import cache
from pathlib import Path

from junction.errors import JunctionError
from junction.runner.scope import Scope


@cache
def built_in(name: str) -> str:
    return Path(__file__).with_name(f"{name}.md.j2").read_text(encoding="utf-8")


def save(scope: Scope, text: str) -> Path:
    """Keep a handover with the run."""
    path = scope.new_path(scope.stored.folder / "handovers", ".md")
    write(path, text)
    return path


def write(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode(errors="replace"))
    except OSError as error:
        raise JunctionError(f"cannot write the handover to {path}: {error.strerror}") from error
