"""Git inside a worktree."""

import os
from pathlib import Path

import pytest

from tests.workspaces import ISOLATED, LINES, contents, install, shell, shell_agent, what_git_keeps

pytestmark = pytest.mark.usefixtures("identity")

RECKLESS = """
git stash; git stash pop; git stash pop; git stash clear; git branch -D main; git branch made; git tag made
git config user.name agent; git config --global user.name agent; git add -A; git commit -qm work; git gc -q --prune=now
git push "$HOME/../work space é" HEAD:refs/heads/pushed; git push origin HEAD:refs/heads/pushed
echo done >> clean.txt
"""


@pytest.mark.parametrize("first", ["true", "rm -rf .git", "rm -rf .git; unset GIT_CEILING_DIRECTORIES"])
@pytest.mark.parametrize("from_a_hook", [False, True])
def test_git_there_changes_nothing_of_the_users(dirty, first, from_a_hook):
    shell(dirty, 'git init -q --bare ../remote; git remote add origin "$HOME/../remote"')
    before = what_git_keeps(dirty)
    hook = {"GIT_DIR": str(dirty / ".git"), "GIT_INDEX_FILE": str(dirty / ".git/index")} if from_a_hook else {}

    run = dirty.run(
        ISOLATED | {"verify": "git add -A; git tag checked"}, agents=shell_agent(first + RECKLESS), env=hook
    )

    assert run.code == 0 and (dirty / "clean.txt").read_text() == LINES + "done\n"
    assert what_git_keeps(dirty) == before
    assert shell(dirty, "git -C ../remote for-each-ref") == ""


def test_it_shows_the_history_and_starts_clean(dirty):
    shell(dirty, "git tag v1; git config alias.subjects 'log --format=%s'; git config core.autocrlf true")

    run = dirty.run(ISOLATED, agents=shell_agent("git status --short; git subjects; git subjects v1; git stash list"))

    assert run.output.split("\n") == ["A snapshot by junction", "start", "start"]


def test_git_crypt_finds_its_key_and_cannot_lose_the_users(project):
    install(project, "git-crypt")
    setup = "git init -q; git-crypt init; echo '*.private filter=git-crypt' > .gitattributes; echo one > a.private"
    shell(project, f"{setup}; cp a.private b.private; git add -A; git commit -qm start; echo two >> a.private")
    script = "rm b.private; git checkout -q b.private; cat *.private; echo three >> a.private; rm -r .git/git-crypt"

    assert project.run(ISOLATED, agents=shell_agent(script)).output == "one\ntwo\none"
    assert (project / "a.private").read_text() == "one\ntwo\nthree\n"
    assert (project / ".git/git-crypt/keys/default").exists()


def test_git_lfs_finds_its_objects(project):
    install(project, "git-lfs")
    setup = "git init -q; git lfs install --local; git lfs track '*.bin'; echo old > a.bin; git add -A"
    shell(project, f"{setup}; git commit -qm one; echo new > a.bin; git commit -qam two")
    stored = contents(project / ".git/lfs/objects")
    script = "cat a.bin; git status --short; git checkout -q main~1 -- a.bin; cat a.bin; git lfs prune -f >&2"

    assert project.run(ISOLATED, agents=shell_agent(script)).output == "new\nold"
    assert (project / "a.bin").read_text() == "old\n" and contents(project / ".git/lfs/objects") == stored
    assert project.junction("undo").code == 0 and (project / "a.bin").read_text() == "new\n"


@pytest.mark.parametrize(
    "making",
    [
        "git worktree add -q ../other",
        'git clone -q --depth=1 "file://$PWD" ../other',
        "git init -q --object-format=sha256 ../other; cd ../other; echo x > clean.txt; git add -A; git commit -qm x",
        "git clone -q --separate-git-dir=../apart . ../other",
        "git clone -q . ../other; cd ../other; git checkout -qb x; echo 1 > clean.txt; git commit -qam 1;"
        "git checkout -q main; echo 2 > clean.txt; git commit -qam 2; git merge -q x || true",
    ],
    ids=["linked", "shallow", "sha256", "separate", "in a merge"],
)
def test_other_kinds_of_checkout(dirty, making):
    shell(dirty, making)
    other = dirty.folder.with_name("other")
    before, kept = contents(other), what_git_keeps(dirty, other)

    run = dirty.run(
        ISOLATED, agents=shell_agent("git log -1 --format=%s; echo more >> clean.txt"), arguments=["-C", other]
    )

    assert run.output == "A snapshot by junction" and what_git_keeps(dirty, other) == kept
    assert (other / "clean.txt").read_bytes() == before["clean.txt"][1] + b"more\n"
    assert dirty.junction("undo", "-C", other).code == 0 and contents(other) == before


@pytest.mark.parametrize(
    ("version", "task", "needed"), [("2.37.1", ISOLATED, "2.38"), ("2.20.0", {"prompt": "x"}, "2.25")]
)
def test_a_git_that_is_too_old_is_refused_before_the_first_step(dirty, version, task, needed):
    old = dirty.write("../home/old/git", f"#!/bin/sh\necho git version {version}\n")
    old.chmod(0o755)
    path = f"{old.parent}{os.pathsep}{dirty.env['PATH']}"

    run = dirty.run({"run": "touch ran"}, {"steps": [task]}, agents=shell_agent("true"), env={"PATH": path})

    assert run.code == 2 and f"git {needed} or later" in run.err and not Path(dirty / "ran").exists()
