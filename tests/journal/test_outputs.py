"""Large outputs are stored once, and come back whole."""

import json
import shutil
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from junction.journal import events
from junction.journal.database import Journal
from junction.journal.results import Result
from junction.redaction import Redactor

PRINTS = 'seq "$$" 9999999 | head -c 300000; echo .'
AGENTS = [{"name": "a", "run": PRINTS}]
TEXTS = st.sampled_from(["", "a", "é\0\n" * 400, "\ud83d" * 2000, "[1]" + " " * 2000])
VALUES = st.recursive(
    st.none() | st.integers() | TEXTS,
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["output", "output_digest", "result"]), inner),
    max_leaves=8,
)


def run_folder(project):
    (folder,) = project.folder.glob(".junction/runs/*-*")
    return folder


@given(VALUES, VALUES)
def test_any_value_comes_back_as_it_was(tmp_path_factory, output, item):
    event = events.PieceFinished(Result("succeeded", [output], results=[{"item": item, "output": output}]), item)
    told = []
    with closing(Journal(tmp_path_factory.mktemp("run"), Redactor({}))) as journal:
        journal.listeners.append(told.append)
        journal.record(event)

        assert told[0].event == event
        assert json.dumps([entry.stored for entry in journal.entries()]) == json.dumps([told[0].stored])


def test_the_memory_holds_an_output_once_until_a_secret_is_found_in_it(tmp_path):
    output = ["a line with hunter22"] * 100
    redactor = Redactor({})
    told = []
    with closing(Journal(tmp_path, redactor)) as journal:
        journal.listeners.append(told.append)
        journal.record(events.Accepted(Result("succeeded", output)))
        journal.record(events.Accepted(Result("succeeded", [output])))
        redactor.learn("hunter22")
        journal.record(events.Accepted(Result("succeeded", [output])))

        for entries in (told, journal.entries()):
            alone, listed, later = (entry.event.result.output for entry in entries)
            assert listed[0] is alone
            assert later == [["a line with [redacted]"] * 100]


@pytest.mark.parametrize("work", [{"run": PRINTS}, {"run": PRINTS, "returns": "lines"}, {"prompt": "Print."}])
def test_the_disk_holds_an_output_once_also_after_a_resume(project, work):
    each = {"id": "each", "for_each": [1, 2, 3], "steps": [{"if": "item == 3", "approve": "Go?"}, work]}
    assert project.run({"steps": [each]}, agents=AGENTS).code == 75

    run = project.junction("approve", "--json")

    printed = len(json.dumps(run.output))
    sizes = {path.stat().st_ino: path.stat().st_size for path in run_folder(project).rglob("*")}
    assert printed > 900_000 and sum(sizes.values()) < printed * 1.3
    assert [row["output"] for row in run.step("each")["results"]] == run.output
    assert project.junction("show", "--json").json == run.json
    assert json.loads(project.junction("logs", "--json").out.splitlines()[-1])["output"] == run.output
    assert json.loads(project.junction("resume").out) == run.output


def test_a_step_that_deletes_the_runs_folder_loses_no_output(project):
    steps = [{"id": "before", "prompt": "Print."}, {"approve": "Go?"}, {"id": "after", "prompt": "Print."}]
    project.run(*steps, {"id": "command", "run": PRINTS}, {"run": "rm -r .junction"}, agents=AGENTS)

    run = project.junction("approve", "--json")

    assert [len(run.step(name)["output"]) for name in ("before", "after", "command")] == [300_001] * 3
    assert run.code == 0 and project.junction("show", "--json").json == run.json


def test_an_answer_outlasts_the_transcripts_and_a_changed_one_is_refused(project):
    answer = project.run({"prompt": "Print."}, agents=AGENTS).output
    shutil.rmtree(run_folder(project) / "transcripts")
    assert project.junction("show", "--json").output == answer

    kept = run_folder(project) / "answers/1.jsonl"
    kept.write_bytes(kept.read_bytes().replace(b"7", b"8"))

    assert "the transcript 1.jsonl, which holds one of its answers, has been changed" in project.junction("show").err
