import asyncio
import os
import signal
import subprocess
from pathlib import Path

import psutil
import pytest

from junction import process
from junction.process import direct
from tests.project import is_alive

# A child, a grandchild that ignores SIGTERM, a daemon, and a daemon that also drops its environment.
FAMILY = """
sleep 300 & echo $! > 1.pid
sh -c 'trap "" TERM; sleep 300 & echo $! > 2.pid; wait' &
(setsid sh -c 'echo $$ > 3.pid; exec sleep 300' &)
(setsid env -i PATH="$PATH" sh -c 'echo $$ > 4.pid; exec sleep 300' &)
until test -s 2.pid -a -s 3.pid -a -s 4.pid; do sleep 0.01; done
echo up > ready
"""


def survivors(folder):
    pids = [path.read_text() for path in folder.glob("*.pid")]
    assert len(pids) == 4
    return [pid for pid in pids if is_alive(pid)]


@pytest.fixture
def namesake():
    with subprocess.Popen(["sleep", "300"]) as stranger:
        yield
        assert stranger.poll() is None
        stranger.kill()


@pytest.mark.parametrize("as_agent", [False, True])
@pytest.mark.parametrize("ending", ["exit", "timeout", signal.SIGINT, signal.SIGTERM, signal.SIGQUIT, signal.SIGHUP])
def test_nothing_is_left_alive(project, namesake, ending, as_agent):
    script = FAMILY + ("" if ending == "exit" else "sleep 300")
    step = {"prompt": "x"} if as_agent else {"run": script}
    started = project.launch(
        step | {"timeout": 2 if ending == "timeout" else 99}, agents=[{"name": "a", "run": script}]
    )
    project.wait_for_file("ready")
    if isinstance(ending, signal.Signals):
        started.send_signal(ending)

    run = project.finish(started)

    expected = {"exit": (0, "succeeded"), "timeout": (1, "failed")}.get(ending, (130, "interrupted"))
    assert (run.code, run.json["status"]) == expected
    assert survivors(project.folder) == []


def test_one_steps_end_spares_the_daemon_of_another(project):
    run = project.run(
        {"id": "a", "run": FAMILY + "until test -e go; do sleep 0.01; done; kill -0 $(cat *.pid)"},
        {"id": "b", "run": "until test -e ready; do sleep 0.01; done", "needs": []},
        {"run": ["touch", "go"], "needs": ["b"]},
    )

    assert run.code == 0
    assert survivors(project.folder) == []


def test_a_steps_daemons_end_with_it_while_another_step_runs(project):
    run = project.run(
        {"run": "until test -e checked; do sleep 0.01; done"},
        {"id": "a", "run": FAMILY, "needs": []},
        {"run": "for pid in $(cat *.pid); do kill -0 $pid && echo alive; done; touch checked", "needs": ["a"]},
    )

    assert run.output == ""


def test_a_script_sees_its_daemon_exit(project):
    script = "(sleep 300 >/dev/null & echo $! > pid); kill $(cat pid); while kill -0 $(cat pid); do sleep 0.01; done"

    assert project.run({"run": script, "timeout": 30}).code == 0


def test_output_that_a_child_is_still_passing_on_is_kept(project):
    script = "exec > >(while read line; do sleep 0.01; echo $line; done); seq 40"

    assert len(project.run({"run": ["bash", "-c", script], "returns": "lines"}).output) == 40


async def test_where_orphans_cannot_be_adopted_the_mark_finds_them(tmp_path):
    script = "sleep 300 & echo $!; (setsid sh -c 'echo $$; touch up; exec sleep 300' &); until test -e up; do :; done"

    finished = await asyncio.wait_for(process.run(script, cwd=tmp_path, env=os.environ), 60)

    assert [is_alive(pid) for pid in finished.stdout.text.split()] == [False, False]


@pytest.mark.parametrize("chunks", [[b"a\nb\xc3", b"\xa9\n\nc"], [b"a", b"\n", b"b\xc3\xa9\nc"]])
def test_lines_do_not_depend_on_how_the_bytes_arrive(chunks):
    seen = []
    lines = process.Lines(seen.append)
    for chunk in chunks:
        lines(chunk)
    lines.flush()

    assert seen == ["a", "bé", "c"]


async def test_a_cancellation_at_any_moment_of_the_start_leaves_no_child():
    for turns in range(8):
        task = asyncio.create_task(process.run(["sleep", "301"], cwd=Path.cwd(), env=os.environ))
        for _ in range(turns):
            await asyncio.sleep(0)
        task.cancel()
        await asyncio.wait([task])

    assert [child for child in psutil.Process().children() if child.cmdline() == ["sleep", "301"]] == []


@pytest.fixture(params=["direct", "by asyncio"])
def each_transport(request, monkeypatch):
    if request.param == "by asyncio":
        monkeypatch.setattr(direct, "is_possible", lambda: False)


@pytest.mark.parametrize(("script", "length"), [("cat", 3_000_000), ("head -c 5", 5), ("exec <&-; echo", 1)])
async def test_a_program_takes_as_much_of_a_long_input_as_it_likes(tmp_path, each_transport, script, length):
    descriptors = psutil.Process().num_fds()

    finished = await process.run(f"{script}; echo no >&2; exit 3", cwd=tmp_path, env=os.environ, stdin="x" * 3_000_000)
    await asyncio.sleep(0)

    assert (finished.code, len(finished.stdout.text), finished.stderr.text) == (3, length, "no\n")
    assert psutil.Process().num_fds() == descriptors


@pytest.mark.parametrize(("path", "found"), [("{0}/a:{0}/b:{0}/c", "b"), ("c:{0}/b", "c")])
async def test_the_first_program_on_the_path_that_can_run_is_taken(tmp_path, each_transport, path, found):
    for folder, mode in {"a": 0o644, "b": 0o755, "c": 0o755}.items():
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "tool").write_text(f"#!/bin/sh\necho {folder}")
        (tmp_path / folder / "tool").chmod(mode)

    finished = await process.run(["tool"], cwd=tmp_path, env={"PATH": path.format(tmp_path)})

    assert finished.stdout.text == f"{found}\n"
