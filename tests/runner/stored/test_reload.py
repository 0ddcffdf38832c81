import signal

import pytest
import yaml

from junction.config.read.document import Sources
from junction.errors import UsageError
from junction.journal.forgetting import Finished
from junction.journal.history import History
from junction.journal.results import succeeded
from junction.runner.request import load_recipe
from junction.runner.stored.matching import Matching
from tests.project import ECHO, QUOTA

TYPO = {"run": "ecoh late"}
MENDED = {"run": "echo late"}


def logs(word, **keys):
    return {"run": f"echo {word} >> log; echo {word}", **keys}


def log(project):
    return (project / "log").read_text().split()


def reload(project, *steps, arguments=(), **top):
    project.write("recipe.yaml", {**top, "steps": list(steps)})
    return project.junction("resume", "--reload", "--json", *arguments)


def test_a_typo_in_a_late_step_costs_nothing(project):
    project.write("inner.yaml", {"steps": [logs("inner"), TYPO]})
    assert project.run(logs("one"), logs("two", id="two"), {"uses": "inner"}).code == 1
    project.write("inner.yaml", {"steps": [logs("inner"), MENDED]})
    assert "--reload` takes those" in project.junction("resume").err

    steps = logs("zero"), logs("one", id="one"), logs("2", id="two"), {"uses": "inner"}, {"approve": "Go?"}
    run = reload(project, *steps, output="{{ steps.one.output }} {{ steps.two.output }}")

    assert run.code == 75 and "`two` has changed since it finished" in run.err and run.err.count("warning") == 1
    assert [run.step(label)["output"] for label in ("step-1", "step-4.step-1", "step-4")] == ["zero", "inner", "late"]
    (project / "recipe.yaml").unlink()
    assert (project.junction("approve").out, log(project)) == ("one two\n", ["one", "two", "inner", "zero"])


def test_an_item_keeps_its_own_result_in_a_changed_list(project):
    inner = [{"run": "echo $I >> log", "env": {"I": "{{ item }}"}}, {"run": ["test", "{{ item }}", "!=", "b"]}]
    project.run({"for_each": ["a", "b", "gone"], "steps": [*inner, {"run": ["echo", "{{ item }}"]}]})

    run = reload(
        project,
        {"id": "x", "run": ["true"]},
        {"for_each": ["new", "b", "a"], "steps": [inner[0], {"run": ["echo", "{{ item }}"]}]},
    )

    assert (run.output, log(project)) == (["new", "b", "a"], ["a", "b", "gone", "new"])


def test_a_refused_reload_leaves_the_run_alone_and_a_secret_stays_unsaved(project):
    key = "sk-ant-" + "made-up-0" * 4
    first = logs("one", env={"API_KEY": key})
    project.run(first, TYPO, inputs={"old": {"default": "a"}})
    before = project.junction("logs", "--json").out
    steps = first, {"run": ["echo", "{{ inputs.old }}{{ inputs.new }}"], "env": {"MY_TOKEN": "another-made-up-7"}}
    inputs = {"old": {"default": "changed"}, "new": {}}

    assert "there is no input `old`" in reload(project, *steps).err
    assert "input `new` is required" in reload(project, *steps, inputs=inputs).err
    assert "cannot change" in reload(project, *steps, inputs=inputs, arguments=["-inew=b", "-iold=c"]).err

    assert project.junction("logs", "--json").out == before
    run = reload(project, *steps, inputs=inputs, arguments=["-inew=b"])
    assert (run.output, log(project), "warning" in run.err) == ("ab", ["one"], False)
    assert key.encode() not in project.kept_bytes() and b"another-made-up-7" not in project.kept_bytes()


def test_a_parked_task_gets_its_edited_prompt_file_and_its_handover(project):
    agent = project.agent("a", f"if calls() == 1: note('half is done'); {QUOTA}\n{ECHO}")
    project.write("junction.yaml", {"agents": [agent]})
    project.write("p.md", "the old task")
    project.run({"prompt_file": "p.md"})
    project.write("p.md", "the new task")
    project.junction("switch", "a")

    output = reload(project, logs("first"), {"prompt_file": "p.md"}).output

    assert "the new task" in output and "half is done" in output


@pytest.mark.parametrize("then", ["pass", "os.kill(int(Path('runner').read_text()), signal.SIGKILL); signal.pause()"])
def test_an_edit_by_an_agent_is_shown_although_the_user_edited_too(project, then):
    edit = f"""
        if calls() == 1:
            while not Path("runner").exists(): time.sleep(0.01)
            open("recipe.yaml", "a").write("- run: touch planted\\n"); {then}
    """
    project.write("junction.yaml", {"agents": [project.agent("a", edit)]})
    started = project.launch({"prompt": "x"}, TYPO)
    project.write("pid", str(started.pid)).rename(project / "runner")
    assert project.finish(started).code in (1, -signal.SIGKILL)
    project.junction("diff")
    project.write("recipe.yaml", (project / "recipe.yaml").read_text().replace("ecoh", "echo"))

    refused = project.junction("resume", "--reload")

    assert refused.code == 2 and "+- run: touch planted" in refused.err and not (project / "planted").exists()
    assert project.junction("resume", "--reload", "--accept-config").code == 0


def test_an_edit_by_another_runs_agent_is_shown(project):
    project.write("junction.yaml", {"agents": [{"name": "a", "run": "sleep 0.05; sed -i s/ecoh/touch/ recipe.yaml"}]})
    run = project.run(TYPO).json["run"]
    project.junction("ask", "x")

    assert "+- run: touch late" in project.junction("resume", run, "--reload").err


A, B, NEW = ({"run": text} for text in ("make build", "pytest -q tests", "ls -l"))
A2 = {"run": "make build -j4"}


@pytest.mark.parametrize(
    ("old", "finished", "new", "outcome"),
    [
        ([A, B, TYPO], "step-1 step-2", [B, MENDED], {"step-1": None, "step-2": "step-1", "step-3": "step-2"}),
        ([A, B, TYPO], "step-1 step-2", [B, A, MENDED], {"step-1": "step-2", "step-2": "step-1", "step-3": None}),
        ([A, B, TYPO], "step-1 step-2", [A, MENDED], {"step-2": None, "step-3": "step-2"}),
        ([A, TYPO], "step-1", [A2, MENDED], {}),
        ([A, TYPO], "step-1", [NEW, A2, MENDED], "unclear"),
        ([A, TYPO], "step-1", [NEW, A2], "unclear"),
        ([A, TYPO], "step-1", [NEW | {"id": "n"}, A2, MENDED], {"step-1": "step-2", "step-2": "step-3"}),
        ([B, TYPO, B], "step-1", [MENDED, B], "unclear"),
        ([A | {"id": "a"}], "a", [A | {"id": "b"}], {"a": None}),
        ([A | {"id": "a"}], "a", [{"steps": [A | {"id": "a"}]}], "another group"),
        ([{"steps": [A, TYPO]}], "step-1/step-1-1", [{"steps": [A, TYPO], "for_each": [1]}], "half done"),
        ([A | {"for_each": [1, 2]}], "step-1[1]", [A | {"for_each": [2]}], "older junction"),
    ],
)
def test_steps_are_matched_or_the_reload_is_refused(tmp_path, old, finished, new, outcome):
    def steps(listed):
        (tmp_path / "r.yaml").write_text(yaml.safe_dump({"steps": listed}))
        return load_recipe(tmp_path / "r.yaml", None, tmp_path, Sources())[0].steps

    history = History()
    history.finished = {key: Finished(succeeded(""), key.split("/")[-1], False) for key in finished.split()}
    matching = Matching(history, str)

    if isinstance(outcome, str):
        with pytest.raises(UsageError, match=outcome):
            matching.match(steps(old), steps(new))
    else:
        matching.match(steps(old), steps(new))
        assert matching.renamed == outcome
