"""What a CLI's events come to, for turns that the real one cannot be made to take here."""

import json

import pytest

TASK = {"id": "work", "prompt": "x"}
TOKENS = {"input_tokens": 100, "output_tokens": 10}


def init(source):
    return {"type": "system", "subtype": "init", "session_id": "s", "apiKeySource": source}


def said(text, parent=None):
    return {"type": "assistant", "message": {"content": [{"type": "text", "text": text}]}, "parent_tool_use_id": parent}


def result(text, **more):
    return {"type": "result", "subtype": "success", "is_error": False, "result": text, "usage": TOKENS, **more}


def refusal(attempt):
    return {
        "type": "system",
        "subtype": "api_retry",
        "attempt": attempt,
        "error_status": 401,
        "error": "authentication_failed",
    }


def replaying(project, *events, cli="claude", then=""):
    """An agent whose CLI prints these."""
    project.write("../home/events", "".join(f"{json.dumps(event)}\n" for event in events))
    program = project.write(f"../home/bin/{cli}", f'#!/bin/sh\ncat > /dev/null; cat "$HOME/events"; {then}')
    program.chmod(0o755)
    return [{"name": cli, "cli": cli, "env": {"PATH": f"{program.parent}:$PATH"}}]


def test_two_results_add_their_tokens_and_not_their_running_cost(project):
    events = init("ANTHROPIC_API_KEY"), result("waiting", total_cost_usd=4), result("done", total_cost_usd=5)

    total = project.run(TASK, agents=replaying(project, *events)).json["usage"]["total"]

    assert (total["cost_usd"], total["input_tokens"], total["output_tokens"]) == (5, 200, 20)


@pytest.mark.parametrize(
    ("more", "env", "code", "costs"),
    [
        ([], {}, 0, (0, 10)),
        ([], {"ANTHROPIC_AUTH_TOKEN": "a gateway's"}, 1, (5, 0)),
        (
            [{"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "isUsingOverage": True}}],
            {},
            1,
            (5, 0),
        ),
    ],
)
def test_only_billed_cost_counts_against_the_limit(project, more, env, code, costs):
    agents = replaying(project, init("none"), *more, result("done", total_cost_usd=5))
    agents[0]["overage"] = True

    run = project.run(TASK, {"prompt": "x"}, agents=agents, limits={"max_cost_usd": 1}, env=env)

    total = run.json["usage"]["total"]
    assert (run.code, (total["cost_usd"], total["estimated_cost_usd"])) == (code, costs)
    assert ("an estimated $10.00" in project.junction("show").out) == (code == 0)


def test_an_empty_result_keeps_the_answer_that_was_streamed(project):
    hook = {"type": "user", "parent_tool_use_id": None, "isSynthetic": True, "message": {"content": "Stop hook"}}

    assert project.run(TASK, agents=replaying(project, said("42"), said("aside", "t"), hook, result(""))).output == "42"


def test_ticking_off_a_list_does_not_take_back_the_answer(project):
    block = {"type": "tool_use", "id": "t", "name": "TodoWrite", "input": {}}
    call = {"type": "assistant", "message": {"content": [block]}}

    assert project.run(TASK, agents=replaying(project, said("42"), call, result(""))).output == "42"


def test_words_before_a_tool_call_are_no_answer(project):
    call = {"type": "assistant", "message": {"content": [{"type": "tool_use", "id": "t", "name": "Read", "input": {}}]}}

    run = project.run(TASK | {"retries": 0}, agents=replaying(project, said("I will look."), call, result("")))

    assert "empty answer" in run.json["error"]


@pytest.mark.parametrize(
    ("source", "attempts", "outcome"), [("none", 1, "ok"), ("none", 3, "auth"), ("ANTHROPIC_API_KEY", 1, "auth")]
)
def test_claude_gets_the_time_to_refresh_a_sign_in(project, source, attempts, outcome):
    events = init(source), *map(refusal, range(1, attempts + 1))
    then = f"echo '{json.dumps(result('done'))}'" if outcome == "ok" else "sleep 300"

    assert project.run(TASK, agents=replaying(project, *events, then=f"sleep 0.1; {then}")).attempts("work") == [
        ("claude", outcome)
    ]


def test_codex_may_fall_back_from_websockets(project):
    events = (
        {
            "type": "error",
            "message": "Reconnecting... 5/5 (unexpected status 403 Forbidden, url: wss://example.com/v1)",
        },
        {"type": "item.completed", "item": {"type": "agent_message", "text": "done"}},
        {"type": "turn.completed", "usage": TOKENS},
    )

    assert project.run(TASK, agents=replaying(project, *events, cli="codex", then="sleep 0.1")).output == "done"


def test_gemini_is_kept_from_offering_a_browser(project):
    agents = replaying(
        project, cli="gemini", then='test "$NO_BROWSER" = true && echo Manual authorization is required >&2'
    )

    assert project.run(TASK, agents=agents).attempts("work") == [("gemini", "auth")]


def test_unreadable_lines_are_told_without_flooding_and_fail_nothing(project):
    run = project.run(TASK, agents=replaying(project, *[{"type": "assistant"}] * 50, result("done")))

    assert run.output == "done"
    assert run.err.count('claude printed a line that junction cannot read: {"type": "assistant"}') == 3
