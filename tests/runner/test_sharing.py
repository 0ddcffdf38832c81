import re
import shutil

import pytest
import yaml

from tests.config.test_validation import problems
from tests.project import ROOT

DOUBLE = {
    "inputs": {"n": {"type": "integer"}},
    "agents": [{"name": "ignored", "run": ["false"]}],
    "steps": [{"id": "a", "prompt_file": "double.md"}],
}


def test_a_used_recipe_has_its_own_names_and_the_callers_agents(project):
    project.write("lib/double.yaml", DOUBLE)
    project.write("lib/double.md", "{{ inputs.n * 2 }}")
    step = {"id": "b", "uses": "lib/double.yaml", "for_each": [1, 2], "with": {"n": "{{ item + 10 }}"}}

    run = project.run({"id": "a", "run": "echo mine"}, step, agents=[{"name": "cat", "run": ["cat"]}])

    assert (run.output, run.step("a")["output"], run.attempts("b.a")) == (["22", "24"], "mine", [("cat", "ok")] * 2)


def test_a_used_recipes_limits_hold_inside_it_and_a_resume_finds_it_again(project):
    project.write(
        "inner.yaml", {"limits": {"max_tasks": 1}, "steps": [{"prompt": "x"}, {"approve": "?"}, {"prompt": "y"}]}
    )
    assert project.run({"prompt": "x"}, {"uses": "inner"}, agents=[project.agent("a", "calls()")]).code == 75
    (project / "inner.yaml").unlink()

    assert "max_tasks (1)" in project.junction("approve").err and project.calls("a") == 2


@pytest.mark.parametrize(
    ("step", "said"),
    [
        ("{uses: other, with: {n: 1, m: 2}}", "has no input `m`"),
        ("{uses: other, with: {n: many}}", "must be a whole number"),
        ("{uses: other}", "needs the input `n`"),
        ("{uses: reveiw}", "did you mean `review`?"),
        ("{uses: loop}", "circle: r.yaml -> loop.yaml -> r.yaml"),
        ("{uses: 'git+ssh://git@example.com/a/b#r.yaml'}", "must name its revision"),
        ("{uses: 'git+--upload-pack=x:y@v1#r.yaml'}", "must name its revision"),
        ("{run: [a], returns: {type: objct}}", "not a valid JSON Schema"),
        ("{run: [a], returns: jsno}", "did you mean `json`?"),
    ],
)
def test_validate_checks_what_is_used(tmp_path, step, said):
    (tmp_path / "other.yaml").write_text("inputs: {n: {type: integer}}\nsteps: [run: [a]]")
    (tmp_path / "loop.yaml").write_text("steps: [uses: r.yaml]")

    ((_, _, message),) = problems(tmp_path, f"steps: [{step}]")

    assert said in message


def test_one_recipe_from_git_runs_for_two_teams_and_then_offline(project):
    library = project.write("library/flows/ask.yaml", {"steps": [{"prompt_file": "q.md", "role": "expert"}]}).parents[1]
    project.write("library/flows/q.md", "version one")
    for command in ("init -q", "add -A", "commit -qm one", "tag v1"):
        project.git(*command.split(), cwd=library)
    commit = project.git("rev-parse", "--short", "HEAD", cwd=library).strip()
    project.write("library/flows/q.md", "version two")
    project.git("commit", "-qam", "two", cwd=library)
    for team in ("red", "blue"):
        script = f'test "$KEY" = "key-of-$JUNCTION_AGENT" && echo {team} && cat'
        agent = {"name": team, "run": script, "roles": ["expert"], "env": {"KEY": {"from_file": "key"}}}
        project.write(f"{team}/key", f"key-of-{team}")
        project.write(f"{team}/junction.yaml", {"agents": [agent]})
    source = f"git+{library.as_uri()}@v1#flows/ask.yaml"
    project.write("blue/r.yaml", {"steps": [{"uses": source.replace("@v1", f"@{commit}")}]})
    assert project.junction("validate", "blue/r.yaml").code == 0 and not (project.home / ".cache").exists()

    for _ in range(2):
        assert project.junction("run", source, cwd=project / "red").out == "red\nversion one\n"
        assert project.junction("run", "r.yaml", cwd=project / "blue").out == "blue\nversion one\n"
        shutil.rmtree(library, ignore_errors=True)

    assert project.junction("run", source.replace("flows/", "../")).code == 2
    project.junction("clean", "--cache")
    assert "cannot fetch revision v1" in project.junction("run", source).err


def test_help_lists_a_recipes_inputs(project):
    shown = project.junction("run", "migrate", "--help").out

    assert "change (string, required)" in shown and "workers (integer, default 4)" in shown


def test_a_dry_run_shows_who_gets_which_prompt_and_runs_nothing(project):
    agents = [{"name": "a", "run": ["touch", "ran"], "roles": []}, {"name": "b", "run": ["touch", "ran"]}]
    steps = [{"id": "t", "run": ["touch", "ran"]}, {"prompt": "Mend {{ inputs.x }}: {{ steps.t.output }}", "role": "r"}]
    project.write("r.yaml", {"inputs": {"x": {}}, "agents": agents, "steps": steps})

    shown = project.junction("run", "r.yaml", "--dry-run", "-i", "x=it").out

    assert shown == "t\n  $ touch ran\nstep-2\n  agent: b\n    | Mend it: <steps.t.output>\n"
    assert [path.name for path in project.folder.iterdir()] == ["r.yaml"]


def test_the_pre_commit_hook_validates_the_files_that_it_names(project):
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    names = ["junction.yaml", "recipes/a.yml", "ci/fix.junction.yaml", "other.yaml"]
    for name in names:
        project.write(name, "nmae: x")

    checked = project.junction(*hook["entry"].split()[1:], *(name for name in names if re.search(hook["files"], name)))

    assert (checked.code, checked.err.count("did you mean `name`")) == (2, 3)


def test_an_input_that_a_used_recipe_passes_on_as_a_credential_is_not_saved(project):
    inner = {"inputs": {"b": {}}, "steps": [{"run": "echo $API_TOKEN", "env": {"API_TOKEN": "{{ inputs.b }}"}}]}
    project.write("inner.yaml", inner)
    step = {"uses": "inner.yaml", "with": {"b": "{{ inputs.a }}"}}

    run = project.run(step, inputs={"a": {}}, arguments=["-i", "a=a-made-up-value"])

    assert run.output == "[redacted]" and b"made-up" not in project.kept_bytes()


def test_a_dry_run_leaves_even_a_damaged_state_file_alone(project):
    project.write(".junction/state.json", "{")

    run = project.run({"prompt": "x"}, agents=[{"name": "a", "run": ["cat"]}], arguments=["--dry-run"])

    assert (run.code, project.kept_bytes()) == (0, b"{")


def test_review_says_what_to_do_without_its_base(project):
    project.write("junction.yaml", {"agents": [{"name": "a", "run": ["cat"]}]})
    project.commit_all()

    assert "trunk is missing" in project.junction("run", "review", "-i", "base=trunk").err
