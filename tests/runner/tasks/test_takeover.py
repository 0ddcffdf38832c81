import json
import socket
import time

import pytest

from tests.project import ECHO, QUOTA, is_alive

TASK = {"id": "work", "prompt": "the original prompt"}
CLASSIFIER = {"type": "classifier"}


@pytest.mark.parametrize("in_git", [True, False])
def test_the_standby_gets_the_seat_the_mail_and_a_handover(project, in_git):
    for name in ("kept", "edited", "removed"):
        project.write(f"{name}.txt", "old")
    if in_git:
        project.commit_all()
    project.write("dirty-before.txt", "the user's")
    primary = f"""
        Path("edited.txt").write_text("new"); Path("removed.txt").unlink(); Path("made.txt").write_text("new")
        Path.home().joinpath("old").write_text(json.dumps([env["JUNCTION_TOKEN"], hub.call("register")["sessionId"]]))
        for text in ("read", "unread"):
            hub.call("send_message", target_alias=env["JUNCTION_ALIAS"], message=text)
        hub.call("read_messages", limit=1)
        note("first half done")
        hub.call("send_message", target_alias=env["JUNCTION_RUNNER"], message="a plain note")
        print("I was in", env["JUNCTION_ALIAS"], flush=True)
        {QUOTA}
    """
    standby = """
        refused = 0
        for secret in json.loads(Path.home().joinpath("old").read_text()):
            try:
                Client(env["JUNCTION_URL"], secret).call("read_messages")
            except Refusal:
                refused += 1
        mail = [message["message"] for message in hub.call("read_messages")]
        print(json.dumps({"prompt": prompt, "alias": env["JUNCTION_ALIAS"], "mail": mail, "refused": refused}))
    """

    run = project.run(TASK, agents=[project.agent("primary", primary), project.agent("standby", standby)])

    seen = json.loads(run.output)
    assert run.attempts("work") == [("primary", "quota"), ("standby", "ok")]
    assert (seen["mail"], seen["refused"]) == (["read", "unread"], 2)
    assert seen["prompt"].endswith("\nthe original prompt")
    for told in ("credit balance", "- first half done\n- a plain note", f"I was in {seen['alias']}"):
        assert told in seen["prompt"]
    assert "\n\n- modified edited.txt\n- added made.txt\n- deleted removed.txt\n\n" in seen["prompt"]


def test_commits_are_in_the_handover_and_notes_outlast_a_second_takeover(project):
    project.commit_all()
    first = f"""
        Path("a.txt").write_text("a")
        os.system("git add a.txt && git -c user.name=a -c user.email=a@example.com commit -qm 'Add a'")
        note("from the first"); print("famous last words", flush=True)
        {QUOTA}
    """
    agents = [project.agent("a", first), {"name": "b", "run": ["./missing"]}, project.agent("c", ECHO)]

    run = project.run(TASK, agents=agents)

    assert run.attempts("work") == [("a", "quota"), ("b", "config"), ("c", "ok")]
    for told in ("Add a", "a.txt", "from the first", "famous last words", "no such program"):
        assert told in run.output


def test_a_recipe_can_replace_the_handover(project):
    project.write("mine.j2", "{{ agent }}/{{ kind }}/{{ notes }}")
    agents = [project.agent("a", f"note('n'); {QUOTA}"), project.agent("b", ECHO)]

    assert (
        project.run(TASK, agents=agents, handover_template="mine.j2").output == 'a/quota/["n"]\n\nthe original prompt'
    )


def test_a_broken_template_does_not_stop_a_takeover(project):
    project.write("mine.j2", "{{ notes[-1] }}")

    run = project.run(TASK, agents=[project.agent("a", QUOTA), project.agent("b", ECHO)], handover_template="mine.j2")

    assert "taking over" in run.output and "yours failed" in run.err


def test_the_old_tree_is_gone_before_the_standby_starts(project):
    primary = """
        child = subprocess.Popen(["sh", "-c", "trap '' TERM; echo; sleep 300"], start_new_session=True, stdout=-1)
        child.stdout.readline(); Path("pid").write_text(str(child.pid))
        os.kill(os.getpid(), signal.SIGKILL)
    """
    standby = "import psutil; print(psutil.pid_exists(int(Path('pid').read_text())))"

    run = project.run(TASK, agents=[project.agent("a", primary), project.agent("b", standby)])

    assert (run.output, run.attempts("work")) == ("False", [("a", "crash"), ("b", "ok")])


def test_a_rest_outlives_the_run_and_ends_with_time(project):
    agents = [project.agent("a", f"calls() == 1 and {QUOTA}; print('a')"), project.agent("b", "print('b')")]

    assert [project.run(TASK, agents=agents).output for _ in range(2)] == ["b", "b"]
    assert project.calls("a") == 1
    state = project.state
    assert state["agents"]["a"]["rest"]["until"] == pytest.approx(time.time() + 1800, abs=120)

    state["agents"]["a"]["rest"]["until"] = time.time()
    project.write(".junction/state.json", json.dumps(state))
    assert project.run(TASK, agents=agents).output == "a"


@pytest.mark.parametrize(
    ("gate", "failures", "expected"),
    [
        (CLASSIFIER, 1, [("a", "rate_limit"), ("a", "ok")]),
        (CLASSIFIER, 9, [("a", "rate_limit")] * 3 + [("b", "ok")]),
        ({}, 1, [("a", "rate_limit"), ("b", "ok")]),
    ],
)
def test_a_gate_delays_but_never_vetoes(project, gate, failures, expected):
    throttled = project.agent("a", f"calls() <= {failures} and sys.exit('429 Too Many Requests. Try again in 50ms')")

    run = project.run(TASK | {"retries": 0}, agents=[throttled, project.agent("b", "")], decision_gate=gate)

    assert run.attempts("work") == expected


def test_a_fault_of_the_task_is_retried_on_the_same_agent_which_does_not_rest(project):
    agents = [project.agent("a", "sys.exit('prompt is too long')"), project.agent("b", "")]

    run = project.run(TASK, agents=agents)

    assert (run.code, run.attempts("work")) == (1, [("a", "task")] * 3)
    assert not (project / ".junction/state.json").exists()


def test_with_every_agent_resting_the_run_parks_and_saves_the_handover(project):
    body = f"""
        note("so far")
        for _ in range(25):
            hub.call("send_message", target_alias=env["JUNCTION_ALIAS"], message="x" * 3000 + "some mail")
        {QUOTA}
    """

    run = project.run(TASK, {"id": "later", "run": ["true"]}, agents=[project.agent("a", body)])

    assert (run.code, run.json["status"], run.step("later")["status"]) == (75, "parked", "pending")
    assert "until" in run.err
    (saved,) = project.folder.glob(".junction/runs/*/handovers/*")
    assert "so far" in saved.read_text() and saved.read_text().count("some mail") == 25


def test_no_task_gets_more_than_20_attempts(project):
    run = project.run(TASK, agents=[{"name": "a", "run": "echo 'rate limit, retry in 1ms' >&2; exit 1"}])

    assert (run.code, len(run.attempts("work"))) == (75, 20)


def test_max_wait_bounds_the_wait(project):
    agent = {"name": "a", "run": "echo 'rate limit, retry in 30s' >&2; exit 1"}

    run = project.run(TASK, agents=[agent], limits={"max_wait": "10s"})

    assert (run.code, len(run.attempts("work"))) == (75, 1)


def test_when_waiting_cannot_help_the_step_fails_with_every_reason(project):
    agents = [
        {"name": "locked", "run": ["true"], "env": {"KEY": {"from_env": "UNSET_KEY"}}},
        {"name": "absent", "run": ["no-such-program"]},
        {"name": "broken", "run": "echo boom >&2; exit 3"},
    ]

    run = project.run(TASK | {"retries": 1}, agents=agents)

    assert run.code == 1
    assert run.attempts("work") == [("locked", "auth"), ("absent", "config"), ("broken", "crash"), ("broken", "crash")]
    for reason in ("UNSET_KEY is not set", "no such program", "exited with 3: boom"):
        assert reason in run.step("work")["error"]


def test_a_mended_key_works_at_once_when_nobody_else_is_ready(project):
    agents = [{"name": "a", "run": ["echo", "ok"], "env": {"KEY": {"from_env": "MY_KEY"}}}]

    assert project.run(TASK, agents=agents).code == 1
    assert project.run(TASK, agents=agents, env={"MY_KEY": "now it is there"}).output == "ok"


def test_silence_is_a_hang_but_talk_on_the_hub_is_not_silence(project):
    silent = project.agent("silent", "Path('pid').write_text(str(os.getpid())); signal.pause()")
    waiting = project.agent("waiting", "hub.call('read_messages', wait_seconds=4); print('done')")

    run = project.run(TASK | {"idle_timeout": 3}, agents=[silent, waiting])

    assert run.attempts("work") == [("silent", "hang"), ("waiting", "ok")]
    assert not is_alive((project / "pid").read_text())


def test_a_timeout_is_for_the_whole_task(project):
    run = project.run(TASK | {"timeout": 0.3}, agents=[{"name": n, "run": ["sleep", "300"]} for n in "ab"])

    assert (run.code, run.attempts("work"), run.step("work")["error"]) == (
        1,
        [("a", "timeout")],
        "timed out after 0.3s",
    )


def test_probes_run_once_before_an_agents_first_task(project):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        down = project.agent("down", "calls()", probes=[{"tcp": f"127.0.0.1:{closed.getsockname()[1]}"}])
        up = project.agent("up", "print('up')", probes=[{"command": ["false"]}, {"command": "echo x >> probed"}])

        assert project.run(TASK, {"prompt": "again", "agent": "up"}, agents=[down, up]).output == "up"

    assert (project.calls("down"), (project / "probed").read_text()) == (0, "x\n")


def test_tasks_that_fail_together_count_as_one_failure(project):
    together = f"""
        Path(f"here-{{prompt}}").touch()
        while len(list(Path().glob("here-*"))) < 3:
            time.sleep(0.01)
        {QUOTA}
    """
    agents = [project.agent("a", together), project.agent("b", "")]

    assert project.run({"coordinate": {"tasks": [1, 2, 3]}}, agents=agents).code == 0
    assert project.state["agents"]["a"]["consecutive_failures"] == 1


def test_a_takeover_works_where_the_state_file_cannot_be_written(project):
    project.write("blocked", "a file where a folder should be")
    agents = [project.agent("a", QUOTA), project.agent("b", "print('b')")]

    run = project.run(TASK, agents=agents, state_file="blocked/state.json")

    assert run.output == "b"
    assert "cannot write the state file" in run.err
