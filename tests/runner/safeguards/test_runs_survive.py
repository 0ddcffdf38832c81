"""Runs, when git cleans up or the runner dies."""

import os
import signal
import subprocess
import sys

import psutil
import pytest

from junction.guardian.program import Guardian
from tests.project import QUOTA, is_alive, kill, wait_until
from tests.workspaces import ISOLATED, TASK, shell, shell_agent

pytestmark = pytest.mark.usefixtures("identity")

# A child, one that ignores SIGTERM, a daemon, and a daemon with neither the variable nor the limit.
FAMILY = """
sleep 300 & echo $! >> "$HOME/pids"
sh -c 'trap "" TERM; echo $$ >> "$HOME/pids"; exec sleep 300' &
(setsid sh -c 'echo $$ >> "$HOME/pids"; exec sleep 300' &)
(setsid env -i PATH="$PATH" HOME="$HOME" bash -c 'ulimit -x unlimited; echo $$ >> "$HOME/pids"; exec sleep 300' &)
trap : TERM; sleep 300; touch "$HOME/went-on"
"""


def family_of(project):
    listed = project.home / "pids"
    wait_until(lambda: listed.exists() and len(listed.read_text().split()) == 4)
    return listed.read_text().split()


@pytest.mark.parametrize("inside", [".", "sub"])
def test_git_clean_loses_no_parked_run_and_tick_still_restarts_it(dirty, inside):
    body = f"open('log', 'a').write('x')\nif calls() == 1: {QUOTA}"
    dirty.write("junction.yaml", {"agents": [dirty.agent("a", body)], "resume_parked": True})
    shell(dirty, "git add junction.yaml; git commit -qm config")
    parked = dirty.run(ISOLATED, arguments=["-C", inside])

    shell(dirty, "git clean -qfdx; git stash -q --all")

    assert shell(dirty, "git status --short") == ""
    assert "resumed" not in dirty.junction("tick").json, "the rest is the account's, and has outlasted the state file"
    dirty.junction("switch", "a")
    assert dirty.junction("tick").json["resumed"] == [parked.json["run"]]
    assert dirty.wait_for_file(f"{inside}/log") == "xx"
    wait_until(lambda: dirty.junction("show", "--json", "-C", inside).json["status"] == "succeeded")


def test_a_live_run_outlives_git_clean_and_a_kill_after_it(dirty):
    script = 'test -e "$HOME/up" && exit; git clean -qffdx; echo up > "$HOME/up"; sleep 300'
    started = dirty.launch({"run": 'echo x >> "$HOME/once"'}, TASK, agents=shell_agent(script))
    dirty.wait_for_file("../home/up")
    assert dirty.junction("runs", "--json").json[0]["status"] == "running"
    kill(started, everything=False)

    assert dirty.junction("resume").code == 0 and (dirty.home / "once").read_text() == "x\n"
    assert dirty.junction("undo").code == 0 and (dirty / "notes.md").exists()


@pytest.mark.parametrize("step", [{"run": FAMILY}, TASK, TASK | {"agent": "quick", "verify": FAMILY}])
def test_when_the_runner_is_killed_with_its_group_all_that_it_started_ends(project, step):
    project.write("recipe.yaml", {"agents": [*shell_agent(FAMILY), {"name": "quick", "run": "true"}], "steps": [step]})
    started = project.start("run", "recipe.yaml", start_new_session=True)
    pids = family_of(project)
    with subprocess.Popen(["sleep", "300"]) as stranger:
        os.killpg(started.pid, signal.SIGKILL)

        wait_until(lambda: not any(map(is_alive, pids)) and not list(project.folder.glob(".junction/runs/*/heartbeat")))
        assert stranger.poll() is None and not (project.home / "went-on").exists()
        stranger.kill()


def test_if_the_guardian_is_killed_too_the_next_run_ends_the_orphans_first(project):
    started = project.launch({"run": 'echo $$ > "$HOME/pid"; exec sleep 300'})
    pid = project.wait_for_file("../home/pid").strip()
    (guardian,) = (child for child in psutil.Process(started.pid).children() if child.pid != int(pid))
    guardian.kill()
    kill(started, everything=False)
    assert is_alive(pid)

    assert project.run({"run": f"kill -0 {pid} && echo alive || echo gone"}).output == "gone"


def test_a_resume_in_a_copy_spares_the_processes_of_the_original(project):
    project.launch({"run": 'test -e "$HOME/pid" || { echo $$ > "$HOME/pid"; sleep 300; }'})
    pid = project.wait_for_file("../home/pid")
    shell(project, "cp -a . ../copy")

    assert project.junction("resume", "-C", "../copy").code == 0 and is_alive(pid)


def test_without_any_mark_an_orphan_is_found_by_the_session_that_was_seen(tmp_path):
    script = "setsid sh -c 'echo up; read line; sleep 300 > /dev/null & echo $!'; exec sleep 300"
    with subprocess.Popen(["sh", "-c", script], stdin=-1, stdout=-1, start_new_session=True) as root:
        guardian = Guardian("1" + "f" * 8, -1, tmp_path / "heartbeat")
        guardian.sessions.add(root.pid)
        root.stdout.readline()
        guardian.follow()
        root.stdin.close()
        orphan = int(root.stdout.readline())
        wait_until(lambda: not psutil.Process(root.pid).children())

        guardian.end_family()

        assert (is_alive(orphan), is_alive(root.pid)) == (False, False)


@pytest.mark.parametrize("everything", [False, True])
def test_a_kill_leaves_nothing_in_the_temporary_folder(project, everything):
    temporary = project.home / "tmp"
    temporary.mkdir()
    project.env["TMPDIR"] = str(temporary)
    gemini = project.write("../home/bin/gemini", '#!/bin/sh\necho up > "$HOME/up"; sleep 300')
    gemini.chmod(0o755)
    started = project.launch(TASK, env={"PATH": f"{gemini.parent}:{project.env['PATH']}"})
    project.wait_for_file("../home/up")
    assert project.run({"run": "true"}, arguments=["--again"]).code == 0 and any(temporary.iterdir())

    kill(started, everything=everything)
    if everything:
        subprocess.run([sys.executable, "-m", "junction", "clean"], cwd=project.home, env=project.env, check=True)

    wait_until(lambda: not any(temporary.iterdir()))
