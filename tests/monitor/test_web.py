import json
import shutil

import pytest

from junction.journal.runs import Runs
from tests.hub.server.test_serve import request
from tests.monitor.pages import answers_in, check_activity_and_tokens, served, written
from tests.project import ROOT

STORED_RUNS = [shown.parent for shown in sorted(ROOT.glob("tests/stored/*/runs/*/shown.json"))]


@pytest.mark.slow
@pytest.mark.offline
@pytest.mark.parametrize("cli", ["gemini", "opencode"])
def test_the_other_clis_show_their_activity_and_tokens(project, model, browse, cli):
    check_activity_and_tokens(project, model, browse, cli)


def test_data_needs_the_token_and_long_texts_come_on_demand(project):
    project.run({"id": "big", "run": ["seq", "100000"]})
    url, token = served(project).split("/#")

    def get(path):
        return request(url, f"/run/{path}", Authorization=f"Bearer {token}")

    for path in ("board", "output", "step?id=big", "work?id=big", "diff?id=big", "list"):
        assert (request(url, f"/run/{path}").status, get(path).status) == (401, 200)
    assert request(url, "/", Host="evil.example").status == 403
    assert "script-src 'self';" in request(url, "/").getheader("Content-Security-Policy")
    assert len(get("board").read()) < 30_000 and len(get("work?id=big").read()) < 30_000
    assert json.load(get("work?id=big&long"))["output"]["text"].count("\n") == 99_999
    refused = [get(path).status for path in ("attempt?id=x", "attempt?id=7", "step?id=x", "board?run=../x")]
    assert refused == [400, 503, 503, 410]


def test_no_reader_creates_anything(tmp_path):
    deleted = Runs(tmp_path).get("20200101-000000-0000")
    emptied = Runs(tmp_path / "other").get("20200101-000000-0000")
    emptied.folder.mkdir(parents=True)
    before = list(tmp_path.rglob("*"))

    for stored in (deleted, emptied):
        assert (stored.is_live(), list(stored.entries()), stored.glance()) == (False, [], None)

    assert list(tmp_path.rglob("*")) == before


def test_only_failures_that_stand_are_counted_and_each_once(project):
    project.run(
        {"id": "flaky", "run": "test -e again || { touch again; false; }", "retries": 1},
        {
            "id": "loop",
            "until": "steps.check.status == 'succeeded'",
            "max_rounds": 3,
            "steps": [{"id": "check", "run": ["test", "{{ round }}", "=", "2"], "continue_on_error": True}],
        },
        {
            "id": "each",
            "for_each": ["bad", "good"],
            "continue_on_error": True,
            "steps": [{"id": "inner", "run": ["test", "{{ item }}", "=", "good"]}],
        },
    )

    board = answers_in(written(project))["board"]

    assert [(row["key"], row["item"]) for row in board["failures"]] == [("each[1]/inner", "bad")]
    tallies = {step["label"]: step["tally"] for step in board["steps"] if step["tally"]}
    assert tallies == dict.fromkeys(["each", "inner"], {"succeeded": 1, "failed": 1})  # noqa: RUF024


def test_a_fetched_secret_is_redacted_from_a_diff_but_a_changed_config_runs_no_command(project):
    project.write("../home/key", "a-word-from-the-vault")
    fetched = {"KEY": {"from_command": ["cat", str(project.home / "key")]}}
    agent = {"name": "a", "run": ["sh", "-c", "echo $KEY > leaked.txt; echo done"], "env": fetched}
    project.write("junction.yaml", {"agents": [agent]})
    project.commit_all()
    project.run({"id": "work", "prompt": "x"})

    assert "+[redacted]" in answers_in(written(project, "--full"))["diff"]["work"]["patch"]["text"]

    project.write("junction.yaml", {"agents": [agent | {"env": {"KEY": {"from_command": "touch ran; echo x"}}}]})
    page = written(project, "--full")
    assert "config has changed" in answers_in(page)["diff"]["work"]["problem"]
    assert "vault" not in page.read_text(encoding="utf-8") and not (project / "ran").exists()


def test_only_a_full_file_has_the_changes_that_a_handoff_quotes(project):
    project.commit_all()
    agent = project.agent("a", "Path('new.txt').write_text('only_in_' + 'diffs'); print('done')")
    project.run({"handoff": {"from": {"prompt": "Write."}, "to": {"prompt": "Review."}}}, agents=[agent])

    brief, full = (str(answers_in(written(project, *more))["attempt"]) for more in ([], ["--full"]))

    assert "only_in_diffs" in full and "only_in_diffs" not in brief


def test_runs_of_earlier_versions_are_written_and_a_bad_call_is_refused(project):
    for folder in STORED_RUNS:
        shutil.copytree(folder, project / ".junction/runs" / folder.name)
        shown = json.loads((folder / "shown.json").read_text())

        board = answers_in(written(project, folder.name, "--full"))["board"]

        assert (board["status"], [step["label"] for step in board["steps"]]) == (shown["status"], list(shown["steps"]))
    assert "--full goes with --html" in project.junction("show", "--full").err
    assert "No such file or directory" in project.junction("show", "--html", "nowhere/run.html").err
