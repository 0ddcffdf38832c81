import json
import os
import signal

import pytest

from tests.hub.wire import Wire
from tests.project import QUOTA, is_alive, wait_until

REMOTE = [{"name": "remote", "peer": {"role": "worker"}}]
TASK = {"id": "work", "prompt": "the task"}


def start_worker(project, name, *bodies, arguments=(), **options):
    """In a folder of its own beside the workspace, with an agent for each body."""
    agents = [project.agent(f"{name}{number or ''}", body) for number, body in enumerate(bodies)]
    folder = project.write(f"../{name}/junction.yaml", {"agents": agents}).parent
    worker = project.start("worker", "--role", "worker", *arguments, cwd=folder, **options)
    assert b"is on the hub" in worker.stderr.readline()
    return worker


def test_tasks_are_spread_over_all_slots_with_each_machines_own_failover(project, url):
    meet = """
        (Path.home() / f"busy-{prompt[-1]}").touch()
        while len(list(Path.home().glob("busy-*"))) < 5:
            time.sleep(0.01)
        note("met"); print(env["JUNCTION_AGENT"], Path.cwd().name)
    """
    start_worker(project, "one", QUOTA, meet)
    two = start_worker(project, "two", meet, arguments=["--parallel", 4])
    assert all(b"is on the hub" in two.stderr.readline() for _ in range(3))

    run = project.run({"coordinate": {"tasks": [1, 2, 3, 4, 5]}}, agents=REMOTE, hub={"url": url})

    assert sorted(row["output"] for row in run.output) == ["one1 one", *["two two"] * 4]
    assert run.err.count("notes: met") == 5


def test_a_worker_whose_agents_all_rest_leaves_the_work_to_the_others(project, url):
    start_worker(project, "spent", f"note('so far'); {QUOTA}")
    started = project.launch(TASK, agents=REMOTE, hub={"url": url})
    wait_until(lambda: list(project.home.parent.glob("spent/.junction/state.json")))
    start_worker(project, "fresh", "print(prompt)")

    run = project.finish(started)

    assert run.attempts("work") == [("remote", "crash"), ("remote", "ok")] and "so far" in run.output


def test_in_a_worktree_a_worker_gets_the_snapshot_and_its_changes_are_merged(project, url):
    project.write("sub/a.txt", "committed")
    project.write("gone.txt", "")
    project.commit_all()
    project.write("sub/a.txt", "uncommitted")
    body = """
        Path("a.txt").write_text(Path("a.txt").read_text() + " and remote")
        Path("../gone.txt").unlink(missing_ok=True); Path("big.bin").write_bytes(os.urandom(1_500_000))
    """
    start_worker(project, "one", body)
    task = TASK | {"worktree": True, "cwd": "sub", "verify": ["grep", "remote and remote", "a.txt"]}

    run = project.run(task, agents=REMOTE, hub={"url": url})

    assert run.attempts("work") == [("remote", "verify_failed"), ("remote", "ok")]
    assert (project / "sub/a.txt").read_text() == "uncommitted and remote and remote"
    assert ((project / "sub/big.bin").stat().st_size, (project / "gone.txt").exists()) == (1_500_000, False)


@pytest.mark.parametrize("stopped", ["worker", "run"])
def test_sigterm_drains_a_worker_and_a_stopped_run_cancels_its_task(project, url, stopped):
    body = """
        (Path.home() / "pid").write_text(str(os.getpid()))
        while not (Path.home() / "go").exists():
            time.sleep(0.01)
        print("done")
    """
    worker, started = start_worker(project, "one", body), project.launch(TASK, agents=REMOTE, hub={"url": url})
    pid = project.wait_for_file("../home/pid")

    (worker if stopped == "worker" else started).send_signal(signal.SIGTERM)

    if stopped == "run":
        assert wait_until(lambda: not is_alive(pid)) and worker.poll() is None
    else:
        assert any(b"finishing" in line for line in worker.stderr)
        project.write("../home/go", "")
        assert (project.finish(started).output, project.finish(worker).code) == ("done", 0)


async def test_a_worker_takes_no_task_from_a_peer_without_the_token_and_outlives_its_hub(project, url):
    worker = start_worker(project, "one", "calls(); print('done')")
    stranger = await Wire(url).join(role="runner")
    (listed,) = await stranger.call("list_peers", role="worker")
    assignment = {"type": "task_assignment", "task_id": "1", "instructions": "x"}

    await stranger.call("send_message", target_alias=listed["alias"], message=json.dumps(assignment))

    assert b"is refused" in worker.stderr.readline() and project.calls("one") == 0
    project.hub.kill()
    project.hub.wait()
    assert project.run(TASK, agents=REMOTE, hub={"url": project.serve(port=None)}).output == "done"


@pytest.mark.offline
def test_a_worker_whose_invite_is_withdrawn_stops_all_its_slots_and_says_why(project):
    url = project.serve("--host", "0.0.0.0", port=4200)
    invite = project.junction("invite", "--address", "127.0.0.1").out.strip()
    worker = start_worker(project, "one", "", arguments=["--parallel", 8], env={"JUNCTION_URL": invite})
    assert all(b"is on the hub" in worker.stderr.readline() for _ in range(7))

    project.junction("invite", "--rotate", "--address", "127.0.0.1")
    project.launch({"coordinate": {"tasks": [*range(8)]}}, agents=REMOTE, hub={"url": url})

    ended = project.finish(worker)
    assert ended.code == 1 and "refuses this user's token" in ended.err and "Traceback" not in ended.err


WORKS_UNTIL_TOLD = """
    calls(); (Path.home() / "pid").write_text(str(os.getpid()))
    while not (Path.home() / "go").exists():
        time.sleep(0.01)
    print(prompt)
"""


@pytest.mark.parametrize("ending", ["quota", "kill"])
def test_the_next_worker_gets_the_changes_of_one_that_failed(project, url, ending):
    project.commit_all()
    stays = "(Path.home() / 'pid').write_text(str(os.getpid())); time.sleep(300)"
    first = start_worker(
        project, "one", f"Path('a.txt').write_text('half'); note('x'); {stays if ending == 'kill' else QUOTA}"
    )
    started = project.launch(TASK | {"worktree": True}, agents=REMOTE, hub={"url": url})
    if ending == "kill":
        pid = project.wait_for_file("../home/pid")
        wait_until(lambda: "has saved its changes" in project.junction("logs", "--full").out)
        first.kill()
        os.kill(int(pid), signal.SIGKILL)
    assert any(b"remote: crash" in line for line in started.stderr)
    start_worker(project, "two", "Path('a.txt').write_text(Path('a.txt').read_text() + ' and whole'); print(prompt)")

    assert "added a.txt" in project.finish(started).output
    assert (project / "a.txt").read_text() == "half and whole"


def test_a_second_run_waits_for_a_busy_worker_and_its_cancelled_task_never_runs(project, url):
    start_worker(project, "one", WORKS_UNTIL_TOLD)
    first = project.launch(TASK, agents=REMOTE, hub={"url": url})
    project.wait_for_file("../home/pid")

    late = project.run(TASK | {"timeout": 1}, agents=REMOTE, hub={"url": url}, arguments=["--again"])
    third = project.launch(TASK, agents=REMOTE, hub={"url": url}, arguments=["--again"])
    project.write("../home/go", "")

    assert late.attempts("work") == [("remote", "timeout")]
    assert [project.finish(run).attempts("work") for run in (first, third)] == [[("remote", "ok")]] * 2
    assert project.calls("one") == 2


def test_cancelling_an_old_task_spares_the_worker_and_a_hang_up_drains_it(project, url):
    worker = start_worker(
        project, "one", "\n    if prompt.endswith('bad'): sys.exit('the prompt is too long')" + WORKS_UNTIL_TOLD
    )
    assert project.run({"prompt": "bad", "retries": 0}, agents=REMOTE, hub={"url": url}).code == 1
    (old,) = project.junction("runs", "--json", "-C", "../one").json
    started = project.launch(TASK, agents=REMOTE, hub={"url": url})
    project.wait_for_file("../home/pid")

    assert project.junction("cancel", old["run"], "-C", "../one").code == 0
    worker.send_signal(signal.SIGHUP)
    project.write("../home/go", "")

    assert (project.finish(started).attempts("work"), project.finish(worker).code) == ([("remote", "ok")], 0)


def test_a_workers_probes_do_not_inherit_its_invite(project, url):
    agent = {"name": "a", "run": ["cat"], "probes": [{"command": 'test -z "$JUNCTION_URL"'}]}
    config = project.write("worker.yaml", {"agents": [agent]})
    project.start("worker", "--role", "worker", "-c", config, env={"JUNCTION_URL": url})

    assert project.run(TASK, agents=REMOTE, hub={"url": url}).attempts("work") == [("remote", "ok")]


def test_a_result_never_arrives_without_its_changes(project):
    project.write("junction.yaml", {"hub": {"max_message_bytes": 200_000}})
    project.commit_all()
    url = project.serve()
    start_worker(project, "one", "Path('big').write_bytes(os.urandom(300_000)); print('done')")

    run = project.run(TASK | {"worktree": True, "retries": 0}, agents=REMOTE, hub={"url": url})

    assert run.code == 1 and "too large" in run.json["error"]


def test_a_run_parks_when_all_its_workers_are_out_of_quota(project, url):
    start_worker(project, "spent", "sys.exit('Usage limit reached. Try again in 3 hours.')")
    agents = [{"name": "remote", "peer": {"role": "worker", "wait": 2}}]

    run = project.run(TASK, agents=agents, hub={"url": url})

    assert (run.code, run.attempts("work")) == (75, [("remote", "crash"), ("remote", "quota")])
    rest = project.state["agents"]["remote"]["rest"]
    assert round(rest["until"] - rest["since"]) == 900
    start_worker(project, "fresh", "print('done')")
    assert project.junction("resume", "--json").output == "done"


def test_a_new_worker_ends_what_a_killed_one_left(project, url):
    project.commit_all()
    killed = start_worker(project, "one", WORKS_UNTIL_TOLD)
    started = project.launch(TASK | {"worktree": True}, agents=REMOTE, hub={"url": url})
    pid, (clone,) = project.wait_for_file("../home/pid"), project.home.parent.glob("one/.junction/clones/*")
    killed.kill()
    killed.wait()

    start_worker(project, "one", "print('done')")

    assert not is_alive(pid) and not clone.exists() and project.finish(started).output == "done"


def test_a_hub_that_is_missing_fails_the_run_at_once_and_a_resume_does_the_work(project, url):
    project.hub.kill()
    project.hub.wait()
    step = {"id": "work", "for_each": [1, 2], "prompt": "x", "continue_on_error": True}

    run = project.run(step, {"run": ["echo", "{{ steps.work.output }}"]}, agents=REMOTE, hub={"url": url})

    assert run.code == 1 and run.json["error"].startswith("no hub answers")
    project.serve(port=None)
    start_worker(project, "one", "print('done')")
    assert project.junction("resume", "--json").output == '["done", "done"]'
