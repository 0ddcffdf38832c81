"""`junction steer` and `resume --note`, with `run` agents."""

import json

import pytest

from junction.journal.records import SteeringRecord
from tests.project import ECHO, QUOTA
from tests.worker.test_worker import REMOTE, start_worker

TASK = {"id": "work", "prompt": "x"}
BEGINS = "(Path(env['BEGUN']) / env['JUNCTION_STEP']).write_text('yes')\n"
WAITS_FOR_MAIL = BEGINS + "print(hub.call('read_messages', wait_seconds=60)[0]['message'])\n"
READS_ITS_MAIL = "print(json.dumps([prompt, [mail['message'] for mail in hub.call('read_messages')]]))"


@pytest.fixture(autouse=True)
def begun(project):
    project.env["BEGUN"] = str(project.folder)


def test_it_reaches_the_inbox_and_then_a_successor_once(project):
    agents = [project.agent("a", WAITS_FOR_MAIL + QUOTA), project.agent("b", READS_ITS_MAIL)]
    started = project.launch(TASK, {"id": "later", "prompt": "y", "agent": "b"}, agents=agents)
    project.wait_for_file("work")

    assert project.junction("steer", "-", stdin="Use é.\n{{ x }}".encode()).out == "passed on to work\n"

    run = project.finish(started)
    prompt, mail = json.loads(run.step("work")["output"])
    assert prompt.endswith("it goes before the task:\n\nUse é.\n{{ x }}") and "## Mail" not in prompt
    assert list(map(json.loads, mail)) == [{"type": "steer", "text": "Use é.\n{{ x }}"}]
    assert json.loads(run.output) == ["y", []]


def test_a_step_can_be_named_while_it_works_or_before(project):
    steps = [TASK | {"id": name, "needs": []} for name in ("left", "right")]
    agents = [project.agent("a", WAITS_FOR_MAIL)]
    started = project.launch(*steps, TASK | {"id": "last"}, agents=agents)
    project.wait_for_file("left")
    project.wait_for_file("right")

    assert "did you mean `last`" in project.junction("steer", "x", "--step", "lats").err
    assert "kept for any" in project.junction("steer", "for last", "--step", "last").out
    for name in ("right", "left"):
        assert project.junction("steer", f"for {name}", "--step", name).out == f"passed on to {name}\n"

    run = project.finish(started)
    for name in ("left", "right", "last"):
        assert json.loads(run.step(name)["output"])["text"] == f"for {name}"


def test_while_no_agent_works_it_is_for_the_next_step_with_a_task(project):
    waits = {"run": "echo yes > waiting; until test -e go; do sleep 0.02; done"}
    started = project.launch(waits, TASK, TASK | {"id": "later"}, agents=[project.agent("a", ECHO)])
    project.wait_for_file("waiting")

    assert "kept for the next step" in project.junction("steer", "Hurry.").out
    project.write("go", "")

    run = project.finish(started)
    assert run.step("work")["output"].endswith("Hurry.") and run.output == "x"


def test_a_stopped_run_takes_a_note(project):
    agents = [project.agent("a", f"if calls() == 1: {QUOTA}\n{READS_ITS_MAIL}")]
    assert project.run(TASK, agents=agents, state_file=None, limits={"max_wait": 0}).code == 75

    refused = project.junction("steer", "Use spaces.")
    run = project.junction("resume", "--note", "Use spaces.", "--json")

    assert refused.code == 2 and "--note TEXT" in refused.err
    prompt, mail = json.loads(run.output)
    assert prompt.endswith("Use spaces.") and json.loads(mail[0])["text"] == "Use spaces."
    assert "has ended" in project.junction("steer", "More.").err
    assert "is empty" in project.junction("steer", " ").err and "limit" in project.junction("steer", "x" * 30_000).err


def test_steering_after_the_answer_is_said_to_have_come_too_late(project):
    waits = "echo yes > waiting; until test -e go; do sleep 0.02; done"
    started = project.launch(TASK | {"verify": waits}, agents=[project.agent("a", ECHO)])
    project.wait_for_file("waiting")

    project.junction("steer", "Hurry.")
    project.write("go", "")

    assert project.finish(started).json["remarks"] == ["work: the last steering came too late: a had given its answer"]


def test_it_reaches_a_workers_agent(project):
    url = project.serve()
    start_worker(project, "w", WAITS_FOR_MAIL)
    started = project.launch(TASK, hub={"url": url}, agents=REMOTE)
    project.wait_for_file("task")

    project.junction("steer", "From afar.")

    assert json.loads(project.finish(started).output)["text"] == "From afar."


@pytest.mark.parametrize(
    ("tasks", "step", "meant", "others"),
    [
        (["g#1/work"], None, ["g#2/work", "g#2/work~2"], ["g#1/check", "work"]),
        (["g[1]/work[1]"], None, ["g[1]/work[2]", "g[2]/work[1]"], ["g[1]/worker"]),
        ([], "work[3]", ["work[3]", "g#2/work[3]", "work[3]/inner", "work[3]:to"], ["work[30]", "g[3]/work[1]"]),
        ([], "used.work[3]", ["used>work[3]"], ["work[3]", "used>work[1]"]),
        ([], "work#1", ["work#1"], ["work#2"]),
    ],
)
def test_whom_it_is_for(tasks, step, meant, others):
    assert list(filter(SteeringRecord("x", tasks, step).is_for, meant + others)) == meant


def test_later_items_and_rounds_get_it_and_what_nobody_gets_is_told(project):
    waits = BEGINS + "while not Path('go').exists(): time.sleep(0.02)\n"
    logs = "print(*prompt.split()[-2:], file=open('log', 'a')); print('done')"
    loop = {"until": "round == 2", "max_rounds": 2, "steps": [TASK | {"for_each": ["a", "b"]}]}
    started = project.launch({"id": "shell", "run": "true"}, loop, agents=[project.agent("a", waits + logs)])
    project.wait_for_file("work")

    project.junction("steer", "To all.")
    project.junction("steer", "Second.", "--step", "work[2]")
    project.junction("steer", "Ninth.", "--step", "work[9]")
    refused = project.junction("steer", "x", "--step", "shell")
    project.write("go", "")

    assert project.finish(started).json["remarks"] == ["this steering has reached no agent: Ninth."]
    assert (project / "log").read_text().splitlines() == ["x", "all. Second.", "To all.", "all. Second."]
    assert refused.code == 2 and "had no task" in refused.err
