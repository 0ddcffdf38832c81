import asyncio
import json
from contextlib import asynccontextmanager

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from junction.config.invite import Invite
from junction.config.settings import HubSettings
from junction.hub import TOOL_NAMES, address_listing, tools
from junction.hub.remote import seats as remote
from junction.hub.server import listing, serving
from tests.hub.wire import HANDSHAKE, MODERN

FEW = ["list_peers", "send_message", "read_messages"]
TOKEN = "a-made-up-hub-token-for-the-listing-tests"


def test_the_light_list_of_names_is_that_of_the_tools():
    assert tuple(tools.TOOLS) == TOOL_NAMES


def test_an_address_keeps_the_query_that_it_has():
    assert address_listing("http://h/mcp", iter(["a", "b"])) == "http://h/mcp?tools=a,b"
    assert address_listing("http://h/mcp?x=1", []) == "http://h/mcp?x=1&tools="


@pytest.mark.parametrize(
    ("query", "names"),
    [
        (b"", TOOL_NAMES),
        (b"mytools=register", TOOL_NAMES),
        (b"tools=", ()),
        (b"tools=\xff%ff,,nonsense", ()),
        (b"tools=broadcast%2Cregister,register", ("register", "broadcast")),
        (b"tools=register&x=1&tools=broadcast", ("register", "broadcast")),
    ],
)
def test_odd_queries(query, names):
    assert tuple(tool["name"] for tool in listing.listed_tools(query)) == names
    assert (listing.instructions(query) is not None) == (names == TOOL_NAMES)


def open_hub(kind, project, monkeypatch):
    if kind == "private":
        return serving.open_hub(HubSettings())
    project.env["JUNCTION_HUB_TOKEN"] = TOKEN
    monkeypatch.setenv("JUNCTION_HUB_TOKEN", TOKEN)
    url = project.serve()
    if kind == "tunnel":
        port = int(url.rpartition(":")[2])
        url = str(Invite("127.0.0.1", port, TOKEN, None))
    return remote.open_hub(HubSettings(url=url))


@asynccontextmanager
async def seated(url, token, mode):
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, trust_env=False) as http,
        Client(streamable_http_client(url, http_client=http), mode=mode) as client,
    ):
        yield client


async def told(url, token, mode):
    """The protocol's revision, the instructions, and each listed tool's schema."""
    async with seated(url, token, mode) as client:
        listed = await client.list_tools()
        return client.protocol_version, client.instructions, {tool.name: tool.input_schema for tool in listed.tools}


@pytest.mark.parametrize("kind", ["private", "lasting", "tunnel"])
@pytest.mark.parametrize(("mode", "revision"), [("auto", MODERN), ("legacy", HANDSHAKE)])
async def test_a_seat_is_told_only_what_it_asks_for_and_may_call_the_rest(project, monkeypatch, kind, mode, revision):
    async with open_hub(kind, project, monkeypatch) as (url, seats):
        runner = await seats.open(context={}, runner=None)
        alias = await seats.open(context={}, runner=runner)
        token = (await seats.assign(alias=alias, assignment="Work."))["token"]
        short_url = address_listing(url, [*FEW, "nonsense"])

        short, full = await asyncio.gather(told(short_url, token, mode), told(url, token, mode))
        async with seated(short_url, token, mode) as client:
            registered = await client.call_tool("register", {})

    schemas = {name: tool.input_schema for name, tool in tools.TOOLS.items()}
    assert full == (revision, tools.INSTRUCTIONS, schemas)
    assert short[:2] == (revision, None)
    assert {name: list(schema["properties"]) for name, schema in short[2].items()} == {
        "list_peers": ["role"],
        "send_message": ["target_alias", "message"],
        "read_messages": ["wait_seconds", "limit"],
    }
    assert short[2]["send_message"]["required"] == ["target_alias", "message"]
    assert json.loads(registered.content[0].text)["alias"] == alias


async def test_a_client_without_a_token_can_ask_for_less_too(project):
    async with Client(address_listing(f"{project.serve()}/mcp", ["register"])) as client:
        listed = await client.list_tools()

        assert client.instructions is None
        assert [tool.name for tool in listed.tools] == ["register"]
