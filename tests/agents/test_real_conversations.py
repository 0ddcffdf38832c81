"""Each real CLI's own conversation: going on in it, steering it, and what junction adds to it."""

import json

import pytest

from tests.agents.test_real_clis import TASK, agent, each_cli
from tests.mock_model import offered_tools
from tests.project import kill, slow_except, wait_until
from tests.real_clis import ALL, read_the_transcript, run_command

pytestmark = pytest.mark.offline
WAITING = "echo begun > begun; until test -e go; do sleep 0.05; done; echo ran to its end > ended"


def stopped_by_its_quota(project, model, cli):
    """A parked run, whose agent has run one command. Returns the agent and its model."""
    server = model(steps=[run_command(cli, "echo own-memory")], fail="quota", fail_after=1)
    entry = agent(cli, project, server, access="full")
    project.write("junction.yaml", {"agents": [entry], "state_file": None})
    assert project.run(TASK, limits={"max_wait": 0}).code == 75
    server.script = {"text": "Mended."}
    server.requests.clear()
    return entry, server


@each_cli
def test_after_a_park_it_goes_on_in_its_conversation_and_is_told_what_happened(project, model, cli):
    _, server = stopped_by_its_quota(project, model, cli)
    project.write("by-hand.txt", "the user's edit")

    run = project.junction("resume", "--note", "Use spaces.", "--json")

    assert (run.output, run.attempts("work")) == ("Mended.", [(cli, "quota"), (cli, "ok")])
    assert server.first_prompt.count("Mend the parser.") == 1 and "own-memory" in server.first_prompt
    assert "taking over" not in server.first_prompt
    for told in ("You were stopped (quota)", "by-hand.txt", "Use spaces."):
        assert told in server.first_prompt


@pytest.mark.parametrize(("cli", "key"), [("claude", "ANTHROPIC_API_KEY"), ("codex", "OPENAI_API_KEY")])
def test_under_another_key_it_gets_a_handover_instead(project, model, cli, key):
    entry, server = stopped_by_its_quota(project, model, cli)
    entry["env"][key] = "another"
    project.write("junction.yaml", {"agents": [entry], "state_file": None})

    assert project.junction("resume", "--json").output == "Mended."

    assert f"taking over a task from {cli}" in server.first_prompt and "`echo own-memory` ok" in server.first_prompt
    assert server.first_prompt.count("Mend the parser.") == 1


def test_after_a_kill_it_goes_on_in_its_conversation(project, model):
    server = model(steps=[run_command("claude", WAITING) | {"say": "The lexer drops tabs."}], text="Mended.")
    started = project.launch(TASK, agents=[agent("claude", project, server, access="full")])
    project.wait_for_file("begun")
    wait_until(lambda: "until test" in project.junction("logs", "--full").out)
    kill(started, everything=True)
    server.requests.clear()

    assert project.junction("resume", "--json").output == "Mended."

    assert "You were stopped (interrupted)" in server.first_prompt and "The lexer drops tabs." in server.first_prompt


@pytest.mark.parametrize("cli", slow_except(["claude", "codex"], ALL))
def test_remember_keeps_the_conversation_between_rounds_in_a_worktree_too(project, model, cli):
    project.commit_all()
    server = model(text="Done.")
    step = {"prompt": "This is round {{ round }}.", "until": "round == 2", "max_rounds": 2}

    run = project.run(step | {"remember": True, "worktree": True}, agents=[agent(cli, project, server)])

    assert run.output == "Done." and "# Handover" not in server.heard
    assert "This is round 1." in server.prompts[-1] and "This is round 2." in server.prompts[-1]


@each_cli
def test_steering_arrives_after_the_running_call_and_breaks_nothing_off(project, model, cli):
    server = model(steps=[run_command(cli, f"{WAITING}; false"), run_command(cli, "sleep 1")], text="Mended.")
    started = project.launch(TASK, agents=[agent(cli, project, server, access="full")])
    project.wait_for_file("begun")

    steered = project.junction("steer", "Leave $HOME's {{ api }} alone.")
    project.write("go", "")

    run = project.finish(started)
    assert steered.out == "passed on to work\n"
    assert (run.output, run.attempts("work")) == ("Mended.", [(cli, "ok")]) and (project / "ended").exists()
    assert server.prompts[-1].count("Leave $HOME's {{ api }} alone.") == 1
    if cli not in ("opencode", "copilot"):  # These are interrupted, which may be just after their next request.
        assert "alone." in server.prompts[1] and len(server.prompts) == 3
    assert f"{cli} got the steering" in project.junction("logs").out


@pytest.mark.parametrize("cli", ["claude", "codex"])
def test_steering_during_the_last_reply_gets_another_turn(project, model, cli):
    server = model(text="First.")
    server.may_reply.clear()
    started = project.launch(TASK, agents=[agent(cli, project, server)])
    wait_until(lambda: server.prompts)

    project.junction("steer", "Answer in French.")
    server.may_reply.set()

    run = project.finish(started)
    assert run.attempts("work") == [(cli, "ok")] and run.json["usage"]["total"]["input_tokens"] == 240
    assert "First." in server.prompts[1] and "Answer in French." in server.prompts[1]


@each_cli
def test_a_successor_in_a_worktree_reads_the_transcript_of_a_folder_with_an_odd_name(project, model, cli):
    project.folder = project.folder.rename(project.folder.with_name("a, (b) [c]"))
    project.commit_all()
    server = model(steps=[read_the_transcript(cli)])
    first = {"name": "first", "run": "echo only-in-the-transcript >&2; echo last words; exit 1"}

    run = project.run(TASK | {"worktree": True}, agents=[first, agent(cli, project, server)])

    assert run.output == "OK" and run.json["remarks"] == []
    assert "It printed on standard error" in server.prompts[-1]


def test_a_cli_is_listed_the_tools_for_mail_and_those_that_its_task_names(project, model):
    server = model()

    project.run({"prompt": "Use wait_for_peer."}, agents=[agent("claude", project, server)])

    body = server.requests[-1]["body"]
    listed = {name.removeprefix("mcp__runhub__") for _, name in offered_tools(body) if "runhub" in name}
    assert listed == {"send_message", "read_messages", "list_peers", "wait_for_peer"}
    assert len(json.dumps([tool for tool in body["tools"] if "runhub" in tool["name"]])) < 1800
    assert "Call register once" not in server.heard
