"""`always`, `fail`, `stop` and `diff`, and what a whole recipe shares: `env` and `run.dir`."""

import signal

import pytest

from tests.project import QUOTA

CLEANS = {"id": "clean", "run": "echo cleaned >> log", "always": True}
WAITS = {"run": "[ -e mended ] || { echo ! > began; sleep 300; }"}


def test_an_always_step_runs_after_a_failure_and_again_at_the_end_of_the_resume(project):
    sees = {"run": ["sh", "-c", "echo {{ steps.work.status }} {{ steps.later.status }} >> log"], "always": True}
    steps = [{"id": "work", "run": "test -e mended"}, {"id": "later", "run": "true"}, sees]

    run = project.run({"steps": steps}, {"run": "false", "always": True, "continue_on_error": True}, CLEANS)

    assert run.code == 1 and "work: exited with 1" in run.json["error"]
    assert (project / "log").read_text() == "failed pending\ncleaned\n"
    project.write("mended", "")
    assert project.junction("resume").code == 0
    assert (project / "log").read_text() == "failed pending\ncleaned\nsucceeded succeeded\ncleaned\n"


@pytest.mark.parametrize("how", ["cancel", "Ctrl-C", "timeout"])
def test_an_always_step_runs_when_the_work_is_stopped(project, how):
    limits = {"timeout": "1s"} if how == "timeout" else {}
    started = project.launch(WAITS, {"run": "echo skipped >> log"}, CLEANS, limits=limits)
    project.wait_for_file("began")
    if how == "cancel":
        assert project.junction("cancel").code == 0
    elif how == "Ctrl-C":
        started.send_signal(signal.SIGINT)

    run = project.finish(started)

    assert run.json["status"] == {"cancel": "cancelled", "Ctrl-C": "interrupted", "timeout": "failed"}[how]
    assert (project / "log").read_text() == "cleaned\n" and run.step("clean")["status"] == "succeeded"


def test_a_second_ctrl_c_ends_a_clean_up_that_hangs(project):
    started = project.launch(WAITS, {"run": "echo ! > cleaning; sleep 300", "always": True})
    for sign in ("began", "cleaning"):
        project.wait_for_file(sign)
        started.send_signal(signal.SIGINT)

    assert project.finish(started).json["status"] == "interrupted"


def test_a_parked_run_cleans_up_only_when_it_is_cancelled(project):
    inner = [{"prompt": "Go."}, {"run": "echo skipped >> log"}, {"run": "echo inner >> log", "always": True}]
    run = project.run({"run": "echo first >> log"}, {"steps": inner}, CLEANS, agents=[project.agent("a", QUOTA)])
    assert run.code == 75 and (project / "log").read_text() == "first\n"

    assert project.junction("cancel").code == 0

    assert (project / "log").read_text() == "first\ninner\ncleaned\n"
    assert project.junction("show", "--json").json["status"] == "cancelled"


def test_fail_ends_the_run_with_its_message(project):
    run = project.run({"id": "guard", "fail": "Not on {{ 1 + 1 }} legs."}, {"run": "touch later"})

    assert (run.code, run.json["error"]) == (1, "guard: Not on 2 legs.") and not (project / "later").exists()


def test_stop_ends_its_own_recipe_as_a_success_from_any_depth(project):
    inner = [{"if": "item == 2", "stop": "Enough at {{ item }}."}, {"run": ["sh", "-c", "echo {{ item }} >> log"]}]
    loop = {"until": "false", "max_rounds": 3, "steps": [{"for_each": [1, 2, 3], "steps": inner}]}
    project.write("used.yaml", {"steps": [loop, {"run": "echo skipped >> log"}, CLEANS], "output": "Not this."})

    run = project.run({"id": "used", "uses": "./used.yaml"}, {"run": ["echo", "{{ steps.used.output }} Then on."]})

    assert run.output == "Enough at 2. Then on." and (project / "log").read_text() == "1\ncleaned\n"


def test_diff_shows_the_steps_own_changes_in_all_rounds(project):
    project.write("a.txt", "one\n")
    project.commit_all()
    project.write("a.txt", "one\nthe user's\n")
    project.write("draft.txt", "the user's draft\n")
    write = {"id": "write", "run": ["sh", "-c", "echo {{ item }}{{ round }} >> {{ item }}.txt"]}
    loop = {"until": "round == 2", "max_rounds": 2, "steps": [write, {"run": "echo x >> other"}, {"diff": "write"}]}

    first, second = project.run({"for_each": ["a", "b"], "steps": [loop]}).output

    assert [line for line in first.splitlines() if line[0] in "+-"] == ["--- a/a.txt", "+++ b/a.txt", "+a1", "+a2"]
    assert "+b1\n+b2" in second and "a.txt" not in second and "draft" not in first + second


def test_a_recipes_env_reaches_commands_checks_agents_and_used_recipes(project):
    project.write("used.yaml", {"env": {"INNER": "in"}, "steps": [{"run": 'echo "$SHARED $INNER ${GONE-unset}"'}]})
    agent = project.agent("a", "print(env['SHARED'], env['OWN'])", env={"OWN": "the agent's"})

    steps = [
        {"id": "task", "prompt": "Go.", "verify": 'test "$SHARED" = "a; b"'},
        {"id": "used", "uses": "./used.yaml"},
        {"run": 'echo "$SHARED ${INNER-none}"', "env": {"SHARED": "the step's"}},
    ]
    env = {"SHARED": "{{ inputs.word }}", "OWN": "the recipe's", "GONE": None}
    project.write("r.yaml", {"inputs": {"word": {}}, "env": env, "agents": [agent], "steps": steps})

    run = project.junction("run", "r.yaml", "--json", "-i", "word=a; b", env={"GONE": "here"})

    assert run.output == "the step's none"
    assert (run.step("task")["output"], run.step("used")["output"]) == ("a; b the agent's", "a; b in unset")


def test_each_run_has_a_folder_that_git_and_clean_know_of(project):
    project.commit_all()

    run = project.run({"run": ["sh", "-c", 'echo x > "$0/x" && echo "$0"', "{{ run.dir }}"]})

    assert (project / run.output / "x").exists() and run.json["run"] in run.output
    assert project.git("status", "--porcelain") == "?? recipe.yaml\n"
    assert project.junction("clean").code == 0 and not (project / run.output).exists()
