import asyncio
import json
import math
import re
import signal

import pytest

from junction.config.settings import Agent
from junction.failover.policy import Failure, Rest
from junction.journal.results import Result
from junction.runner import waiting
from junction.runner.tasks.order import MAX_ATTEMPTS, MAX_RESETS, FailoverOrder, Wait
from tests.project import QUOTA

HOUR = 3600
SPENT_AT_FIRST = f"""
    if calls() == 1:
        note("half is done"); {QUOTA}
    print("half is done" in prompt)
"""


def line_with(started, words):
    for line in started.stderr:
        if words in line.decode():
            return line.decode()
    pytest.fail(f"it never said {words}")


def start_waiting(project, step, **top):
    project.write("junction.yaml", {"agents": [project.agent("a", SPENT_AT_FIRST)], "resume_parked": True})
    started = project.launch(step, arguments=["--wait"], **top)
    assert re.search(r"until \d{4}-\d\d-\d\d \d\d:\d\d", line_with(started, "waiting for a"))
    return started


def test_a_wait_outlasts_every_timeout_and_a_switch_ends_it(project):
    """The waiting task looks at the rests every two seconds, so it waits for longer than these limits."""
    task = {"prompt": "x", "timeout": 1.9, "idle_timeout": 1.9}
    started = start_waiting(project, {"steps": [task], "timeout": 1.9}, limits={"timeout": 1.9})

    project.junction("switch", "a")

    assert project.finish(started).output == "True"


def test_ctrl_c_parks_a_run_that_only_waits(project):
    started = start_waiting(project, {"for_each": [1, 2], "prompt": "x"})

    started.send_signal(signal.SIGINT)

    run = project.finish(started)
    assert (run.code, run.json["status"], len(project.state["parked"])) == (75, "parked", 1)
    assert "handover saved" in project.junction("logs").out
    resumed = project.start("resume", "--wait", "--json")
    line_with(resumed, "waiting for a")
    project.junction("cancel")
    assert project.finish(resumed).json["status"] == "cancelled"


def test_ctrl_c_interrupts_a_run_that_also_works(project):
    beside = {"run": "echo x > began; sleep 300", "needs": []}
    started = start_waiting(project, {"steps": [{"prompt": "x"}, beside]})
    project.wait_for_file("began")

    started.send_signal(signal.SIGINT)

    assert project.finish(started).code == 130


@pytest.mark.parametrize(("flag", "max_wait"), [("--wait", "1m"), ("--no-wait", "9h")])
def test_max_wait_and_no_wait_park(project, flag, max_wait):
    agents = [project.agent("a", QUOTA)]

    assert project.run({"prompt": "x"}, agents=agents, limits={"max_wait": max_wait}, arguments=[flag]).code == 75


def test_a_broadcast_waits_only_for_its_quorum(project):
    project.write("junction.yaml", {"agents": [project.agent("a", SPENT_AT_FIRST), project.agent("b", QUOTA)]})
    started = project.launch({"broadcast": {"prompt": "x"}}, arguments=["--wait"])
    line_with(started, "waiting for a")

    project.junction("switch", "a")

    assert json.dumps(project.finish(started).output) == '{"a": "True"}'


async def test_time_counts_while_anything_beside_the_wait_works():
    async def work():
        with waiting.at_work():
            await asyncio.Event().wait()

    with pytest.raises(TimeoutError):
        async with waiting.timeout(0.01), asyncio.TaskGroup() as group:
            group.create_task(work())
            with waiting.for_agents(asyncio.Event()):
                await asyncio.Event().wait()


def night(troubles, *, wait=True, holds=False):
    """Plays a task on a clock of its own. Each agent has a list of failures, each a kind and a rest, and then works."""
    order = FailoverOrder([Agent(name) for name in troubles], retries=2, max_wait=math.inf, wait=wait, run_began=0)
    rests, now, attempts = {}, 0, 0
    while not isinstance(choice := order.next(rests, (), now), Result):
        if isinstance(choice, Wait):
            then, now = now, min(rest.until for rest in rests.values())
            order.waited(choice, now - then, {name: rests.pop(name) for name in [*rests] if rests[name].until <= now})
            continue
        order.begin(choice)
        attempts += 1
        if not troubles[choice.name]:
            return choice.name, attempts, now
        kind, seconds = troubles[choice.name].pop(0)
        rests[choice.name] = Rest(kind, "", "task", now, now + seconds)
        order.agent_failed(choice, Failure(kind, ""), switch=not holds)
    return choice.status, attempts, now


@pytest.mark.parametrize(
    ("troubles", "keys", "end"),
    [
        ({"a": [("quota", HOUR)] * 30}, {}, ("a", 31, 30 * HOUR)),
        ({"a": [("quota", HOUR)] * 999}, {}, ("parked", MAX_RESETS + 1, MAX_RESETS * HOUR)),
        ({"a": [("rate_limit", 1)] * 999}, {}, ("parked", MAX_ATTEMPTS, MAX_ATTEMPTS - 1)),
        ({"a": [("crash", 1)] * 999}, {}, ("failed", 3, 2)),
        ({"a": [("auth", 900)] * 999}, {}, ("failed", 1, 0)),
        ({"a": [("quota", HOUR)], "b": [("network", 60)] * 999}, {}, ("a", MAX_ATTEMPTS + 1, HOUR)),
        ({"a": [("rate_limit", HOUR)], "b": []}, {"holds": True}, ("b", 2, 0)),
        ({"a": [("quota", HOUR)]}, {"wait": None}, ("parked", 1, 0)),
        ({"a": [("quota", 300)]}, {"wait": None}, ("a", 2, 300)),
        ({"a": [("quota", 300)]}, {"wait": False}, ("parked", 1, 0)),
        ({"a": [("rate_limit", 20)]}, {"wait": False}, ("a", 2, 20)),
    ],
)
def test_how_a_night_ends(troubles, keys, end):
    assert night(troubles, **keys) == end
