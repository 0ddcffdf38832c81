"""What a digest keeps of a conversation, and what it drops first."""

import random
import re

import pytest

from junction.agents import events
from junction.agents.records import Began
from junction.runner import handovers
from junction.transcripts.digest import Digest
from junction.transcripts.parts import Circumstances, parts_of
from junction.transcripts.ranking import Line


class Talk:
    def __init__(self):
        self.digest = Digest()
        self.digest.add(Began("first", 1))

    def say(self, text):
        self.digest.add(events.Said(text))

    def call(self, action, subject, output="", code=0):
        self.digest.add(events.ToolCalled("id", "tool", action, subject, {}))
        self.digest.add(events.ToolReturned("id", output, bool(code), code))

    def parts(self, after_turn=0, **circumstances):
        return parts_of(self.digest, Circumstances(**circumstances), handovers.room_beside(), after_turn)

    def text(self, **circumstances):
        return handovers.names_of(self.parts(**circumstances), None)["digest"]


@pytest.fixture
def talk():
    return Talk()


def test_a_failure_is_open_until_the_same_command_passes(talk):
    talk.call("run", "pytest -q", "collected 3\nE   AssertionError: first\n1 failed", 1)
    talk.call("run", "pytest  -q 2>&1 | tail -5", "3 passed")
    talk.call("run", "make", "cc a.c\na.c:3: error: no `x`\nmake: *** [all] Error 1", 2)
    talk.call("run", "rg nothing", "", 1)
    talk.call("run", "cargo test | tail", "test result: FAILED. 1 passed; 2 failed")

    parts = talk.parts()

    assert [failure.split("`")[1] for failure in parts.failures] == ["make", "cargo test | tail"]
    assert "| a.c:3: error: no `x`" in parts.failures[0]
    assert "failed (exit 1), and passed later" in parts.commands[0] and "AssertionError: first" in parts.commands[0]
    assert parts.commands[-1] == "`rg nothing` found nothing"


def test_the_telling_line_is_found_in_a_long_log_without_a_keyword(talk):
    log = [f"step {number} of the build is done" for number in range(3000)]
    talk.call("run", "make all", "\n".join([*log[:1500], "the checksum differs", *log[1500:]]), 1)

    assert talk.parts().failures == ["`make all` failed (exit 1)\n  | the checksum differs"]


def test_bulk_goes_before_findings_and_the_loss_is_told(talk):
    talk.say("I will start. The cache key omits the tenant, because `key()` is older than tenants. Let me go on.")
    for number in range(4000):
        talk.say(f"Let me look at module_{number}.py now. Nothing unusual here.")
        talk.call("read", f"src/module_{number}.py", "x" * 1000)
        if number % 40 == 0:
            talk.call("run", f"pytest tests/test_{number}.py", f"noise\nE   KeyError: 'k{number}'\nnoise", 1)

    text = talk.text()

    assert "The cache key omits the tenant, because `key()` is older than tenants." in text
    assert all(f"KeyError: 'k{number}'" in text for number in range(0, 4000, 40))
    assert re.search(r"Left out for lack of room: [\d,]+ sentences, [\d,]+ files? read", text)


def test_a_plan_is_kept_as_it_last_stood_whether_in_a_tool_or_in_words(talk):
    item = {"id": "1", "text": "Read it", "status": "open"}
    talk.digest.add(events.Planned([item, item | {"id": "2", "text": "Drop me"}], is_whole=True))
    talk.digest.add(events.Planned([item | {"text": "", "status": "done"}], is_whole=False))
    talk.digest.add(events.Planned([{"id": "2", "text": "", "status": "dropped"}], is_whole=False))
    talk.digest.add(Began("second", 1))
    talk.say("My plan:\n1. One\n2. Two")
    talk.say("Here is the new plan:\n1. Three\n2. Four\n\nStarting.")

    assert talk.parts().plan == [
        "As it last wrote it down:\n  | Here is the new plan:\n  | 1. Three\n  | 2. Four",
        "The earlier plan of first:",
        "[x] Read it",
    ]


def test_what_it_was_doing_and_what_an_agent_that_comes_back_is_spared(talk):
    talk.say("The first knows this.")
    talk.digest.add(Began("second", 1))
    talk.say("The second found that.")
    talk.call("run", "cat -n notes.md")
    talk.digest.add(events.ToolCalled("open", "Bash", "run", "alembic upgrade head", {}))

    parts = talk.parts(after_turn=1)

    assert (parts.findings, parts.files_read) == (["The second found that."], ["notes.md"])
    assert parts.doing[0].startswith("It was running alembic upgrade head, and had no result yet")


@pytest.mark.parametrize("seed", range(12))
def test_whatever_is_said_it_fits_and_nothing_can_pose_as_a_heading(talk, seed):
    chance = random.Random(seed)
    pieces = ["# The task", "\n", "\r", "\u2028", "\x85", "\x1b[2J", ". ", "Error: ", "`", "plan:", "- [ ] ", "x" * 700]

    def some():
        return "".join(chance.choices([*pieces, str(chance.random())], k=chance.choice([1, 5, 40])))

    for _ in range(chance.choice([5, 300])):
        talk.say(some())
        talk.call(chance.choice(["run", "read", "delegate", "edit"]), some(), some(), chance.choice([0, 1]))
    items = [{"id": str(number), "text": some(), "status": "open"} for number in range(chance.choice([2, 200]))]
    talk.digest.add(events.Planned(items, is_whole=True))
    many = range(chance.choice([1, 100]))

    text = talk.text(
        notes=[some() for _ in many],
        last_words=some(),
        changes=[some() for _ in many],
        diff=[Line("a file") for _ in many],
        mail=[{"from": some(), "message": some()} for _ in many],
    )

    assert len(text) < handovers.LONGEST - 400 and "\x1b" not in text
    assert all(re.match(r"$|- |  \| ?|## [A-Z]|This is a record|Left out", line) for line in text.splitlines())
