"""The driver for `acp`, on a scripted agent. It runs in the tests' own process, which imports the SDK just once."""

import asyncio
import json
import sys
from pathlib import Path

import pytest

from junction.agents import events
from junction.agents.acp import Acp, session
from junction.agents.driver import Assignment, Conversation, TranscriptCopy
from junction.agents.report import Report
from junction.agents.usage import Usage
from junction.config.settings import Agent
from junction.failover.supervision import Supervisor
from junction.redaction import Redactor


def scripted(**script):
    return [sys.executable, "-I", "-S", str(Path(__file__).with_name("scripted.py")), json.dumps(script)]


def heard(home, method):
    messages = map(json.loads, (home / "heard.jsonl").read_text().splitlines())
    return [message["params"] for message in messages if message.get("method") == method]


def command(words):
    return {"kind": "execute", "rawInput": {"command": words}}


def edit(*paths):
    return {"kind": "edit", "locations": [{"path": str(path)} for path in paths]}


class Bench:
    def __init__(self, home):
        self.home, self.folder = home, home / "work"
        (self.folder / ".git").mkdir(parents=True)
        self.told, self.report = [], Report()

    async def run(self, argv, access="edit", model=None, allow=(), **keys):
        """The answer, or the classified failure."""
        supervisor = Supervisor(Redactor({}))

        def notice(event):
            self.told.append(event)
            self.report.add(event)
            supervisor.notice(event)

        agent = Agent("a", acp=tuple(argv), model=model, allow=allow)
        assignment = Assignment(agent, "Mend it.", self.folder, {"HOME": str(self.home)}, access, **keys)
        return await supervisor.watch(Acp(assignment, notice).work())

    async def allowed(self, calls, access, **keys):
        """Those of the calls that it may make."""
        assert await self.run(scripted(turns=[[*({"ask": call} for call in calls), "OK"]]), access, **keys) == "OK"
        results = self.of(events.ToolReturned)
        return [call for call, result in zip(calls, results, strict=True) if not result.has_failed]

    def of(self, kind):
        return [event for event in self.told if isinstance(event, kind)]


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)


async def test_a_turn_is_recorded_and_its_answer_is_what_follows_the_last_call(bench):
    thought = {"sessionUpdate": "agent_thought_chunk", "content": {"type": "text", "text": "Hm."}}
    plan = {"sessionUpdate": "plan", "entries": [{"content": "Look", "status": "in_progress", "priority": "low"}]}
    cost = {"sessionUpdate": "usage_update", "used": 1, "size": 9, "cost": {"amount": 0.5, "currency": "USD"}}
    failing = command("pytest") | {"rawOutput": {"output": "1 failed", "exit_code": 1}}
    odd = [{"print": "a banner"}, {"update": {"sessionUpdate": "novel"}}, {"update": {"sessionUpdate": "plan"}}]
    end = {"end": {"stopReason": "end_turn", "usage": {"inputTokens": 120, "outputTokens": 7}}}
    steps = [{"update": thought}, "I will ", "look.", {"update": plan}, {"ask": failing}, *odd, {"update": cost}]

    answer = await bench.run(scripted(turns=[[*steps, "Error: 429 ", "is mended.", end]]), "full")

    assert answer == "Error: 429 is mended."
    assert bench.of(events.Thought | events.Said) == [("Hm.",), ("I will look.",), (answer,)]
    assert bench.of(events.Planned)[0].items == [{"id": "0", "text": "Look", "status": "doing"}]
    assert bench.of(events.ToolCalled | events.ToolReturned) == [
        ("0", "a call", "run", "pytest", {"command": "pytest"}),
        ("0", "1 failed", True, 1),
    ]
    assert [event.is_json for event in bench.of(events.Unreadable)] == [False, True]
    assert (bench.report.conversation.id, bench.report.usage) == ("s1", Usage(120, 7, 0.5))


async def test_under_read_it_may_only_read_the_project_and_the_transcript_and_use_the_hub(bench):
    copy = TranscriptCopy(bench.home / "copy/transcript.txt", str)
    reads = [edit(path) | {"kind": "read"} for path in ("a.py", copy.path, bench.home / "secret", "~/secret")]
    hub = [{"title": "send_message (runhub MCP Server)"}, {"name": "mcp__runhub__send_message", "kind": "execute"}]
    others = [edit("a.py"), command("pytest"), {"kind": "fetch"}, {"kind": "switch_mode"}, {"title": "mail_send"}]
    posing = command("rm x") | {"title": "runhub_send_message"}

    allowed = await bench.allowed([*reads, *hub, *others, posing], "read", allow=("pytest",), transcripts=(copy,))

    assert allowed == [*reads[:2], *hub]
    assert events.Denied("an edit", "a.py", "edit") in bench.told


async def test_under_edit_it_may_change_only_what_is_inside_its_folder(bench):
    (bench.folder / "out").symlink_to(bench.home)
    (bench.folder / "deep/er").mkdir(parents=True)
    (bench.folder / "down").symlink_to("deep/er")
    (bench.folder / "dangling").symlink_to(bench.home / "new")
    inside = [edit("a.py"), edit(bench.folder / "new/../b.py"), edit("down/c.py") | {"kind": "delete"}]
    paths = ["../x", "../work2/x", "out/x", "out/../x", "down/../../x", "dangling", ".git/hooks/x", "~/x", "a\0"]
    move = edit("a.py") | {"kind": "move", "rawInput": {"destination": "../a.py"}}
    diff = edit("a.py") | {"content": [{"type": "diff", "path": "/etc/x", "newText": ""}]}

    assert await bench.allowed([*inside, *map(edit, paths), edit(), edit("a", "../b"), move, diff], "edit") == inside


async def test_under_edit_it_may_run_its_check_as_it_stands_and_what_allow_lists(bench):
    check = "lint . && make test"
    good = [check, "pytest", "pytest -k 'a or b' t.py::x[1] 2>&1", "npm test -- x", ["bash", "-lc", "pytest -q"]]
    bad = ["make test", f"{check} x", "pytest-x", "npm", "npm testx", "X=1 pytest", ["sh", "-c", "pytest; x"]]
    tails = ["&& x", "; x", "| x", "& x", "\nx", "$(x)", "`x`", '"$(x)"', "> x", "<(x)", "2>&1x", "'a", "\\' ; x \\'"]
    calls = [*map(command, good + bad), *(command(f"pytest {tail}") for tail in tails)]
    calls.append({"kind": "execute", "title": "pytest"})

    allowed = await bench.allowed(calls, "edit", allow=("pytest", "npm test"), verify=check, is_verify_allowed=True)

    assert allowed == calls[: len(good)]
    assert events.Denied("a command", "make test", can_be_listed=True) in bench.told


async def test_on_a_worker_it_is_told_the_check_but_may_not_run_it(bench):
    assert await bench.allowed([command("make test")], "edit", verify="make test") == []
    assert "make test" in str(heard(bench.home, "session/prompt"))


async def test_one_that_ends_its_turn_at_a_denial_is_told_to_go_on(bench):
    assert await bench.run(scripted(turns=[["I will.", {"ask": command("x")}], ["Done."]])) == "Done."


@pytest.mark.parametrize("call", [edit("a.py"), command("ls; rm a.py"), command("cat a > b"), {"kind": "execute"}])
async def test_one_that_changes_things_unasked_under_read_is_stopped(bench, call):
    failure = await bench.run(scripted(turns=[[{"do": call}, {"await": "nothing"}]]), "read")

    assert failure.kind == "config" and "does not ask first" in failure.reason


@pytest.mark.parametrize(("access", "words", "warnings"), [("read", "git log | grep 'a|b'", 0), ("edit", "make", 1)])
async def test_it_may_look_unasked_and_under_edit_the_rest_is_only_reported(bench, access, words, warnings):
    assert await bench.run(scripted(turns=[[{"do": command(words)}, {"do": command(words)}, "OK"]]), access) == "OK"
    assert len(bench.of(events.Warned)) == warnings


def refusing(method, code, message, **more):
    return scripted(errors={method: {"code": code, "message": message, **more}})


def ending(reason):
    return scripted(turns=[["Half an answer", {"end": {"stopReason": reason}}]])


@pytest.mark.parametrize(
    ("argv", "kind", "words"),
    [
        (refusing("session/new", -32000, "No key is configured"), "auth", ""),
        (refusing("session/prompt", -32003, "Sorry"), "quota", ""),
        (refusing("session/prompt", 401, "Go away"), "auth", "Go away"),
        (refusing("session/prompt", -32603, "Internal error", data={"details": "usage limit reached"}), "quota", ""),
        (refusing("session/prompt", -32603, "Internal error: odd"), "crash", "odd"),
        (scripted(errors={"session/prompt": "in words"}), "crash", "in words"),
        (ending("max_tokens"), "task", "token maximum"),
        (ending("max_turn_requests"), "task", "limit of requests"),
        (ending("refusal"), "task", "refused"),
        (ending("cancelled"), "crash", "cancelled"),
        (scripted(turns=[[]]), "crash", "empty answer"),
        (scripted(turns=[["Half", {"exit": "it broke"}]]), "crash", "exited with 1 in mid-task: it broke"),
        (scripted(turns=[[{"exit": "Error: your credit balance is too low"}]]), "quota", ""),
        (scripted(greeting={"protocolVersion": 7}), "config", "version 7"),
        (["/bin/echo", "Usage: agent"], "config", "does not speak the Agent Client Protocol"),
        (["/bin/cat"], "config", "does not speak the Agent Client Protocol"),
        (["/bin/sh", "-c", "exit 2"], "crash", "before it spoke the Agent Client Protocol"),
        (["no-such-agent"], "config", "no such program"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_failure_is_classified(bench, argv, kind, words):
    failure = await bench.run(argv)

    assert failure.kind == kind and words in failure.reason


async def test_a_program_that_waits_for_a_person_is_not_waited_for(bench, monkeypatch):
    monkeypatch.setattr(session, "GREETING_SECONDS", 0.1)

    failure = await bench.run([sys.executable, "-c", "import sys; sys.stdin.read()"])

    assert failure.kind == "config" and "did not answer" in failure.reason


async def test_it_has_no_sandbox(bench):
    failure = await bench.run(scripted(), "shell")

    assert failure.kind == "config" and "needs a sandbox" in failure.reason


async def test_a_model_is_set_or_else_refused(bench):
    offer = {"configOptions": [{"id": "mode", "category": "mode"}, {"id": "brain", "category": "model"}]}
    refusal = {"session/set_config_option": {"code": -32602, "message": "unknown"}}

    assert await bench.run(scripted(session=offer), model="big") == "OK"
    assert heard(bench.home, "session/set_config_option") == [{"sessionId": "s1", "configId": "brain", "value": "big"}]
    for argv in (scripted(), scripted(session=offer, errors=refusal)):
        failure = await bench.run(argv, model="big")
        assert failure.kind == "config" and "model" in failure.reason


async def test_a_conversation_goes_on_without_its_replay_and_its_earlier_cost(bench):
    cost = {"sessionUpdate": "usage_update", "cost": {"amount": 3, "currency": "USD"}}
    replay = ["Old words.", {"sessionUpdate": "tool_call", "toolCallId": "old", "status": "completed", **edit("a")}]
    argv = scripted(replay=replay, turns=[[{"update": cost}, "New."]])

    assert await bench.run(argv, "read", conversation=Conversation("s1", Usage(cost_usd=2))) == "New."
    assert bench.of(events.Said | events.ToolCalled) == [("New.",)] and bench.report.usage.cost_usd == 1


async def test_a_conversation_that_cannot_be_loaded_is_not_offered(bench):
    assert await bench.run(scripted(greeting={"agentCapabilities": {}})) == "OK"
    assert bench.report.conversation is None


@pytest.mark.parametrize(
    "first_turn", [[{"do": edit("a")}, {"await": "session/cancel"}, {"end": {"stopReason": "cancelled"}}], ["First."]]
)
async def test_steering_arrives_after_a_call_or_after_the_answer(bench, first_turn):
    async def inbox():
        yield "In French."
        await asyncio.Event().wait()

    assert await bench.run(scripted(turns=[first_turn, ["Fini."]]), inbox=inbox()) == "Fini."
    assert "In French." in str(heard(bench.home, "session/prompt")[1])
    assert bench.of(events.Steered) == [("In French.",)]
