import re
import signal
from pathlib import Path

import pytest

from tests.workspaces import LINES, shell_agent, what_git_keeps

pytestmark = pytest.mark.usefixtures("identity")

TASK = {"id": "work", "prompt": "x", "worktree": True}


def test_work_is_merged_and_the_users_own_is_left_as_it_was(project):
    for name in ("shared.txt", "staged.txt", "doomed.txt", "sub/kept.txt"):
        project.write(name, LINES)
    project.write(".gitignore", "*.secret\n")
    project.commit_all()
    project.write("staged.txt", "stashed")
    project.git("stash")
    project.write("staged.txt", "staged")
    project.git("add", "staged.txt")
    project.write("shared.txt", LINES.replace("line 1\n", "the user's\n"))
    project.write("untracked.txt", "untracked")
    project.write("my.secret", "ignored")
    agent = f"""
        os.chdir("..")
        print(Path("untracked.txt").read_text(), Path("staged.txt").read_text(), Path("my.secret").exists())
        Path("shared.txt").write_text(Path("shared.txt").read_text().replace("line 9", "the agent's"))
        Path("doomed.txt").unlink(); Path("sub/new é.bin").write_bytes(b"\\0\\xff"); Path("staged.txt").chmod(0o755)
        os.system("git add -A && git -c user.name=a -c user.email=a@example.com commit -qm work")
        meanwhile = Path({str(project / "shared.txt")!r})
        meanwhile.write_text(meanwhile.read_text().replace("line 18", "the user's again"))
    """
    before = what_git_keeps(project)

    run = project.run(TASK | {"cwd": "sub"}, agents=[project.agent("a", agent)])

    assert run.output == "untracked staged False"
    merged = (
        LINES.replace("line 1\n", "the user's\n")
        .replace("line 9", "the agent's")
        .replace("line 18", "the user's again")
    )
    assert (project / "shared.txt").read_text() == merged
    assert ((project / "sub/new é.bin").read_bytes(), (project / "doomed.txt").exists()) == (b"\0\xff", False)
    assert (project / "staged.txt").stat().st_mode & 0o100 and (project / "my.secret").read_text() == "ignored"
    assert what_git_keeps(project) == before


@pytest.mark.parametrize("retries", [0, 1])
def test_a_conflict_uses_a_retry_on_the_new_base(project, retries):
    project.write("a.txt", "old\n")
    project.commit_all()
    agent = f"""
        if calls() == 1:
            Path({str(project / "a.txt")!r}).write_text("the user's\\n")
        Path("a.txt").write_text(Path("a.txt").read_text().replace("\\n", " and the agent's\\n"))
    """

    run = project.run(TASK | {"retries": retries}, agents=[project.agent("a", agent)])

    assert run.attempts("work") == [("a", "conflict"), ("a", "ok")][: retries + 1]
    assert (project / "a.txt").read_text() == ("the user's and the agent's\n" if retries else "the user's\n")
    kept = [(path / "a.txt").read_text() for path in project.folder.glob(".junction/runs/*/worktrees/*")]
    assert kept == ([] if retries else ["old and the agent's\n"])


@pytest.mark.parametrize(("theirs", "ours"), [("x", "x"), ("x/inner", "x"), ("x", "x/inner")])
def test_a_merge_never_overwrites_an_ignored_file(project, theirs, ours):
    project.write(".gitignore", "x\n")
    project.commit_all()
    project.write(ours, "precious")
    script = f"{'mkdir x; ' * ('/' in theirs)}echo theirs > {theirs}; git add -f x"

    run = project.run(TASK | {"retries": 0}, agents=shell_agent(script))

    assert (run.attempts("work"), (project / ours).read_text()) == ([("a", "conflict")], "precious")


def test_it_works_before_the_first_commit_and_says_why_not_outside_git(project):
    outside = project.run(TASK, agents=shell_agent("touch made"))
    project.git("init", "-q")

    assert "needs a git repository" in outside.step("work")["error"]
    assert project.run(TASK, agents=shell_agent("touch made")).code == 0 and (project / "made").exists()


def test_an_interrupted_task_goes_on_in_its_worktree(project):
    project.commit_all()
    script = 'test -e half && exec cat; echo x > half; echo x > "$HOME/up"; sleep 300'
    started = project.launch(TASK, agents=shell_agent(script))
    project.wait_for_file("../home/up")
    started.send_signal(signal.SIGKILL)
    started.wait()

    resumed = project.junction("resume", "--json")

    assert "half" in resumed.output and (project / "half").exists()


@pytest.mark.parametrize(("count", "workers"), [(40, 8), pytest.param(300, 6, marks=pytest.mark.slow)])
def test_a_migration_merges_all_but_the_files_that_fail_for_good(project, count, workers):
    for number in range(count):
        project.write(f"src/{number}.js", "var x\n" + "broken\n" * (number in (7, 21, 33)))
    agent = 'read _ _ _ file _; file=${file%,}; text=$(cat "$file"); echo "let${text#var}" > "$file"'
    project.write("junction.yaml", {"agents": shell_agent(agent)})
    project.commit_all()
    given = ["change=Use let.", "files=src/*.js", 'check=! grep broken "$1"', f"workers={workers}"]

    run = project.junction("run", "migrate", "--json", *(f"-i{text}" for text in given))

    failures = ["src/21.js", "src/33.js", "src/7.js"]
    output = run.json["output"]
    assert run.code == 1 and re.findall("Not merged: (.*)", output) == failures
    assert sorted(f"src/{p.name}" for p in project.folder.glob("src/*") if p.read_text().startswith("var")) == failures
    kept = [Path(place, name) for place, name in zip(re.findall("kept in (.*)", output), failures, strict=True)]
    assert all(path.read_text().startswith("let") for path in kept)

    assert "kept 1" in project.junction("clean").out and kept[0].exists()
    project.junction("clean", "--all")
    assert not kept[0].exists() and len(project.git("worktree", "list").splitlines()) == 1


def test_a_merge_keeps_a_files_permissions(project):
    project.write("private.txt", "old").chmod(0o600)
    project.commit_all()

    assert project.run(TASK, agents=shell_agent("echo new > private.txt")).code == 0
    assert (project / "private.txt").stat().st_mode & 0o777 == 0o600


NEW_REPOSITORY = (
    "git init -q lib && touch lib/a && git -C lib add a && git -C lib -c user.name=a -c user.email=a@b commit -qm a"
)


@pytest.mark.parametrize(("script", "cwd"), [(NEW_REPOSITORY, "."), ("touch vendor/a", "."), ("touch a", "out")])
def test_work_that_git_would_drop_fails_the_task(project, script, cwd):
    project.write(".gitignore", "out\n")
    project.write("out/old", "")
    project.commit_all()
    project.git("init", "-q", "vendor")
    project.git("commit", "-q", "--allow-empty", "-m", "start", cwd=project / "vendor")

    run = project.run(TASK | {"cwd": cwd}, agents=shell_agent(script))

    assert run.code == 1 and "be merged" in run.json["error"]
