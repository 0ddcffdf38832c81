"""`junction setup`."""

import subprocess
import tomllib

import pytest

from junction.jsonc import JsonText
from tests import real_clis

URL = "http://127.0.0.1:4200/mcp"
JSON = '{\r\n\t// Mine.\r\n\t"a": 1, /* "junction": 1 */\r\n\t"TABLE": {\r\n\t\t"other": {"url": "x"},\r\n\t}\r\n}\r\n'
TOML = '# Mine.\nmodel = "x"  # The best.\n\n[mcp_servers.other]\ncommand = "y"\n'
FILES = [
    ("claude", [], ".mcp.json", JSON.replace("TABLE", "mcpServers")),
    ("claude", ["--user"], "../home/.claude.json", '{"projects": {}}'),
    ("codex", [], "../home/.codex/config.toml", TOML),
    ("gemini", [], ".gemini/settings.json", "\ufeff" + JSON.replace("TABLE", "mcpServers")),
    ("gemini", ["--user"], "../home/.gemini/settings.json", JSON),
    ("opencode", [], "opencode.jsonc", JSON.replace("TABLE", "mcp")),
    ("opencode", ["--user"], "../home/.config/opencode/opencode.json", JSON),
]


@pytest.mark.parametrize(("cli", "options", "name", "content"), FILES, ids=[name for _, _, name, _ in FILES])
def test_setup_adds_once_and_removes_without_a_trace(project, cli, options, name, content):
    path = project.write(name, "")
    path.write_bytes(content.encode())
    path.chmod(0o600)

    project.junction("setup", cli, *options)
    added = path.read_bytes()
    assert "already connected" in project.junction("setup", cli, *options).out

    text = added.decode("utf-8-sig")
    data = tomllib.loads(text) if cli == "codex" else JsonText(text).value
    assert data[{"codex": "mcp_servers", "opencode": "mcp"}.get(cli, "mcpServers")]["junction"]["url"] == URL
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (added, 0o600)
    assert len(list(project.home.parent.rglob("SKILL.md"))) == 2 * (cli == "claude")
    project.junction("setup", cli, *options, "--remove")
    assert (path.read_bytes(), list(project.home.parent.rglob("SKILL.md"))) == (content.encode(), [])


def test_setup_leaves_a_file_that_it_cannot_read_and_a_skill_that_was_edited(project):
    project.junction("setup", "claude")
    project.write(".claude/skills/use-junction/SKILL.md", "mine")
    project.junction("setup", "claude", "--remove")
    assert [path.name for path in project.folder.rglob("*.*") if path.is_file()] == ["SKILL.md"]
    project.write(".mcp.json", '{"broken": ')

    assert (project.junction("setup", "claude").code, (project / ".mcp.json").read_text()) == (2, '{"broken": ')


@pytest.mark.offline
@pytest.mark.parametrize("cli", real_clis.ALL)
def test_a_cli_that_was_set_up_reaches_the_hub(project, model, cli):
    project.serve()
    tool = "mcp__junction__register" if cli == "claude" else "register"
    entry = getattr(real_clis, cli)(project, server := model(steps=[{"tool": tool}]))
    command = {
        "claude": "claude -p hi --allowedTools mcp__junction",
        "codex": "codex exec -c mcp_servers.junction.required=true --dangerously-bypass-approvals-and-sandbox hi",
        "gemini": "gemini -p hi --yolo",
        "opencode": "opencode run hi --title x",
        "copilot": "copilot -p hi --allow-tool=junction",
    }[cli].split()
    assert project.junction("setup", cli).code == 0

    env = project.env | entry["env"] | {"GEMINI_CLI_TRUST_WORKSPACE": "true"}
    subprocess.run(
        [*command, "--model", entry["model"]], cwd=project.folder, env=env, stdin=subprocess.DEVNULL, timeout=60
    )

    assert "jct_" in server.heard
