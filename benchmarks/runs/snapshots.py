"""A snapshot of 50,000 files beside `git status`, and the commands that use snapshots."""

import asyncio
import gc
import statistics
import subprocess
import time

from benchmarks.timing import JUNCTION, commit_all, compare, medians, scratch, write
from junction import files, process
from junction.git.repository import Repository
from junction.snapshots.log import SnapshotLog
from junction.snapshots.recorder import Recorder

FILES, EDITED, ROUNDS = 50_000, 100, 15
AGENT = f"for n in $(seq {EDITED}); do echo more >> src/0/$((n / 40))/$n.py; done"


def main():
    gc.set_threshold(50_000, 5, 5)  # As the command does.
    process.adopt_orphans()
    with scratch() as folder:
        for n in range(FILES):
            (path := folder / f"src/{n // 2000}/{n // 40}/{n}.py").parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"number = {n}\n" * 40)
        time.sleep(1)  # Git reads every file again that is as new as its index.
        commit_all(folder)
        for n in range(EDITED):
            (folder / f"src/1/50/{2000 + n % 40}.py").write_text("uncommitted")
            (folder / f"untracked-{n}.txt").write_text(str(n))
        snapshots("loose objects", folder)
        subprocess.run(["git", "gc", "-q"], cwd=folder, check=True)
        snapshots("packed", folder)
        commands(folder)
        (folder / ".gitattributes").write_text("* text=auto\n")
        snapshots("packed, with text=auto", folder)


def snapshots(kind, folder):
    rounds = [asyncio.run(one_round(folder)) for _ in range(ROUNDS)]
    status, first, later = map(statistics.median, zip(*rounds, strict=True))
    compare(f"{kind}, a run's first snapshot", first, {"git status": status})
    compare(f"{kind}, a later one", later, {"git status": status})


async def one_round(folder):
    """The first snapshot starts from nothing, and is timed until it is on the disk."""
    records = folder / ".git/.junction/benchmark"
    began = time.perf_counter()
    subprocess.run(["git", "status"], cwd=folder, capture_output=True, check=True)
    asked = time.perf_counter()
    recorder = Recorder(SnapshotLog(records, await Repository.at(folder)))
    await recorder.begin(".")
    begun = time.perf_counter()
    recorder.log.store.close()
    (folder / "untracked-0.txt").write_text(str(begun))
    changed = time.perf_counter()
    await recorder.record(lambda path: ("step",))
    recorded = time.perf_counter()
    assert len(recorder.latest.blobs) > FILES and list(recorder.log.entries[0].changes) == ["untracked-0.txt"]
    files.remove_folder(records)
    return asked - began, begun - asked, recorded - changed


def commands(folder):
    task = write(folder / "task.yaml", {"agents": [{"name": "a", "run": AGENT}], "steps": [{"prompt": "work"}]})
    names = [f"run, a task that edits {EDITED} files", "diff", "undo", "git status"]
    calls = [[JUNCTION, "run", task], [JUNCTION, "diff"], [JUNCTION, "undo"], ["git", "status"]]
    *ours, status = medians(calls, folder, rounds=5)
    for name, seconds in zip(names, ours, strict=False):
        compare(f"whole process, {name}", seconds, {"git status": status})
