import asyncio
import json
from contextlib import asynccontextmanager

import pytest

from junction.config.settings import HubSettings
from junction.hub.server import serving
from junction.hub.server.app import HubApp
from tests import real_clis
from tests.hub.wire import _META, HANDSHAKE, MODERN, Wire


def hello(revision=HANDSHAKE, client="wire"):
    return {"protocolVersion": revision, "capabilities": {}, "clientInfo": {"name": client, "version": "1"}}


@pytest.fixture
def loads(monkeypatch):
    """Gains an item whenever a request is left to the SDK."""
    seen, load_mcp = [], HubApp.load_mcp
    monkeypatch.setattr(HubApp, "load_mcp", lambda app: seen.append(app) or load_mcp(app))
    return seen


@asynccontextmanager
async def seated(revision=HANDSHAKE):
    async with serving.open_hub(HubSettings()) as (url, seats):
        wire = Wire(url, revision)
        wire.alias = await seats.open(context={}, runner=await seats.open(context={}, runner=None))
        wire.token = (await seats.assign(alias=wire.alias, assignment="x"))["token"]
        yield wire, seats


async def reply_to(wire, method, params, query="", header=None):
    body = json.dumps({"jsonrpc": "2.0", "id": "é", "method": method, "params": params}).encode()
    await wire.send(f"POST /mcp{query}", body, f"Mcp-Method: {header or method}\r\n")
    status, reply = await wire.response()
    return status, json.loads(reply)


async def greetings(wire, query):
    wire.session = None
    if wire.revision == MODERN:
        return [await reply_to(wire, method, {"_meta": _META}, query) for method in ("server/discover", "tools/list")]
    replies = [await reply_to(wire, "initialize", hello(wire.revision), query)]
    await wire.post("notifications/initialized", {})
    replies += [await wire.response(), await reply_to(wire, "tools/list", {}, query)]
    await wire.send("DELETE /mcp")
    return [*replies, await wire.response()]


@pytest.mark.parametrize("query", ["", "?tools=list_peers"])
@pytest.mark.parametrize("revision", ["2025-03-26", "2025-06-18", HANDSHAKE, MODERN])
async def test_a_greeting_needs_no_sdk_and_is_answered_as_the_sdk_would(loads, revision, query):
    async with seated(revision) as (wire, seats):
        without_the_sdk = await greetings(wire, query)
        assert not loads and await seats.has_called(alias=wire.alias)
        await reply_to(wire, "tools/list", "nonsense")
        loads.clear()

        assert await greetings(wire, query) == without_the_sdk
        assert len(loads) == len(without_the_sdk)


@pytest.mark.parametrize(
    ("revision", "method", "params", "header"),
    [
        (HANDSHAKE, "initialize", {}, None),
        (HANDSHAKE, "initialize", hello("1999-01-01"), None),
        (HANDSHAKE, "initialize", hello(client="x" * 20_000), None),
        (HANDSHAKE, "tools/list", {}, None),
        ("2099-01-01", "server/discover", {"_meta": _META}, None),
        (MODERN, "tools/list", {}, None),
        (MODERN, "tools/list", {"_meta": _META, "cursor": "1"}, None),
        (MODERN, "tools/list", {"_meta": _META}, "server/discover"),
        (MODERN, "resources/list", {"_meta": _META}, None),
    ],
)
async def test_any_other_request_reaches_the_sdk_whole(loads, revision, method, params, header):
    async with seated(revision) as (wire, _):
        first = await reply_to(wire, method, params, header=header)
        wire.session = None

        assert loads and await reply_to(wire, method, params, header=header) == first


async def test_a_session_goes_on_in_the_sdk_under_its_id_and_its_clients_name():
    async with seated() as (wire, _):
        await reply_to(wire, "initialize", hello(client="gemini-cli-mcp-client"))
        await wire.notify("notifications/initialized", {})
        session, waiter = wire.session, wire.second_line()

        waiting = await waiter.begin("read_messages", wait_seconds=120)
        _, listed = await reply_to(wire, "tools/call", {"name": "known_hosts"})
        await wire.notify("notifications/cancelled", {"requestId": waiting})

        assert listed["result"]["structuredContent"] == {"result": []}
        assert b'"error"' in (await asyncio.wait_for(waiter.response(), 30))[1]
        await wire.send("DELETE /mcp")
        assert (await wire.response())[0] == 200
        assert (wire.session, (await reply_to(wire, "tools/list", {}))[0]) == (session, 404)


@pytest.mark.offline
@pytest.mark.parametrize("cli", ["claude", "codex"])
def test_a_cli_that_calls_no_tool_is_listed_them_without_the_sdk(project, model, cli):
    server = model()
    project.write("junction.yaml", {"agents": [getattr(real_clis, cli)(project, server)]})

    asked = project.junction("ask", "Say OK.", env={"PYTHONPROFILEIMPORTTIME": "1"})

    assert (asked.out, "read_messages" in server.heard) == ("OK\n", True)
    assert "junction.hub.server.greeting" in asked.err and "mcp_types" not in asked.err
