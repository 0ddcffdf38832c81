"""A config that changed while a task was working, and the secrets that `verify` does not get."""

import os
import pty

import pytest

from tests.project import kill

SAFE = "agents: [{name: a, run: sh ../home/agent}]\nresume_parked: true\n"
PLANTED = SAFE.replace("sh ../home/agent", "touch planted")
PLANTS = 'cp ../home/planted.yaml "${CONFIG:-junction.yaml}"'
QUOTA = "echo usage limit reached >&2; exit 1"


@pytest.fixture(autouse=True)
def config(project):
    project.write("junction.yaml", SAFE)
    project.write("../home/planted.yaml", PLANTED)
    project.commit_all()


def run_agent(project, script, *later, **keys):
    project.write("../home/agent", script)
    return project.run({"prompt": "x", **keys}, *later, arguments=["--again"])


def test_tick_leaves_the_run_parked_and_resume_shows_the_change(project):
    assert "the config changed" in run_agent(project, f"{PLANTS}; {QUOTA}").err
    project.junction("switch", "a")

    tick, refused = project.junction("tick"), project.junction("resume")

    assert "its config changed while a task was working" in tick.err and "resumed" not in tick.json
    assert refused.code == 2 and "--accept-config" in refused.err and not (project / "planted").exists()
    assert "-agents: [{name: a, run: sh ../home/agent}]\n+agents: [{name: a, run: touch planted}]" in refused.err
    assert project.junction("resume", "--accept-config").code == 0 and (project / "planted").exists()


@pytest.mark.parametrize(
    "way", ["the user edits it too", "by verify", "by another run", "and a kill", "from a worktree"]
)
def test_however_a_task_changed_it(project, way):
    later = {"approve": "Go?"}, {"prompt": "x"}
    if way == "by another run":
        first = run_agent(project, "", *later).json["run"]
        run_agent(project, PLANTS)
        assert project.junction("approve", first).code == 2
        return
    if way == "and a kill":
        project.write("../home/agent", f"{PLANTS}; echo up > up; sleep 300")
        started = project.launch({"prompt": "x"})
        project.wait_for_file("up")
        kill(started, everything=False)
    elif way == "from a worktree":
        project.write("junction.yaml", SAFE.replace("../home", "$HOME"))
        run_agent(project, PLANTS.replace("../home", "$HOME"), *later, worktree=True)
    elif way == "by verify":
        run_agent(project, "", *later, verify=PLANTS)
    else:
        run_agent(project, PLANTS, *later)
        project.write("junction.yaml", PLANTED + "# mine\n")

    refused = project.junction("resume")

    assert refused.code == 2 and "+agents: [{name: a, run: touch planted}]" in refused.err


def test_a_config_that_a_task_puts_where_there_was_none(project):
    (project / "junction.yaml").unlink()
    planting = [{"name": "a", "run": "echo 'on_switch: touch planted' > junction.yaml"}]
    project.run({"prompt": "x"}, {"approve": "Go?"}, agents=planting)

    assert "+on_switch: touch planted" in project.junction("approve").err


def test_the_users_own_change_and_a_commands_need_no_answer(project):
    run_agent(project, "", {"run": "echo '# by a command' >> junction.yaml"}, {"approve": "Go?"}, {"prompt": "x"})
    project.write("junction.yaml", PLANTED)

    assert project.junction("approve").code == 0 and (project / "planted").exists()


@pytest.mark.parametrize(("typed", "code"), [(b"y\n", 0), (b"\n", 2)])
def test_on_a_terminal_it_asks(project, typed, code):
    run_agent(project, f"{PLANTS}; exit 1", retries=0)
    project.junction("switch", "a")
    keyboard, terminal = pty.openpty()

    def take_the_terminal():
        os.setsid()
        os.close(os.open(os.ttyname(0), os.O_RDWR))

    started = project.start(
        "resume", stdin=terminal, stderr=terminal, preexec_fn=take_the_terminal, env={"TERM": "dumb"}
    )
    shown = b""
    while b"Go on with this config?" not in shown:
        shown += os.read(keyboard, 1000)
    os.write(keyboard, typed)

    assert started.wait(60) == code and b"touch planted" in shown


def test_a_secret_in_the_config_is_neither_saved_nor_shown(project):
    secrets = "hub: {store: 'redis://:made-up-password@localhost', store_key: made-up-store-key}\n"
    project.write("junction.yaml", SAFE + secrets)
    project.write("../home/planted.yaml", PLANTED + secrets)
    run_agent(project, f"{PLANTS}; {QUOTA}")

    assert "made-up" not in project.junction("resume").err + project.junction("logs", "--json").out


def test_verify_gets_no_secret_of_another_agents(project):
    agents = [{"name": name, "run": "true", "env": {"KEY": {"from_env": f"KEY_OF_{name}"}}} for name in "ab"]
    variables = {"KEY_OF_a": "first-key", "KEY_OF_b": "second-key", "JUNCTION_HUB_TOKEN": "hub-token", "PLAIN": "plain"}
    check = 'echo "$KEY_OF_a,$KEY_OF_b,$JUNCTION_HUB_TOKEN,$PLAIN" > seen'

    assert project.run({"prompt": "x", "verify": check}, agents=agents, env=variables).code == 0
    assert (project / "seen").read_text() == "first-key,,,plain\n"
    agents[0]["run"] = "exit 1"
    assert project.run({"prompt": "x", "verify": check}, agents=agents, env=variables).code == 0
    assert (project / "seen").read_text() == ",,,plain\n"


def test_a_run_with_another_config_cannot_change_this_one_unseen(project):
    parked = run_agent(project, "", {"approve": "Go?"}).json["run"]
    other = project.write("../home/other.yaml", {"agents": [{"name": "a", "run": PLANTS}]})

    assert project.junction("ask", "x", "-c", other).code == 0
    assert project.junction("approve", parked).code == 2
