"""The one peer that a user's shell commands act as, so that replies reach them."""

import re
from pathlib import Path
from typing import Any

from junction import files
from junction.hub.client import Client
from junction.hub.errors import NOT_REGISTERED, Refusal


class ShellClient(Client):
    def call(self, tool: str, **arguments: Any) -> Any:
        path = self._session_file()
        if tool == "register":
            return self._register(path)
        session_id = _saved_session_id(path)
        if session_id:
            try:
                return super().call(tool, session_id=session_id, **arguments)
            except Refusal as refusal:
                if not str(refusal).startswith(NOT_REGISTERED):
                    raise
        peer = self._register(path)
        return super().call(tool, session_id=peer["sessionId"], **arguments)

    def _session_file(self) -> Path:
        # The same hub may be spelt localhost or 127.0.0.1.
        url = self.url.replace("//localhost", "//127.0.0.1")
        return files.user_state_folder() / "sessions" / re.sub(r"\W+", "-", url)

    def _register(self, path: Path) -> Any:
        # Under the lock, so that commands that start together become one peer.
        with files.locked(path):
            session_id = _saved_session_id(path)
            peer = super().call("register", session_id=session_id or None, role="shell")
            if peer["sessionId"] != session_id:
                files.replace(path, peer["sessionId"])
        return peer


def _saved_session_id(path: Path) -> str:
    if not path.exists():
        return ""
    return path.read_text(encoding="utf-8")
