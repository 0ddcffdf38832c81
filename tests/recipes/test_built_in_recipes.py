"""The built-in recipes with real git and real shells. Their drills cover the rest."""

import pytest

from tests.workspaces import shell


def run(project, name, agent, *inputs, cwd=None):
    config = project.write("../home/config.yaml", {"agents": [{"name": "a", "run": agent}], "state_file": None})
    return project.junction("run", name, "-c", config, *(f"-i{text}" for text in inputs), cwd=cwd)


@pytest.fixture
def branch(project):
    """A branch of a repository whose main branch is `stable`, and a clone of that."""
    project.write("../home/.gitconfig", "[user]\nname = u\nemail = u@example.com\n")
    shell(
        project,
        """
        git init -q -b stable; echo old > z.py; git add -A; git commit -qm one
        git checkout -qb work; echo committed > z.py; seq 200000 > a.lock; seq 200000 > b.txt
        git add -A; git commit -qm two; git checkout -q stable
        git clone -q -b work . ../clone; git clone -q -b work --depth=1 "file://$PWD" ../shallow
        """,
    )
    return project.folder.with_name("clone")


def test_review_finds_the_main_branch_and_shows_all_the_source(project, branch):
    (branch / "né w.py").write_text("untracked\n")

    prompt = run(project, "review", "cat", cwd=branch).out

    assert "+committed" in prompt and "+untracked" in prompt and "A\ta.lock" in prompt
    assert "b/a.lock" not in prompt and "[This file is cut here" in prompt and "[The diff is cut" not in prompt


def test_on_the_main_branch_review_covers_what_is_not_pushed(project, branch):
    shell(project, "git checkout -q stable; echo unpushed > z.py; git commit -qam three", branch)

    assert "+unpushed" in run(project, "review", "cat", cwd=branch).out


def test_a_quoted_verdict_is_none(project, branch):
    assert run(project, "review", "echo '> Verdict: approve'", "fail_on_findings=true", cwd=branch).code == 1


def test_a_clone_of_one_branch_is_not_compared_with_itself(project, branch):
    shallow = branch.with_name("shallow")
    shell(project, "git symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/work", shallow)

    reviewed = run(project, "review", "cat", "fail_on_findings=true", cwd=shallow)

    assert reviewed.code == 1 and "This shallow clone lacks the history" in reviewed.err


def test_in_a_shallow_clone_reviews_hint_helps(project, branch):
    shallow = branch.with_name("shallow")

    (hint,) = {line for line in run(project, "review", "cat", cwd=shallow).err.split("\n") if line.startswith("git ")}
    shell(project, hint, shallow)

    assert "+committed" in run(project, "review", "cat", cwd=shallow).out


@pytest.mark.parametrize(
    ("verdict", "gate", "code"), [("approve", "true", 0), ("changes needed", "true", 1), ("changes needed", "false", 0)]
)
def test_findings_can_fail_a_review(project, branch, verdict, gate, code):
    reviewed = run(project, "review", f"echo Seen.; echo Verdict: {verdict}", f"fail_on_findings={gate}", cwd=branch)

    assert (reviewed.code, reviewed.out) == (code, f"Seen.\nVerdict: {verdict}\n") and "To go on" not in reviewed.err


def test_migrate_counts_what_has_changed_and_fails_if_a_file_did(project):
    for name in ("changed", "idle", "broken"):
        project.write(f"{name}.js", name)
    project.commit_all()
    agent = 'read _ _ _ file _; test $file = idle.js, || echo more >> "${file%,}"; echo Done.'

    migrated = run(project, "migrate", agent, "change=x", "files=*.js", 'check=test "$1" != broken.js | cat')

    assert migrated.code == 1 and "1 of 3 files failed" in migrated.err
    assert migrated.out.startswith(
        "Merged 1 of 3 files, as uncommitted changes.\n\nNot changed: idle.js\n  Done.\n\nNot merged: broken.js"
    )
