"""The real agent CLIs as a config's agents, pointed at a stand-in for their model API. For `offline` tests only."""

import base64
import json
import os
import re
import socket
from datetime import UTC, datetime

from tests.project import ROOT

ALL = ["claude", "codex", "gemini", "opencode"]


def enable(project):
    assert [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "wl"))] == []
    project.env["PATH"] = os.pathsep.join([str(ROOT / ".tools/node_modules/.bin"), project.env["PATH"]])


def claude(project, server, name="claude", **keys):
    enable(project)
    env = {
        "ANTHROPIC_BASE_URL": server.url,
        "ANTHROPIC_API_KEY": "dummy",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_AUTOUPDATER": "1",
        "IS_SANDBOX": "1",  # It refuses full access to root otherwise.
    }
    return {"name": name, "cli": "claude", "model": "sonnet", "env": env, **keys}


def codex(project, server, name="codex", **keys):
    enable(project)
    (project.home / ".codex").mkdir(exist_ok=True)
    (project.home / ".codex/config.toml").write_text(
        'model_provider = "mock"\n[model_providers.mock]\nname = "mock"\n'
        f'base_url = "{server.url}/v1"\nenv_key = "OPENAI_API_KEY"\nwire_api = "responses"\n'
        "[analytics]\nenabled = false\n"  # Offline, sending them holds up its exit for 5 s.
    )
    # A model that Codex does not know gets the hub's tools as plain tools, which a script can call.
    return {"name": name, "cli": "codex", "model": "mock-model", "env": {"OPENAI_API_KEY": "dummy"}, **keys}


def subscribed_codex(project, server):
    """With a made-up ChatGPT sign-in."""
    entry = codex(project, server) | {"env": {}}
    config = project.home / ".codex/config.toml"
    provider = config.read_text().replace('env_key = "OPENAI_API_KEY"', "requires_openai_auth = true")
    config.write_text(f'chatgpt_base_url = "{server.url}/backend-api"\n{provider}')
    claims = {"email": "user@example.com", "https://api.openai.com/auth": {"chatgpt_plan_type": "plus"}}
    identity = "e30." + base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip("=") + ".x"
    tokens = {"id_token": identity, "access_token": "made-up", "refresh_token": "made-up", "account_id": "a"}
    project.write(
        "../home/.codex/auth.json", json.dumps({"tokens": tokens, "last_refresh": datetime.now(UTC).isoformat()})
    )
    return entry


def gemini(project, server, name="gemini", **keys):
    enable(project)
    settings = {"security": {"auth": {"selectedType": "gemini-api-key"}}, "privacy": {"usageStatisticsEnabled": False}}
    project.write("../home/.gemini/settings.json", "// The sign-in.\n" + json.dumps(settings))
    env = {"GOOGLE_GEMINI_BASE_URL": server.url, "GEMINI_API_KEY": "dummy"}
    return {"name": name, "cli": "gemini", "model": "gemini-2.5-flash", "env": env, **keys}


def opencode(project, server, name="opencode", **keys):
    enable(project)
    config = {"provider": {"anthropic": {"options": {"baseURL": f"{server.url}/v1"}}}, "permission": {"bash": "allow"}}
    project.write("../home/.config/opencode/opencode.json", json.dumps(config))
    switches = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS")
    env = {
        "ANTHROPIC_API_KEY": "dummy",
        "npm_config_offline": "true",
        **{f"OPENCODE_DISABLE_{s}": "1" for s in switches},
    }
    return {"name": name, "cli": "opencode", "model": "anthropic/claude-sonnet-4-5", "env": env, **keys}


def write_file(cli, path, text):
    """The tool call with which a model would write a file."""
    if cli == "codex":
        return {"tool": "exec_command", "args": {"cmd": f"printf {text} > '{path}'", "login": False}}
    tool = {"claude": "Write", "gemini": "write_file", "opencode": "write"}[cli]
    return {"tool": tool, "args": {"filePath" if cli == "opencode" else "file_path": str(path), "content": text}}


def read_file(cli, path):
    tool, key = {"claude": ("Read", "file_path"), "opencode": ("read", "filePath")}[cli]
    return {"tool": tool, "args": {key: str(path)}}


def send_note(text):
    """A model's progress note, to the alias that its briefing names."""

    def step(request, results):
        runner = re.search(r"target_alias ([a-z]+-[a-z]+)", request)[1]
        return {"tool": "send_message", "args": {"target_alias": runner, "message": text}}

    return step
