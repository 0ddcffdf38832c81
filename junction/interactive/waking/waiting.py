"""An idle conversation's wait for mail."""

import threading
import time

from junction.errors import JunctionError
from junction.interactive.waking.clis import Cli
from junction.interactive.waking.record import RecordFile

_CALL_SECONDS = 20
_RETRY_SECONDS = 3
_LOOK_AGAIN_SECONDS = 0.5
"""So often it looks whether its CLI is still open, and its conversation still idle."""


class Wait:
    def __init__(self, cli: Cli, file: RecordFile, url: str) -> None:
        self._cli = cli
        self._file = file
        self._url = url
        self._id = file.begin_a_wait()
        self._mark = ""
        """The inbox's, as the hub last told it. It is empty if no mail waits."""
        self._is_gone = False
        self._news = threading.Event()

    def until_a_notice_is_due(self) -> bool:
        """Returns False if the wait has ended without one."""
        # In a thread, so that a hub that hangs cannot keep this process alive.
        threading.Thread(target=self._watch_the_inbox, daemon=True).start()
        while True:
            self._news.clear()
            record = self._file.read()
            if record.wait != self._id or self._is_gone or not self._cli.is_open():
                return False
            mark = self._mark
            is_new = mark not in ("", record.noticed)
            if is_new and time.time() >= record.may_wake_at() and self._cli.is_surely_open():
                return self._claim(mark)
            self._news.wait(_LOOK_AGAIN_SECONDS)

    def _claim(self, mark: str) -> bool:
        with self._file.editing() as record:
            is_current = record.wait == self._id
            if is_current:
                record.end_the_wait()
                record.note_a_notice(mark, time.time())
        return is_current

    def _watch_the_inbox(self) -> None:
        """It goes on while no notice is allowed, since it also keeps the peer from expiring."""
        from junction.hub.client import Client

        record = self._file.read()
        hub = Client(self._url)
        while not self._is_gone:
            question = {"alias": record.alias, "key": record.key, "known": self._mark, "wait_seconds": _CALL_SECONDS}
            try:
                reply = hub.request("/watch", question)
            except JunctionError:
                reply = {}
            self._mark = str(reply.get("mark", ""))
            self._is_gone = "gone" in reply
            self._news.set()
            if "mark" not in reply:
                time.sleep(_RETRY_SECONDS)
