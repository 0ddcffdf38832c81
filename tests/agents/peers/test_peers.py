import json
import signal

import pytest

from tests.hub.wire import Wire
from tests.project import ECHO

PEER = {"name": "colleague", "peer": {"role": "helper"}}
TASK = {"id": "work", "prompt": "Mend it."}


async def receive(peer):
    (mail,) = await peer.call("read_messages", wait_seconds=60, limit=1)
    return mail["from"], json.loads(mail["message"])


async def respond(peer, runner, assignment, **outcome):
    response = {"type": "response", "task_id": assignment["task_id"], **outcome}
    await peer.call("send_message", target_alias=runner, message=response)


@pytest.mark.each_store
async def test_a_recipe_hands_off_to_a_live_peer_and_gets_its_answer(project, url):
    project.commit_all()
    step = {"from": {"prompt": "the cause", "agent": "finder"}, "to": {"prompt": "Mend it.", "agent": "colleague"}}
    started = project.launch({"handoff": step}, agents=[project.agent("finder", ECHO), PEER], hub={"url": url})
    peer = await Wire(url).join(role="helper")

    (_, ready), (runner, assignment) = await receive(peer), await receive(peer)
    await respond(peer, runner, {"task_id": "another"}, result="not this")
    await respond(peer, runner, assignment, result="Mended.")
    await peer.call("disconnect")

    assert project.finish(started).output == "Mended."
    assert ready["type"] == "handover_ready" and "the cause" in ready["handover"]
    assert assignment.items() >= {"type": "task_assignment", "repo": project.folder.name, "branch": "main"}.items()
    assert "Mend it." in assignment["instructions"] and assignment["task_id"] in assignment["instructions"]
    assert project.junction("peers", "--json").json == []


@pytest.mark.parametrize(
    ("ending", "kind"), [("leaves", "crash"), ("closes", "crash"), ("is silent", "hang"), ("errs", "quota")]
)
async def test_a_peer_that_fails_is_taken_over(project, url, ending, kind):
    peer = await Wire(url).join(role="helper")
    standby = project.agent("standby", "hub.call('read_messages', wait_seconds=0.5); print(prompt)")
    task = TASK | {"idle_timeout": 2 if ending == "is silent" else 60}
    started = project.launch(task, agents=[PEER, standby], hub={"url": f"{url}/mcp"})
    runner, assignment = await receive(peer)
    await peer.call("send_message", target_alias=runner, message={"type": "status_update", "note": "half-way"})

    if ending == "leaves":
        await peer.call("disconnect")
    elif ending == "closes":
        await peer.send("DELETE /mcp")
    elif ending == "errs":
        await respond(peer, runner, assignment, error="I have hit my usage limit")
    else:
        assert (await receive(peer))[1] == {"type": "cancel", "task_id": assignment["task_id"]}
        await respond(peer, runner, assignment, result="too late")

    run = project.finish(started)
    assert run.attempts("work") == [("colleague", kind), ("standby", "ok")]
    assert "half-way" in run.output and "too late" not in run.output


async def test_a_peer_gets_one_task_at_a_time_and_a_cancel_when_the_run_stops(project, url):
    peer = await Wire(url).join(role="helper")
    started = project.launch({"coordinate": {"tasks": ["a", "b"]}}, agents=[PEER], hub={"url": url})

    runner, first = await receive(peer)
    assert await peer.call("read_messages", wait_seconds=0.3) == []
    await respond(peer, runner, first, result={"done": True})
    _, second = await receive(peer)
    started.send_signal(signal.SIGINT)

    assert (await receive(peer))[1] == {"type": "cancel", "task_id": second["task_id"]}
    assert project.finish(started).code == 130


@pytest.mark.parametrize(("lasting", "kind", "said"), [(True, "crash", "joined within"), (False, "config", "hub.url")])
def test_without_a_peer_the_standby_works(project, url, lasting, kind, said):
    agents = [{"name": "colleague", "peer": {"role": "helper", "wait": 0.1}}, project.agent("standby", ECHO)]

    run = project.run(TASK, agents=agents, hub={"url": url} if lasting else {})

    assert run.attempts("work") == [("colleague", kind), ("standby", "ok")] and said in run.err


def test_a_seat_does_not_expire_while_its_runner_lives(project):
    url = project.serve("--session-timeout-ms", 300, "--sweep-interval-ms", 20)
    agent = project.agent("slow", "time.sleep(1); note('still here'); print('JUNCTION_HUB_TOKEN' in env)")
    token = (project.home / ".local/state/junction/hub-token").read_text()

    assert project.run(TASK, agents=[agent], hub={"url": url}, env={"JUNCTION_HUB_TOKEN": token}).output == "False"


async def test_a_hub_that_refuses_or_dies_fails_the_run_with_the_cause(project, url):
    refused = project.run(TASK, agents=[PEER], hub={"url": url}, env={"JUNCTION_HUB_TOKEN": "wrong"})
    peer, started = await Wire(url).join(role="helper"), project.launch(TASK, agents=[PEER], hub={"url": url})
    await receive(peer)

    project.hub.kill()

    lost = project.finish(started)
    assert (refused.code, lost.code) == (1, 1)
    assert "refuses this user's token" in refused.err and "no hub answers" in lost.err


@pytest.mark.each_store
async def test_a_peer_that_reconnects_or_forgets_the_task_id_still_gets_its_answer_in(project, url):
    peer = await Wire(url).join(role="helper")
    started = project.launch(TASK, agents=[PEER], hub={"url": url})
    runner, assignment = await receive(peer)
    await peer.send("DELETE /mcp")
    await peer.response()
    peer = await Wire(url).join(session_id=peer.secret)

    await respond(peer, runner, {"task_id": None}, result="Mended.")
    assert assignment["task_id"] in (await receive(peer))[1]["question"]
    await respond(peer, runner, assignment, result="Mended.")

    assert project.finish(started).attempts("work") == [("colleague", "ok")]
