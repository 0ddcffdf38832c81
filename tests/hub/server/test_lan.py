import http.client
import json
import shutil
import socket
import ssl
import subprocess
import sys
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcp import Client, StdioServerParameters

from junction.config.invite import Invite, parse_invite
from junction.errors import UsageError
from junction.hub.client import Client as PlainClient
from junction.hub.tls import _self_signed
from tests.hub.server.test_serve import ROUTES, request
from tests.hub.wire import Wire
from tests.project import need, wait_until
from tests.worker.test_worker import REMOTE, start_worker


@given(st.sampled_from(["10.0.0.1", "desk.example", "fe80::1"]), st.text(min_size=1), st.data())
def test_an_invite_reads_back_whole_and_never_when_mangled(host, token, data):
    text = str(invite := Invite(host, 4201, token, "ab" * 32))
    place = data.draw(st.integers(len("junction://"), len(text) - 1))

    assert parse_invite(f" {text}\n") == invite
    for mangled in (text[:place], text[:place] + text[place + 1 :], text[:place] + "~x" + text[place:]):
        with pytest.raises(UsageError, match="mangled"):
            parse_invite(mangled)


@pytest.mark.offline
@pytest.mark.parametrize("tls", ["made", "own", "off"])
def test_the_lan_port_admits_only_the_token_on_every_route(project, tls):
    project.write("own.pem", _self_signed())
    project.write("junction.yaml", {"hub": {"made": {}, "own": {"tls_cert": "own.pem"}, "off": {"tls": False}}[tls]})
    url = project.serve("--host", "0.0.0.0", port=4200)
    invite = parse_invite(project.junction("invite", "--address", "127.0.0.1").out)

    def status(path, token):
        unchecked = ssl._create_unverified_context()
        line = (
            http.client.HTTPSConnection(invite.address, context=unchecked)
            if tls != "off"
            else http.client.HTTPConnection(invite.address)
        )
        line.request("GET", path, headers={"Authorization": f"Bearer {token}"} if token else {})
        return line.getresponse().status

    def peers(used):
        return project.junction("peers", env={"JUNCTION_URL": str(used)})

    assert {status(path, token) for path in [*ROUTES, "/", "/agents"] for token in (None, "wrong")} == {401}
    assert (status("/health", invite.token), PlainClient(url).request("/health")["mode"], peers(invite).code) == (
        200,
        "lan",
        0,
    )
    assert "mangled" in peers(str(invite)[:-3]).err
    if tls != "off":
        assert "fingerprint" in peers(replace(invite, fingerprint="0" * 64)).err

    rotated = project.junction("invite", "--address", "127.0.0.1", "--rotate").out.strip()

    assert (peers(rotated).code, peers(invite).code) == (0, 1) and "rotated" in peers(invite).err
    for command in (
        ["bridge"],
        ["worker", "--role", "x", "-c", project.write("w.yaml", {"agents": [{"name": "a", "run": ["cat"]}]})],
    ):
        refused = project.junction(*command, str(invite), stdin=b"")
        assert refused.code == 1 and "token" in refused.err and invite.token not in refused.err


@pytest.fixture
def network():
    """Adds hosts, each a network namespace, to a bridge in this test's own namespace. This one is 10.9.0.1."""
    holders = []

    def add_host(number):
        if not holders:
            for command in ("link add lan type bridge", "addr add 10.9.0.1/24 dev lan", "link set lan up"):
                subprocess.run(["ip", *command.split()], check=True)
        holders.append(
            holder := subprocess.Popen(["unshare", "--net", "sh", "-c", "echo; exec cat"], stdin=-1, stdout=-1)
        )
        holder.stdout.readline()
        inside = [shutil.which("nsenter"), "--target", str(holder.pid), "--net"]
        for command in (
            f"link add to{number} type veth peer lan0 netns {holder.pid}",
            f"link set to{number} master lan up",
        ):
            subprocess.run(["ip", *command.split()], check=True)
        for command in (f"addr add 10.9.0.{number}/24 dev lan0", "link set lan0 up", "link set lo up"):
            subprocess.run([*inside, "ip", *command.split()], check=True)
        return inside

    yield add_host
    for holder in holders:
        holder.communicate()


@pytest.mark.offline
async def test_across_three_machines(project, network):
    need(shutil.which("nft") and shutil.which("tcpdump"), "nft and tcpdump")
    second, third = network(2), network(3)
    with (project.home / "capture").open("wb") as capture:
        sniffer = subprocess.Popen(["tcpdump", "-i", "lan", "--immediate-mode", "-Uw", "-"], stdout=capture, stderr=-1)
    assert b"listening" in sniffer.stderr.readline()
    url = project.serve("--host", "0.0.0.0", port=4200)
    invite = project.junction("invite").out.strip()
    project.serve("--host", "0.0.0.0", port=4200, inside=second)

    found = wait_until(lambda: PlainClient(url).call("known_hosts"))
    assert [host["mcpUrl"] for host in found] == ["https://10.9.0.2:4201/mcp"]

    command = [*third, sys.executable, "-m", "junction", "bridge"]
    bridge = StdioServerParameters(command=command[0], args=command[1:], env=project.env | {"JUNCTION_URL": invite})
    async with Client(bridge) as client:
        alias = json.loads((await client.call_tool("register", {})).content[0].text)["alias"]
        assert project.junction("send", alias, "private words", env={"JUNCTION_URL": invite}, inside=second).code == 0
        assert "private words" in (await client.call_tool("read_messages", {})).content[0].text

    slow = """
        note("private half"); (Path.home() / "begun").write_text("x")
        while not (Path.home() / "go").exists():
            time.sleep(0.01)
        print("too late")
    """
    cut_off = start_worker(project, "cut", slow, env={"JUNCTION_URL": invite}, inside=second)
    steps = {"id": "work", "prompt": "private task"}, {"prompt": "{{ steps.work.output }}", "agent": "local"}
    local = project.agent("local", "note('from a seat'); print(prompt)")
    started = project.launch(steps[0] | {"agent": "remote"}, steps[1], agents=[*REMOTE, local], hub={"url": invite})
    assert any(b"private half" in line for line in started.stderr)
    rules = (
        "add table inet t; add chain inet t c { type filter hook output priority 0; }; add rule inet t c oif lan0 drop"
    )
    subprocess.run([*second, "nft", rules], check=True)
    project.write("../home/go", "")
    start_worker(
        project, "other", "print('took over:', 'private half' in prompt)", env={"JUNCTION_URL": invite}, inside=third
    )
    assert any(b"heartbeats" in line for line in started.stderr)
    subprocess.run([*second, "nft", "flush ruleset"], check=True)

    run = project.finish(started)

    assert (run.output, run.attempts("work")) == ("took over: True", [("remote", "crash"), ("remote", "ok")])
    cut_off.kill()
    sniffer.terminate()
    sniffer.communicate()
    traffic, token = (project.home / "capture").read_bytes(), parse_invite(invite).token.encode()
    assert b"_junction" in traffic and len(traffic) > 20_000
    assert b"private" not in traffic and b"jct_" not in traffic and token not in traffic + project.kept_bytes()


@pytest.mark.offline
async def test_a_rotation_shuts_out_sessions_and_ends_event_streams(project):
    project.write("junction.yaml", {"hub": {"tls": False}})
    url, lan = project.serve("--host", "0.0.0.0", port=4200), "http://127.0.0.1:4201"
    guest = Wire(lan)
    guest.token = parse_invite(project.junction("invite", "--address", "127.0.0.1").out).token
    await guest.join()
    stream = request(lan, "/events", Authorization=f"Bearer {guest.token}")

    project.junction("invite", "--address", "127.0.0.1", "--rotate")
    await Wire(url).join(task="news")

    for token in (guest.token, guest.secret, f"connection {guest.session}"):
        refusal = request(lan, "/mcp", "POST", "{}", Authorization=f"Bearer {token}")
        assert (refusal.status, refusal.headers["WWW-Authenticate"]) == (401, "Bearer")
    with pytest.raises(http.client.IncompleteRead) as cut:
        stream.read()
    assert b"news" not in cut.value.partial


@pytest.mark.offline
def test_this_machines_token_is_not_sent_to_another_address(project):
    subprocess.run(["ip", "address", "add", "10.9.9.9/32", "dev", "lo"], check=True)
    with socket.create_server(("10.9.9.9", 4200)) as other:
        project.start("bridge", "10.9.9.9:4200")
        heard = other.accept()[0].recv(2**16)

    assert b"POST /mcp" in heard and b"authorization" not in heard.lower()


@pytest.mark.offline
def test_relay_falls_back_to_a_file_with_an_invite_too_and_a_port_past_the_last_is_refused(project):
    invite = project.junction("invite", "--address", "127.0.0.1").out.strip()

    assert "handover file" in project.junction("relay", "a-b", "hello", "--url", invite).out
    assert "no port 65536" in project.junction("serve", "--host", "0.0.0.0", "--port", 65535).err
