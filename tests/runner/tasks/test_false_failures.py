"""Healthy agents and finished work that must not count as failed."""

import json
import resource
import signal
import sqlite3
import time
from contextlib import closing

import pytest

from junction import files
from junction.journal.runs import digest
from tests.project import ECHO, QUOTA, slow_except, wait_until
from tests.worker.test_worker import REMOTE, start_worker

TASK = {"id": "work", "prompt": "the task"}


@pytest.mark.parametrize(
    "log", ["--- FAIL: TestLogin: expected 200, got 401 Unauthorized", "reminder: invoice overdue, retry after 30 days"]
)
@pytest.mark.parametrize("stream", ["", ">&2"])
def test_a_log_of_the_work_benches_nobody(project, log, stream):
    agents = [{"name": "a", "run": f"test $(cat) = good || {{ echo '{log}' {stream}; exit 1; }}"}]
    step = {"id": "each", "for_each": ["bad", "good"], "prompt": "{{ item }}", "retries": 0, "continue_on_error": True}

    run = project.run(step, agents=agents)

    assert [row["status"] for row in run.step("each")["results"]] == ["failed", "succeeded"]
    assert log[-20:] in run.err and project.state["agents"]["a"]["rest"] is None


def test_weak_evidence_gives_a_short_rest_and_a_providers_last_line_a_real_one(project):
    scripts = {
        "weak": "echo the page gave 401 Unauthorized >&2; exit 1",
        "sure": "echo working; echo usage limit reached; exit 1",
    }
    agents = [{"name": name, "run": script} for name, script in (scripts | {"c": "true"}).items()]

    assert project.run(TASK, agents=agents).attempts("work") == [("weak", "auth"), ("sure", "quota"), ("c", "ok")]
    rests = [project.state["agents"][name]["rest"] for name in scripts]
    assert [round((rest["until"] - rest["since"]) / 60) for rest in rests] == [0, 30]


def test_after_an_unexplained_400_the_standby_is_tried(project):
    agents = [{"name": "a", "run": "echo 'API Error: 400 Bad Request' >&2; exit 1"}, {"name": "b", "run": "true"}]

    assert project.run(TASK, agents=agents).attempts("work") == [("a", "crash"), ("b", "ok")]


def test_two_agents_of_one_name_have_a_health_each(project):
    spent, other = ([{"name": "a", "run": script}] for script in ("echo usage limit reached >&2; exit 1", "true"))

    runs = [project.run(TASK, agents=agents, arguments=["--again"]) for agents in (spent, other, spent)]

    assert [run.attempts("work") for run in runs] == [[("a", "quota")], [("a", "ok")], []]


def pause(process, seconds):
    process.send_signal(signal.SIGSTOP)
    time.sleep(seconds)  # The pause is what is tested.
    process.send_signal(signal.SIGCONT)


def test_a_pause_of_the_runner_is_no_timeout(project):
    script = 'echo x >> "$HOME/$JUNCTION_STEP"; sleep 0.3'
    steps = TASK | {"timeout": 2.5, "idle_timeout": 2.5}, {"id": "command", "run": script, "timeout": 2.5, "needs": []}
    started = project.launch(*steps, agents=[{"name": "a", "run": script}], limits={"timeout": 3.5})
    project.wait_for_file("../home/work")

    pause(started, 3.5)

    assert project.finish(started).attempts("work") == [("a", "ok")] and started.returncode == 0


@pytest.mark.parametrize("paused", slow_except(["runner"], ["runner", "worker", "store"]))
def test_a_worker_and_its_work_outlast_a_pause(project, redis, paused):
    url = project.serve("--store", redis.url)
    worker = start_worker(project, "one", "calls(); time.sleep(1); print('done')")
    started = project.launch(TASK, agents=REMOTE, hub={"url": url})
    wait_until(lambda: project.calls("one"))
    if paused == "worker":  # As in a laptop's sleep, both stop.
        started.send_signal(signal.SIGSTOP)

    pause({"runner": started, "worker": worker, "store": redis.process}[paused], 11)
    started.send_signal(signal.SIGCONT)

    run = project.finish(started)
    assert (run.output, run.attempts("work"), project.calls("one")) == ("done", [("remote", "ok")], 1)


def test_a_standby_that_did_nothing_gets_no_credit(project):
    first = project.agent("first", f"print('I found the cause.', flush=True); {QUOTA}")
    agents = [first, {"name": "idle", "run": "echo invalid API key >&2; exit 1"}, project.agent("last", ECHO)]

    handover = project.run(TASK, agents=agents).output

    assert "a task from first, which stopped (quota)" in handover and "I found the cause." in handover
    assert "before they showed any work: idle (auth: invalid API key)." in handover


def test_an_agents_name_can_hold_what_a_key_is_made_of(project):
    agents = [{"name": "team/check>[1]", "run": "true"}, {"name": "other", "run": "true"}]
    steps = {"id": "check", "prompt": "x", "agent": "other"}, {"broadcast": {"prompt": "x"}}

    run = project.run(*steps, TASK | {"unlike": "check"}, agents=agents)

    assert run.step("work")["agent"] == "team/check>[1]"


def test_other_steps_go_on_while_a_task_waits_for_the_state_file(project):
    agents = [{"name": "a", "run": "echo up > failed; exit 1"}, {"name": "b", "run": "true"}]
    waiting = {"id": "waiting", "run": "until test -e go; do sleep 0.01; done", "needs": []}
    with files.locked(project / ".junction/state.json"):
        started = project.launch(TASK, waiting, {"run": "echo up > beside", "needs": ["waiting"]}, agents=agents)
        wait_until(
            lambda: (project / "failed").exists() and '"attempt_finished"' in project.junction("logs", "--json").out
        )
        project.write("go", "")
        project.wait_for_file("beside")
        assert "takes the seat" in project.junction("logs").out and "took over" not in project.junction("logs").out

    assert project.finish(started).code == 0


def test_a_limit_is_not_called_parking(project):
    run = project.run(TASK | {"for_each": [1, 2]}, agents=[{"name": "a", "run": "true"}], limits={"max_tasks": 1})

    assert run.code == 1 and "work: failed after" in run.err and "parked" not in run.err


def test_a_resume_gives_a_command_all_its_tries_again(project):
    project.run({"run": "echo x >> tries; false", "retries": 2})
    project.junction("resume")

    assert (project / "tries").read_text() == "x\n" * 6


def test_a_resume_is_suggested_only_where_it_can_help(project):
    runs = [project.run({"run": [program], "until": "false", "max_rounds": 2}) for program in ("true", "false")]

    assert [(run.code, "junction resume" in run.err) for run in runs] == [(1, False), (1, True)]


@pytest.mark.parametrize("hard", [256, 4096])
def test_a_wide_run_gets_by_with_few_open_files(project, hard):
    each = {"for_each": "range(150)", "parallel": 150}
    steps = [each | {"run": ["sleep", "0.2"]}, each | TASK | {"retries": 0}]
    project.write("r.yaml", {"agents": [{"name": "a", "run": ["sleep", "0.2"]}], "steps": steps})

    run = project.junction(
        "run", "r.yaml", "--json", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, hard))
    )

    assert run.code == 0 and run.attempts("work") == [("a", "ok")] * 150


def test_a_stored_recipe_with_a_slip_still_resumes(project):
    project.run({"approve": "Go?"}, {"run": ["echo", "X{{ 5 }}"]})
    (journal,) = project.folder.glob(".junction/runs/*/journal.db")
    with closing(sqlite3.connect(journal)) as database, database:
        start = json.loads(database.execute("SELECT event FROM events WHERE number = 1").fetchone()[0])
        start["files"] = {name: text.replace("X{{", "${{") for name, text in start["files"].items()}
        start["file_digests"] = {name: digest(text) for name, text in start["files"].items()}
        database.execute("UPDATE events SET event = ? WHERE number = 1", [json.dumps(start)])

    assert project.junction("approve").out == "$5\n"
