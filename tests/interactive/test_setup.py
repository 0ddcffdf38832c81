"""`junction setup`."""

import json
import subprocess
import tomllib

import pytest

from junction.errors import UsageError
from junction.interactive.setup import connect
from junction.jsonc import JsonText
from tests import real_clis
from tests.project import ROOT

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
    assert len(list(project.home.parent.rglob("SKILL.md"))) == 2
    project.junction("setup", cli, *options, "--remove")
    assert (path.read_bytes(), list(project.home.parent.rglob("SKILL.md"))) == (content.encode(), [])


def test_setup_leaves_a_file_that_it_cannot_read_and_a_skill_that_was_edited(project):
    project.junction("setup", "claude")
    project.write(".claude/skills/use-junction/SKILL.md", "mine")
    project.junction("setup", "claude", "--remove")
    assert [path.name for path in project.folder.rglob("*.*") if path.is_file()] == ["SKILL.md"]
    project.write(".mcp.json", '{"broken": ')

    assert (project.junction("setup", "claude").code, (project / ".mcp.json").read_text()) == (2, '{"broken": ')


OWN_HOOK = '{"hooks": [{"type": "command", "command": "mine"}]}'
SETTINGS = [
    "",
    "{}",
    '{ "hooks": { } }\n\n',
    '{"hooks":{"Stop":[],"PreCompact":[]}}',
    f'\ufeff{{\r\n\t"hooks": {{\r\n\t\t"Stop": [ {OWN_HOOK} ] // Mine.\r\n\t}}\r\n}}',
]
CONFIGS = ["", 'model = "x"', "# Mine.\r\n[hooks.state]\r\n\r\n\r\n", "[mcp_servers]\n[hooks]\nStop = []\n[a]\nb = 1\n"]


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setattr("os.environ", {"HOME": str(tmp_path / "home"), "XDG_STATE_HOME": str(tmp_path / "state")})
    (tmp_path / "home").mkdir()
    return tmp_path / "home"


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def all_in(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def set_up(cli, url=URL):
    return list(connect(cli, None, url))


@pytest.mark.parametrize(
    ("cli", "name", "content"),
    [
        *[("claude", ".claude/settings.json", content) for content in SETTINGS],
        *[("codex", ".codex/hooks.json", content) for content in SETTINGS],
        *[("codex", ".codex/config.toml", content) for content in CONFIGS],
        ("claude", ".claude.json", '{"mcpServers": {}}'),
        *[(cli, "other", "") for cli in real_clis.ALL],
    ],
)
def test_removing_restores_every_byte_and_folder(home, cli, name, content):
    put(home / name, content)
    (home / ".gemini").mkdir()
    before = all_in(home)

    set_up(cli, "http://127.0.0.1:1/mcp")
    set_up(cli)
    added = all_in(home)

    assert len(set_up(cli)) == 1 and all_in(home) == added
    assert not any(b"127.0.0.1:1/" in (text or b"") for text in added.values())
    set_up(cli, None)
    assert all_in(home) == before


def test_codex_trusts_junctions_hooks_and_of_the_users_those_that_it_trusted(home):
    hooks = put(home / ".codex/hooks.json", f'{{"hooks": {{"Stop": [{OWN_HOOK}]}}}}')
    config = home / ".codex/config.toml"
    set_up("codex")
    trusted = tomllib.loads(config.read_text())["hooks"]["state"]
    assert f"{hooks}:stop:1:0" in trusted and f"{hooks}:stop:0:0" not in trusted
    put(hooks, JsonText(hooks.read_text()).with_last_item(("hooks", "Stop"), json.loads(OWN_HOOK)).text)
    put(config, f'{config.read_text()}[hooks.state."{hooks}:stop:2:0"]\ntrusted_hash = "later"\n')

    set_up("codex", None)

    assert json.loads(hooks.read_text()) == {"hooks": {"Stop": [json.loads(OWN_HOOK)] * 2}}
    assert tomllib.loads(config.read_text()) == {"hooks": {"state": {f"{hooks}:stop:1:0": {"trusted_hash": "later"}}}}


def test_no_hook_approves_what_codex_was_told_to_ask_about(home):
    put(home / ".codex/config.toml", '[mcp_servers.junction]\nurl = "x"\ndefault_tools_approval_mode = "prompt"\n')

    set_up("codex")

    assert {"Stop", "PermissionRequest"} & json.loads((home / ".codex/hooks.json").read_text())["hooks"].keys() == {
        "Stop"
    }


@pytest.mark.parametrize("content", ["[", '{"hooks": []}', '{"hooks": {"Stop": {}}}', '{"hooks": {"Stop": [1]}}'])
def test_hooks_that_cannot_be_understood_leave_all_files_alone(home, content):
    put(home / ".claude/settings.json", content)
    before = all_in(home)

    with pytest.raises(UsageError, match=r"settings\.json is left as it is"):
        set_up("claude")

    assert all_in(home) == before


@pytest.mark.parametrize("steps", [[None], [URL, None]])
def test_what_the_setup_of_0_2_0_has_left_is_updated_and_removed(home, steps):
    put(home / ".claude.json", json.dumps({"mcpServers": {"junction": {"type": "http", "url": URL}}}, indent=2))
    skill = put(
        home / ".claude/skills/use-junction/SKILL.md", (ROOT / "tests/stored/use-junction-0.2.0.md").read_text()
    )

    for url in steps:
        set_up("claude", url)
        assert not url or "wakes you" in skill.read_text()

    assert all_in(home) == {}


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
