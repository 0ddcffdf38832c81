import json
import random
import resource
import subprocess
import time

import pytest

from tests.failover.test_probes import closed_port
from tests.project import QUOTA, is_alive

SECRET = "made-up-secret-1234"
HOOK = "cat >> switches.log"


def configure(project, names="abc", up="abc", **top):
    """An agent is up while a file of its name exists."""
    agents = [{"name": name, "probes": [{"command": f"echo {name} >> probed; test -e {name}.up"}]} for name in names]
    project.write("junction.yaml", {"agents": agents, "on_switch": HOOK} | top)
    set_up(project, up)


def set_up(project, names):
    for path in project.folder.glob("*.up"):
        path.unlink()
    for name in names:
        project.write(f"{name}.up", "")


def switches(project):
    lines = (project / "switches.log").read_text().splitlines()
    return [(switch["from"], switch["to"], switch["kind"]) for switch in map(json.loads, lines)]


def test_a_switch_a_collapse_and_a_failback_to_the_second(project):
    configure(project, "abcd")
    healthy = project.junction("tick")
    assert (healthy.code, healthy.json["active_ok"], set(healthy.json)) == (0, True, {"active", "active_ok", "agents"})

    set_up(project, "cd")
    switched = project.junction("tick")
    agents = {"a": "offline", "b": "offline", "c": "online", "d": "offline"}
    assert (switched.code, switched.json) == (
        0,
        {"active": "c", "active_ok": False, "agents": agents, "switched_to": "c"},
    )
    assert (project / "probed").read_text().split() == ["a", "a", "b", "c"]
    assert project.junction("status").out.endswith("\nactive: c\n")
    assert project.junction("failback").json == {"failed_back_to": None}

    set_up(project, "bc")
    assert project.junction("failback").json == {"failed_back_to": "b"}

    set_up(project, "")
    collapsed = project.junction("tick")
    assert (collapsed.code, collapsed.json["collapse"], project.junction("active").out) == (1, True, "b\n")
    assert project.state["telemetry"]["last_collapse"] and project.state["switches"] == 2
    assert switches(project) == [("a", "c", "crash"), ("c", "b", "failback")]


def test_a_gate_holds_until_the_streak_limit_and_sees_the_error(project):
    configure(project, up="b", decision_gate={"type": "command", "command": "cat > asked; echo hold"})

    project.junction("status")
    ticks = [project.junction("tick") for _ in range(3)]

    assert [(tick.code, tick.json.get("held"), tick.json["active"]) for tick in ticks] == [
        (1, True, "a"),
        (1, True, "a"),
        (0, None, "b"),
    ]
    asked = json.loads((project / "asked").read_text())
    assert asked == {"agent": "a", "kind": "crash", "reason": "exited with 1", "retry_after_s": None, "streak": 3}


def test_a_pin_outlasts_failback_but_not_a_failure(project):
    configure(project)

    assert project.junction("switch", "b", "--pin").out == "active: b\n"
    assert project.junction("failback").json == {"failed_back_to": None}
    assert project.junction("switch", "nobody").code == 2
    set_up(project, "c")
    project.junction("tick")
    set_up(project, "abc")
    assert project.junction("failback").json == {"failed_back_to": "a"}


@pytest.mark.parametrize(
    ("command", "verdict", "chosen"), [("tick", "false", "c"), ("tick", "false", "a"), ("failback", "true", "c")]
)
def test_a_slow_pass_does_not_undo_a_switch_made_meanwhile(project, command, verdict, chosen):
    slow = {"name": "a", "probes": [{"command": f"echo x > probing; until test -e go; do sleep 0.01; done; {verdict}"}]}
    configure(project, agents=[slow, {"name": "b", "run": ["true"]}, {"name": "c", "run": ["true"]}])
    project.junction("switch", "a" if command == "tick" else "b")
    started = project.start(command)
    project.wait_for_file("probing")

    project.junction("switch", chosen)
    project.write("go", "")

    assert project.finish(started).code == (chosen == "a")
    assert (project.state["active"], project.state["agents"]["a"]["last_probe"]["ok"]) == (chosen, verdict == "true")


def test_runs_and_ticks_share_what_they_learn(project):
    passing = [{"command": ["true"]}]
    agents = [
        project.agent("a", f"calls() == 1 and {QUOTA}; print('a')", probes=passing),
        project.agent("b", "print('b')"),
    ]
    configure(project, agents=agents)
    assert project.run({"prompt": "x"}).output == "b"
    until = project.state["agents"]["a"]["rest"]["until"]

    assert project.junction("tick").json["switched_to"] == "b"
    assert project.junction("failback").json == {"failed_back_to": None}
    assert project.state["agents"]["a"]["rest"]["until"] == until
    project.junction("switch", "a")
    assert project.run({"prompt": "x"}).output == "a"
    project.junction("switch", "b")
    assert project.run({"prompt": "x"}).output == "b"


def test_a_config_and_a_state_file_of_agent_junction_work_unchanged(project):
    agents = [
        {"name": "first", "priority": 0, "command": ["false"], "command_timeout": 5},
        {
            "name": "second",
            "priority": 1,
            "process": {"name": "no-such-process"},
            "command": ["echo", "OK"],
            "expect": "OK",
        },
    ]
    gate = {"type": "laya", "module_path": "C:/not/here", "escalate_threshold": 0.85}
    project.write("junction.json", json.dumps({"agents": agents, "decision_gate": gate, "diagnostics_log": "diag.log"}))
    entry = {"name": "first", "status": "online", "last_check": "2026-05-01T10:00:00.1", "consecutive_failures": 1}
    entry["last_probe"] = {"ok": True, "method": "command", "detail": "rc=0", "latency_ms": 1.5}
    old = {"active": "first", "last_switch": None, "switches": 7, "telemetry": {"last_collapse": "2026-04-01T09:00:00"}}
    project.write("junction-state.json", json.dumps(old | {"agents": {"first": entry, "retired": entry}}))

    tick = project.junction("--config", project / "junction.json", "tick", cwd=project.home)

    state = json.loads((project / "junction-state.json").read_text())
    assert tick.json["switched_to"] == "second" and "gate failed" in tick.err
    assert (state["switches"], state["telemetry"], state["agents"]["retired"]) == (8, old["telemetry"], entry)
    assert state["agents"]["first"]["consecutive_failures"] == 2
    assert [json.loads(line)["ok"] for line in (project / "diag.log").read_text().splitlines()] == [False, False, True]
    assert list(project.home.iterdir()) == []


def test_the_printed_schedule_works_in_crons_empty_environment(project):
    project.write("it's 100%/key", SECRET)
    agents = [
        {"name": "a", "probes": [{"command": ["test", "-e", "../a.up"]}]},
        {"name": "b", "probes": [{"command": 'test -n "$KEY" -a -n "$HOME"'}], "env": {"KEY": {"from_file": "key"}}},
    ]
    config = project.write("it's 100%/junction.yaml", {"agents": agents, "on_switch": "cat >> ../switches.log"})
    lines = project.junction("cron", "-c", config).out.splitlines()

    def five_minutes_pass():
        for line in lines:
            assert "%" not in line.replace("\\%", "")
            subprocess.run(
                ["/bin/sh", "-c", line.split(maxsplit=5)[5].replace("\\%", "%")], env={}, cwd="/", check=True
            )
        return project.junction("-c", config, "exec", "--", "sh", "-c", 'echo "$KEY"; exit 7')

    assert (handed := five_minutes_pass()).out == SECRET + "\n" and handed.code == 7
    set_up(project, "a")
    assert five_minutes_pass().out == "\n"
    assert switches(project) == [("a", "b", "crash"), ("b", "a", "failback")]
    assert "OnCalendar" in project.junction("cron", "--systemd", "-c", config).out
    assert project.junction("cron", "--windows", "-c", config).out.count("schtasks /Create") == 2


@pytest.mark.parametrize("passes", [40, pytest.param(200, marks=pytest.mark.slow)])
def test_passes_killed_at_random_leave_a_valid_state_and_lose_no_switch(project, passes):
    chance = random.Random(4)
    configure(project, "ab", "b")
    began = time.monotonic()
    project.junction("tick")
    usual, before = time.monotonic() - began, project.state

    for _ in range(passes):
        set_up(project, "ab".replace(before["active"], ""))
        started = project.start("tick")
        try:
            started.wait(usual * chance.uniform(0.4, 1.1))
        except subprocess.TimeoutExpired:
            started.kill()
        printed, state = started.communicate()[0], project.state
        assert state["switches"] - before["switches"] == (state["active"] != before["active"]) >= bool(printed)
        before = state

    set_up(project, "ab")
    project.junction("tick")
    # A hook that was cut short runs again, so a switch may be told twice in a row.
    told = switches(project)
    assert sum(switch != last for switch, last in zip(told, [None, *told], strict=False)) == before["switches"] > 1


def test_twenty_passes_at_once_make_one_switch(project):
    configure(project, up="bc")

    ticks = [project.finish(started) for started in [project.start("tick") for _ in range(20)]]

    assert [tick.json["active"] for tick in ticks] == ["b"] * 20
    assert (project.state["switches"], switches(project)) == (1, [("a", "b", "crash")])


def test_a_secret_that_a_probe_prints_is_in_no_file_and_no_output(project):
    leaky = {
        "name": "a",
        "probes": [{"command": 'echo "bad key $K"; echo $K >&2; exit 1'}],
        "env": {"K": {"from_env": "S"}},
    }
    gate = {"type": "command", "command": "cat > asked; echo $S >&2; exit 1"}
    configure(project, agents=[leaky, {"name": "b", "run": ["true"]}], decision_gate=gate, diagnostics_log="diag")

    said = [project.junction(command, env={"S": SECRET}) for command in ("status", "tick", "failback", "doctor")]

    assert "[redacted]" in said[0].out and "[redacted]" in (project / "switches.log").read_text()
    assert SECRET not in "".join(outcome.out + outcome.err for outcome in said)
    assert not [path for path in project.folder.rglob("*") if path.is_file() and SECRET.encode() in path.read_bytes()]


@pytest.mark.parametrize(
    "damage",
    [
        '{"active": "b", "agen',
        "",
        "[]",
        '{"agents": {"a": 1}}',
        '{"agents": {"a": {"rest": 1}}}',
        '{"parked": {"x": {"agents": null, "position": null}}}',
    ],
)
def test_a_damaged_state_file_is_set_aside(project, damage):
    configure(project)
    project.write(".junction/state.json", damage)

    tick = project.junction("tick")

    (aside,) = project.folder.glob(".junction/*damaged*")
    assert (tick.code, aside.read_text(), project.state["active"]) == (0, damage, "a")
    assert aside.name in tick.err


def test_when_the_disk_is_full_the_last_good_state_stays(project):
    configure(project)
    project.junction("switch", "b")
    before = project.state

    tick = project.junction("tick", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)))

    assert (tick.code, project.state) == (1, before)
    assert "cannot write the state file" in tick.err


def test_an_active_agent_that_left_the_config_gives_way_to_the_first(project):
    configure(project)
    project.junction("switch", "c")
    configure(project, "ab")

    assert project.junction("tick").json["active"] == project.state["active"] == "a"
    assert switches(project)[-1] == ("c", "a", "config")


def test_a_broken_config_is_refused_with_its_line(project):
    project.write("junction.yaml", "agents:\n  - name: a\n    tpc: localhost:1\n")

    for command in ("tick", "failback", "status", "doctor", "active", "cron"):
        refused = project.junction(command)
        assert refused.code == 2 and "junction.yaml:3:5" in refused.err


def test_the_diagnostics_log_is_bounded(project):
    configure(project, diagnostics_log="logs/diag")
    project.write("logs/diag", "x" * 2**20)

    project.junction("tick")
    project.junction("tick")

    assert len((project / "logs/diag").read_text().splitlines()) == 1 and (project / "logs/diag.1").exists()


def test_sigterm_ends_the_probes_under_way(project):
    configure(project, agents=[{"name": "a", "probes": [{"command": "echo $$ > pid; exec sleep 300"}]}])
    started = project.start("tick")
    pid = project.wait_for_file("pid")

    started.terminate()

    assert project.finish(started).code == 130 and not is_alive(pid)


def test_doctor_meets_the_config_as_cron_would(project):
    configure(project)
    assert project.junction("doctor").code == 0
    needs_shell_variable = {"K": {"from_command": 'test -n "$ONLY_IN_MY_SHELL" && echo key'}}
    agents = [
        {"name": "a", "cli": "claude"},
        {"name": "b", "run": ["true"], "env": needs_shell_variable},
        {"name": "c"},
    ]
    configure(project, agents=agents, decision_gate={"type": "laya"}, state_file="a.up/state.json")

    doctor = project.junction("doctor", env={"ONLY_IN_MY_SHELL": "1"})

    problems = [line.split(": ")[1] for line in doctor.out.splitlines() if line.startswith("problem")]
    assert (doctor.code, problems) == (1, ["agent a", "agent b", "agent c", "gate laya", "state_file"])


def test_tick_and_validate_load_nothing_heavy(project):
    configure(project)

    for command in ("tick", "validate"):
        imports = project.junction(command, env={"PYTHONPROFILEIMPORTTIME": "1"}).err
        assert " yaml\n" in imports and " mcp" not in imports and " uvicorn" not in imports


def test_a_key_in_a_url_or_on_one_line_of_a_secret_is_not_stored(project):
    project.write("../home/entry", f"{SECRET}\nlogin: me\n")
    agents = [
        {
            "name": "a",
            "probes": [{"command": 'echo "$K" | head -n 1; false'}],
            "env": {"K": {"from_file": "../home/entry"}},
        },
        {"name": "b", "probes": [{"http": f"http://{closed_port()}/v1?key=also-made-up"}]},
    ]
    configure(project, agents=agents)

    assert project.junction("tick").json["collapse"]
    assert b"made-up" not in project.kept_bytes()
