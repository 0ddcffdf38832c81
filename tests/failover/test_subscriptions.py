"""Work moves before a limit hits, with the real Claude Code and Codex on made-up subscriptions."""

import time

import pytest

from tests import real_clis, subscriptions
from tests.project import wait_until

pytestmark = [pytest.mark.offline, pytest.mark.parametrize("cli", ["claude", "codex"])]

STANDBY = {"name": "standby", "run": "cat"}
FIRST, SECOND = {"id": "first", "prompt": "Go."}, {"id": "second", "prompt": "Go on."}


def subscribed(cli, project, server, **keys):
    return getattr(subscriptions, cli)(project, server, **keys)


def test_at_98_percent_the_next_task_goes_elsewhere_unless_nobody_else_is_ready(project, model, cli):
    resets_at = int(time.time()) + 3000
    agent = subscribed(cli, project, model(**subscriptions.used(cli, 98, resets_at)))
    alone = {"id": "alone", "prompt": "Go.", "agent": cli}

    run = project.run(FIRST, SECOND, alone, agents=[agent, STANDBY])

    assert run.attempts("first") == run.attempts("alone") == [(cli, "ok")]
    assert run.attempts("second") == [("standby", "ok")]
    window = run.json["quota"][cli]["windows"][0]
    assert (window["name"], window["used_percent"], window["resets_at"]) == ("5h", 98, resets_at)
    project.write("junction.yaml", {"agents": [agent | {"name": "renamed", "probes": [{"command": "true"}]}]})
    assert "renamed  5h: 98% used (resets " in project.junction("status").out


def test_a_second_project_starts_on_the_standby_and_work_returns_after_the_reset(project, model, cli):
    server = model(**subscriptions.limit(cli))
    agent = subscribed(cli, project, server)
    project.write("../other/junction.yaml", {"agents": [agent | {"name": "mine"}, STANDBY]})

    def who_works_in_the_other_project():
        return project.junction("ask", "Go.", "--json", "-C", "../other").attempts("ask")

    assert project.run(FIRST, agents=[agent, STANDBY]).attempts("first") == [(cli, "quota"), ("standby", "ok")]
    assert who_works_in_the_other_project() == [("standby", "ok")]

    project.junction("switch", cli, "-c", "recipe.yaml")
    server.script = lambda body: subscriptions.limit(cli, time.time() + 3)
    assert who_works_in_the_other_project() == [("mine", "quota"), ("standby", "ok")]
    reset = time.time() + 3
    server.script = subscriptions.used(cli, 1)
    wait_until(lambda: time.time() > reset)
    assert who_works_in_the_other_project() == [("mine", "ok")]


@pytest.mark.parametrize("cause", ["overage", "reserve"])
def test_an_agent_is_stopped_between_its_calls_and_rests_but_not_for_a_config_that_allows_more(
    project, model, cli, cause
):
    keys = subscriptions.overage(cli) if cause == "overage" else subscriptions.used(cli, 80)
    steps = [real_clis.write_file(cli, project / f"{number}.txt", "x") for number in range(20)]
    server = model(**keys, steps=steps)
    agent = subscribed(cli, project, server)

    run = project.run(FIRST, SECOND, agents=[agent | {"reserve": "20%"} if cause == "reserve" else agent, STANDBY])

    assert run.attempts("first") == [(cli, "quota"), ("standby", "ok")] and f"`{cause}" in run.step("first")["output"]
    assert run.attempts("second") == [("standby", "ok")]
    assert (project / "0.txt").read_text() == "x" and len(server.prompts) <= 3
    server.script = keys
    assert project.run(FIRST, agents=[agent | {"overage": True}]).attempts("first") == [(cli, "ok")]
