"""Starting and ending the process that serves a run's web page."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from junction.errors import JunctionError


@contextmanager
def served_page(workspace: Path) -> Iterator[Callable[[str], str]]:
    """Gives a function to call once with the run's id, which returns the link.

    The block ends only when each open page has fetched the run's last state.
    """
    command = [sys.executable, "-P", "-m", "junction.monitor.web.server", str(workspace)]
    # In a session of its own, it outlives a Ctrl-C for long enough to tell the page of that.
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0, start_new_session=True
    ) as server:
        assert server.stdin is not None and server.stdout is not None
        to_server = server.stdin
        link = server.stdout.readline().decode().strip()
        if not link:
            raise JunctionError("the web page's server did not start")

        def show(run_id: str) -> str:
            with suppress(OSError):  # Somebody has ended the server, which is no reason to stop a run.
                to_server.write(f"{run_id}\n".encode())
            return link

        yield show
