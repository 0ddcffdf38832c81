import asyncio
import http.client
import json
import signal
import socket

import pytest

from junction.config.settings import HubSettings
from junction.hub.client import Client
from junction.hub.errors import Refusal
from junction.hub.server import exchange, serving
from tests.hub.test_tools import asleep, join, texts
from tests.hub.wire import Wire

ROUTES = ["/mcp", "/health", "/status", "/events", "/seats/open", "/nowhere"]


def request(url, path, method="GET", body=None, **headers):
    connection = http.client.HTTPConnection(url.split("/")[2], timeout=60)
    connection.request(method, path, body, {name.replace("_", "-"): value for name, value in headers.items()})
    return connection.getresponse()


def next_event(stream):
    kind, data, _ = (stream.readline().decode() for _ in range(3))
    return kind.removeprefix("event: ").strip(), json.loads(data.removeprefix("data: "))


async def test_health_status_and_events_show_peers_but_no_text_or_secret(url):
    (a,) = await join(url, 1, role="first")
    stream = request(url, "/events")
    (b,) = await join(url, 1)
    await b.call("send_message", target_alias=a.alias, message="private words")
    await b.call("disconnect")

    health, status = json.load(request(url, "/health")), json.load(request(url, "/status"))
    events = [next_event(stream) for _ in range(4)]

    assert health.items() >= {"status": "ok", "mode": "localhost", "activePeers": 1}.items() and health["uptime"] >= 0
    assert set(status["peers"][0]) == {"alias", "connectedAt", "context", "lastActivity", "inboxSize"}
    assert status["peers"][0]["inboxSize"] == 1
    assert [kind for kind, _ in events] == ["snapshot", "peer_joined", "message_sent", "peer_left"]
    assert (events[2][1]["fromAlias"], events[2][1]["toAlias"]) == (b.alias, a.alias)
    assert "private" not in str([status, events]) and "jct_" not in str([status, events])
    assert request(url, "/health", "HEAD").status == 200


def test_a_foreign_host_or_origin_is_refused_on_every_route(url):
    for path in ROUTES:
        for header in ({"Host": "evil.example"}, {"Host": "localhost.evil.example"}, {"Origin": "http://evil.example"}):
            assert request(url, path, **header).status == 403
    local = request(url, "/health", Host="localhost:1", Origin="http://localhost:3000")
    assert (local.status, local.getheader("access-control-allow-origin")) == (200, None)


def test_seats_need_the_hubs_token(url):
    for headers in ({}, {"Authorization": "Bearer wrong"}):
        assert request(url, "/seats/open", "POST", '{"context": {}, "runner": null}', **headers).status == 401


async def test_a_private_hub_admits_only_its_seats():
    async with serving.open_hub(HubSettings()) as (url, seats):
        alias = await seats.open(context={}, runner=await seats.open(context={}, runner=None))
        token = (await seats.assign(alias=alias, assignment="x"))["token"]
        for path in ROUTES:
            for headers in ({}, {"Authorization": "Bearer jct_wrong"}):
                assert (await asyncio.to_thread(request, url, path, **headers)).status == 401
        assert (await asyncio.to_thread(Client(url, token).call, "register"))["alias"] == alias


@pytest.mark.parametrize("revision", ["2025-11-25", "2026-07-28"])
async def test_a_handover_ends_the_old_occupants_waits_and_its_session(revision, monkeypatch):
    monkeypatch.setattr(exchange, "KEEP_ALIVE_SECONDS", 0.02)
    async with serving.open_hub(HubSettings()) as (url, seats):
        alias = await seats.open(context={}, runner=await seats.open(context={}, runner=None))
        old = Wire(url, revision)
        old.token = (await seats.assign(alias=alias, assignment="x"))["token"]
        await old.join()
        assert await texts(old, wait_seconds=0.2) == []  # Its reply starts with the spaces that keep it alive.
        await asleep(old, "read_messages", wait_seconds=120)

        await seats.vacate(alias=alias)
        await seats.call(alias=alias, tool="send_message", arguments={"target_alias": alias, "message": "for the next"})

        assert b"for the next" not in (await asyncio.wait_for(old.response(), 30))[1]
        await old.begin("read_messages")
        assert (await old.response())[0] == 401
        old.token = (await seats.assign(alias=alias, assignment="x"))["token"]
        await old.begin("read_messages")
        assert (await old.response())[0] == (404 if old.session else 200)


@pytest.mark.parametrize("body", [b"{not json", b"[]", b"\xff", b'{"jsonrpc": "2.0", "id": 1}', b"[" * 10**5])
@pytest.mark.parametrize("revision", ["2025-11-25", "2026-07-28"])
async def test_a_malformed_request_is_refused(url, revision, body):
    peer = await Wire(url, revision).join()

    await peer.send("POST /mcp", body)

    status, reply = await peer.response()
    assert status == 400 and json.loads(reply)["error"]["message"]
    assert await texts(peer) == []


def test_a_body_beyond_any_legal_message_is_refused(url):
    with pytest.raises(Refusal, match="too large"):
        Client(url).call("broadcast", message="x" * 9_000_000)


async def test_a_slow_reader_of_events_is_cut_off(url):
    with socket.socket() as slow:
        slow.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        slow.connect(("127.0.0.1", int(url.rpartition(":")[2])))
        slow.sendall(b"GET /events HTTP/1.1\r\nHost: localhost\r\n\r\n")
        peer = await Wire(url).join()
        for _ in range(300):
            await peer.call("disconnect")
            await peer.call("register", **dict.fromkeys(["repo", "task", "role"], "é" * 3000))
        slow.settimeout(10)

        assert sum(map(len, iter(lambda: slow.recv(2**20), b""))) < 300 * 54_000


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
async def test_a_shutdown_is_clean_with_callers_waiting(project, url, stop):
    (peer,) = await join(url, 1)
    await asleep(peer, "read_messages", wait_seconds=120)
    stream = request(url, "/events")

    project.hub.send_signal(stop)

    ended = project.finish(project.hub)
    assert (ended.code, ended.err, next_event(stream)[0]) == (0, "", "snapshot")


def test_a_taken_port_is_explained(project, url):
    again = project.junction("serve")
    with socket.create_server(("127.0.0.1", 0)) as stranger:
        other = project.junction("serve", "--port", stranger.getsockname()[1])

    assert (again.code, other.code) == (1, 1)
    assert "a junction hub is already running" in again.err and "not a junction hub" in other.err


async def test_known_hosts_come_from_the_environment_before_the_config(project):
    project.write("junction.yaml", {"hub": {"known_hosts": {"desk": "desk.example"}}})
    hosts = "a=a.example, b=b.example:1,c=https://c.example/mcp,"

    assert await Wire(project.serve(), "2026-07-28").call("known_hosts") == [
        {"name": "desk", "mcpUrl": "http://desk.example:4200/mcp", "healthUrl": "http://desk.example:4200/health"}
    ]
    listed = await Wire(project.serve(env={"JUNCTION_KNOWN_HOSTS": hosts}), "2026-07-28").call("known_hosts")
    assert [host["mcpUrl"] for host in listed] == [
        "http://a.example:4200/mcp",
        "http://b.example:1/mcp",
        "https://c.example/mcp",
    ]


@pytest.mark.parametrize(
    "env",
    [
        {"JUNCTION_PORT": "x"},
        {"JUNCTION_KNOWN_HOSTS": "a"},
        {"JUNCTION_KNOWN_HOSTS": "a=b:c"},
        {"JUNCTION_SWEEP_INTERVAL_MS": "0"},
    ],
)
def test_a_bad_setting_is_refused(project, env):
    assert project.junction("serve", env=env).code == 2


async def test_an_unknown_tool_is_an_error_of_the_protocol(url):
    (peer,) = await join(url, 1)
    await peer.begin("list_peer")

    error = json.loads((await peer.response())[1])["error"]
    assert error["code"] == -32602 and "did you mean `list_peers`" in error["message"]
