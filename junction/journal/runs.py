"""The runs that a workspace keeps."""

import hashlib
import json
import os
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

from junction import files
from junction.errors import JunctionError, UsageError
from junction.journal import database, events, places
from junction.journal.database import Journal, JournalError
from junction.journal.entries import Entry, Listener
from junction.journal.history import History
from junction.redaction import Redactor
from junction.values import frozen

_GLANCE_SECONDS = 1.0
"""How long somebody may hold a run's lock only to see whether it is free."""
_HEARTBEAT = "heartbeat"
_AWAITS_AGENTS = "awaits-agents"


class Glance(NamedTuple):
    """What the first and the last event of a run tell."""

    status: str
    name: str
    began: float
    first: Entry | None
    """None if the journal is unreadable."""


@frozen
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
    def spares(self) -> Path:
        """Holds used worktrees while a runner may reuse them. None of them has any work in it."""
        return self.address / "spares"

    @property
    def kept(self) -> Path:
        """Holds what tasks made in their worktrees and that was not to land."""
        return self.folder / "kept"

    @property
    def files(self) -> Path:
        """For the recipe's own use. Agents may write there, so it is not in the git folder."""
        return self.address / "files"

    @property
    def snapshots(self) -> Path:
        return self.folder / "snapshots"

    @property
    def transcripts(self) -> Path:
        return self.folder / "transcripts"

    @property
    def transcript_copies(self) -> Path:
        """Holds those that agents are given to read."""
        return self.folder / "copies"

    @property
    def steering(self) -> Path:
        """Holds what `junction steer` has left, until the runner takes it."""
        return self.folder / "steering"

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
        held = files.try_lock(self.folder / "run", _GLANCE_SECONDS)
        if held is None:
            raise UsageError(f"run {self.id} is still running; `junction logs --follow` shows it")
        return held

    def is_live(self) -> bool:
        return files.is_locked(self.folder / "run")

    def entries(self, skip: int = 0) -> Iterator[Entry]:
        if not (self.folder / database.FILE_NAME).exists():
            return
        with closing(Journal(self.folder, Redactor({}), may_create=False)) as journal:
            yield from journal.entries(skip)

    def append(self, event: events.Event, key: str | None = None, listeners: Iterable[Listener] = ()) -> None:
        """For whoever holds the lock, while no runner does."""
        with closing(Journal(self.folder, Redactor(os.environ))) as journal:
            journal.listeners += listeners
            journal.record(event, key)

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
        is_live = self.is_live()
        history = History(self.entries())
        if not is_live:
            history.close_if_running()
        return history

    def glance(self) -> Glance | None:
        """None if it died before it began."""
        if not (self.folder / database.FILE_NAME).exists():
            return None
        try:
            with closing(Journal(self.folder, Redactor({}), may_create=False)) as journal:
                return self._glance(journal)
        except JournalError:
            return Glance("unreadable", name="", began=self.folder.stat().st_mtime, first=None)

    def status(self) -> str | None:
        """None if it died before it began."""
        glance = self.glance()
        if glance is None:
            return None
        return glance.status

    def _glance(self, journal: Journal) -> Glance | None:
        ends = journal.ends()
        if ends is None:
            return None
        first, last = ends
        if not isinstance(first.event, events.RunStarted):
            return None
        return Glance(self._status(journal, last), first.event.name, first.time, first)

    def _status(self, journal: Journal, last: Entry) -> str:
        if isinstance(last.event, events.RunFinished):
            return last.event.status
        if self.is_live():
            return "running"
        # Its runner may have finished just now.
        match journal.ends():
            case _, Entry(event=events.RunFinished(status=status)):
                return status
        return "interrupted"


class RunNames(Mapping[str, str]):
    """`run`, as templates see it. Its folder is made only when one of them names it."""

    def __init__(self, stored: StoredRun) -> None:
        self._stored = stored

    def __getitem__(self, key: str) -> str:
        if key == "id":
            return self._stored.id
        if key != "dir":
            raise KeyError(key)
        if not self._stored.files.is_dir():
            files.make_folder(self._stored.files)
            places.shield_stored_runs(self._stored.workspace)
        return str(self._stored.files)

    def __iter__(self) -> Iterator[str]:
        return iter(("id", "dir"))

    def __len__(self) -> int:
        return 2


class Runs:
    def __init__(self, workspace: Path) -> None:
        self._workspace = workspace
        self._homes = places.homes(workspace)

    def all(self) -> list[StoredRun]:
        """The latest first."""
        folders: dict[str, Path] = {}
        for home in self._homes:
            for folder in home.glob("runs/*-*-*"):
                folders.setdefault(folder.name, folder)
        return [StoredRun(self._workspace, folders[name]) for name in sorted(folders, reverse=True)]

    def with_a_heartbeat(self) -> list[StoredRun]:
        return self._runs_with(_HEARTBEAT)

    def awaiting_agents(self) -> list[StoredRun]:
        return self._runs_with(_AWAITS_AGENTS)

    def get(self, name: str) -> StoredRun:
        """By its whole id, whether or not it still exists."""
        folders = [home / "runs" / name for home in self._homes]
        return StoredRun(self._workspace, next(filter(Path.is_dir, folders), folders[-1]))

    def find(self, name: str | None) -> StoredRun:
        """By its id, or a part that only its id holds. Without a name, the latest."""
        fitting = (run for run in self.all() if (name or "") in run.id and run.glance())
        run = next(fitting, None)
        if run is None:
            which = f"no run `{name}`" if name else "no runs"
            raise UsageError(f"{self._workspace} has {which}; -C DIR names another workspace")
        if not name:
            return run
        if other := next(fitting, None):
            raise UsageError(f"`{name}` could be {run.id} or {other.id}; `junction runs` lists them")
        return run

    def begin(self, recipe: Path, inputs: dict[str, Any], *, again: bool) -> tuple[StoredRun, ExitStack]:
        """A new run, and its lock. Refuses one that would repeat a live or parked run."""
        home = places.home_for_new_runs(self._workspace)
        # One small file for each recipe and inputs, so that this need not open every run.
        name_of_claim = f"claims/{digest([str(recipe), inputs])}"
        claim = home / name_of_claim
        try:
            with files.locked(home / "claims"):
                unfinished = self._unfinished_runs(name_of_claim)
                if unfinished and not again:
                    raise _repeats(*unfinished.popitem())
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

    def _unfinished_runs(self, name_of_claim: str) -> dict[str, str]:
        """The status of each, by its id."""
        unfinished = {}
        for home in self._homes:
            for name in _claimed(home / name_of_claim):
                run = self.get(name)
                if run.folder.is_dir() and run.is_live():
                    unfinished[name] = "running"
                elif run.status() == "parked":
                    unfinished[name] = "parked"
        return unfinished

    def _new_run(self, home: Path) -> StoredRun:
        while True:
            # In UTC and down to a fraction of the second, so that the ids sort by time.
            seconds, fraction = divmod(time.time(), 1)
            name = f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime(seconds))}-{int(fraction * 2**16):04x}"
            folder = home / "runs" / name
            if not folder.exists():
                return StoredRun(self._workspace, files.make_folder(folder))


def _claimed(claim: Path) -> list[str]:
    if not claim.exists():
        return []
    return claim.read_text(encoding="utf-8").split()


def _repeats(name: str, status: str) -> UsageError:
    command = "resume" if status == "parked" else "cancel"
    return UsageError(
        f"run {name} of this recipe, with these inputs, is {status}. Use `junction {command} {name}`, or --again"
    )


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]
