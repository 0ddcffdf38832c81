"""What looks valid, and would not do what was meant."""

import pytest

AGENTS = [{"name": "reader", "cli": "claude", "access": "read"}, {"name": "editor", "cli": "codex"}]
FIRST = {"id": "a", "for_each": [1], "run": ["true"]}


@pytest.mark.parametrize(
    ("step", "fix"),
    [
        ({"prompt": "Fix ${{ steps.a.output }}"}, "leave out the `$`"),
        ({"run": ["true"], "env": {"X": "${{ steps.a.output }}"}}, "leave out the `$`"),
        ({"run": ["true"], "if": "${{ steps.a.output == 'x' }}"}, "without the `$`"),
        ({"run": ["true"], "if": "steps.a.status == 'success'"}, "did you mean `succeeded`"),
        ({"run": ["true"], "if": "'failure' != steps['a'].status"}, "did you mean `failed`"),
        ({"run": ["true"], "if": "steps.a.status in ['skipped', 'ok']"}, "did you mean `succeeded`"),
        ({"prompt": "{{ steps.a.results | selectattr('status', '==', 'error') }}"}, "did you mean `failed`"),
        ({"prompt": "{% for r in steps.a.results if r.status == 'Failed' %}{% endfor %}"}, "did you mean `failed`"),
        ({"run": ["true"], "depends_on": "a"}, "did you mean `needs`"),
        ({"run": ["true"], "when": "true"}, "did you mean `if`"),
        ({"cmds": ["true"]}, "did you mean `run`"),
        ({"prompt": "x", "access": "full"}, "set `access: full` on an agent"),
        ({"prompt": "x", "access": "edit", "agent": "reader"}, "reader has `read`"),
    ],
)
def test_it_is_one_error_with_its_fix(project, step, fix):
    project.write("r.yaml", {"agents": AGENTS, "steps": [FIRST, step]})

    (error,) = project.junction("validate", "r.yaml", "--json").json["errors"]

    assert fix in error["message"]


def test_what_only_looks_like_one_is_valid(project):
    prompt = "{% raw %}${{ a }}{% endraw %} {{ '$' }}{{ 1 }} {{ steps.a.output[0].status == 'success' }}"
    project.write("r.yaml", {"agents": AGENTS, "steps": [FIRST, {"prompt": prompt}]})

    assert project.junction("validate", "r.yaml").code == 0


def test_an_agent_with_too_little_access_is_left_out(project):
    project.write("r.yaml", {"agents": AGENTS, "steps": [{"prompt": "x", "access": "edit"}]})

    assert "agent: editor\n" in project.junction("run", "r.yaml", "--dry-run").out


def test_dollar_braces_in_an_agents_variable_are_refused(project):
    agents = [{"name": "a", "run": "cat", "env": {"KEY": "${{ secrets.KEY }}"}}]
    project.write("r.yaml", {"agents": agents, "steps": [{"prompt": "x"}]})

    refused = project.junction("validate", "r.yaml")

    assert refused.code != 0 and "write {from_env: NAME}" in refused.err


def test_an_unset_search_path_leaves_no_empty_entry_and_a_remote_home_stays(project):
    env = {"OWN_PATH": "/lib:~/lib:$OWN_PATH", "TARGET": "host:~/app"}

    run = project.run({"run": "echo $OWN_PATH $TARGET", "env": env})

    assert run.output == f"/lib:{project.home}/lib host:~/app"


def test_the_home_folder_in_a_variable_is_expanded_but_not_in_data(project):
    env = {"A": "~/a", "B": "${HOME}/b:$HOME", "C": "~1.2 $HOMER $X", "PATH": "~/bin:$PATH"}
    show = 'echo "$A,$B,$C,$D,$PATH"'
    step = {"id": "command", "run": show, "env": env | {"D": "{{ inputs.x }}"}}
    keys = {"agents": [{"name": "a", "run": show, "env": env}], "inputs": {"x": {"default": "~/$HOME"}}}

    run = project.run(step, {"prompt": "x"}, **keys)

    expected = "{0}/a,{0}/b:{0},~1.2 $HOMER $X,{1},{0}/bin:" + project.env["PATH"]
    assert (run.step("command")["output"], run.output) == tuple(
        expected.format(project.home, d) for d in ("~/$HOME", "")
    )
