import asyncio
import os
from types import SimpleNamespace

import pytest

from junction.process import awake
from tests.project import is_alive, kill, wait_until

# As systemd's own does, it runs what follows its options.
INHIBIT = """\
#!/bin/sh
echo "$*" >> "$HOME/calls"
case "$*" in
  {refusals}
esac
echo $$ > "$HOME/holder"
while test "${{1#--}}" != "$1"; do shift; done
"$@"
"""
OLD = '*--no-ask-password*) echo "unrecognized option $1" >&2; exit 1;;'
OVER_SSH = '*sleep*) echo "Access denied" >&2; exit 1;;'
UNTIL_HELD = {"run": 'until test -s "$HOME/holder"; do sleep 0.01; done'}


def install(project, name, script):
    project.write(f"../home/bin/{name}", script).chmod(0o755)
    project.env["PATH"] += f":{project.home / 'bin'}"


def calls(project):
    return [line.partition(" --who")[0] for line in (project.home / "calls").read_text().splitlines()]


@pytest.mark.parametrize(
    ("refusals", "expected"),
    [
        (OLD, ["--no-ask-password --what=idle:sleep", "--what=idle:sleep"]),
        (OVER_SSH, ["--no-ask-password --what=idle:sleep", "--no-ask-password --what=idle"]),
    ],
)
def test_a_run_keeps_the_machine_awake_quietly_until_it_ends(project, refusals, expected):
    install(project, "systemd-inhibit", INHIBIT.format(refusals=refusals))

    done = project.run(UNTIL_HELD)

    assert (done.code, calls(project)) == (0, expected)
    assert "denied" not in done.err and "unrecognized" not in done.err
    assert not is_alive(project.wait_for_file("../home/holder"))


def test_it_ends_with_a_runner_that_is_killed(project):
    install(project, "systemd-inhibit", INHIBIT.format(refusals=""))
    runner = project.launch({"run": "sleep 100"})
    holder = project.wait_for_file("../home/holder")
    assert is_alive(holder)

    kill(runner, everything=False)

    wait_until(lambda: not is_alive(holder))


def test_a_drill_does_not(project):
    install(project, "systemd-inhibit", INHIBIT.format(refusals=""))
    drill = {"name": "plain", "script": [{"step": "say", "answer": "y"}], "expect": ["output == 'y'"]}
    project.write("r.yaml", {"steps": [{"id": "say", "prompt": "x"}], "drills": [drill]})

    assert project.junction("test", "r.yaml").code == 0
    assert not (project.home / "calls").exists()


def test_caffeinate_watches_the_runner(project, monkeypatch):
    install(project, "caffeinate", f'#!/bin/sh\necho "$*" > "{project.home}/calls"\n')
    monkeypatch.setenv("PATH", project.env["PATH"])
    monkeypatch.setattr(awake, "sys", SimpleNamespace(platform="darwin"))

    asyncio.run(awake.stay_awake())

    assert calls(project) == [f"-i -w {os.getpid()}"]
