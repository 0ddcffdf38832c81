"""`verify` as it is told, `access: shell`, `model` and `prefer_unlike`. The CLIs here are scripts that print events."""

import sys

import pytest

from tests.project import QUOTA
from tests.worker.test_worker import REMOTE

A_CLI = """
import json, os, sys
from pathlib import Path
cli, arguments, env = Path(sys.argv[0]).name, sys.argv[1:], os.environ
def after(*flags):
    return next((value for flag, value in zip(arguments, arguments[1:]) if flag in flags), None)
def say(**line):
    print(json.dumps(line))
if "JUNCTION_STEP" not in env:
    sys.exit("It does only tasks")
model = after("--model", "-m")
told = {"model": model, "prompt": sys.stdin.read(), "arguments": arguments}
if cli == "claude":
    told["settings"] = json.loads(Path(after("--settings")).read_text())
    say(type="system", subtype="init", session_id="1", sandbox_enabled=False)
else:
    say(type="thread.started", thread_id="1")
if model == "typo":
    sys.exit("The model `typo` does not exist")
if env.get("SPENT_AT") == env["JUNCTION_STEP"]:
    sys.exit("Error: your credit balance is too low")
if cli == "claude":
    say(type="assistant", message={"content": [{"type": "text", "text": "Working."}]})
    say(type="result", subtype="success", is_error=False, result=json.dumps(told), usage={"output_tokens": 1})
else:
    say(type="item.completed", item={"type": "agent_message", "text": json.dumps(told)})
    say(type="turn.completed", usage={"input_tokens": 1, "output_tokens": 1})
"""
CLAUDE = {"name": "claude", "cli": "claude", "model": "own"}
SECOND = CLAUDE | {"name": "second"}
CODEX = {"name": "codex", "cli": "codex"}
TASK = {"id": "work", "prompt": "the task", "returns": "json"}
STRICTLY = ["{{ shell }}", "-c", "{{ inputs.check | strict }}"]


@pytest.fixture(autouse=True)
def clis(project):
    for name in ("claude", "codex", "opencode"):
        project.write(f"../home/bin/{name}", f"#!{sys.executable} -IS\n{A_CLI}").chmod(0o755)
    project.env["PATH"] += f":{project.home}/bin"


def test_a_program_is_told_the_check_by_a_variable(project):
    project.env["API_KEY"] = "a-secret-of-some-length"
    told = {
        "echo a | cat": {"verify": STRICTLY},
        "set -- 'a b'\ntest \"$1\"": {"verify": ["sh", "-c", 'test "$1"', "name", "a b"]},
        "echo 'a b'": {"verify": ["echo", "a b"]},
    }
    untold = [{"verify": "true"}, {"verify": "echo", "access": "read"}, {"verify": ["echo", project.env["API_KEY"]]}]
    steps = [TASK | {"id": f"s{n}", "returns": "text"} | keys for n, keys in enumerate([*told.values(), *untold])]
    agents = [{"name": "a", "run": 'cat; echo "|$JUNCTION_VERIFY"'}]

    run = project.run(*steps, agents=agents, inputs={"check": {"default": "echo a | cat"}})

    outputs = [step["output"] for step in run.json["steps"].values()]
    assert outputs == [f"the task|{script}" for script in [*told, "", "", ""]]


def test_under_read_no_command_is_told_or_allowed(project):
    run = project.run(TASK | {"verify": "echo checked", "access": "read"}, agents=[CLAUDE | {"allow": ["pytest"]}])

    assert "permissions" not in run.output["settings"] and "checked" not in run.output["prompt"]


def test_a_worker_is_told_the_check_and_keeps_to_its_own_config(project, url):
    bypass = "--dangerously-skip-permissions"
    config = project.write(
        "../w/junction.yaml", {"agents": [CLAUDE | {"allow": "pytest", "access": "full", "args": [bypass]}]}
    )
    worker = project.start("worker", "--role", "worker", cwd=config.parent)
    assert b"is on the hub" in worker.stderr.readline()
    lowered = TASK | {"id": "lowered", "access": "edit", "verify": "echo checked"}

    run = project.run(lowered, TASK, agents=REMOTE, hub={"url": url})

    told = run.step("lowered")["output"]
    assert "when you are done.\n```\necho checked\n```" in told["prompt"] and bypass not in told["arguments"]
    assert told["settings"]["permissions"] == {"allow": ["Bash(pytest *)"]}
    assert "bypassPermissions" in run.output["arguments"]


def test_an_entry_of_allow_must_be_plain_words(project):
    wrong = ["*", "pytest*", "Bash(pytest:*)", "a && b", "CI=1 pytest", "git * main"]
    project.write("junction.yaml", {"agents": [CLAUDE | {"allow": ["pytest *", "npm run test:*", "./t.sh", *wrong]}]})

    errors = project.junction("validate", "junction.yaml", "--json").json["errors"]

    assert ["a program and its first arguments" in error["message"] for error in errors] == [True] * len(wrong)


def test_without_a_sandbox_shell_is_a_config_failure(project):
    for name, script in {"bwrap": "echo 'no namespaces' >&2; exit 1", "socat": ""}.items():
        project.write(f"../home/forbidden/{name}", f"#!/bin/sh\n{script}").chmod(0o755)
        project.write(f"../home/working/{name}", "#!/bin/sh\n").chmod(0o755)
    agents = [{"name": "opencode", "cli": "opencode"}, CLAUDE]
    for name in ("forbidden", "working"):
        agents.append(CLAUDE | {"name": name, "env": {"PATH": f"{project.home / name}:$PATH"}})
    project.write("junction.yaml", {"agents": [agent | {"access": "shell"} for agent in agents]})

    run = project.run(TASK)

    assert run.attempts("work") == [(agent["name"], "config") for agent in agents]
    for cause in ("OpenCode has none", "install bubblewrap and socat", "no namespaces", "is turned off"):
        assert cause in run.json["error"]
    assert "install bubblewrap and socat" in project.junction("doctor").out


def test_a_task_lowers_shell_and_a_sandbox_that_only_it_asks_for_rests_nobody(project):
    agents = [CLAUDE | {"access": "full"}, CODEX | {"access": "shell"}]
    network = "sandbox_workspace_write.network_access=true"
    lowered = TASK | {"id": "lowered", "agent": "codex", "access": "edit"}

    run = project.run(TASK | {"access": "shell"}, lowered, TASK | {"id": "next"}, agents=agents)

    assert run.attempts("work") == [("claude", "config"), ("codex", "ok")]
    assert [network in run.step(step)["output"]["arguments"] for step in ("work", "lowered")] == [True, False]
    assert run.attempts("next") == [("claude", "ok")]


def test_a_model_goes_only_to_the_cli_that_it_is_meant_for(project):
    spent = {"env": {"SPENT_AT": "takeover"}}
    keys_and_models = {
        "first": ({"model": "{{ 'big' }}"}, "big"),
        "empty": ({"model": "{{ '' }}"}, "own"),
        "named": ({"model": "gpt", "agent": ["codex", "claude"]}, "gpt"),
        "by_cli": ({"model": {"claude": "a", "codex": "b"}, "agent": "second"}, "a"),
        "by_name": ({"model": {"claude": "a", "second": "b"}, "agent": "second"}, "b"),
        "takeover": ({"model": "big"}, None),
        "resting": ({"model": "big"}, None),
    }
    steps = [TASK | {"id": step} | keys for step, (keys, _) in keys_and_models.items()]

    run = project.run(*steps, agents=[CLAUDE | spent, SECOND | spent, CODEX])

    assert [run.step(step)["output"]["model"] for step in keys_and_models] == [m for _, m in keys_and_models.values()]


def test_a_mistyped_model_fails_its_task_and_rests_nobody(project):
    tolerated = TASK | {"continue_on_error": True}
    steps = [tolerated | {"id": "typo", "model": "typo"}, tolerated | {"id": "flag", "model": "--yolo"}, TASK]

    run = project.run(*steps, agents=[CLAUDE, CODEX])

    assert run.attempts("typo") == [("claude", "task")] and "task's model `typo`" in run.step("typo")["error"]
    assert run.attempts("flag") == [] and "must be a model's name" in run.step("flag")["error"]
    assert run.attempts("work") == [("claude", "ok")]


FRESH = "a fresh conversation of an agent that worked on it"
SPENT = {"env": {"SPENT_AT": "work"}}


@pytest.mark.parametrize(
    ("agents", "reviewer", "independence"),
    [
        ([CLAUDE, SECOND, CODEX], "codex", "another vendor"),
        ([CODEX | SPENT, CLAUDE, SECOND], "second", "another agent on the same CLI"),
        ([CLAUDE, SECOND, {"name": "program", "run": "echo '{\"arguments\": []}'"}], "program", "another agent"),
        ([CLAUDE], "claude", FRESH),
    ],
)
def test_the_most_independent_agent_that_is_ready_reviews(project, agents, reviewer, independence):
    review = TASK | {"id": "review", "prefer_unlike": "work", "remember": True}

    run = project.run(TASK | {"remember": True}, review, agents=agents, output="{{ steps.review.independence }}")

    assert (run.step("review")["agent"], run.output) == (reviewer, independence)
    assert "--resume" not in run.step("review")["output"]["arguments"]


@pytest.mark.parametrize(("note", "independence"), [("", "another agent"), ("note('half'); ", FRESH)])
def test_an_agent_that_did_not_finish_goes_before_the_one_that_did(project, note, independence):
    first = project.agent("first", f"if calls() == 1: {note}{QUOTA}\nprint(1)")
    agents = [project.agent("finisher", "print(1)"), first]
    back = {"id": "back", "run": [sys.executable, "-m", "junction", "switch", "first"]}
    project.write("junction.yaml", {"agents": agents})
    review = TASK | {"id": "review", "agent": ["finisher", "first"], "prefer_unlike": "work"}

    run = project.run(TASK | {"agent": ["first", "finisher"]}, back, review)

    assert (run.step("review")["agent"], run.step("review")["independence"]) == ("first", independence)
