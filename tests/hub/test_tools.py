import asyncio
import json
import re
from contextlib import ExitStack

import pytest
from mcp import Client

from tests.hub.wire import MODERN, ToolError, Wire
from tests.project import Project
from tests.redis_server import RedisServer

pytestmark = pytest.mark.each_store


@pytest.fixture(scope="module", params=["memory", "redis"])
def shared_url(request, tmp_path_factory, plain_path):
    """Of a hub that other tests' peers are on too."""
    project = Project(tmp_path_factory.mktemp("shared"), plain_path)
    with ExitStack() as held:
        if request.param == "redis":
            server = RedisServer(project.home)
            held.callback(server.stop)
            project.env["JUNCTION_STORE"] = server.url
        held.callback(project.end_processes)
        yield project.serve()


async def join(url, number=2, **context):
    return [await Wire(url).join(**context) for _ in range(number)]


async def texts(peer, **arguments):
    return [message["message"] for message in await peer.call("read_messages", **arguments)]


async def asleep(peer, tool, **arguments):
    """Begin a waiting call, and return its id once the hub has it."""
    number = await peer.begin(tool, **arguments)
    other = peer.second_line()
    for _ in range(2):
        await other.call("known_hosts")
    await other.hang_up()
    return number


@pytest.mark.parametrize("mode", ["auto", "legacy", MODERN])
async def test_the_official_client_keeps_its_identity_through_every_tool(url, mode):
    async with Client(f"{url}/mcp", mode=mode) as first, Client(f"{url}/mcp", mode=mode) as second:
        secrets = {}

        async def call(client, tool, **arguments):
            pinned = {"session_id": secrets[id(client)]} if mode == MODERN and id(client) in secrets else {}
            result = await client.call_tool(tool, arguments | pinned)
            assert result.structured_content is None
            return result.content[0].text if result.is_error else json.loads(result.content[0].text)

        assert len((await first.list_tools()).tools) == 8
        assert "Not registered" in await call(first, "list_peers")
        a = await call(first, "register", repo="r", role="lead")
        secrets[id(first)] = a["sessionId"]
        assert (await call(first, "list_peers"), await call(first, "known_hosts")) == ([], [])
        b = await call(second, "register")
        secrets[id(second)] = b["sessionId"]
        assert re.fullmatch(r"[a-z]+-[a-z]+", a["alias"]) and a["alias"] != b["alias"]
        assert (a["peerCount"], b["peerCount"], b["context"]) == (0, 1, {})

        again = await call(first, "register", task="t")
        assert (again["alias"], again["context"]) == (a["alias"], {"repo": "r", "role": "lead", "task": "t"})
        (listed,) = await call(second, "list_peers", role="lead")
        assert (set(listed), listed["alias"]) == ({"alias", "connectedAt", "context"}, a["alias"])
        assert (await call(second, "wait_for_peer"))["peers"] == [listed]

        sent = await call(first, "send_message", target_alias=b["alias"], message={"type": "query", "é": 1})
        assert await call(first, "broadcast", message="all") == {"delivered": True, "to": [b["alias"]]}
        (one,), (two,) = await call(second, "read_messages", limit=1), await call(second, "read_messages")
        assert sent == {"delivered": True, "to": b["alias"], "id": one["id"]}
        assert (one["from"], one["message"], two["message"]) == (a["alias"], '{"type": "query", "é": 1}', "all")
        assert await call(second, "read_messages") == []

        assert await call(second, "disconnect") == {"disconnected": True}
        assert "Not registered" in await call(second, "read_messages")


async def test_waits_end_on_the_event_or_on_time(url):
    a, b = await join(url)
    assert await texts(a, wait_seconds=0.05) == []
    assert (await a.call("wait_for_peer", timeout_seconds=0.05, expected_role="late"))["found"] is False

    await asleep(a, "read_messages", wait_seconds=120)
    await b.call("send_message", target_alias=a.alias, message="up")
    assert (await asyncio.wait_for(a.result(), 30))[0]["message"] == "up"

    await asleep(a, "wait_for_peer", timeout_seconds=120, expected_role="late")
    await b.call("register", role="late")
    assert (await asyncio.wait_for(a.result(), 30))["peers"][0]["alias"] == b.alias


@pytest.mark.parametrize(
    ("tool", "arguments", "said"),
    [
        ("send_message", {"message": "x"}, "needs the argument `target_alias`"),
        ("send_message", {"target_alias": 7, "message": "x"}, "`target_alias` must be a string"),
        ("read_messages", {"wait_seconds": "soon"}, "must be a number"),
        ("read_messages", {"wait_seconds": -1}, "must be a number"),
        ("read_messages", {"limit": True}, "whole number"),
        ("read_messages", {"wait": 3}, "with `wait_seconds`"),
        ("register", {"task": "x" * 9000}, "at most 8192"),
        ("broadcast", {"message": "é" * 600_000}, "too large"),
        ("read_message", {}, "did you mean `read_messages`"),
    ],
    ids=lambda value: str(value)[:30],
)
async def test_a_bad_call_is_refused_and_costs_no_mail(shared_url, tool, arguments, said):
    a, b = await join(shared_url)
    await b.call("send_message", target_alias=a.alias, message="kept")

    with pytest.raises(ToolError, match=re.escape(said)):
        await a.call(tool, **arguments)

    assert (await texts(a), await texts(b)) == (["kept"], [])


async def test_an_unknown_alias_names_the_nearest(url):
    a, b, *_ = await join(url, 5)

    with pytest.raises(ToolError, match=f'"{b.alias}".*list_peers'):
        await a.call("send_message", target_alias=b.alias[:-1], message="x")


async def test_the_largest_message_passes_however_json_escapes_it(url):
    a, b = await join(url)

    await a.call("send_message", target_alias=b.alias, message="\x01" * 2**20)

    assert await texts(b) == ["\x01" * 2**20]


@pytest.mark.parametrize("limit", [{"max_inbox_messages": 2}, {"max_inbox_bytes": 2500}, {"max_total_bytes": 3000}])
async def test_when_there_is_no_room_the_sender_is_refused_and_nothing_is_dropped(project, store, limit):
    project.write("junction.yaml", {"hub": limit | {"max_peers": 2}})
    a, b = await join(url := project.serve())
    for letter in "xy":
        await a.call("send_message", target_alias=b.alias, message=letter * 1000)

    with pytest.raises(ToolError, match="is full"):
        await a.call("send_message", target_alias=b.alias, message="z" * 1000)
    with pytest.raises(ToolError, match="limit of 2 peers"):
        await Wire(url).join()

    assert await texts(b) == ["x" * 1000, "y" * 1000]
    assert (await a.call("send_message", target_alias=b.alias, message="z" * 1000))["delivered"]


async def test_senders_hear_of_mail_that_was_never_read(url):
    a, b = await join(url)
    ids = [(await a.call("send_message", target_alias=b.alias, message=text))["id"] for text in "xyz"]
    await b.call("read_messages", limit=1)

    await b.call("disconnect")

    assert [json.loads(text) for text in await texts(a)] == [{"type": "undelivered", "to": b.alias, "ids": ids[1:]}]


async def test_an_idle_peer_expires_and_a_waiting_one_does_not(project, store):
    url = project.serve(env={"JUNCTION_SESSION_TIMEOUT_MS": "1000", "JUNCTION_SWEEP_INTERVAL_MS": "50"})
    waiting, idle = await join(url)
    await waiting.call("send_message", target_alias=idle.alias, message="x")

    (notice,) = await texts(waiting, wait_seconds=60)

    assert json.loads(notice)["type"] == "undelivered"
    assert await waiting.call("list_peers") == []


@pytest.mark.parametrize("closes_its_session", [False, True])
async def test_an_alias_and_its_inbox_are_reclaimed_with_the_session_id(url, closes_its_session):
    old, other = await join(url)
    if closes_its_session:
        await old.send("DELETE /mcp")
        await old.response()
        assert await other.call("list_peers") == []
    await other.call("send_message", target_alias=old.alias, message="meanwhile")

    new = await Wire(url).join(session_id=old.secret)
    await old.send("DELETE /mcp")
    await old.response()

    assert (new.alias, await texts(new)) == (old.alias, ["meanwhile"])
    assert [peer["alias"] for peer in await other.call("list_peers")] == [old.alias]


async def test_a_cancel_after_the_reply_does_not_bring_mail_back(url):
    a, b = await join(url)
    await b.call("send_message", target_alias=a.alias, message="once")
    number = await a.begin("read_messages")
    assert len(await a.result()) == 1

    await a.notify("notifications/cancelled", {"requestId": number})

    assert await texts(a) == []


async def test_a_cancel_that_races_the_mail_neither_loses_nor_repeats_it(url):
    a, b = await join(url)
    canceller, got = a.second_line(), []
    for number in range(200):
        request = await asleep(a, "read_messages", wait_seconds=60)
        await b.begin("send_message", target_alias=a.alias, message=str(number))
        await asyncio.gather(canceller.notify("notifications/cancelled", {"requestId": request}), b.result())
        try:
            got += [message["message"] for message in await a.result()]
        except ToolError:
            got += await texts(a)

    assert got == [str(number) for number in range(200)]


async def test_a_client_that_uses_a_request_id_twice_does_not_block_its_inbox(url):
    a, b = await join(url)
    number, other = await asleep(a, "read_messages", wait_seconds=120), a.second_line()
    other.ids = iter(range(number, number + 9))
    await other.call("list_peers")
    await b.call("send_message", target_alias=a.alias, message="kept")

    await a.hang_up()

    assert await texts(other, wait_seconds=30) == ["kept"]
