"""The plugin that `junction setup opencode` installs. Its first line names the command that it runs."""

import json
from contextlib import suppress
from pathlib import Path

_OPENING = "const HOOK = "


def text_for(command: list[str]) -> str:
    body = Path(__file__).with_suffix(".js").read_text(encoding="utf-8")
    return f"{_OPENING}{json.dumps(command)}\n{body}"


def is_junctions(path: Path) -> bool:
    """Such a plugin does nothing in a run, whatever command it names."""
    with suppress(OSError, ValueError, RecursionError):
        text = path.read_text(encoding="utf-8")
        first_line = text.partition("\n")[0]
        return text == text_for(json.loads(first_line.removeprefix(_OPENING)))
    return False
