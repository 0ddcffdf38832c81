"""A run as plain lines, for a pipe, a log or cron's mail."""

import time

from junction import durations
from junction.journal import events, keys
from junction.journal.entries import Entry
from junction.journal.records import REJECTIONS
from junction.journal.results import Result
from junction.text import clock_time, count, listing, one_line, printable

_WIDTH = 400
_ITEM_WIDTH = 60


class Narrator:
    """Says in one line what an event means, if it is worth one."""

    def __init__(self, *, tells_actions: bool = False) -> None:
        """A run has thousands of actions, which would swamp its progress lines in a job's log or in cron's mail."""
        self._tells_actions = tells_actions
        self._began: dict[str, float] = {}
        self._seated: dict[str, str] = {}

    def line(self, entry: Entry) -> str | None:
        words = self._about_run(entry) or self._about_step(entry) or self._about_task(entry)
        if words is None:
            return None
        if entry.key:
            words = f"{keys.shown(entry.key)}: {words}"
        return printable(words)

    def _about_run(self, entry: Entry) -> str | None:
        event = entry.event
        match event:
            case events.RunStarted():
                self._began[entry.key] = entry.time
                return f"run {event.run}: {event.name}"
            case events.RunResumed():
                self._began[entry.key] = entry.time
                self._seated.clear()
                return f"run {event.run}: resumed"
            case events.Reloaded():
                return "the recipe is reloaded"
            case events.Retried():
                return f"retrying {listing([keys.shown(key) for key in event.afresh or event.reopened])}"
            case events.RunFinished():
                words = f"run {event.status}{self._took(entry)}"
                if event.error:
                    words += f": {event.error}"
                return words
            case events.Steered():
                return f"the user steers: {one_line(event.text, _WIDTH)}"
            case events.Warning():
                return f"warning: {event.text}"
        return None

    def _about_step(self, entry: Entry) -> str | None:
        event = entry.event
        match event:
            case events.StepStarted():
                self._began[entry.key] = entry.time
                return "started"
            case events.StepFinished():
                words = f"{event.result.status}{self._took(entry)}"
                if event.tolerated and event.result.status == "failed":
                    words += ", and the run goes on"
                if event.result.error:
                    words += f": {one_line(event.result.error, _WIDTH)}"
                return words
            case events.PieceFinished(Result(status="failed")):
                words = "failed"
                if event.item is not events.NO_ITEM:
                    words += f" for {one_line(str(event.item), _ITEM_WIDTH)}"
                return f"{words}: {one_line(event.result.error or '', _WIDTH)}"
            case events.FanOut():
                return f"{count(event.total - event.done, 'item')} to do"
            case events.Retrying():
                return f"trying again after: {one_line(event.reason, _WIDTH)}"
            case events.ApprovalAsked():
                return f"asks: {event.describe()}"
            case events.Approval(choice=str(choice)):
                return f"chosen: {choice}"
            case events.Approval():
                return "approved" if event.approved else "rejected"
        return None

    def _about_task(self, entry: Entry) -> str | None:
        key = entry.key
        event = entry.event
        match event:
            case events.TaskQueued() if event.item is not events.NO_ITEM:
                return f"for {one_line(str(event.item), _ITEM_WIDTH)}"
            case events.AttemptStarted():
                return self._take_seat(key, event)
            case events.AttemptFinished(outcome="ok"):
                self._seated.pop(key, None)
                return f"{event.agent} answered"
            case events.AttemptFinished() if event.outcome in ("task", *REJECTIONS):
                return f"{event.agent} did not get it done: {one_line(event.reason, _WIDTH)}"
            case events.AgentResting():
                return _resting(event)
            case events.Waiting():
                until = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(event.until))
                return f"waiting for {event.agent} until {until}"
            case events.Assigned():
                return f"assigned to {event.peer}"
            case events.Note():
                return f"{self._seated.get(key, 'the agent')} notes: {one_line(event.text, _WIDTH)}"
            case events.Action() if self._tells_actions:
                return f"{self._seated.get(key, 'the agent')} {event.text}"
            case events.Denied():
                return f"warning: {event.describe()}"
            case events.Unreadable():
                return f"{event.agent} printed a line that junction cannot read: {event.text}"
            case events.Committed():
                return f"committed {count(len(event.paths), 'file')} for the branch {event.branch}"
            case events.Handover():
                return f"handover saved as {event.path}"
        return None

    def _take_seat(self, key: str, event: events.AttemptStarted) -> str:
        before = self._seated.get(key)
        self._seated[key] = event.agent
        if before is None:
            return f"{event.agent} takes the seat {event.seat}"
        if before == event.agent:
            return f"{event.agent} tries again"
        return f"{event.agent} took over from {before}"

    def _took(self, entry: Entry) -> str:
        began = self._began.pop(entry.key, None)
        if began is None:
            return ""
        return f" after {durations.spell(entry.time - began)}"


def _resting(event: events.AgentResting) -> str:
    words = f"{event.agent}: {event.kind}"
    if event.source == "probe":
        words += " in its probe"
    if event.until:
        words += f", back at {clock_time(event.until)}"
    return f"{words} ({one_line(event.reason, _WIDTH)})"
