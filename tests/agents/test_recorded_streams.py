"""Each driver's stream, on what the real CLI has printed. `record_streams.py` has the model's scripts."""

import json
from pathlib import Path

import pytest

from junction.agents import driver_for, events
from junction.agents.claude.stream import ClaudeStream
from junction.agents.codex.stream import CodexStream
from junction.agents.copilot.stream import CopilotStream
from junction.agents.gemini.stream import GeminiStream
from junction.agents.opencode.stream import OpenCodeStream
from junction.agents.report import Report
from junction.config.build.settings import known_clis
from junction.failover.classifier import classify

RECORDED = Path(__file__).with_name("recorded")
STREAMS = {"claude": ClaudeStream, "codex": CodexStream, "gemini": GeminiStream, "opencode": OpenCodeStream}
STREAMS["copilot"] = lambda: CopilotStream("the id that it was given")
each_cli = pytest.mark.parametrize("cli", known_clis())


def lines_of(cli, name):
    path = RECORDED / cli / name
    return path.read_text(encoding="utf-8").splitlines() if path.exists() else []


def replay(cli, name):
    stream = STREAMS[cli]()
    told = [event for line in lines_of(cli, f"{name}.err") for event in stream.read_error(line)]
    told += [event for line in lines_of(cli, f"{name}.out") for event in stream.read(line)]
    assert of_kind(events.Unreadable, told) == []
    return told


def of_kind(kind, told):
    return [event for event in told if isinstance(event, kind)]


def report_of(told):
    report = Report()
    for event in told:
        report.add(event)
    return report


@each_cli
def test_each_cli_of_the_schema_has_a_driver(cli):
    assert driver_for(cli).__name__.lower() == cli


@each_cli
def test_work_that_ends_well(cli):
    told = replay(cli, "work")

    report = report_of(told)
    assert report.answer == "Mended." and report.conversation
    assert [said.text for said in of_kind(events.Said, told)][:2] == ["I will look.", "The lexer drops tabs."]
    results = {result.id: result for result in of_kind(events.ToolReturned, told)}
    calls = [call for call in of_kind(events.ToolCalled, told) if call.action != "plan"]
    reading = "run" if cli == "codex" else "read"
    assert [call.action for call in calls] == [reading, "run", "edit", "run", reading, "other"]
    assert [call.subject for call in calls[2:4]] == ["/project/parser.py", "echo fine"]
    assert results[calls[1].id].output.splitlines()[0] == "AssertionError: 1 != 2"
    # Only a hook tells how a command of Gemini's has ended.
    failed, passed = (None, None) if cli == "gemini" else (True, False)
    assert [results[call.id].has_failed for call in calls] == [False, failed, False, passed, True, False]
    assert of_kind(events.Denied, told) == []
    if cli == "copilot":  # Its stream has no id, plan or tokens.
        return
    requests = {"claude": 10, "codex": 8, "gemini": 8, "opencode": 8}[cli]
    assert report.conversation.id in lines_of(cli, "work.out")[0]
    assert of_kind(events.Planned, told)[-1].items[0]["status"] == "done"
    assert (report.usage.input_tokens, report.usage.output_tokens) == (120 * requests, 7 * requests)
    assert bool(report.usage.cost_usd) == driver_for(cli).REPORTS_COST


@each_cli
def test_a_denied_tool(cli):
    assert {denied.needs for denied in of_kind(events.Denied, replay(cli, "denied"))} == {"edit"}


@each_cli
@pytest.mark.parametrize(("name", "kind"), [("quota", "quota"), ("bad_key", "auth")])
def test_a_failure(cli, name, kind):
    report = report_of(replay(cli, name))

    assert (report.answer, report.conversation) == (None, None)
    assert classify(report.last_error, now=0).kind == kind


@each_cli
def test_a_line_that_cannot_be_parsed_is_reported_and_a_new_type_is_not(cli):
    known = {"claude": "assistant", "codex": "item.completed", "gemini": "message", "opencode": "text"}
    known = known.get(cli, "assistant.message")
    lines = ["not JSON", "[1]", json.dumps({"type": known}), json.dumps({"type": "novel"})]

    told = [event for line in lines for event in STREAMS[cli]().read(line)]

    assert of_kind(events.Unreadable, told) == [(lines[0], False), (lines[1], True), (lines[2], True)]
