"""The tools of Codex."""


def script_in(command: list[str]) -> str | None:
    """It shows each command as an argument of `bash -lc` or the like."""
    match command:
        case [_, "-c" | "-lc" | "-Command", script]:
            return script
    return None
