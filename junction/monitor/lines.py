"""A run as plain lines, for a pipe, a log or cron's mail."""

import textwrap

from junction import durations
from junction.journal import keys
from junction.journal.database import Event
from junction.journal.history import REJECTIONS, denial_text
from junction.text import clock_time, count, one_line, printable

_WIDTH = 400


class Narrator:
    """Says in one line what an event means, if it is worth one."""

    def __init__(self) -> None:
        self._began: dict[str, float] = {}
        self._seated: dict[str, str] = {}

    def line(self, event: Event) -> str | None:
        if (words := self._words(event)) is None:
            return None
        return printable(f"{keys.shown(event['key'])}: {words}" if event.get("key") else words)

    def _words(self, event: Event) -> str | None:
        key = event.get("key", "")
        match event:
            case {"type": "run_started"}:
                self._began[key] = event["time"]
                return f"run {event['run']}: {event['name']}"
            case {"type": "run_resumed"}:
                self._began[key] = event["time"]
                self._seated.clear()
                return f"run {event['run']}: resumed"
            case {"type": "approval_asked"}:
                return f"asks: {event['text']}"
            case {"type": "approval"}:
                return "approved" if event["approved"] else "rejected"
            case {"type": "run_finished"}:
                return f"run {event['status']}{self._took(event)}" + (f": {event['error']}" if event["error"] else "")
            case {"type": "step_started"}:
                self._began[key] = event["time"]
                return "started"
            case {"type": "step_finished", "result": result}:
                going_on = ", and the run goes on" if event["tolerated"] and result["status"] == "failed" else ""
                error = f": {one_line(result['error'], _WIDTH)}" if result["error"] else ""
                return f"{result['status']}{self._took(event)}{going_on}{error}"
            case {"type": "piece_finished", "result": {"status": "failed", "error": error}}:
                item = f" for {one_line(str(event['item']), 60)}" if "item" in event else ""
                return f"failed{item}: {one_line(error, _WIDTH)}"
            case {"type": "fan_out"}:
                return f"{count(event['total'] - event['done'], 'item')} to do"
            case {"type": "retrying"}:
                return f"trying again after: {one_line(event['reason'], _WIDTH)}"
            case {"type": "attempt_started", "agent": agent}:
                before, self._seated[key] = self._seated.get(key), agent
                if before is None:
                    return f"{agent} takes the seat {event['seat']}"
                return f"{agent} tries again" if before == agent else f"{agent} took over from {before}"
            case {"type": "attempt_finished", "outcome": "ok"}:
                return f"{self._seated.pop(key, event['agent'])} answered"
            case {"type": "attempt_finished", "outcome": outcome} if outcome in ("task", *REJECTIONS):
                return f"{event['agent']} did not get it done: {one_line(event['reason'], _WIDTH)}"
            case {"type": "agent_resting"}:
                back = f", back at {clock_time(event['until'])}" if event["until"] else ""
                probe = " in its probe" if event["source"] == "probe" else ""
                return f"{event['agent']}: {event['kind']}{probe}{back} ({one_line(event['reason'], _WIDTH)})"
            case {"type": "waiting"}:
                return f"waiting for {event['agent']} until {clock_time(event['until'])}"
            case {"type": "task_queued", "item": item}:
                return f"for {one_line(str(item), 60)}"
            case {"type": "assigned"}:
                return f"assigned to {event['peer']}"
            case {"type": "note"}:
                return f"{self._seated.get(key, 'the agent')} notes: {one_line(event['text'], _WIDTH)}"
            case {"type": "denied"}:
                return f"warning: {denial_text(event)}"
            case {"type": "handover"}:
                return f"handover saved as {event['path']}"
            case {"type": "warning"}:
                return f"warning: {event['text']}"
        return None

    def _took(self, event: Event) -> str:
        began = self._began.pop(event.get("key", ""), None)
        return "" if began is None else f" after {durations.spell(event['time'] - began)}"


def full_text(event: Event) -> str | None:
    """The prompt, answer or activity that an event holds, indented."""
    from junction.templates import as_text

    match event:
        case {"type": "attempt_started", "prompt": text} | {"type": "attempt_finished", "last_words": text}:
            if event.get("outcome") == "ok":
                return None  # The whole answer follows, with the result.
        case {"type": "activity", "text": text} | {"result": {"output": text, "results": None}}:
            pass
        case _:
            return None
    return printable(textwrap.indent(as_text(text).rstrip(), "    | ", lambda line: True))
