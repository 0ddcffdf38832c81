"""The one peer that a user's shell commands act as, so that replies reach them."""

import re
from typing import Any

from junction import files
from junction.hub.client import Client
from junction.hub.errors import NOT_REGISTERED, Refusal


class ShellClient(Client):
    def call(self, tool: str, **arguments: Any) -> Any:
        # The same hub may be spelt localhost or 127.0.0.1.
        name = re.sub(r"\W+", "-", self.url.replace("//localhost", "//127.0.0.1"))
        path = files.user_state_folder() / "sessions" / name

        def saved() -> str:
            return path.read_text(encoding="utf-8") if path.exists() else ""

        if tool != "register" and (session_id := saved()):
            try:
                return super().call(tool, session_id=session_id, **arguments)
            except Refusal as refusal:
                if not str(refusal).startswith(NOT_REGISTERED):
                    raise
        # Under the lock, so that commands that start together become one peer.
        with files.locked(path):
            me = super().call("register", session_id=saved() or None, role="shell")
            if me["sessionId"] != saved():
                files.replace(path, me["sessionId"])
        return me if tool == "register" else super().call(tool, session_id=me["sessionId"], **arguments)
