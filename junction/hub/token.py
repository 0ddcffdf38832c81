"""A lasting hub's own token. It opens seats, and admits a caller from another machine."""

import hmac
import os
from functools import cache
from pathlib import Path

from junction import files
from junction.errors import UsageError
from junction.redaction import TOKEN_PREFIX

HUB_TOKEN_VARIABLE = "JUNCTION_HUB_TOKEN"


def new_secret() -> str:
    return TOKEN_PREFIX + os.urandom(24).hex()


def watch_key(session_id: str) -> str:
    """With this, a peer's hook can learn that mail waits. It can neither read nor send with it."""
    return hmac.digest(session_id.encode(errors="replace"), b"watch", "sha256").hex()


def is_watch_key(offered: str, session_id: str) -> bool:
    return hmac.compare_digest(offered.encode(errors="replace"), watch_key(session_id).encode())


def hub_token() -> str:
    """Read the token from the environment, or else from the user's state folder, where it is made on first use."""
    token = os.environ.get(HUB_TOKEN_VARIABLE, "").strip()
    if token:
        return token
    path = _path()
    if not path.exists():
        with files.locked(path):
            if not path.exists():
                files.replace(path, new_secret())
    return path.read_text(encoding="utf-8").strip()


def is_hub_token(offered: str | None) -> bool:
    """The token is read anew each time, so that a rotation holds at once."""
    return offered is not None and hmac.compare_digest(offered.encode(), hub_token().encode())


def rotate() -> None:
    if os.environ.get(HUB_TOKEN_VARIABLE):
        raise UsageError(f"the token comes from {HUB_TOKEN_VARIABLE}; change that, and restart the hub")
    old = hub_token()
    with files.locked(_path()):
        files.replace(_retired_path(), "\n".join([old, *retired_tokens()]))
        files.replace(_path(), new_secret())


def retired_tokens() -> list[str]:
    """They admit nobody. They are kept because a store may hold mail under keys that were derived from one."""
    path = _retired_path()
    if not path.exists():
        return []
    return path.read_text(encoding="utf-8").split()


def _retired_path() -> Path:
    return _path().with_name("retired-tokens")


@cache
def _path() -> Path:
    return files.user_state_folder() / "hub-token"
