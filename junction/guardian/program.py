"""The program that outlives a runner, to end all that it started.

Its standard input is a pipe from the runner, which the system closes however the runner dies. Until then the runner
writes the session of each tree that it starts, and the same with a minus once that tree has ended.
"""

import os
import subprocess
import sys
import threading
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import psutil

from junction.guardian import ENDED_SUFFIX, marks

_HEARTBEAT_SECONDS = 0.05
_FOLLOW_SECONDS = 0.1
_GIT_GRACE_SECONDS = 0.05
_GIVE_UP_SECONDS = 5.0
"""A process that is stuck in the kernel cannot be killed."""
_POLL_SECONDS = 0.004


class Guardian:
    def __init__(self, mark: str, descriptor: int, heartbeat: Path) -> None:
        self._mark = mark
        self._descriptor = descriptor
        self._heartbeat = heartbeat
        self._runner_is_dead = threading.Event()
        self.sessions: set[int] = set()
        self._followed_sessions: set[int] = set()

    def wait_for_the_runners_death(self) -> None:
        watches = [threading.Thread(target=self._keep_beating)]
        if sys.platform != "linux":  # There the marks cannot be lost by accident.
            watches.append(threading.Thread(target=self._keep_following))
        for watch in watches:
            watch.start()
        for line in sys.stdin.buffer:
            number = int(line)
            if number > 0:
                self.sessions.add(number)
            else:
                self.sessions.discard(-number)
        self._runner_is_dead.set()
        for watch in watches:
            watch.join()

    def follow(self) -> None:
        """Note the sessions that members have founded, by which their orphans can be found later."""
        sessions = (marks.session(member.pid) for member in self._members(by_descriptor=False))
        self._followed_sessions = {session for session in sessions if session}

    def end_family(self) -> None:
        give_up_at = time.monotonic() + _GIVE_UP_SECONDS
        # Listing every process's open files is slow, so those that are quick to find are ended first.
        for by_descriptor in (False, True):
            while time.monotonic() < give_up_at:
                members = self._freeze(by_descriptor, give_up_at)
                if not members:
                    break
                _kill(members)
        self._beat(0)
        with suppress(OSError):
            self._heartbeat.with_suffix(ENDED_SUFFIX).touch()

    def _freeze(self, by_descriptor: bool, give_up_at: float) -> set[psutil.Process]:
        """All are stopped before any dies. Or a script would go on to its next line when its child is killed."""
        frozen: set[psutil.Process] = set()
        while time.monotonic() < give_up_at:
            running = self._members(by_descriptor=by_descriptor) - frozen
            if not running:
                break
            for member in running:
                with suppress(psutil.Error):
                    member.suspend()
            frozen |= running
        return frozen

    def _members(self, *, by_descriptor: bool) -> set[psutil.Process]:
        sessions = self.sessions | self._followed_sessions
        children = defaultdict(list)
        found = []
        for process in psutil.process_iter(["ppid", "status"]):
            if process.info["status"] == psutil.STATUS_ZOMBIE or process.pid == os.getpid():
                continue
            children[process.info["ppid"]].append(process)
            is_marked = marks.session(process.pid) in sessions or marks.bears(process.pid, self._mark)
            if is_marked or (by_descriptor and self._holds_the_descriptor(process)):
                found.append(process)
        for member in found:
            found += children.pop(member.pid, [])
        return set(found)

    def _holds_the_descriptor(self, process: psutil.Process) -> bool:
        with suppress(psutil.Error, OSError):
            for file in process.open_files():
                is_inherited = self._descriptor >= 0 and file.fd == self._descriptor
                if is_inherited and self._heartbeat.samefile(file.path):
                    return True
        return False

    def _keep_beating(self) -> None:
        while not self._runner_is_dead.is_set():
            self._beat(_HEARTBEAT_SECONDS)
            self._runner_is_dead.wait(_HEARTBEAT_SECONDS / 2)

    def _beat(self, seconds_ahead: float) -> None:
        """The file's time is the latest at which the family can have been alive, should this process die too."""
        moment = time.time() + seconds_ahead
        with suppress(OSError):
            os.utime(self._heartbeat, (moment, moment))

    def _keep_following(self) -> None:
        while not self._runner_is_dead.wait(_FOLLOW_SECONDS):
            self.follow()


def _kill(members: set[psutil.Process]) -> None:
    gits = []
    for member in members:
        with suppress(psutil.Error):
            if member.name() == "git":
                # A git that is killed leaves its lock in the user's repository. One that is asked to stop does not.
                member.terminate()
                member.resume()
                gits.append(member)
            else:
                member.kill()
    time.sleep(_GIT_GRACE_SECONDS if gits else _POLL_SECONDS)
    for member in gits:
        with suppress(psutil.Error):
            member.kill()


def main() -> None:
    mark, descriptor, heartbeat, *afterwards = sys.argv[1:]
    guardian = Guardian(mark, int(descriptor), Path(heartbeat))
    guardian.wait_for_the_runners_death()
    guardian.end_family()
    subprocess.run(afterwards)


if __name__ == "__main__":
    main()
