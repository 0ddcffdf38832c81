"""A transcript's records in words, for people and for models."""

import json

from junction.agents import events
from junction.agents.records import Began, Record
from junction.text import one_line, printable, without_colours
from junction.transcripts.outcomes import Outcome, outcome_of

_VERBS = {
    "run": ("running", "ran"),
    "read": ("reading", "read"),
    "edit": ("editing", "edited"),
    "search": ("searching for", "searched for"),
    "fetch": ("fetching", "fetched"),
    "delegate": ("delegating", "delegated"),
}
_MARKS = {"done": "[x]", "doing": "[~]"}


def plain(text: str) -> str:
    """Without colours, and with nothing else that a terminal would obey."""
    return printable(without_colours(text))


def inline(text: str, width: int = 200) -> str:
    return one_line(plain(text[: width * 8]), width)


def quoted(text: str) -> str:
    """Every line gets a mark, whatever character breaks it, so that none can pose as a heading or an instruction."""
    return "\n".join(f"  | {plain(line)}" for line in text.rstrip().splitlines())


def doing(call: events.ToolCalled, width: int = 200) -> str:
    """Such as `running pytest -q`."""
    verb, _ = _VERBS.get(call.action, (f"using {call.tool}", ""))
    return inline(f"{verb} {call.subject}", width)


def done(call: events.ToolCalled, result: events.ToolReturned) -> str:
    """Such as `ran pytest -q: failed`."""
    _, verb = _VERBS.get(call.action, ("", f"used {call.tool}"))
    line = inline(f"{verb} {call.subject}")
    outcome = outcome_of(call, result)
    if outcome is Outcome.UNKNOWN:
        return line
    return f"{line}: {outcome}"


def plan_item(item: events.PlanItem, width: int = 400) -> str:
    return f"{_MARKS.get(item['status'], '[ ]')} {inline(item['text'], width)}"


def in_full(record: Record) -> str:
    """A line that says what the record is, and then its text, quoted."""
    head, text = _head_and_text(record)
    if not text.strip():
        return plain(head)
    return f"{plain(head)}\n{quoted(text)}"


def _head_and_text(record: Record) -> tuple[str, str]:
    match record:
        case Began():
            return f"## The attempt of {inline(record.agent)}", ""
        case events.InConversation():
            return f"Its conversation is {inline(record.id)}.", ""
        case events.Said():
            return "It said:", record.text
        case events.Thought():
            return "It thought:", record.text
        case events.ToolCalled():
            return f"It called {inline(record.tool)}:", arguments(record.arguments)
        case events.ToolReturned():
            return _outcome(record), record.output
        case events.Planned():
            head = "Its plan:" if record.is_whole else "In its plan:"
            return head, "\n".join(map(plan_item, record.items))
        case events.Printed(is_error_output=True):
            return "It printed on standard error:", record.text
        case events.Printed():
            return "It printed:", record.text
        case events.Steered():
            return "It was given the user's steering:", record.text


def arguments(given: dict[str, object]) -> str:
    lines = []
    for name, value in given.items():
        if not isinstance(value, str):
            value = json.dumps(value, ensure_ascii=False)
        lines.append(f"{name}: {value}")
    return "\n".join(lines)


def _outcome(result: events.ToolReturned) -> str:
    if result.exit_code:
        return f"That failed with exit code {result.exit_code}:"
    if result.has_failed:
        return "That failed:"
    return "That gave:"
