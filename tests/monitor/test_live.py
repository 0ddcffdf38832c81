import re
import shlex
import shutil
import subprocess
import sys

import pytest

from tests.project import QUOTA, need, wait_until

HOSTILE = r"\x1b]0;owned\x07[red]markup[/red] " + "long " * 60


@pytest.fixture
def terminal(project):
    """Runs junction in tmux, and gives a function that reads the screen."""
    need(tmux := shutil.which("tmux"), "tmux")

    def call(*arguments):
        command = [tmux, "-u", "-f", "/dev/null", "-S", "../tmux", *map(str, arguments)]
        return subprocess.run(command, cwd=project.folder, env=project.env, capture_output=True, text=True).stdout

    def start(columns, *arguments, env=""):
        command = f"{env} {shlex.join([sys.executable, '-m', 'junction', *arguments])}; echo exit $?; cat"
        call("new-session", "-d", "-x", columns, "-y", 24, command)
        return call

    yield start
    call("kill-server")


def screen_with(call, text, *options):
    return wait_until(lambda: text in (shown := call("capture-pane", "-p", *options)) and shown)


@pytest.mark.parametrize("columns", [80, 200])
def test_the_live_view_and_its_summary(project, terminal, columns):
    standby = f"""
        note("{HOSTILE}")
        while prompt.endswith("2") and not Path("go").exists():
            time.sleep(0.01)
    """
    steps = [
        {"id": "build", "coordinate": {"tasks": [1, 2], "workers": {"count": 1}}},
        {"id": "check", "run": "echo why >&2; false"},
    ]
    project.write(
        "r.yaml", {"agents": [project.agent("first", QUOTA), project.agent("second", standby)], "steps": steps}
    )
    call = terminal(columns, "run", "r.yaml")

    wait_until(
        lambda: re.search(r"workers\[2\] +second +\\x1b\]0;owned\\x07\[red\]markup.*…", screen_with(call, "1/2"))
    )

    live = call("capture-pane", "-p")
    assert re.search(r"first: quota, back at .*; second took over", live) and re.search("· +check", live)
    assert len(live.strip().splitlines()) == 6 and "owned" not in call("display", "-p", "#T")
    project.write("go", "")
    summary = screen_with(call, "exit 1")
    assert re.search(r"r +failed.*\n✓ +build .*2/2 +first, second *\n✗ +check", summary) and "markup" not in summary
    assert "exited with 1: why" in summary and "To go on: junction resume" in summary


@pytest.mark.parametrize(("env", "has_colour"), [("", True), ("NO_COLOR=1", False)])
def test_no_color_and_an_approval_in_between(project, terminal, env, has_colour):
    project.write("r.yaml", {"steps": [{"run": ["true"]}, {"approve": "Go?"}]})
    call = terminal(80, "run", "r.yaml", env=env)
    screen_with(call, "any note")

    call("send-keys", "yes onward", "Enter")

    shown = screen_with(call, "exit 0", "-e")
    assert bool(re.search(r"\x1b\[(?:\d+;)*3[1-8][;m]", shown)) == has_colour and "succeeded" in shown


def test_an_agents_name_may_look_like_an_item(project, terminal):
    project.write(
        "r.yaml", {"agents": [{"name": "opus[1m]", "run": ["cat"]}], "steps": [{"broadcast": {"prompt": "x"}}]}
    )

    assert "exit 0" in screen_with(terminal(80, "run", "r.yaml"), "exit ")


def test_on_a_terminal_a_run_counts_down_to_the_reset_and_ctrl_c_parks_it(project, terminal):
    project.write("r.yaml", {"agents": [project.agent("a", QUOTA)], "steps": [{"prompt": "x"}]})
    call = terminal(80, "run", "r.yaml", env="trap : INT;")
    assert "a: quota, back at" in screen_with(call, "waits 0:29:5")

    call("send-keys", "C-c")

    assert "parked" in screen_with(call, "exit 75")
