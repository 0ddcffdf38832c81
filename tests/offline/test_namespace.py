"""The mark `offline` itself, held by a pytest of its own."""

import os
import subprocess
import sys

import pytest

from tests.project import ROOT

TESTS = """
    import os, signal, socket
    import pytest

    @pytest.fixture(scope="session")
    def network():
        return os.readlink("/proc/self/ns/net")

    def test_before(network):
        assert network == OUTSIDE

    @pytest.mark.offline
    def test_inside(network):
        assert network != OUTSIDE and "A_KEY" not in os.environ
        with socket.create_server(("127.0.0.1", 0)) as server:
            socket.create_connection(server.getsockname()).close()

    @pytest.mark.offline
    def test_failing():
        print("its last words")
        assert 1 + 1 == 3

    @pytest.mark.offline
    def test_dying():
        os.kill(os.getpid(), signal.SIGKILL)

    def test_after(network):
        assert network == OUTSIDE and "A_KEY" in os.environ
"""


@pytest.mark.offline
def test_only_a_marked_test_leaves_the_network_and_its_failures_are_told(project):
    project.write("test_it.py", f"{TESTS}\n    OUTSIDE = {os.readlink('/proc/self/ns/net')!r}")  # noqa: PTH115
    project.write("pytest.ini", "[pytest]\nmarkers =\n offline\n fast\n")
    command = [sys.executable, "-m", "pytest", "-q", "-p", "tests.conftest", "--basetemp", project.home / "tmp"]
    env = os.environ | {"A_KEY": "dummy", "PYTHONPATH": str(ROOT)}

    told = subprocess.run(command, cwd=project.folder, env=env, capture_output=True, text=True).stdout

    assert "1 failed, 3 passed, 1 error" in told
    assert "assert (1 + 1) == 3" in told and "\nits last words\n" in told and "died with the code -9" in told
