"""The runs that a workspace keeps."""

import hashlib
import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from junction import files
from junction.errors import JunctionError, UsageError
from junction.journal import database, places
from junction.journal.database import Event, Journal, JournalError
from junction.journal.history import History
from junction.redaction import Redactor

_GLANCE_SECONDS = 1.0
"""How long somebody may hold a run's lock only to see whether it is free."""
_HEARTBEAT = "heartbeat"
_AWAITS_AGENTS = "awaits-agents"


@dataclass(frozen=True)
class StoredRun:
    workspace: Path
    folder: Path
    """Holds its journal, handovers and snapshots."""

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def address(self) -> Path:
        """Names the run and its workspace in a state file. It is `folder` too, unless that is in the git folder."""
        return self.workspace / files.OWN_FOLDER / "runs" / self.id

    @property
    def worktrees(self) -> Path:
        return self.address / "worktrees"

    @property
    def kept(self) -> Path:
        """Holds what tasks made in their worktrees and that was not to land."""
        return self.folder / "kept"

    @property
    def snapshots(self) -> Path:
        return self.folder / "snapshots"

    @property
    def heartbeat(self) -> Path:
        """Exists from a runner's start until its stop is put in order."""
        return self.folder / _HEARTBEAT

    @property
    def awaits_agents(self) -> Path:
        """Exists while it is parked for `tick` to restart. The state file says so too, but `git clean` deletes that."""
        return self.folder / _AWAITS_AGENTS

    @property
    def cancel_request(self) -> Path:
        return self.folder / "cancel"

    def lock(self) -> ExitStack:
        if (held := files.try_lock(self.folder / "run", _GLANCE_SECONDS)) is None:
            raise UsageError(f"run {self.id} is still running; `junction logs --follow` shows it")
        return held

    def is_live(self) -> bool:
        if held := files.try_lock(self.folder / "run"):
            held.close()
        return held is None

    def events(self, skip: int = 0) -> Iterator[Event]:
        with closing(Journal(self.folder, Redactor({}))) as opened:
            yield from opened.events(skip)

    def append(self, listeners: list[Callable[[Event], None]], kind: str, **details: object) -> None:
        """For whoever holds the lock, while no runner does."""
        with closing(Journal(self.folder, Redactor(os.environ))) as opened:
            opened.listeners += listeners
            opened.emit(kind, **details)

    def kept_worktrees(self) -> list[Path]:
        return sorted(self.worktrees.glob("*"))

    def unmerged_work(self) -> list[Path]:
        return [*self.kept_worktrees(), *sorted(self.kept.glob("*"))]

    def worktree_records(self, name: str) -> Path:
        return self.folder / "worktree-records" / name

    def needs_its_snapshots(self) -> bool:
        """Whether a worktree, or a landing that is still to be completed, draws on them."""
        return any(self.folder.glob("worktree-records/*"))

    def history(self) -> History:
        # Asked first: a runner that is gone by then has written all that it ever will.
        is_live, history = self.is_live(), History(self.events())
        if not is_live:
            history.close_if_running()
        return history

    def glance(self) -> tuple[Event, str] | None:
        """Its first event and its status, without reading the rest. None if it died before it began."""
        if not (self.folder / database.FILE_NAME).exists():
            return None
        try:
            return self._glance()
        except JournalError:
            return {"run": self.id, "name": "", "time": self.folder.stat().st_mtime}, "unreadable"

    def _glance(self) -> tuple[Event, str] | None:
        with closing(Journal(self.folder, Redactor({}))) as opened:
            if (ends := opened.ends()) is None:
                return None
            if ends[1]["type"] != "run_finished" and self.is_live():
                return ends[0], "running"
            first, last = opened.ends() or ends
        return first, last["status"] if last["type"] == "run_finished" else "interrupted"


class Runs:
    def __init__(self, workspace: Path) -> None:
        self._workspace = workspace
        self._homes = places.homes(workspace)

    def runs(self) -> list[StoredRun]:
        """The latest first."""
        folders = {folder.name: folder for home in reversed(self._homes) for folder in home.glob("runs/*-*-*")}
        return [StoredRun(self._workspace, folders[name]) for name in sorted(folders, reverse=True)]

    def runs_with_a_heartbeat(self) -> list[StoredRun]:
        return self._runs_with(_HEARTBEAT)

    def runs_that_await_agents(self) -> list[StoredRun]:
        return self._runs_with(_AWAITS_AGENTS)

    def get(self, name: str) -> StoredRun:
        """By its whole id, whether or not it still exists."""
        folders = [home / "runs" / name for home in self._homes]
        return StoredRun(self._workspace, next(filter(Path.is_dir, folders), folders[-1]))

    def find(self, name: str | None) -> StoredRun:
        """By its id, or a part that only its id holds. Without a name, the latest."""
        fitting = (run for run in self.runs() if (name or "") in run.id and run.glance())
        if (run := next(fitting, None)) is None:
            which = f"no run `{name}`" if name else "no runs"
            raise UsageError(f"{self._workspace} has {which}; -C DIR names another workspace")
        if name and (other := next(fitting, None)):
            raise UsageError(f"`{name}` could be {run.id} or {other.id}; `junction runs` lists them")
        return run

    def begin(self, recipe: Path, inputs: dict[str, Any], *, again: bool) -> tuple[StoredRun, ExitStack]:
        """A new run, and its lock. Refuses one that would repeat a live or parked run."""
        # One small file for each recipe and inputs, so that this need not open every run.
        home, name_of_claim = places.home_for_new_runs(self._workspace), f"claims/{digest([str(recipe), inputs])}"
        claim = home / name_of_claim
        try:
            with files.locked(home / "claims"):
                earlier = [name for place in self._homes for name in _claimed(place / name_of_claim)]
                unfinished = {name: status for name in earlier if (status := self._unfinished(name))}
                if unfinished and not again:
                    name, status = unfinished.popitem()
                    mend = f"`junction resume {name}`" if status == "parked" else f"`junction cancel {name}`"
                    raise UsageError(
                        f"run {name} of this recipe, with these inputs, is {status}. Use {mend}, or --again"
                    )
                run = self._new_run(home)
                lock = run.lock()
                files.make_folder(claim.parent)
                claim.write_text("\n".join([*unfinished, run.id]), encoding="utf-8")
        except OSError as error:
            raise JunctionError(f"cannot keep the run in {home}: {error.strerror}") from error
        return run, lock

    def forget_claims(self) -> None:
        """Those of runs that have been deleted."""
        for claims in filter(Path.is_dir, (home / "claims" for home in self._homes)):
            with files.locked(claims):
                for claim in claims.iterdir():
                    if not any(self.get(name).folder.exists() for name in _claimed(claim)):
                        claim.unlink()

    def _runs_with(self, name: str) -> list[StoredRun]:
        found = []
        for home in self._homes:
            with suppress(OSError):  # Without `glob`, which is slow over a thousand runs.
                folders = (entry.path for entry in os.scandir(home / "runs"))
                found += [Path(folder) for folder in folders if os.access(f"{folder}/{name}", os.F_OK)]
        return [StoredRun(self._workspace, folder) for folder in found]

    def _unfinished(self, name: str) -> str | None:
        run = self.get(name)
        if run.folder.is_dir() and run.is_live():
            return "running"
        return "parked" if (glance := run.glance()) and glance[1] == "parked" else None

    def _new_run(self, home: Path) -> StoredRun:
        while True:
            # In UTC and down to a fraction of the second, so that the ids sort by time.
            seconds, fraction = divmod(time.time(), 1)
            name = f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime(seconds))}-{int(fraction * 2**16):04x}"
            if not (folder := home / "runs" / name).exists():
                return StoredRun(self._workspace, files.make_folder(folder))


def _claimed(claim: Path) -> list[str]:
    return claim.read_text(encoding="utf-8").split() if claim.exists() else []


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]
