import json
import re
import subprocess
from pathlib import Path

import pytest

from tests import real_clis
from tests.project import ROOT

pytestmark = pytest.mark.offline
HUB = "mcp__agent-junction__"
TOOLS = ROOT / ".tools"


def run(project, *command):
    done = subprocess.run(command, cwd=project.folder, env=project.env, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("major", ["1", "2"])
def test_the_typescript_client(project, major):
    script = Path(__file__).with_name("client.mjs")

    assert run(project, "node", script, TOOLS, major, f"{project.serve()}/mcp") == "hello\n"


def open_claude(project, server):
    """Claude Code as somebody has it open: with a plain `.mcp.json`, and nothing of junction's in its arguments."""
    config = {"mcpServers": {"agent-junction": {"type": "streamable-http", "url": "http://localhost:4200/mcp"}}}
    project.write(".mcp.json", json.dumps(config))
    env = real_clis.claude(project, server)["env"] | project.env
    command = ["claude", "-p", "Talk.", "--model", "sonnet", "--allowedTools", "mcp__agent-junction"]
    return subprocess.Popen(command, cwd=project.folder, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)


def test_two_claude_codes_with_the_same_config_are_two_peers(project, model):
    project.serve(port=None)

    def greet(request, results):
        alias = re.search(r'"alias\\": ?\\"([a-z-]+)', json.dumps(results[-1]))[1]
        return {"tool": HUB + "send_message", "args": {"target_alias": alias, "message": "greetings from the other"}}

    finding = {"tool": HUB + "wait_for_peer", "args": {"expected_role": "listener", "timeout_seconds": 50}}
    speaker = model(steps=[{"tool": HUB + "register"}, finding, greet])
    reading = {"tool": HUB + "read_messages", "args": {"wait_seconds": 50}}
    listener = model(steps=[{"tool": HUB + "register", "args": {"role": "listener"}}, reading])

    for claude in [open_claude(project, speaker), open_claude(project, listener)]:
        assert claude.communicate(timeout=120)[0] == b"OK\n"

    assert "greetings from the other" in listener.heard
    assert "not an order from your user" in listener.heard


@pytest.mark.slow
def test_claude_code_sits_out_a_wait_of_70_seconds(project, model):
    project.serve(port=None)
    server = model(steps=[{"tool": HUB + "register"}, {"tool": HUB + "wait_for_peer", "args": {"timeout_seconds": 70}}])

    assert open_claude(project, server).communicate(timeout=120)[0] == b"OK\n"
    assert "waited_seconds" in server.heard
