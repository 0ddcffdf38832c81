"""Gemini CLI rejects a result whose text is a JSON list, unless `structuredContent` comes with it."""

import json
import re
import sys

import pytest
from mcp import Client, StdioServerParameters
from mcp_types import Implementation

from tests import real_clis
from tests.hub.wire import Wire


@pytest.mark.offline
@pytest.mark.parametrize("hub", ["private", "lasting"])
def test_the_model_sees_its_mail_and_its_peers(project, model, hub):
    def write_to_itself(request, results):
        alias = re.search(r'"alias\\":\\"([a-z-]+)', json.dumps(results[0]))[1]
        return {"tool": "send_message", "args": {"target_alias": alias, "message": "the lexer is done"}}

    seen = []

    def read_again(request, results):
        seen.extend(json.dumps(result["functionResponse"]["response"]) for result in results)
        return {"tool": "read_messages"}

    steps = [{"tool": "register"}, write_to_itself, {"tool": "read_messages"}, {"tool": "list_peers"}, read_again]
    server = model(steps=steps)
    settings = {"url": project.serve()} if hub == "lasting" else {}

    run = project.run(
        {"id": "work", "prompt": "Use register."}, agents=[real_clis.gemini(project, server)], hub=settings
    )

    mail, peers = seen[2:]
    assert run.output == "OK"
    assert mail.count("the lexer is done") == 1
    assert "connectedAt" in peers
    assert "expected record" not in server.heard


@pytest.mark.parametrize("way", ["http", "bridge"])
@pytest.mark.parametrize("name", ["gemini-cli-mcp-client", "claude-code", "codex-mcp-client", "opencode"])
async def test_only_gemini_gets_structured_content_and_only_with_a_list(project, way, name):
    url = project.serve()
    await Wire(url).join()
    server = f"{url}/mcp"
    if way == "bridge":
        server = StdioServerParameters(command=sys.executable, args=["-m", "junction", "bridge", url], env=project.env)

    async with Client(server, mode="legacy", client_info=Implementation(name=name, version="1")) as client:
        refused = await client.call_tool("list_peers")
        registered = await client.call_tool("register")
        listed = await client.call_tool("list_peers")
        read = await client.call_tool("read_messages")

    (peer,) = json.loads(listed.content[0].text)
    assert read.content[0].text == "[]"
    assert (refused.structured_content, registered.structured_content) == (None, None)
    if name == "gemini-cli-mcp-client":
        assert (listed.structured_content, read.structured_content) == ({"result": [peer]}, {"result": []})
    else:
        assert (listed.structured_content, read.structured_content) == (None, None)
