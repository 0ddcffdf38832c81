"""The real agent CLIs as a config's agents, pointed at a stand-in for their model API. For `offline` tests only."""

import base64
import json
import os
import re
import socket
from datetime import UTC, datetime

from tests.project import ROOT

ALL = ["claude", "codex", "gemini", "opencode", "copilot"]
# These spare a third to a half of the processor time of each start.
SHORTCUTS = {
    "GEMINI_CLI_NO_RELAUNCH": "1",  # It would load itself twice, to get a larger heap.
    "OPENCODE_MODELS_PATH": str(ROOT / "tests/offline/opencode_models.json"),  # It would go through every model.
    "BUN_JSC_useDFGJIT": "0",  # Optimising costs more than it saves in so short a run.
}


def enable(project):
    assert [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "wl"))] == []
    project.env["PATH"] = os.pathsep.join([str(ROOT / ".tools/node_modules/.bin"), project.env["PATH"]])
    if not project.clis_as_shipped:
        project.env |= SHORTCUTS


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


def copilot(project, server, name="copilot", **keys):
    enable(project)
    env = {
        "COPILOT_OFFLINE": "true",
        "COPILOT_PROVIDER_TYPE": "anthropic",
        "COPILOT_PROVIDER_BASE_URL": server.url,
        "COPILOT_PROVIDER_API_KEY": "dummy",
        "COPILOT_MODEL": "claude-sonnet-4.5",
        "XDG_CACHE_HOME": str(ROOT / ".tools/cache"),  # Or it unpacks over 200 MB into each test's home.
    }
    return {"name": name, "cli": "copilot", "model": "claude-sonnet-4.5", "env": env, **keys}


def over_acp(agent):
    """The same CLI as an `acp` agent."""
    cli = agent.pop("cli")
    if cli == "copilot":  # With a provider of one's own, it offers no choice.
        del agent["model"]
    return agent | {"acp": [cli, "acp" if cli == "opencode" else "--acp"]}


def write_file(cli, path, text):
    """The tool call with which a model would write a file."""
    if cli == "codex":
        return {"tool": "exec_command", "args": {"cmd": f"printf {text} > '{path}'", "login": False}}
    if cli == "copilot":
        return {"tool": "create", "args": {"path": str(path), "file_text": text}}
    tool = {"claude": "Write", "gemini": "write_file", "opencode": "write"}[cli]
    return {"tool": tool, "args": {"filePath" if cli == "opencode" else "file_path": str(path), "content": text}}


def read_file(cli, path):
    if cli == "codex":
        return run_command(cli, f"cat '{path}'")
    if cli == "copilot":
        return {"tool": "view", "args": {"path": str(path)}}
    tool = {"claude": "Read", "gemini": "read_file", "opencode": "read"}[cli]
    return {"tool": tool, "args": {"filePath" if cli == "opencode" else "file_path": str(path)}}


def edit_file(cli, path, old, new):
    if cli == "codex":
        patch = f"*** Begin Patch\n*** Update File: {path}\n@@\n-{old}\n+{new}\n*** End Patch"
        return run_command(cli, f"apply_patch <<'END'\n{patch}\nEND")
    if cli == "opencode":
        return {"tool": "edit", "args": {"filePath": str(path), "oldString": old, "newString": new}}
    if cli == "copilot":
        return {"tool": "edit", "args": {"path": str(path), "old_str": old, "new_str": new}}
    arguments = {"file_path": str(path), "old_string": old, "new_string": new}
    if cli == "gemini":
        return {"tool": "replace", "args": arguments | {"instruction": "Replace it."}}
    return {"tool": "Edit", "args": arguments}


def run_command(cli, command):
    if cli == "codex":
        return {"tool": "exec_command", "args": {"cmd": command, "login": False}}
    tool = {"claude": "Bash", "gemini": "run_shell_command", "opencode": "bash", "copilot": "bash"}[cli]
    return {"tool": tool, "args": {"command": command, "description": "Run it"}}


def make_plan(cli, done, to_do):
    """The calls with which a model would write down a plan of two items. The agent needs `with_a_plan_tool`."""
    items = [(done, "completed"), (to_do, "pending")]
    if cli == "copilot":  # It keeps its plan in a database.
        return []
    if cli == "claude":
        created = [{"tool": "TaskCreate", "args": {"subject": text, "description": text}} for text, _ in items]
        return [*created, {"tool": "TaskUpdate", "args": {"taskId": "1", "status": "completed"}}]
    if cli == "codex":
        return [{"tool": "update_plan", "args": {"plan": [{"step": text, "status": is_} for text, is_ in items]}}]
    if cli == "gemini":
        todos = [{"description": text, "status": status} for text, status in items]
        return [{"tool": "write_todos", "args": {"todos": todos}}]
    todos = [{"content": text, "status": status, "priority": "high"} for text, status in items]
    return [{"tool": "todowrite", "args": {"todos": todos}}]


def with_a_plan_tool(agent):
    if agent["cli"] == "claude":
        agent["env"]["CLAUDE_CODE_ENABLE_TODO_TOOLS"] = "1"
    if agent["cli"] == "codex":
        agent["args"] = [*agent.get("args", []), "-ctools.update_plan.enabled=true"]
    return agent


def read_the_transcript(cli):
    """A model's look at the file that its handover names."""

    def step(request, results):
        path = re.search(r"is in this file:\\n(.*?transcript\.txt)", request)[1]
        return read_file(cli, json.loads(f'"{path}"'))

    return step


def send_note(text):
    """A model's progress note, to the runner's alias in its briefing."""

    def step(request, results):
        runner = re.search(r"target_alias ([a-z]+-[a-z]+)", request)[1]
        return {"tool": "send_message", "args": {"target_alias": runner, "message": text}}

    return step
