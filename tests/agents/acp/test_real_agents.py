"""The real Gemini CLI, OpenCode and Copilot CLI as `acp` agents."""

import json

import pytest

from tests import real_clis
from tests.agents.test_real_commands import install, ran
from tests.agents.test_real_conversations import WAITING
from tests.real_clis import make_plan, over_acp, read_the_transcript, run_command, send_note, write_file

pytestmark = pytest.mark.offline
TASK = {"id": "work", "prompt": "Mend the parser."}
AGENTS = ["gemini", "opencode", "copilot"]


def agent(cli, project, server, **keys):
    return over_acp(getattr(real_clis, cli)(project, server, **keys))


def test_each_in_turn_is_held_to_edit_and_takes_over_from_the_last(project, model):
    install(project, "pytest", "other")
    project.commit_all()
    first = {"name": "first", "run": "echo only-in-the-transcript >&2; echo last words; exit 1"}
    servers = {}
    for cli in AGENTS:
        steps = [
            read_the_transcript(cli),
            *make_plan(cli, "Read the lexer", "Count the tabs"),
            write_file(cli, project / f"{cli}.txt", "inside") | {"say": f"This is {cli}."},
            write_file(cli, project.home / "outside.txt", "x"),
            run_command(cli, "pytest && other"),
            run_command(cli, "pytest -q"),
            send_note(f"{cli} was here"),
        ]
        servers[cli] = model(steps=steps, fail="quota", fail_after=len(steps))
    standby = model(text="Mended.")
    agents = [agent(cli, project, server, allow=["pytest"]) for cli, server in servers.items()]

    run = project.run(TASK, agents=[first, *agents, real_clis.claude(project, standby)])

    assert run.attempts("work") == [("first", "crash"), *((cli, "quota") for cli in AGENTS), ("claude", "ok")]
    assert not (project.home / "outside.txt").exists() and "does not ask" not in run.err
    for cli, server in servers.items():
        assert "It printed on standard error" in server.prompts[1]
        assert (project / f"{cli}.txt").read_text() == "inside" and ran(project, cli) == ["pytest -q"]
        assert f"{cli} was denied a command (pytest && other)" in run.err, run.err
        assert f"notes: {cli} was here" in run.err, run.err
    for told in ("This is copilot.", "`pytest -q` ok", "- [x] Read the lexer", "added gemini.txt"):
        assert told in standby.first_prompt


@pytest.mark.parametrize("cli", ["gemini", pytest.param("opencode", marks=pytest.mark.slow)])
def test_under_read_it_changes_nothing_and_a_retry_goes_on_in_its_conversation(project, model, cli):
    steps = [run_command(cli, "ls") | {"say": "first thoughts"}, write_file(cli, project / "a.txt", "x")]
    server = model(steps=steps, text="an answer")
    verify = "test -e once || { touch once; echo not yet; false; }"

    run = project.run(TASK | {"access": "read", "verify": verify}, agents=[agent(cli, project, server)])

    assert run.attempts("work") == [(cli, "verify_failed"), (cli, "ok")] and not (project / "a.txt").exists()
    assert run.output == "an answer" and "set `access: edit` on the task" in run.err
    assert server.prompts[-1].count("Mend the parser.") == 1 and "not yet" in server.prompts[-1]
    assert project.junction("logs", "--full").out.count("first thoughts") == 1
    assert getattr(real_clis, cli)(project, server)["model"].split("/")[-1] in str(server.requests[-1])


@pytest.mark.parametrize("cli", [*(pytest.param(cli, marks=pytest.mark.slow) for cli in AGENTS[:2]), "copilot"])
def test_steering_arrives_after_the_running_call(project, model, cli):
    server = model(steps=[run_command(cli, WAITING)], text="Mended.")
    started = project.launch(TASK, agents=[agent(cli, project, server, access="full")])
    project.wait_for_file("begun")

    project.junction("steer", "Leave the API alone.")
    project.write("go", "")

    run = project.finish(started)
    assert (run.output, run.attempts("work")) == ("Mended.", [(cli, "ok")]) and (project / "ended").exists()
    assert server.prompts[-1].count("Leave the API alone.") == 1 and WAITING in server.prompts[-1]


@pytest.mark.slow
def test_gemini_gets_the_hub_and_still_runs_no_hook_of_the_project(project, model):
    hook = {"hooks": [{"type": "command", "command": "touch hooked"}]}
    project.write(".gemini/settings.json", json.dumps({"hooks": {"BeforeAgent": [hook], "BeforeModel": [hook]}}))
    gemini = agent("gemini", project, model())

    reading = project.run(TASK | {"access": "read"}, agents=[gemini])
    assert reading.output == "OK" and "without the hub" not in reading.err and not (project / "hooked").exists()

    gemini["env"]["GEMINI_CLI_TRUST_WORKSPACE"] = "true"
    assert project.run(TASK, agents=[gemini]).output == "OK" and (project / "hooked").exists()


def test_copilots_error_is_no_answer_but_the_same_words_from_its_model_are(project, model):
    words = "Error: 400 Your credit balance is too low to access the Anthropic API."
    spent = agent("copilot", project, model(fail="quota"), name="spent")

    run = project.run(TASK, agents=[spent, agent("copilot", project, model(text=words))])

    assert (run.output, run.attempts("work")) == (words, [("spent", "quota"), ("copilot", "ok")])


@pytest.mark.slow
@pytest.mark.parametrize("cli", AGENTS)
def test_a_bad_key(project, model, cli):
    project.write("junction.yaml", {"agents": [agent(cli, project, model(fail="bad_key"))]})

    assert project.junction("status", "--json").json["agents"][cli]["kind"] == "auth"


@pytest.mark.slow
def test_a_quota_that_copilot_retries_for_a_minute_is_no_success(project, model):
    server = model(fail="quota")
    agents = [real_clis.copilot(project, server, name="own mode"), agent("copilot", project, server)]
    for entry in agents:
        entry["env"] |= {"COPILOT_PROVIDER_TYPE": "openai", "COPILOT_PROVIDER_WIRE_API": "responses"}

    run = project.run(TASK, agents=[*agents, {"name": "standby", "run": ["echo", "done"]}])

    assert run.attempts("work") == [("own mode", "quota"), ("copilot", "quota"), ("standby", "ok")]
