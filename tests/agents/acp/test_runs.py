"""An `acp` agent in junction's commands."""

import re

import pytest

from junction.config.build.settings import installed_clis
from junction.config.settings import Agent
from tests.agents.acp.test_driver import edit, heard, scripted
from tests.project import ECHO


def loads_the_sdk(done):
    return bool(re.search(r"\| +acp$", done.err, re.MULTILINE))


def test_on_a_worker_it_reaches_the_hub_through_the_bridge(project):
    url = project.serve()
    agent = {"name": "a", "acp": scripted(turns=[[{"mcp": {"message": "half-way"}}, "Done."]])}
    folder = project.write("../worker/junction.yaml", {"agents": [agent]}).parent
    project.write("../worker/junction/__init__.py", "raise SystemExit('not this one')")
    worker = project.start("worker", "--role", "w", cwd=folder, env={"PYTHONSAFEPATH": "1"})
    assert b"is on the hub" in worker.stderr.readline()

    run = project.run({"prompt": "x"}, agents=[{"name": "remote", "peer": {"role": "w"}}], hub={"url": url})

    assert run.output == "Done." and "notes: half-way" in run.err
    [server] = heard(project.home, "session/new")[0]["mcpServers"]
    assert "jct_" in str(server["env"]) and "jct_" not in str(server["args"])


def test_one_that_does_not_ask_is_left_out_of_reading_but_stays_ready_for_other_tasks(project):
    offer = {"configOptions": [{"id": "model", "category": "model"}]}
    agent = {"name": "a", "acp": scripted(session=offer, turns=[[{"do": edit("a.py")}, "Edited."]])}
    steps = [{"id": "look", "prompt": "x", "access": "read"}, {"id": "write", "prompt": "y", "model": "big"}]

    run = project.run(*steps, agents=[agent, project.agent("standby", ECHO)])

    assert (run.attempts("look"), run.attempts("write")) == ([("a", "config"), ("standby", "ok")], [("a", "ok")])
    assert heard(project.home, "session/set_config_option")[0]["value"] == "big"


def test_tick_asks_it_and_doctor_finds_what_is_wrong(project):
    signed_out = scripted(errors={"session/new": {"code": -32000, "message": "Authentication required"}})
    agents = [{"name": "a", "acp": signed_out}, {"name": "b", "acp": ["no-such-agent"], "access": "shell"}]
    project.write("junction.yaml", {"agents": agents})

    assert project.junction("status", "--json").json["agents"]["a"]["kind"] == "auth"
    findings = project.junction("doctor").out
    assert "agent b: `no-such-agent` is not a program" in findings and "an `acp` agent has none" in findings


def test_only_its_own_work_loads_the_sdk(project):
    agents = [{"name": "a", "run": ["cat"]}, {"name": "b", "acp": ["gemini", "--acp"], "command": "echo OK"}]
    project.write("junction.yaml", {"agents": agents})
    drill = {"name": "takeover", "script": [{"step": "s", "agent": "b", "answer": "yes"}], "expect": "output == 'yes'"}
    project.write("plain.yaml", {"steps": [{"prompt": "x"}]})
    project.write("its.yaml", {"steps": [{"id": "s", "prompt": "x", "agent": "b"}], "drills": [drill]})

    for command in ("validate", "tick", "run plain.yaml", "run its.yaml --dry-run", "test its.yaml"):
        done = project.junction(*command.split(), env={"PYTHONPROFILEIMPORTTIME": "1"})
        assert done.code == 0 and not loads_the_sdk(done), (command, done.out, done.err[-500:])


def test_it_is_not_unlike_the_cli_that_it_runs(project):
    (project.home / "first").mkdir()
    program, *arguments = scripted()
    (project.home / "first/gemini").symlink_to(program)
    agents = [{"name": "a", "acp": [str(project.home / "first/gemini"), *arguments]}, {"name": "b", "cli": "gemini"}]

    run = project.run({"id": "write", "prompt": "x"}, {"prompt": "y", "unlike": "write"}, agents=agents)

    assert run.attempts("write") == [("a", "ok")] and "no agent is left that is unlike" in run.err


@pytest.mark.parametrize(
    ("argv", "vendor"),
    [
        ("/opt/bin/gemini --acp", "gemini"),
        ("npx -y @github/copilot@1.0.102 --acp", "copilot"),
        ("codex-acp.exe", "codex"),
        ("goose --provider gemini", None),
    ],
)
def test_the_cli_behind_it_is_known_by_its_program(argv, vendor):
    assert Agent("a", acp=tuple(argv.split())).vendor == vendor


def test_keys_that_do_not_fit_are_refused(project):
    agents = [{"name": "a", "acp": "gemini --acp"}, {"name": "b", "acp": ["x"], "run": "y", "login": "work"}]
    project.write("junction.yaml", {"agents": agents})

    problems = project.junction("validate")

    assert problems.code == 2 and "list" in problems.err
    assert "cannot stand beside `acp`" in problems.err and "only on a `cli` agent" in problems.err


@pytest.mark.parametrize(("head", "found"), [(b"#!/usr/bin/env node", ["copilot"]), (b"\x7fELF\x04\0\0\0Go\0\0", [])])
def test_the_copilot_of_aws_is_no_agent(tmp_path, monkeypatch, head, found):
    (tmp_path / "copilot").write_bytes(head)
    (tmp_path / "copilot").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))

    assert installed_clis() == found
