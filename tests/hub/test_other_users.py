"""A machine that is shared with another user."""

import os
import socket
import subprocess
import sys

import pytest

from junction import sockets
from junction.hub.client import Client

pytestmark = pytest.mark.skipif(getattr(os, "geteuid", int)() != 0, reason="only root can act as another user")
NOBODY = 65534
CALLS = """
    port, path, token = sys.argv[1:]
    connection = http.client.HTTPConnection("127.0.0.1", int(port))
    connection.request("GET", path, headers={"Authorization": f"Bearer {token}"} if token else {})
    print(connection.getresponse().status)
"""
SQUATS = """
    with socket.create_server(("127.0.0.1", 0)) as listener:
        print(listener.getsockname()[1], flush=True)
        while True:
            print(listener.accept()[0].recv(2**16), flush=True)
"""


def as_another_user(script, *arguments):
    prelude = f"import encodings.idna, http.client, os, socket, sys\nos.setuid({NOBODY})\nif True:"
    return subprocess.Popen([sys.executable, "-c", prelude + script, *map(str, arguments)], stdout=-1, text=True)


@pytest.fixture
def squatter():
    with as_another_user(SQUATS) as process:
        process.port = int(process.stdout.readline())
        yield process
        process.kill()


def test_the_hub_admits_another_user_only_with_its_token(project):
    url = project.serve(env={"JUNCTION_HUB_TOKEN": "the-token"})

    def status(path, token=""):
        return int(as_another_user(CALLS, url.rpartition(":")[2], path, token).communicate()[0])

    assert {status(path) for path in ("/mcp", "/status", "/health", "/events", "/", "/agents")} == {401}
    assert (status("/status", "another-token"), status("/status", "the-token")) == (401, 200)
    assert Client(url).call("register")["alias"]


@pytest.mark.parametrize("env", [{}, {"JUNCTION_HUB_TOKEN": "given", "JUNCTION_TOKEN": "given"}])
def test_nothing_is_sent_to_another_users_port(project, squatter, env):
    project.write(
        "junction.yaml", {"agents": [{"name": "a", "run": "true"}], "hub": {"url": f"http://localhost:{squatter.port}"}}
    )

    for command in (["ask", "x"], ["worker", "--role", "x"], ["bridge"], ["send", "a-b", "private"]):
        refused = project.junction(*command, env=env, stdin=b"")

        assert refused.code == 1 and squatter.stdout.readline() == "b''\n"
        assert f"port {squatter.port} belongs to another user" in refused.err
    assert "another user of this machine holds it" in project.junction("serve", "--port", squatter.port).err


@pytest.mark.parametrize("by_the_kernel", [True, False])
@pytest.mark.parametrize("host", ["127.0.0.1", "::1"])
def test_whose_a_socket_is(monkeypatch, squatter, host, by_the_kernel):
    if not by_the_kernel:
        monkeypatch.setattr(sockets, "_ask_linux", lambda local, remote: None)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with socket.create_server((host, 0), family=family) as own, socket.create_connection(own.getsockname()[:2]) as near:
        ends = near.getsockname()[:2], near.getpeername()[:2]
        before_it_is_accepted = sockets.server_user(*ends)
        with own.accept()[0]:
            assert (before_it_is_accepted, sockets.server_user(*ends), sockets.client_user(*ends)) == (0, 0, 0)
            near.close()
            assert sockets.client_user(*ends) == sockets.SOMEBODY_ELSE
    with socket.create_connection(("127.0.0.1", squatter.port)) as far:
        assert sockets.server_user(far.getsockname(), far.getpeername()) != 0
