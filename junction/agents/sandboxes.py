"""Whether a CLI has a sandbox on this machine, which `access: shell` needs."""

import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

from junction import process
from junction.text import one_line

_PROGRAMS_ON_LINUX = {"claude": ("bwrap", "socat"), "gemini": ("bwrap",)}
"""Codex brings its own."""
_WITHOUT_ONE = {
    "opencode": "OpenCode has none",
    "copilot": "junction does not use that of Copilot CLI",
    "acp": "an `acp` agent has none",
}
_PACKAGES = {"bwrap": "bubblewrap", "socat": "socat"}
_TRIAL = ("bwrap", "--unshare-all", "--ro-bind", "/", "/", "/bin/sh", "-c", ":")
_TRIAL_SECONDS = 30


async def why_it_has_none(cli: str, env: Mapping[str, str]) -> str | None:
    cause = await _cause(cli, env)
    if cause is None:
        return None
    return f"`access: shell` needs a sandbox, and {cause}"


async def _cause(cli: str, env: Mapping[str, str]) -> str | None:
    if cli in _WITHOUT_ONE:
        return f"{_WITHOUT_ONE[cli]}; use `access: edit` with `allow`, or `access: full`"
    if sys.platform == "win32" and cli != "codex":
        return "on Windows only that of Codex can be used"
    if sys.platform != "linux" or cli not in _PROGRAMS_ON_LINUX:
        return None
    missing = [name for name in _PROGRAMS_ON_LINUX[cli] if not shutil.which(name, path=env.get("PATH"))]
    if missing:
        packages = [_PACKAGES[name] for name in missing]
        return f"that of {cli} needs {' and '.join(missing)}; install {' and '.join(packages)}"
    # A container or a security module may forbid it. Each command would then fail, and the task still end well.
    trial = await process.run(_TRIAL, cwd=Path("/"), env=env, timeout=_TRIAL_SECONDS)
    if trial.code != 0:
        return f"bwrap cannot make one here: {one_line(trial.stderr.text) or trial.ending}"
    return None
