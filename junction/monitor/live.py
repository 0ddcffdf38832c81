"""A run on a terminal. All text from agents goes in as `Text`, so none of it is read as markup."""

import asyncio
import math
import time
from datetime import timedelta
from typing import NamedTuple

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Column, Table
from rich.text import Text

from junction import durations
from junction.journal import events, keys
from junction.journal.entries import Entry
from junction.journal.records import StepRecord
from junction.monitor import figures
from junction.monitor.lines import Narrator
from junction.monitor.timeline import Lane, Timeline
from junction.text import clock_time, one_line, printable


class _Mark(NamedTuple):
    sign: str
    style: str


Row = list[RenderableType]

_REFRESH_SECONDS = 0.12
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_MARKS = {
    "succeeded": _Mark("✓", "green"),
    "failed": _Mark("✗", "red"),
    "pending": _Mark("·", "dim"),
    "skipped": _Mark("-", "dim"),
}
_STOPPED = _Mark("■", "yellow")
_AGENT_COLOURS = ("cyan", "magenta", "blue", "yellow", "green")
_MOST_SEATS = 8
_MOST_WAITS = 2
_MOST_QUOTAS = 4
_LONGEST_KEY = 28
_LINES_AROUND = 6


class LiveView:
    def __init__(self) -> None:
        self._console = Console(stderr=True, highlight=False)
        self._timeline = Timeline()
        self._narrator = Narrator()
        self._live: Live | None = None
        self._asking: set[str] = set()
        self._rests: dict[str, events.AgentResting] = {}
        self._colours: dict[str, str] = {}

    def recall(self, entry: Entry) -> None:
        """An entry from before a resume."""
        self._timeline.apply(entry)

    def show(self, entry: Entry) -> None:
        self._timeline.apply(entry)
        line = self._narrator.line(entry)
        key = entry.key
        event = entry.event
        match event:
            case events.RunFinished():
                self._show_end(event)
                return
            case events.ApprovalAsked():
                # The person needs the terminal to answer.
                self._asking.add(key)
                self.close()
                self._say(line, "bold")
            case events.Approval():
                self._asking.discard(key)
                return  # It may be recorded before the run has its event loop.
            case events.StepFinished():
                self._asking.discard(key)
            case events.AgentResting():
                self._rests[key] = event
            case events.AttemptStarted() if key in self._rests:
                rest = self._rests.pop(key)
                outcome = "tries again" if event.agent == rest.agent else "took over"
                self._say(f"{keys.shown(key)}: {_resting(rest)}; {event.agent} {outcome}", "yellow")
            case events.Warning() | events.Denied() | events.Unreadable():
                self._say(line, "yellow")
            case events.Steered() | events.Reloaded() | events.Retried():
                self._say(line, "bold")
            case events.PieceFinished() if event.result.status == "failed":
                self._say(line, "yellow")
        if self._live is None and not self._asking:
            self._live = Live(console=self._console, auto_refresh=False, transient=True, redirect_stdout=False)
            self._live.start()
            self._refresh(self._live)

    def close(self) -> None:
        if self._live:
            self._live.stop()
        self._live = None

    def _show_end(self, end: events.RunFinished) -> None:
        self.close()
        self._console.print(self._view())
        if end.error:
            self._say(f"\n{end.error}", _mark(end.status).style)

    def _refresh(self, live: Live) -> None:
        if live is self._live:
            live.update(self._view(), refresh=True)
            asyncio.get_running_loop().call_later(_REFRESH_SECONDS, self._refresh, live)

    def _say(self, line: str | None, style: str) -> None:
        self._console.print(_plain(line or "", style))

    def _view(self) -> RenderableType:
        seats = self._seats()
        quotas = self._quotas()
        room = max(3, self._console.height - len(seats) - len(quotas) - _LINES_AROUND)
        parts: list[RenderableType] = [self._head(), self._steps(room)]
        if seats:
            parts += [Text(), _grid(seats)]
        if quotas:
            parts += [Text(), _grid(quotas)]
        return Group(*parts)

    def _quotas(self) -> list[Row]:
        known = list(self._timeline.history.quota.items())[:_MOST_QUOTAS]
        return [[Text(" "), self._agent(name), _plain(figures.quota(quota), "dim")] for name, quota in known]

    def _head(self) -> Text:
        history = self._timeline.history
        digits = 0 if history.status == "running" else 1
        return Text.assemble(
            (printable(one_line(history.start.name, 40)), "bold"),
            (f"  {history.status}", _mark(history.status).style),
            f"  {durations.spell(round(self._timeline.now, digits))}",
            (f"  {figures.usage(history.total) or history.start.run}", "dim"),
            no_wrap=True,
            overflow="ellipsis",
        )

    def _steps(self, room: int) -> Table:
        steps = list(self._timeline.history.steps.items())
        # A long recipe shows the steps around the first that is not done.
        current = next((index for index, (_, record) in enumerate(steps) if not record.result.ok), len(steps))
        start = max(0, min(current - room // 2, len(steps) - room))
        rows = [self._step(label, record) for label, record in steps[start : start + room]]
        if len(steps) > room:
            rows.append(_more(len(steps) - room))
        return _grid(rows)

    def _step(self, label: str, record: StepRecord) -> Row:
        name = Text(one_line(label, 30), "dim")
        taken = Text()
        if record.result.status not in ("pending", "skipped"):
            name.style = ""
            taken = Text(durations.spell(round(self._timeline.step_seconds(label), 1)), "dim")
        agents = Text(", ").join(map(self._agent, record.agents))
        return [Text(*_mark(record.result.status)), name, taken, self._with_progress(label, agents)]

    def _with_progress(self, step: str, agents: Text) -> RenderableType:
        progress = self._timeline.latest_progress.get(step)
        if progress is None:
            return agents
        bar = ProgressBar(progress.total, progress.done, 20, complete_style="cyan", finished_style="green")
        done = Text(f"{progress.done}/{progress.total}")
        if progress.failed:
            done.append(f", {progress.failed} failed", "red")
        return _grid([[bar, done, agents]])

    def _seats(self) -> list[Row]:
        busy = list(self._timeline.busy.values())
        waiting = list(self._timeline.waiting.items())
        rows = [self._seat(lane) for lane in busy[:_MOST_SEATS]]
        for key, wait in waiting[:_MOST_WAITS]:
            rows.append([Text(), _plain(_short(key)), _countdown(wait.until), _plain(_resting(wait), "yellow")])
        not_shown = len(busy) + len(waiting) - len(rows)
        if not_shown:
            rows.append(_more(not_shown))
        return rows

    def _seat(self, lane: Lane) -> Row:
        return [
            Text(" "),
            _plain(_short(lane.key)),
            self._agent(lane.agent),
            _plain(lane.activity or "…", "dim"),
        ]

    def _agent(self, name: str) -> Text:
        colour = self._colours.setdefault(name, _AGENT_COLOURS[len(self._colours) % len(_AGENT_COLOURS)])
        return _plain(one_line(name, 20), colour)


def _mark(status: str) -> _Mark:
    if status == "running":
        frame = int(time.time() / _REFRESH_SECONDS) % len(_SPINNER)
        return _Mark(_SPINNER[frame], "cyan")
    return _MARKS.get(status, _STOPPED)


def _countdown(until: float) -> Text:
    left = max(0, math.ceil(until - time.time()))
    return Text(f"waits {timedelta(seconds=left)}", "yellow")


def _more(number: int) -> Row:
    return [Text(), Text(f"{number} more", "dim"), Text(), Text()]


def _grid(rows: list[Row]) -> Table:
    """The last column takes what room is left, and is cut short if need be."""
    columns = [Column(no_wrap=True, overflow="ellipsis") for _ in rows[0]]
    columns[-1].ratio = 1
    table = Table.grid(*columns, padding=(0, 2, 0, 0), expand=True)
    for row in rows:
        table.add_row(*row)
    return table


def _plain(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def _short(key: str) -> str:
    key = keys.shown(key)
    if len(key) > _LONGEST_KEY:
        return "…" + key[1 - _LONGEST_KEY :]
    return key


def _resting(event: events.AgentResting | events.Waiting) -> str:
    words = f"{event.agent}: {event.kind}"
    if event.until:
        words += f", back at {clock_time(event.until)}"
    return words
