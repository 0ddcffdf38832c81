import json
import os
import pty
import random
import signal
import subprocess
from contextlib import suppress

import psutil
import pytest

from tests.project import QUOTA, is_alive, wait_until

ONCE = {"id": "once", "run": "echo x >> once; echo first"}
BLOCKS_AT_FIRST = "test -e pid || { echo $$ > pid; sleep 300; }; echo second"


def end_rests(project):
    state = project.state
    for agent in state["agents"].values():
        (agent.get("rest") or {})["until"] = 0
    project.write(".junction/state.json", json.dumps(state))


def status(project):
    return project.junction("show", "--json").json["status"]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_resume_uses_the_saved_recipe_and_inputs_and_repeats_nothing(project, stop):
    project.write("in.txt", "old input")
    project.write("p.md", "old prompt, {{ inputs.x }}, {{ steps.once.output }}, {{ steps.slow.output }}")
    project.write("junction.yaml", {"agents": [{"name": "cat", "run": ["cat"]}]})
    steps = {"steps": [ONCE]}, {"id": "slow", "run": BLOCKS_AT_FIRST}, {"prompt_file": "p.md"}
    started = project.launch(*steps, inputs={"x": {}}, arguments=["-i", "x=@in.txt"])
    pid = project.wait_for_file("pid")
    assert (project.junction("resume").code, status(project)) == (2, "running")
    started.send_signal(stop)
    started.wait()
    for name in ("in.txt", "p.md", "recipe.yaml"):
        (project / name).unlink()

    assert status(project) == "interrupted"
    assert project.junction("resume", "-i", "x=new").code == 2
    assert [project.junction("resume").out for _ in range(2)] == ["old prompt, old input, first, second\n"] * 2
    assert ((project / "once").read_text(), is_alive(pid)) == ("x\n", False)


def test_an_interrupted_task_goes_on_with_a_handover(project):
    agent = """
        if calls() == 1:
            Path("half.txt").touch(); note("half is done"); hub.call("list_peers")
            Path("pid").write_text(str(os.getpid())); signal.pause()
        print(prompt)
    """
    started = project.launch({"id": "work", "prompt": "the task"}, agents=[project.agent("a", agent)])
    pid = project.wait_for_file("pid")
    started.kill()
    started.wait()

    run = project.junction("resume", "--json")

    assert run.attempts("work") == [("a", "interrupted"), ("a", "ok")] and not is_alive(pid)
    assert "half is done" in run.output and "half.txt" in run.output and "recipe.yaml" not in run.output


def test_a_failed_run_tries_only_what_made_it_fail(project):
    tolerated = {"run": "echo x >> tolerated; false", "continue_on_error": True}
    each = {"for_each": ["a", "b"], "run": "echo $I >> items; test $I = a -o -e mended", "env": {"I": "{{ item }}"}}
    assert project.run(tolerated, each).code == 1
    project.write("mended", "")

    assert project.junction("resume").code == 0
    assert ((project / "tolerated").read_text(), (project / "items").read_text().split()) == ("x\n", ["a", "b", "b"])


def test_a_secret_is_not_saved_and_is_not_silently_replaced(project):
    key = "sk-ant-" + "made-up-0" * 4
    steps = {"approve": "Go?"}, {"run": ["test", "{{ inputs.key }}", "=", key]}
    project.run(*steps, inputs={"key": {}}, arguments=["-i", f"key={key}"])

    assert key.encode() not in project.kept_bytes()
    assert "give it again" in project.junction("approve").err
    assert project.junction("approve", "-i", f"key={key}").code == 0


def test_a_nightly_job_parks_and_tick_restarts_it_after_the_reset(project):
    body = f"""
        if calls() == 1:
            note("so far"); hub.call("send_message", target_alias=env["JUNCTION_ALIAS"], message="mail"); {QUOTA}
        print("so far" in prompt, hub.call("read_messages")[0]["message"])
    """
    project.write("junction.yaml", {"agents": [project.agent("a", body)], "resume_parked": True})
    project.commit_all()
    parked = project.run(ONCE, {"prompt": "x"})
    assert (parked.code, "resumed" in project.junction("tick").json) == (75, False)
    assert "is parked" in project.run(ONCE, {"prompt": "x"}).err
    end_rests(project)

    ticks = [project.start("tick", "-c", project / "junction.yaml", cwd="/") for _ in range(3)]

    assert [run for tick in ticks for run in project.finish(tick).json.get("resumed", [])] == [parked.json["run"]]
    wait_until(lambda: status(project) == "succeeded")
    assert project.junction("resume").out == "True mail\n"
    assert ((project / "once").read_text(), project.calls("a"), project.state["parked"]) == ("x\n", 2, {})


@pytest.mark.parametrize("move", ["commit --allow-empty -m later", "checkout -b other"])
def test_tick_resumes_nothing_whose_head_has_moved(project, move):
    project.write("junction.yaml", {"agents": [project.agent("a", QUOTA)], "resume_parked": True})
    project.commit_all()
    project.run({"prompt": "x"})
    end_rests(project)
    project.git(*move.split())

    tick = project.junction("tick")

    assert "has moved" in tick.err and "resumed" not in tick.json and status(project) == "parked"


def test_an_approval_is_never_skipped(project):
    loop = {"steps": [{"id": "ask", "approve": "Round {{ round }}?"}], "until": "round == 2", "max_rounds": 2}
    beside = {"id": "beside", "run": ["true"], "needs": []}
    first = project.run(loop, beside, {"run": ["echo", "{{ steps.ask.output }}"]}, limits={"timeout": 60})

    assert (first.code, first.step("beside")["status"], project.junction("resume").code) == (75, "succeeded", 75)
    assert "Round 1?" in project.junction("show").out
    assert project.junction("approve").code == 75
    assert project.junction("approve", "--note", "ship it").out == "ship it\n"
    assert project.junction("approve").code == 2


def test_a_rejection_stands(project):
    project.run({"approve": "Go?"}, {"run": ["touch", "ran"]})

    rejected = project.junction("approve", "--reject", "--note", "not today")

    assert (rejected.code, project.junction("resume").code, (project / "ran").exists()) == (1, 1, False)
    assert "rejected: not today" in rejected.err


def test_a_parked_run_takes_only_one_of_its_choices(project):
    parked = project.run({"approve": "Where?", "choices": ["staging", "{{ 'live' }}", "{{ '' }}"]})
    assert "  2. live\n" in parked.err and parked.json["error"].endswith("one of: staging, live")
    assert "Where?\n  1. staging\n  2. live\n" in project.junction("show").out

    for wrong in ([], ["--choice", "moon"]):
        refused = project.junction("approve", *wrong)
        assert refused.code == 2 and "staging, live" in refused.err

    assert (status(project), project.junction("approve", "--choice", "live").out) == ("parked", "live\n")


@pytest.mark.parametrize(("answer", "code"), [("b", 0), ("c", 1)])
def test_a_drills_answer_is_the_choice(project, answer, code):
    drill = {"name": "d", "script": [{"step": "ask", "answer": answer}], "expect": ["steps.ask.output == 'b'"]}
    project.write("r.yaml", {"steps": [{"id": "ask", "approve": "Which?", "choices": ["a", "b"]}], "drills": [drill]})

    tested = project.junction("test", "r.yaml")

    assert (tested.code, "its choices: a, b" in tested.out + tested.err) == (code, bool(code))


@pytest.mark.parametrize(
    ("keys", "typed", "code", "out"),
    [
        ({}, "what\nyes go ahead\n", 0, "go ahead\n"),
        ({}, "n\n", 1, ""),
        ({}, "\x04", 75, ""),
        ({"choices": ["a", "b"]}, "yes\n3\n2\n", 0, "b\n"),
        ({"choices": ["a", "no way"]}, "No way\n", 0, "no way\n"),
        ({"choices": ["a", "no"]}, "reject\n", 1, ""),
    ],
)
def test_on_a_terminal_a_person_is_asked(project, keys, typed, code, out):
    project.write("r.yaml", {"steps": [{"approve": "Go?", **keys}]})
    keyboard, terminal = pty.openpty()

    def take_the_terminal():
        os.setsid()
        os.close(os.open(os.ttyname(0), os.O_RDWR))

    started = project.start("run", "r.yaml", stdin=terminal, stderr=terminal, preexec_fn=take_the_terminal)
    for line in typed.splitlines(keepends=True):
        shown = b""
        while b"or later" not in shown:
            shown += os.read(keyboard, 1000)
        os.write(keyboard, line.encode())

    assert (started.communicate(timeout=60)[0].decode(), started.returncode) == (out, code)


def test_the_same_run_is_refused_while_it_is_live_and_cancel_ends_it(project):
    step = {"run": BLOCKS_AT_FIRST}
    started = project.launch(step)
    pid = project.wait_for_file("pid")
    following = project.start("logs", "--follow")
    following.stdout.readline()
    assert (project.run(step).code, project.run(step, arguments=["--again"]).code) == (2, 0)
    later, first = project.junction("runs", "--json").json

    assert project.junction("clean").out == "deleted 1 run\n"
    assert project.junction("cancel", first["run"][-4:]).code == 0

    assert (later["status"], first["status"]) == ("succeeded", "running")
    assert (project.finish(started).json["status"], is_alive(pid)) == ("cancelled", False)
    assert following.stdout.read().decode().splitlines()[-1].split()[1:3] == ["run", "cancelled"]
    assert project.junction("resume").code == 2


def test_a_run_outlives_git_clean(project):
    project.write("recipe.yaml", {"steps": [ONCE, {"run": "git clean -fdxq -e once"}, {"approve": "Go?"}]})
    project.commit_all()

    assert project.junction("run", "recipe.yaml").code == 75
    assert (project.junction("approve").code, (project / "once").read_text()) == (0, "x\n")


def test_logs_show_prompts_and_answers(project):
    run = project.run({"prompt": "the question"}, agents=[project.agent("a", "print('the reply')")])

    assert project.junction("show", "--json").json == run.json
    assert "| the question" in (full := project.junction("logs", "--full").out) and "| the reply" in full
    assert "the question" not in project.junction("logs").out


@pytest.mark.parametrize("kills", [8, pytest.param(100, marks=pytest.mark.slow)])
def test_a_runner_killed_at_random_moments_still_gives_the_same_output(project, kills):
    logged = 'echo "$WHAT" >> "$HOME/done"; (setsid sleep 3001 >/dev/null 2>&1 &); sleep 0.03; echo "$WHAT"'
    agent = (
        'while read line; do case $line in WORK*) WHAT=${line#WORK };; esac; done; echo "$WHAT" > "file-$WHAT"; '
        + logged
    )
    loop = [{"id": "inner", "run": logged, "env": {"WHAT": "round{{ round }}"}}]
    steps = [
        {"id": "each", "for_each": f"range({kills})", "parallel": 2, "run": logged, "env": {"WHAT": "item{{ item }}"}},
        {"id": "loop", "steps": loop, "until": f"round == {kills}", "max_rounds": kills},
        {
            "id": "team",
            "coordinate": {
                "tasks": f"range({kills})",
                "workers": {"prompt": "WORK task{{ task }}\n", "worktree": True},
            },
        },
        {"id": "pass", "handoff": {"from": {"prompt": "WORK from\n"}, "to": {"prompt": "WORK to\n"}}},
    ]
    output = (
        "{{ [steps.each.output, steps.inner.output, steps.team.results | map(attribute='output'), steps.pass.output] }}"
    )
    project.commit_all()
    started, chance = project.launch(*steps, output=output, agents=[{"name": "a", "run": agent}]), random.Random(5)
    project.wait_for_file("../home/done")

    for _ in range(kills):
        with suppress(subprocess.TimeoutExpired):
            started.wait(chance.uniform(0, 0.12))
        started.kill()
        started.wait()
        started = project.start("resume", "--json")
        started.stderr.readline()

    numbers = range(kills)
    expected = [[f"item{n}" for n in numbers], f"round{kills}", [f"task{n}" for n in numbers], "to"]
    assert json.loads(project.finish(started).output) == expected
    assert all((project / f"file-task{number}").exists() for number in numbers)
    events, finished = list(map(json.loads, project.junction("logs", "--json").out.splitlines())), set()
    assert sum(event["type"] == "run_resumed" for event in events) > kills / 2
    for event in events:
        assert event.get("key") not in finished
        if event["type"] in ("step_finished", "piece_finished"):
            finished.add(event["key"])
    assert not [p for p in psutil.process_iter(["cmdline", "cwd"]) if str(project.folder) in (p.info["cwd"] or "")]


def test_a_resume_does_not_go_back_to_the_yes_of_an_earlier_try(project):
    project.run({"steps": [{"approve": "Go?"}, {"run": "test -e mended && touch deployed"}], "retries": 1})
    assert (project.junction("approve").code, project.junction("approve", "--reject").code) == (75, 1)
    project.write("mended", "")

    assert (project.junction("resume").code, (project / "deployed").exists()) == (1, False)


def test_an_items_earlier_rounds_are_there_after_a_resume(project):
    inner = [{"approve": "Go?", "if": "round == 2"}, {"id": "t", "run": ["echo", "{{ steps.t.output }}{{ round }}"]}]
    project.run({"for_each": ["a"], "until": "steps.t.output | length == 3", "max_rounds": 3, "steps": inner})

    assert project.junction("approve", "--json").output == ["123"]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_work_whose_answer_was_accepted_is_never_done_again(project, stop):
    project.commit_all()
    step = {"for_each": "range(24)", "parallel": 6, "prompt": "FILE {{ item }}\n", "worktree": True}
    agent = 'while read word rest; do test "$word" = FILE && name=$rest; done; test -e "$name" || echo once >> "$name"'
    started = project.launch(step, agents=[{"name": "a", "run": agent}])
    for merged in (3, 9, 15):
        wait_until(lambda least=merged: len(list(project.folder.glob("[0-9]*"))) >= least)
        started.send_signal(stop)
        started.communicate()
        started = project.start("resume", "--json")
        started.stderr.readline()

    assert project.finish(started).code == 0
    accepted = set()
    for event in map(json.loads, project.junction("logs", "--json").out.splitlines()):
        assert not (event["type"] == "attempt_started" and event["key"] in accepted)
        accepted |= {event["key"]} if event["type"] == "accepted" else set()
    assert [path.read_text() for path in project.folder.glob("[0-9]*")] == ["once\n"] * 24
    assert list(project.folder.glob(".junction/runs/*/worktrees/*")) == []


def test_a_used_recipes_time_limit_holds_across_a_resume(project):
    nap = {"run": ["sleep", "0.7"]}
    project.write("inner.yaml", {"limits": {"timeout": 1.3}, "steps": [nap, {"approve": "Go?"}, nap | {"id": "again"}]})
    project.run({"uses": "inner"})

    assert "limits.timeout" in project.junction("approve").err


def test_an_input_that_is_passed_on_as_a_credential_is_not_saved_and_tick_says_so(project):
    project.write("junction.yaml", {"agents": [project.agent("a", QUOTA)], "resume_parked": True})
    step = {"run": ["true"], "env": {"API_TOKEN": "{{ inputs.x }}"}}
    project.run(step, {"prompt": "x"}, inputs={"x": {}}, arguments=["-i", "x=made-up-value-123"])
    end_rests(project)

    tick = project.junction("tick")

    assert b"made-up-value-123" not in project.kept_bytes()
    assert "holds a secret" in tick.err and "resumed" not in tick.json


def test_a_migration_in_which_every_file_failed_is_done_by_a_resume(project):
    project.write("a.js", "var")
    project.write("junction.yaml", {"agents": [{"name": "a", "run": ["./missing"]}]})
    project.commit_all()
    failed = project.junction("run", "migrate", "-i", "change=x", "-i", "files=*.js")
    assert failed.code == 1 and "[1]: for a.js" in failed.err and "failed for a.js" in failed.err
    assert "is kept" not in failed.err and not list(project.folder.glob(".junction/runs/*/worktrees/*"))

    project.write("junction.yaml", {"agents": [{"name": "a", "run": "echo let > a.js"}]})

    assert "Merged 1 of 1" in project.junction("resume").out and (project / "a.js").read_text() == "let\n"
    assert "nothing to resume" in project.junction("resume").err
