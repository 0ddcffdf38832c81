"""`junction test`."""

import pytest

from junction.config.locating import built_in_recipes


@pytest.mark.parametrize("name", built_in_recipes())
def test_a_built_in_recipe_passes_its_drills(project, name):
    tested = project.junction("test", name)

    assert tested.code == 0, tested.out + tested.err


def test_a_drill_fails_when_it_should_and_touches_nothing_real(project):
    real = {"run": ["touch", str(project / "ran")]}
    project.write("junction.yaml", {"agents": [{"name": "a", **real, "probes": [{"command": real["run"]}]}]})
    steps = [{"id": "c", **real}, {"id": "h", "handoff": {"from": "text", "path": str(project / "written")}}]
    command, hang = {"step": "c"}, {"step": "h", "agent": "alpha", "fail": "hang"}
    drills = [
        {"name": "good", "script": [command, hang, {"step": "h", "answer": "x"}], "expect": "steps.h.agent == 'beta'"},
        {"name": "untrue", "script": [command, {"step": "h", "answer": "x"}], "expect": "output == 'y'"},
        {"name": "unscripted", "script": [], "expect": "status == 'failed'"},
        {"name": "idle", "script": [command, command, {"step": "h"}], "expect": "true"},
    ]
    project.write("r.yaml", {"steps": steps, "drills": drills})

    tested = project.junction("test", "r.yaml")

    assert (tested.code, tested.out.splitlines()[-1]) == (1, "1 passed, 3 failed")
    for fault in ("not true: output == 'y'", "no cue for the command of c", "cue 2, for `c`, was never played"):
        assert fault in tested.out
    assert sorted(path.name for path in project.folder.iterdir()) == ["junction.yaml", "r.yaml"]


def test_a_printed_recipe_can_be_tested_beside_one_without_drills(project):
    project.write("mine.yaml", project.junction("recipes", "review").out.replace('with("Two', 'with("No'))
    project.write("plain.yaml", {"steps": [{"run": ["true"]}]})

    tested = project.junction("test", "plain.yaml", "mine.yaml")

    assert tested.code == 1 and "no drills: plain" in tested.out and 'output is "Two findings.' in tested.out
