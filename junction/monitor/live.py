"""A run on a terminal. All text from agents goes in as `Text`, so none of it is read as markup."""

import asyncio
import time
from collections.abc import Iterator

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Column, Table
from rich.text import Text

from junction import durations
from junction.journal import keys
from junction.journal.database import Event
from junction.monitor import figures
from junction.monitor.lines import Narrator
from junction.monitor.timeline import Lane, Timeline
from junction.text import clock_time, one_line, printable

_REFRESH_SECONDS = 0.12
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_MARKS = {"succeeded": ("✓", "green"), "failed": ("✗", "red"), "pending": ("·", "dim"), "skipped": ("-", "dim")}
_STOPPED = ("■", "yellow")
_AGENT_COLOURS = ("cyan", "magenta", "blue", "yellow", "green")
_MOST_SEATS = 8
_LINES_AROUND = 6


class LiveView:
    def __init__(self) -> None:
        self._console = Console(stderr=True, highlight=False)
        self._board, self._narrator = Timeline(), Narrator()
        self._live: Live | None = None
        self._asking: set[str] = set()
        self._rests: dict[str, Event] = {}
        self._colours: dict[str, str] = {}

    def recall(self, event: Event) -> None:
        """An event from before a resume."""
        self._board.apply(event)

    def __call__(self, event: Event) -> None:
        self._board.apply(event)
        line, key = self._narrator.line(event), event.get("key", "")
        match event:
            case {"type": "run_finished"}:
                self.close()
                self._console.print(self._view(final=True))
                if event["error"]:
                    self._console.print(_plain(f"\n{event['error']}", _MARKS.get(event["status"], _STOPPED)[1]))
                return
            case {"type": "approval_asked"}:
                # The person needs the terminal to answer.
                self._asking.add(key)
                self.close()
                self._say(line, "bold")
            case {"type": "approval" | "step_finished"}:
                self._asking.discard(key)
            case {"type": "agent_resting"}:
                self._rests[key] = event
            case {"type": "attempt_started", "agent": agent} if rest := self._rests.pop(key, None):
                outcome = "tries again" if agent == rest["agent"] else "took over"
                self._say(f"{keys.shown(key)}: {_resting(rest)}; {agent} {outcome}", "yellow")
            case {"type": "warning" | "denied"} | {"type": "piece_finished", "result": {"status": "failed"}}:
                self._say(line, "yellow")
        # An approval may be recorded before the run has its event loop.
        if self._live is None and not self._asking and event["type"] != "approval":
            self._live = Live(console=self._console, auto_refresh=False, transient=True, redirect_stdout=False)
            self._live.start()
            self._tick(self._live)

    def close(self) -> None:
        if self._live:
            self._live.stop()
        self._live = None

    def _tick(self, live: Live) -> None:
        if live is self._live:
            live.update(self._view(final=False), refresh=True)
            asyncio.get_running_loop().call_later(_REFRESH_SECONDS, self._tick, live)

    def _say(self, line: str | None, style: str) -> None:
        self._console.print(_plain(line or "", style))

    def _view(self, *, final: bool) -> RenderableType:
        board, history = self._board, self._board.history
        status = history.end["status"]
        head = Text.assemble(
            (printable(one_line(history.start["name"], 40)), "bold"),
            (f"  {status}", _MARKS.get(status, _STOPPED)[1] if final else "cyan"),
            f"  {durations.spell(round(board.now, 1 if final else 0))}",
            (f"  {figures.usage(history.recipes['']) or history.start['run']}", "dim"),
            no_wrap=True,
            overflow="ellipsis",
        )
        seats = list(self._seats())
        room = max(3, self._console.height - len(seats) - _LINES_AROUND)
        return Group(head, self._steps(room), Group(Text(), _grid(seats, wide=3)) if seats else Group())

    def _steps(self, room: int) -> Table:
        steps = list(self._board.history.steps.items())
        # A long recipe shows the steps around the first that is not done.
        current = next((n for n, (_, record) in enumerate(steps) if not record.result.ok), len(steps))
        start = max(0, min(current - room // 2, len(steps) - room))
        rows: list[list[RenderableType]] = []
        for label, record in steps[start : start + room]:
            status = record.result.status
            spinner = _SPINNER[int(time.time() / _REFRESH_SECONDS) % len(_SPINNER)], "cyan"
            mark = Text(*(spinner if status == "running" else _MARKS.get(status, _STOPPED)))
            has_run = status not in ("pending", "skipped")
            taken = Text(durations.spell(round(self._board.step_seconds(label), 1)) * has_run, "dim")
            agents = Text(", ").join(map(self._agent, dict.fromkeys(attempt["agent"] for attempt in record.attempts)))
            name = Text(one_line(label, 30), "" if has_run else "dim")
            rows.append([mark, name, taken, self._with_progress(label, agents)])
        if len(steps) > room:
            rows.append([Text(), Text(f"{len(steps) - room} more", "dim"), Text(), Text()])
        return _grid(rows, wide=3)

    def _with_progress(self, step: str, agents: Text) -> RenderableType:
        if (progress := self._board.latest_progress.get(step)) is None:
            return agents
        bar = ProgressBar(progress.total, progress.done, 20, complete_style="cyan", finished_style="green")
        failed = (f", {progress.failed} failed", "red") if progress.failed else ""
        return _grid([[bar, Text.assemble(f"{progress.done}/{progress.total}", failed), agents]], wide=2)

    def _seats(self) -> Iterator[list[RenderableType]]:
        rows = [*map(self._seat, list(self._board.busy.values())[:_MOST_SEATS])]
        for key, wait in list(self._board.waiting.items())[:2]:
            rows.append([Text(), Text(_short(key)), Text("waits", "yellow"), _plain(_resting(wait), "yellow")])
        yield from rows
        if (more := len(self._board.busy) + len(self._board.waiting) - len(rows)) > 0:
            yield [Text(), Text(f"{more} more", "dim"), Text(), Text()]

    def _seat(self, lane: Lane) -> list[RenderableType]:
        return [
            Text(" "),
            _plain(_short(lane.key)),
            self._agent(lane.turns[-1].agent),
            _plain(lane.activity or "…", "dim"),
        ]

    def _agent(self, name: str) -> Text:
        colour = self._colours.setdefault(name, _AGENT_COLOURS[len(self._colours) % len(_AGENT_COLOURS)])
        return _plain(one_line(name, 20), colour)


def _grid(rows: list[list[RenderableType]], wide: int) -> Table:
    """The column `wide` takes what room is left, and is cut short if need be."""
    columns = (Column(no_wrap=True, overflow="ellipsis", ratio=1 if n == wide else None) for n in range(wide + 1))
    table = Table.grid(*columns, padding=(0, 2, 0, 0), expand=True)
    for row in rows:
        table.add_row(*row)
    return table


def _plain(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def _short(key: str) -> str:
    key = keys.shown(key)
    return key if len(key) <= 28 else "…" + key[-27:]


def _resting(event: Event) -> str:
    return f"{event['agent']}: {event['kind']}" + (f", back at {clock_time(event['until'])}" if event["until"] else "")
