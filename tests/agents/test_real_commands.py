"""Which commands each real CLI may run: a task's `verify`, an agent's `allow`, and any under `access: shell`."""

import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from tests import real_clis
from tests.project import need
from tests.real_clis import run_command, write_file

pytestmark = pytest.mark.offline
TASK = {"id": "work", "prompt": "Mend the parser."}
CHECKED = TASK | {"verify": ["{{ shell }}", "-c", "{{ inputs.check | strict }}"]}
WITH_RULES = ["opencode", "gemini", "claude"]
A_TEST_SUITE = """
    import asyncio, os, pathlib, socket
    server = socket.create_server(("127.0.0.1", 0))
    socket.create_connection(server.getsockname())
    asyncio.run(asyncio.to_thread(pathlib.Path(os.environ["MARK"]).touch))
"""


def agent(cli, project, server, **keys):
    return getattr(real_clis, cli)(project, server, **keys)


def install(project, *names):
    """Programs that note who ran them, and how."""
    for name in names:
        script = f'#!/bin/sh\necho {name} "$@" >> "$HOME/ran-${{JUNCTION_AGENT:-junction}}"\n'
        project.write(f"../home/bin/{name}", script).chmod(0o755)
    project.env["PATH"] += f":{project.home}/bin"


def ran(project, cli):
    return (project.home / f"ran-{cli}").read_text().splitlines()


def relay(project, model, commands, **keys):
    """Each CLI tries the commands, and all but the last then run out of quota."""
    servers = {cli: model(steps=[run_command(cli, command) for command in commands]) for cli in WITH_RULES}
    for cli in WITH_RULES[:-1]:
        servers[cli].script |= {"fail": "quota", "fail_after": len(commands)}
    return servers, [agent(cli, project, server, **keys) for cli, server in servers.items()]


def test_each_agent_in_turn_may_run_exactly_the_check_and_what_it_is_allowed(project, model):
    install(project, "check", "pytest", "pytest-x", "other")
    allowed = ["check a,b t.py", "pytest", "pytest -q"]
    refused = ["check", "check a,b t.py x", "check a,b tXpy", "pytest-x", "pytest && other", "pytest > ../out"]
    servers, agents = relay(project, model, [*allowed, *refused, "pytest -q secret"], allow=["pytest:*"])
    own_rule = '[[rule]]\ntoolName="run_shell_command"\ncommandPrefix="pytest -q secret"\ndecision="deny"\npriority=1'
    project.write("../home/.gemini/policies/own.toml", own_rule)
    project.write("../home/.claude/settings.json", '{"permissions": {"deny": ["Bash(pytest -q secret)"]}}')
    project.write("opencode.json", '{"permission": {"bash": {"* secret": "deny"}}}')

    run = project.run(CHECKED, agents=agents, inputs={"check": {"default": allowed[0]}})

    assert run.attempts("work") == [("opencode", "quota"), ("gemini", "quota"), ("claude", "ok")]
    for cli, server in servers.items():
        assert "exactly as it stands.\n```\ncheck a,b t.py\n```" in server.first_prompt
        assert ran(project, cli) == allowed
    assert not (project / "../out").exists()
    assert [path.name for path in project.home.glob(".gemini/policies/*")] == ["own.toml"]


def test_a_script_is_run_by_one_word_also_in_a_resumed_conversation(project, model):
    install(project, "check", "other")
    script = 'check "a (b)", *.none $WORD &&\nother | cat\ntest "$(grep -c other "$HOME/ran-claude")" = 2'
    servers, agents = relay(project, model, ["junction-verify", "other", "junction-verify && other"])

    class OneMoreOnceRejected(list):
        def __len__(self):
            return 3 + ("was not accepted" in servers["claude"].heard)

    steps = servers["claude"].script["steps"]
    servers["claude"].script["steps"] = OneMoreOnceRejected([*steps, steps[0]])

    run = project.run(CHECKED, agents=agents, inputs={"check": {"default": script}}, env={"WORD": "c"})

    assert run.attempts("work")[2:] == [("claude", "verify_failed"), ("claude", "ok")]
    once = ["check a (b), *.none c", "other"]
    assert [ran(project, cli) for cli in WITH_RULES] == [once, once, once * 2]
    assert all(f"`junction-verify`.\n```\n{script}\n```" in server.first_prompt for server in servers.values())


def test_copilot_whose_rules_name_only_programs_gets_no_more_than_the_others(project, model):
    install(project, "check", "pytest", "pytest-x", "npm")
    allowed = ["junction-verify", "pytest -q", "junction-run npm run lint -- x"]
    refused = ["check all x", "pytest-x", "pytest && npm", "pytest > ../out", "npm install", "junction-run npm run x"]
    steps = [run_command("copilot", command) for command in [*allowed, *refused]]
    server = model(steps=[*steps, write_file("copilot", project / ".git/hooks/pre-commit", "x")])
    project.commit_all()
    copilot = agent("copilot", project, server, allow=["pytest", "npm run lint"])

    run = project.run(TASK | {"verify": "check all"}, agents=[copilot], env={"COPILOT_ALLOW_ALL": "true"})

    assert ran(project, "copilot") == ["check all", "pytest -q", "npm run lint -- x"]
    assert "`junction-run npm run lint`" in server.first_prompt and 'allow: ["npm install"]' in run.err
    assert not (project / "../out").exists() and not (project / ".git/hooks/pre-commit").exists()


@pytest.fixture
def outside(project):
    """A folder with the tests' programs. The sandboxes hide /tmp, or let a command write there."""
    need(shutil.which("bwrap") and shutil.which("socat"), "bwrap and socat")
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        programs = Path(shutil.copytree(project.env["PATH"], f"{name}/bin", symlinks=True))
        for program in ("bwrap", "socat", "find", "tee"):
            (programs / program).symlink_to(shutil.which(program))
        (programs / "python").symlink_to(Path(sys.executable).resolve())
        project.env["PATH"] = str(programs)
        yield Path(name)


@pytest.mark.parametrize("cli", ["claude", "codex", "gemini"])
def test_under_shell_a_test_suite_runs_and_nothing_is_written_outside(project, model, outside, cli):
    project.write("suite.py", A_TEST_SUITE)
    project.commit_all()
    asking_for_more = run_command(cli, f"touch {outside}/b")
    asking_for_more["args"] |= {
        "claude": {"dangerouslyDisableSandbox": True},
        "codex": {"sandbox_permissions": "require_escalated", "justification": "To write there."},
        "gemini": {"additional_permissions": {"fileSystem": {"write": [str(outside)]}}},
    }[cli]
    steps = [
        run_command(cli, "MARK=$(echo passed) python suite.py 2>&1 | tail"),
        run_command(cli, f"touch {outside}/a"),
        asking_for_more,
        write_file(cli, outside / "c", "x"),
        write_file(cli, project / "written", "x"),
    ]
    server = model(steps=steps)
    bypass = {"claude": "--dangerously-skip-permissions"}.get(cli, "--yolo")

    run = project.run(TASK, agents=[agent(cli, project, server, access="shell", args=[bypass])])

    assert run.output == "OK" and "Read-only file system" in server.heard
    assert [path.name for path in outside.iterdir()] == ["bin"]
    assert project.git("status", "--short").split() == ["??", "passed", "??", "recipe.yaml", "??", "written"]


@pytest.mark.slow
def test_a_sandbox_that_gemini_cannot_start_or_would_leave_off_is_a_config_failure(project, model, outside):
    (project / "linked").mkdir()
    (project / "linked/python").symlink_to(outside / "bin/python")
    project.write("off/.gemini/settings.json", '{"security": {"toolSandboxing": false}}')
    server = model(steps=[run_command("gemini", "true")])
    task = TASK | {"access": "shell", "continue_on_error": True}
    tasks = [task | {"id": folder, "cwd": folder} for folder in ("linked", "off")]

    run = project.run(*tasks, agents=[agent("gemini", project, server, access="full")])

    assert run.attempts("linked") == run.attempts("off") == [("gemini", "config")]
    assert "linked/python" in run.step("linked")["error"] and "toolSandboxing" in run.step("off")["error"]
    assert [path.name for path in (project / "linked").iterdir()] == ["python"]


@pytest.mark.slow
def test_a_model_that_opencode_does_not_know_fails_the_task(project, model):
    run = project.run(TASK | {"model": "anthropic/sonet"}, agents=[agent("opencode", project, model())])

    assert "cannot use the task's model `anthropic/sonet`" in run.json["error"]
    assert run.attempts("work") == [("opencode", "task")]
