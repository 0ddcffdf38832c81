import json

import pytest

from tests import real_clis
from tests.project import ECHO

CAT = {"name": "cat", "run": ["cat"]}
SCHEMA = {"type": "object", "required": ["n"], "properties": {"n": {"type": "integer"}}}


def test_an_answer_that_breaks_its_schema_goes_back_with_the_errors(project):
    agent = project.agent("a", "print(json.dumps({'n': 'seven'} if calls() == 1 else {'n': 7, 'told': prompt}))")

    run = project.run({"id": "a", "prompt": "count", "returns": SCHEMA}, agents=[agent])

    assert run.attempts("a") == [("a", "wrong_answer"), ("a", "ok")]
    assert 'at /n, "seven" is not of type "integer"' in run.output["told"] and json.dumps(SCHEMA) in run.output["told"]


@pytest.mark.parametrize(("retries", "outcomes"), [(0, ["verify_failed"]), (2, ["verify_failed", "ok"])])
def test_what_verify_prints_goes_back_to_the_agent(project, retries, outcomes):
    (project / "sub").mkdir()
    agent = project.agent("a", "'it is missing' in prompt and Path('made').touch()")
    task = {"prompt": "x", "cwd": "sub", "verify": "test -e made || { echo it is missing; false; }", "retries": retries}

    run = project.run({"id": "a", **task}, agents=[agent])

    assert [outcome for _, outcome in run.attempts("a")] == outcomes
    assert (run.code == 0) == (project / "sub/made").exists()


def test_a_workers_query_wakes_the_coordinator(project):
    lead = "print('use tabs' if 'tabs or spaces?' in prompt and 'the goal' in prompt else '[\"x\", \"y\"]')"
    worker = """
        assert [peer["alias"] for peer in hub.call("list_peers", role="coordinator")] == [env["JUNCTION_COORDINATOR"]]
        query = {"type": "query", "question": "tabs or spaces?"}
        hub.call("send_message", target_alias=env["JUNCTION_COORDINATOR"], message=query)
        (reply,) = hub.call("read_messages", wait_seconds=60)
        assert reply["from"] == env["JUNCTION_COORDINATOR"]
        print(json.loads(reply["message"])["result"])
    """
    agents = [project.agent("lead", lead, roles=["coordinator"]), project.agent("hand", worker, roles=["worker"])]

    run = project.run(
        {"coordinate": {"coordinator": {"prompt": "the goal"}}}, agents=agents, limits={"max_parallel": 1}
    )

    assert [row["output"] for row in run.output] == ["use tabs", "use tabs"]


def test_max_parallel_bounds_the_whole_run(project):
    step = {"for_each": [1, 2, 3, 4], "parallel": 4, "run": "mkdir alone && sleep 0.05 && rm -r alone"}

    assert project.run(step, limits={"max_parallel": 1}).code == 0


def test_max_tasks_holds_across_a_resume_and_against_continue_on_error(project):
    step = {"id": "a", "for_each": [1, 2, 3], "parallel": 3, "prompt": "x", "continue_on_error": True}

    run = project.run(step, agents=[project.agent("a", "calls()")], limits={"max_tasks": 2})

    assert (run.code, project.junction("resume").code, project.calls("a")) == (1, 1, 2)
    assert "limits.max_tasks (2)" in run.json["error"]
    assert (run.step("a")["status"], run.attempts("a")) == ("failed", [("a", "ok")] * 2)


def test_the_time_limit_holds_across_a_resume(project):
    run = project.run({"run": "echo x >> ran; sleep 300"}, limits={"timeout": 1})

    assert (run.code, project.junction("resume").code, (project / "ran").read_text()) == (1, 1, "x\n")
    assert "limits.timeout (1s)" in run.json["error"]


def test_an_unknown_cost_is_not_zero(project):
    run = project.run({"prompt": "x"}, agents=[CAT], limits={"max_cost_usd": 1})

    assert "the cost of cat is unknown" in run.err.splitlines()[1]
    assert run.json["usage"]["total"]["cost_usd"] is None


@pytest.mark.offline
def test_the_cost_limit_holds_across_a_resume_and_show_adds_it_up(project, model):
    server = model()
    steps = [{"id": name, "prompt": name} for name in ("one", "two", "three")]
    each = project.run(steps[0], agents=[real_clis.claude(project, server)]).json["usage"]["total"]["cost_usd"]

    run = project.run(*steps, agents=[real_clis.claude(project, server)], limits={"max_cost_usd": each * 1.5})
    asked = len(server.requests)

    assert (run.code, project.junction("resume").code, len(server.requests)) == (1, 1, asked)
    usage = project.junction("show", "--json").json["usage"]
    assert (usage["steps"]["two"]["input_tokens"], usage["agents"]["claude"]["cost_usd"]) == (
        120,
        pytest.approx(2 * each),
    )
    assert f"${2 * each:.4f}" in project.junction("show").out


@pytest.mark.offline
@pytest.mark.parametrize("cli", real_clis.ALL)
def test_a_retry_goes_on_in_the_same_conversation(project, model, cli):
    server = model(text="first thoughts")
    verify = "test -e once || { touch once; echo not yet; false; }"

    run = project.run(
        {"id": "a", "prompt": "Mend it.", "verify": verify}, agents=[getattr(real_clis, cli)(project, server)]
    )

    last = json.dumps(server.requests[-1]["body"])
    assert run.attempts("a") == [(cli, "verify_failed"), (cli, "ok")]
    assert (last.count("Mend it."), last.count("first thoughts")) == (1, 1) and "not yet" in last
    assert run.json["usage"]["total"]["input_tokens"] == 240


@pytest.mark.offline
@pytest.mark.parametrize("cli", real_clis.ALL)
def test_a_lost_conversation_is_begun_again(project, model, cli):
    verify = "test -e once || { touch once; cd; rm -rf .claude/projects .codex/s* .gemini/tmp .local .copilot; false; }"
    agents = [getattr(real_clis, cli)(project, model()), project.agent("standby", ECHO)]

    run = project.run({"id": "a", "prompt": "x", "verify": verify}, agents=agents)

    assert run.attempts("a") == [(cli, "verify_failed"), (cli, "crash"), (cli, "ok")]


@pytest.mark.offline
def test_a_hold_goes_on_in_the_same_conversation(project, model):
    class OverloadedOnce(dict):
        def get(self, key, default=None):
            return "overloaded" if key == "fail" and "cut off by" not in server.heard else super().get(key, default)

    server = model()
    server.script = OverloadedOnce(steps=[real_clis.send_note("begun")], fail_after=1)
    claude = real_clis.claude(project, server)
    claude["env"]["CLAUDE_CODE_MAX_RETRIES"] = "0"

    run = project.run({"id": "a", "prompt": "x"}, agents=[claude], decision_gate={"type": "classifier"})

    assert run.attempts("a") == [("claude", "overloaded"), ("claude", "ok")]
    assert run.err.count("notes: begun") == 1


@pytest.mark.offline
def test_a_vendor_that_took_over_the_work_never_approves_it(project, model):
    project.commit_all()
    approving = '{"approved": true, "findings": []}'
    second_codex = real_clis.codex(project, model(text=approving), "codex-reviewer", roles=["reviewer"])
    agents = [
        real_clis.claude(project, model(fail="quota"), roles=["implementer"]),
        real_clis.codex(project, model(text=approving)),
        second_codex,
    ]
    project.write("junction.yaml", {"agents": agents})
    write = {"id": "write", "role": "implementer", "prompt": "Add a flag."}

    alone = project.run(write, {"id": "review", "role": "reviewer", "prompt": "Review it.", "unlike": "write"})
    project.write("junction.yaml", {"agents": [*agents, {"name": "third", "run": ["echo", approving]}]})
    helped = project.junction("resume", "--json")

    assert alone.attempts("write") == [("claude", "quota"), ("codex", "ok")]
    assert (alone.code, alone.attempts("review")) == (1, []) and "add an agent on another CLI" in alone.err
    assert helped.attempts("review") == [("third", "ok")]
