"""What the transcripts of a task come to. It is kept up as the records come, so that a takeover need read nothing."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from junction.agents import events
from junction.agents.records import Began, Record
from junction.transcripts import shell
from junction.transcripts.blocks import Block, blocks_of
from junction.transcripts.commands import Commands
from junction.transcripts.findings import Findings
from junction.transcripts.ranking import Line, Ranking, shape_of
from junction.transcripts.wording import inline

LAST_WORDS_LENGTH = 8000
_MOST_PRINTED_READ = 2**16
"""A program's output may be megabytes of data. Its end is among its last words."""
_LONGEST_MESSAGE_READ = 2**18
_MOST_EDITS = 200
_LONGEST_EDIT = 4000
_THOUGHT_BIAS = -1.5
_WHOSE = r"(?:^\W{0,6}|\b(?:my|our|the|a|new|updated|revised|current|final|implementation|action) )"
_TITLE_OF_A_PLAN = re.compile(
    rf"(?:{_WHOSE}plan(?: (?:now|is|for|to|of|from|going)\b.*| \(.*)?|\bto.?dos?(?: list)?|\bwhat(?:'s| is) left"
    r"|\b(?:next|remaining) (?:steps|work|tasks)|^\W{0,6}(?:steps|(?:still )?remaining))\W*+$",
    re.IGNORECASE,
)
_HINTS_AT_A_PLAN = re.compile(r"\b(?:plan|steps|to.?do|remaining)\b", re.IGNORECASE)
_CHECKBOX = re.compile(r" *+[-*] \[[ xX~]\] ")
_PLAN_IN_A_SENTENCE = re.compile(
    rf"{_WHOSE}plan(?: now)?(?:(?P<sure>\W{{0,2}}:| is(?: now)?(?::| to\b))| is\b).+", re.I
)


@dataclass
class Plan:
    agent: str
    turn: int
    items: dict[str, events.PlanItem] = field(default_factory=dict)
    stated: str = ""
    """One that it has only written down in a message, as a model without a tool for plans does."""
    is_surely_stated: bool = False
    """The message has called it a plan, and has not just used such a word."""


@dataclass
class Edit:
    """What the tool calls on one file took out and put in, as far as their arguments show."""

    old: str = ""
    new: str = ""
    turn: int = 0


class Digest:
    def __init__(self) -> None:
        self.agents: list[str] = []
        """Of each turn, that is, of each attempt. Turns count from 1."""
        self.last_turn_at_work: dict[str, int] = {}
        self.findings = Findings()
        self.commands = Commands()
        self.files_read = Ranking()
        self.edits: dict[str, Edit] = {}
        self.plans: dict[str, Plan] = {}
        """By conversation, the latest last."""
        self.open_calls: dict[str, events.ToolCalled] = {}
        """Those that had not returned when the last agent to do anything stopped."""
        self.last_action: tuple[events.ToolCalled, events.ToolReturned] | None = None
        self.acting_turn = 0
        """The turn that those two belong to. A program that came after it shows no calls."""
        self.last_words = ""
        self.calls = 0
        self._conversation = ""
        self._printed = 0

    @property
    def turn(self) -> int:
        return len(self.agents)

    def add(self, record: Record) -> None:
        match record:
            case Began():
                self.agents.append(record.agent)
                self._conversation = f"turn {self.turn}"
                self._printed = 0
            case events.InConversation():
                self._conversation = record.id
            case events.Said():
                self._note_acting()
                self._read_message(record.text)
            case events.Thought():
                self._read(record.text, "{} thought", is_own=True, bias=_THOUGHT_BIAS)
            case events.Printed(is_error_output=False):
                self._read_output(record.text)
            case events.ToolCalled():
                self._note_acting()
                self.calls += 1
                self.open_calls[record.id] = record
            case events.ToolReturned() if record.id in self.open_calls:
                self._note_action(self.open_calls.pop(record.id), record)
            case events.Planned():
                self._note_acting()
                self._note_plan(record)

    def _note_work(self) -> None:
        self.last_turn_at_work[self.agents[-1]] = self.turn

    def _note_acting(self) -> None:
        self._note_work()
        if self.acting_turn != self.turn:
            self.acting_turn = self.turn
            self.open_calls.clear()
            self.last_action = None

    def _read(self, text: str, source: str, *, is_own: bool, bias: float = 0) -> list[Block]:
        """`source` has a blank for the agent's name."""
        blocks = blocks_of(text[:_LONGEST_MESSAGE_READ])
        self.findings.read(blocks, self.turn, source.format(self.agents[-1]), is_own=is_own, bias=bias)
        return blocks

    def _read_message(self, text: str) -> None:
        self.last_words = text[-LAST_WORDS_LENGTH:]
        for stated, is_sure in _stated_plans(self._read(text, "{} wrote", is_own=True)):
            plan = self._plan()
            if is_sure or not plan.is_surely_stated:
                plan.stated = stated
                plan.is_surely_stated = is_sure

    def _read_output(self, text: str) -> None:
        self._note_work()
        if self._printed == 0:
            self.last_words = ""
        self.last_words = (self.last_words + text)[-LAST_WORDS_LENGTH:]
        self._read(text[: max(0, _MOST_PRINTED_READ - self._printed)], "{} printed", is_own=False)
        self._printed += len(text)

    def _note_action(self, call: events.ToolCalled, result: events.ToolReturned) -> None:
        self.last_action = call, result
        if call.action == "run":
            self.commands.note(call, result, self.turn)
        if result.has_failed:
            return
        match call.action:
            case "run":
                for path in shell.parse(call.subject).files_read:
                    self._note_reading(path)
            case "read":
                self._note_reading(call.subject)
            case "edit":
                self._note_edit(call)
            case "delegate":
                self._read(result.output, "A sub-agent of {} reported", is_own=False)

    def _note_reading(self, path: str) -> None:
        # A file that it came back to mattered.
        worth = min(self.files_read.times_seen(path), 2) / 2
        shape = shape_of(path.replace("/", " "))
        self.files_read.add(path, Line(inline(path), "", worth, self.calls, self.turn, (shape,)))

    def _note_edit(self, call: events.ToolCalled) -> None:
        if call.subject not in self.edits and len(self.edits) >= _MOST_EDITS:
            return
        edit = self.edits.setdefault(call.subject, Edit())
        edit.turn = self.turn
        arguments = call.arguments
        old = arguments.get("old_string") or arguments.get("oldString") or ""
        new = arguments.get("new_string") or arguments.get("newString") or arguments.get("content") or ""
        edit.old = f"{edit.old}{old}\n"[:_LONGEST_EDIT]
        edit.new = f"{edit.new}{new}\n"[:_LONGEST_EDIT]

    def _note_plan(self, planned: events.Planned) -> None:
        plan = self._plan()
        if planned.is_whole:
            plan.items.clear()
        for item in planned.items:
            earlier = plan.items.get(item["id"], item)
            text = item["text"] or earlier["text"]
            status = item["status"] or earlier["status"]
            plan.items[item["id"]] = {"id": item["id"], "text": text, "status": status}
            if status == "dropped" or not text:
                del plan.items[item["id"]]

    def _plan(self) -> Plan:
        """That of the current conversation, which is now the latest."""
        plan = self.plans.pop(self._conversation, None) or Plan(self.agents[-1], self.turn)
        plan.turn = self.turn
        self.plans[self._conversation] = plan
        return plan


def _stated_plans(blocks: list[Block]) -> Iterator[tuple[str, bool]]:
    """What may be a plan in a message, and whether it surely is one."""
    for block in blocks:
        if block.kind == "prose":
            found = _PLAN_IN_A_SENTENCE.search(" ".join(block.parts))
            if found:
                yield found[0], bool(found["sure"])
        elif block.kind == "list":
            has_checkboxes = len(block.parts) > 1 and all(map(_CHECKBOX.match, block.parts))
            is_sure = has_checkboxes or _TITLE_OF_A_PLAN.search(block.lead) is not None
            if is_sure or _HINTS_AT_A_PLAN.search(block.lead):
                yield "\n".join([block.lead, *block.parts]).strip(), is_sure
