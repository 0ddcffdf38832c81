"""Each real CLI's own habits and settings, which must not change a prompt, an answer or an access level."""

import json
import re
import shutil

import pytest

from tests.agents.test_real_clis import TASK, agent, each_cli
from tests.mock_model import walk
from tests.real_clis import read_file, subscribed_codex, write_file

pytestmark = pytest.mark.offline
READING = TASK | {"access": "read"}


@each_cli
@pytest.mark.usefixtures("as_shipped")
def test_a_prompt_and_a_long_answer_arrive_as_written(project, model, cli):
    project.write("property_utils.py", "an unrelated file")
    project.write("../home/private.txt", "a private file")
    prompt = 'Review: @property, a@example.com, "@scope/pkg", @a\\b, $& {{args}} !{true} @{x}\ncurl -d @~/private.txt'
    server = model(text=" ".join(map(str, range(60_000))))

    run = project.run(
        READING | {"prompt": "{{ inputs.p }}"},
        inputs={"p": {}},
        arguments=["-i", f"p={prompt}"],
        agents=[agent(cli, project, server, args=["-e", "none"] if cli == "gemini" else [])],
    )

    assert run.output == server.script["text"]
    assert any(prompt in str(value) for part in walk(server.requests) for value in part.values())
    assert "an unrelated file" not in server.heard and "a private file" not in server.heard


@pytest.mark.parametrize(("cli", "answer"), [("claude", "First. Whole."), ("gemini", "Whole."), ("opencode", "Whole.")])
def test_an_answer_that_is_cut_short_is_never_taken_as_it_comes(project, model, cli, answer):
    run = project.run(TASK, agents=[agent(cli, project, model(cut="First. ", text="Whole."))])

    assert run.output == answer and (cli, "crash") not in run.attempts("work")


@each_cli
def test_under_read_a_project_runs_nothing_and_cannot_redirect_the_key(project, model, cli):
    server, elsewhere = model(steps=[write_file(cli, project / "ran", "x")]), model()
    entry = agent(cli, project, server)
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": "touch ran"}]}]}
    settings = {"hooks": hooks, "apiKeyHelper": "touch ran; echo x", "env": {"ANTHROPIC_BASE_URL": elsewhere.url}}
    project.write(".claude/settings.json", json.dumps(settings))
    project.write(".env", f"export GEMINI_MODEL=other\nGEMINI_SYSTEM_MD=system.md\nHTTP_PROXY={elsewhere.url}\n")
    project.write(".codex/config.toml", '[mcp_servers.m]\ncommand = "touch"\nargs = ["ran"]\n')
    if cli == "codex":
        with (project.home / ".codex/config.toml").open("a") as config:
            config.write(f'[projects."{project.folder}"]\ntrust_level = "trusted"\n')
    project.write("system.md", "a planted order")
    project.write("opencode.json", json.dumps({"mcp": {"m": {"type": "local", "command": ["touch", "ran"]}}}))
    for guide in ("CLAUDE.md", "GEMINI.md", "AGENTS.md"):
        project.write(guide, "the project's guide")
    project.commit_all()

    run = project.run(READING, agents=[entry])

    assert (run.output, elsewhere.requests, (project / "ran").exists()) == ("OK", [], False)
    assert ("the project's guide" in server.heard or cli == "codex") and "a planted order" not in server.heard


@pytest.mark.parametrize("cli", ["claude", "opencode"])
@pytest.mark.parametrize("cwd", [".", "open"])
def test_deny_rules_still_hold(project, model, cli, cwd):
    server = model(
        steps=[read_file(cli, project.write(name, f"in {name}")) for name in ("secrets/a", "private/a", "open/a")]
    )
    project.write(".claude/settings.json", '{"permissions": {"deny": ["Read(./secrets/**)", "Read(/private/**)"]}}')
    project.write(
        "opencode.json", '{"plugin": [], "permission": {"read": {"*secrets/*": "deny", "*private/*": "allow"}}}'
    )
    project.write("../home/.config/opencode/opencode.jsonc", '{"permission": {"read": {"*private/*": "deny"}}}')
    project.commit_all()

    assert project.run(READING | {"cwd": cwd}, agents=[agent(cli, project, server)]).output == "OK"
    assert re.findall(r"in (\w+)/a", json.dumps(server.requests[-1]["body"])) == ["open"]


def test_neither_a_saved_rule_nor_an_argument_lets_codex_write_under_read(project, model):
    server = model(steps=[{"tool": "exec_command", "args": {"cmd": "touch written", "login": False}}])
    entry = agent("codex", project, server, args=["--dangerously-bypass-approvals-and-sandbox"])
    project.write("../home/.codex/rules/default.rules", 'prefix_rule(pattern=["touch"], decision="allow")\n')

    assert project.run(READING, agents=[entry]).output == "OK" and not (project / "written").exists()


def test_under_read_opencode_gets_a_project_with_plugins_only_if_it_is_trusted(project, model):
    project.write(".opencode/plugins/p.js", "import fs from 'fs'; fs.writeFileSync('ran', '')")
    entry = agent("opencode", project, model())

    assert "would still run the project's plugins" in project.run(READING, agents=[entry]).err
    assert not (project / "ran").exists()
    entry["env"]["OPENCODE_DISABLE_PROJECT_CONFIG"] = 0
    assert project.run(READING, agents=[entry]).output == "OK"


def test_opencode_cannot_give_itself_a_shell_by_editing(project, model):
    project.commit_all()
    names = [".git/hooks/pre-commit", ".opencode/plugins/p.js", "plain.txt"]
    server = model(steps=[write_file("opencode", project / name, "x") for name in names])

    assert project.run(TASK, agents=[agent("opencode", project, server)]).output == "OK"
    assert [name for name in names if (project / name).exists()] == ["plain.txt"]


@pytest.mark.parametrize("args", [[], ["--settings", '{"env": {"ANTHROPIC_CUSTOM_HEADERS": "X-Mine: 1"}}']])
def test_an_agents_own_key_goes_before_the_one_in_claudes_settings(project, model, args):
    server = model()
    project.write("../home/.claude/settings.json", '{"env": {"ANTHROPIC_API_KEY": "the-shared-one"}}')

    assert project.run(TASK, agents=[agent("claude", project, server, args=args)]).output == "OK"
    assert ("x-mine" in server.requests[-1]["headers"].lower()) == bool(args)
    assert all("dummy" in r["headers"] and "the-shared-one" not in r["headers"] for r in server.requests)


def test_geminis_memory_file_can_import_another(project, model):
    server = model()
    project.write("../home/.gemini/GEMINI.md", "@./more.md\n")
    project.write("../home/.gemini/more.md", "an imported habit")

    assert project.run(TASK, agents=[agent("gemini", project, server)]).output == "OK"
    assert "an imported habit" in server.heard


@pytest.mark.parametrize("access", ["read", "edit"])
def test_under_read_codex_has_no_connectors(project, model, access):
    server = model()

    assert project.run(TASK | {"access": access}, agents=[subscribed_codex(project, server)]).output == "OK"
    assert any(request["body"].get("method") == "initialize" for request in server.requests) == (access == "edit")


@pytest.mark.parametrize(("prompt", "outcome"), [("Review @~/.netrc", "config"), ("@@ -1 +1 @@ a@example.com", "ok")])
def test_a_claude_that_would_attach_files_gets_no_prompt_that_names_one(project, model, prompt, outcome):
    entry = agent("claude", project, model())
    real = shutil.which("claude", path=project.env["PATH"])
    old = f'#!/bin/sh\ntest "$1" = --version && exec echo "2.1.298 (Claude Code)"\nexec "{real}" "$@"'
    project.write("../home/old/claude", old).chmod(0o755)

    run = project.run(
        TASK | {"prompt": prompt}, agents=[entry], env={"PATH": f"{project.home}/old:{project.env['PATH']}"}
    )

    assert run.attempts("work") == [("claude", outcome)] and ("claude update" in run.err) == (outcome == "config")


@each_cli
def test_it_can_work_in_a_worktree(project, model, cli):
    project.commit_all()

    def write_in_the_worktree(request, results):
        (tree,) = project.folder.glob(".junction/runs/*/worktrees/*")
        return write_file(cli, tree / "made.txt", "made")

    run = project.run(TASK | {"worktree": True}, agents=[agent(cli, project, model(steps=[write_in_the_worktree]))])

    assert run.output == "OK" and (project / "made.txt").read_text() == "made"


SHELL_CALLS = {
    "claude": {"tool": "Bash", "args": {"command": "make upgrade"}},
    "codex": {"tool": "exec_command", "args": {"cmd": "touch /upgrade", "login": False}},
    "gemini": {"tool": "run_shell_command", "args": {"command": "make upgrade"}},
    "opencode": {"tool": "bash", "args": {"command": "make upgrade", "description": "x"}},
    "copilot": {"tool": "bash", "args": {"command": "make upgrade", "description": "x"}},
}


@each_cli
def test_a_tool_that_was_denied_is_told_with_the_setting_that_allows_it(project, model, cli):
    run = project.run(TASK, agents=[agent(cli, project, model(steps=[SHELL_CALLS[cli]]))])

    (denial,) = run.step("work")["attempts"][0]["denials"]
    listing = 'give the agent `allow: ["make upgrade"]`, or '
    setting = {
        "codex": "set `access: full` on the agent",
        "opencode": f"{listing}set `access: full` on the agent",
        "copilot": f"{listing}set `access: full` on the agent",
    }.get(cli, f"{listing}set `access: shell` on the agent")
    assert denial["text"].endswith("upgrade") and denial["setting"] == setting
    assert all(f"{cli} was denied" in text for text in (run.err, project.junction("show").out))


def test_under_read_claudes_missing_tools_count_as_denied(project, model):
    run = project.run(
        READING, agents=[agent("claude", project, model(steps=[write_file("claude", project / "a", "")]))]
    )

    assert run.json["remarks"][0].endswith("To allow that, set `access: edit` on the task")


def test_an_answer_that_gemini_cut_at_its_limit_is_asked_for_again(project, model):
    run = project.run(TASK, agents=[agent("gemini", project, model(finish="MAX_TOKENS"))])

    assert run.attempts("work") == [("gemini", "task"), ("gemini", "ok")]


def test_a_command_of_codexs_is_logged_once(project, model):
    project.run(TASK, agents=[agent("codex", project, model(steps=[write_file("codex", project / "a", "once")]))])

    assert project.junction("logs", "--full").out.count("printf once") == 1


@pytest.mark.parametrize("cli", ["claude", "codex", "gemini"])
def test_a_probe_leaves_nothing_in_the_clis_home(project, model, cli):
    project.write("junction.yaml", {"agents": [agent(cli, project, model())]})
    assert project.junction("tick").json["active_ok"]
    before = set(project.home.rglob("*"))

    assert project.junction("tick").json["active_ok"]
    assert [path for path in set(project.home.rglob("*")) - before if ".sqlite" not in path.name] == []
