"""What earlier releases stored. `stored/N` was written by the release that brought format N, and never changes."""

import json
import os
import re
import shutil
import sqlite3
import tarfile
from contextlib import closing

import pytest

from junction.failover import state
from junction.journal import database, events
from junction.journal.entries import KINDS, decode, encode
from junction.journal.results import Result
from junction.redaction import Redactor
from tests.project import ROOT

STORED = ROOT / "tests/stored"
AWAITS_APPROVAL, AWAITS_AGENT = "20270102-144729-5c05", "20270102-144730-49e5"


@pytest.fixture
def config(project):
    shutil.copytree(STORED / "1", project / ".junction")
    agents = [{"name": name, "run": f"echo {name} >> worked; cat"} for name in ("primary", "standby")]
    return project.write("junction.yaml", {"agents": agents})


def holds(new, old):
    """A later version may add fields."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def test_each_format_has_its_fixture():
    assert (STORED / str(state.FORMAT_VERSION) / "state.json").exists()
    assert list((STORED / str(database.FORMAT_VERSION)).glob("runs/*/journal.db"))


@pytest.mark.parametrize("run", [AWAITS_APPROVAL, AWAITS_AGENT])
def test_a_stored_run_reads_as_it_did(project, config, run):
    shown = json.loads((STORED / "1/runs" / run / "shown.json").read_bytes())

    assert holds(project.junction("show", run, "--json").json, shown)
    assert f"{run}  parked" in project.junction("runs").out
    assert "run parked" in project.junction("logs", run, "--full").out


def test_a_stored_run_goes_on_and_repeats_nothing(project, config):
    run = project.junction("approve", AWAITS_APPROVAL, "--note", "fine", "-c", config, "--json")

    assert run.output == "kept café [1, 2] 2 inner received one fine"
    assert run.attempts("taken") == [("primary", "quota"), ("standby", "ok")]
    assert not (project / "worked").exists()


def version_of(run_folder):
    with closing(sqlite3.connect(run_folder / "journal.db")) as journal:
        return journal.execute("PRAGMA user_version").fetchone()[0]


def test_a_run_of_format_1_is_upgraded_only_when_it_goes_on(project, config):
    folder = project / ".junction/runs" / AWAITS_APPROVAL
    note = "long " * 1000
    before = project.junction("logs", AWAITS_APPROVAL, "--json").out
    assert version_of(folder) == 1

    run = project.junction("approve", AWAITS_APPROVAL, "--note", note, "-c", config, "--json")

    assert version_of(folder) == 2 and run.output.endswith(note)
    assert project.junction("show", AWAITS_APPROVAL, "--json").json == run.json
    assert project.junction("logs", AWAITS_APPROVAL, "--json").out.startswith(before)


def test_a_run_of_format_2_has_each_form_of_large_output_and_goes_on(project):
    shutil.copytree(STORED / "2", project / ".junction")

    run = project.junction("approve", "--json")

    numbers = [str(number) for number in range(1, 501)]
    assert run.step("each")["output"] == ["\n".join(numbers), "1\n2"]
    assert run.step("lines")["output"] == numbers
    assert run.step("mapping")["output"] == {"a": "é" * 2000}
    assert run.step("answer")["output"] == "x" * 2**18
    assert run.output == "2 500 2000 262144"


def test_a_stored_state_is_kept_whole(project, config):
    before = project.state

    assert project.junction("active").out == "standby\n"
    assert project.junction("failback").json == {"failed_back_to": None}
    assert project.junction("tick").json["active_ok"]

    del before["agents"]["standby"]  # The one that was probed.
    assert holds(project.state, before)


def test_a_run_that_0_2_0_parked_in_a_linked_worktree_goes_on(project):
    """The archive is a whole repository, which was at another path then."""
    with tarfile.open(STORED / "parked-in-a-worktree.tar.gz") as archive:
        archive.extractall(project.folder, filter="fully_trusted")
    for path in project.folder.rglob("*"):
        os.lchown(path, os.getuid(), os.getgid())

    run = project.junction("resume", "--json")

    assert run.output.split("\n") == [" M a.txt", "?? half.txt"]
    assert (project / "a.txt").read_text().split() == ["one", *map(str, range(2, 21)), "uncommitted"]
    assert [(project / name).read_text() for name in ("half.txt", "notes.md")] == ["half\nrest\n", "untracked\n"]
    assert len(project.git("worktree", "list").splitlines()) == 1


def test_the_rarer_events_of_0_2_0_read_as_they_did(project):
    shutil.copytree(STORED / "rarer-events", project / ".junction")
    (run,) = (project / ".junction/runs").iterdir()

    shown, logs = project.junction("show", "--json").json, project.junction("logs", "--full").out

    assert shown["usage"]["total"]["reported_cost_usd"] == 0.5
    assert holds(shown["usage"], json.loads((run / "shown.json").read_bytes())["usage"])
    assert without_times(logs) == without_times((run / "logs.txt").read_text())


def without_times(logs):
    return re.sub(r"(\d{4}-\d\d-\d\d )?\d\d:\d\d(:\d\d)?", "", logs)


def test_each_stored_event_is_written_again_with_all_that_it_held(tmp_path):
    kinds = set()
    for number, path in enumerate([*STORED.glob("1/runs/*"), *STORED.glob("rarer-events/runs/*")]):
        with closing(database.Journal(shutil.copytree(path, tmp_path / str(number)), Redactor({}))) as journal:
            for entry in journal.entries():
                kinds.add(entry.stored["type"])
                assert holds(encode(entry.event, entry.time, entry.key), entry.stored)

    # No release has written these.
    revisions = {"reloaded", "retried", "listed", "started_over", "committed", "quota_known"}
    assert KINDS.keys() - kinds - revisions == {"denied", "unreadable", "in_conversation", "action", "steered"}


def test_what_a_later_junction_adds_is_passed_over():
    result = {"status": "succeeded", "novel": 1}

    assert decode({"type": "novel", "time": 1}).event == events.Unknown("novel")
    assert decode({"type": "accepted", "time": 1, "result": result, "novel": 1}).event.result == Result("succeeded")
