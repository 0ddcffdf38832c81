"""`diff` and `undo`."""

import os
import subprocess

import pytest

from tests.project import kill, wait_until
from tests.workspaces import ISOLATED, LINES, TASK, contents, shell, shell_agent

pytestmark = pytest.mark.usefixtures("identity")

HAVOC = (
    "rm -r notes.md sub; git checkout -q -- edited.txt; echo more >> clean.txt; chmod +x staged.txt; echo new > new.txt"
)


def changed(project, *arguments):
    lines = project.junction("diff", *arguments).out.splitlines()
    return [line.rpartition(" b/")[2] for line in lines if line.startswith("diff --git")]


def test_undo_brings_back_every_file_and_a_second_undo_the_runs_work(dirty):
    (dirty / "sub").chmod(0o700)
    start = contents(dirty.folder)
    dirty.run(TASK, agents=shell_agent(HAVOC))
    end = contents(dirty.folder)

    undone = dirty.junction("undo")

    assert contents(dirty.folder) == start and (dirty / "sub").stat().st_mode & 0o777 == 0o700
    assert undone.out.splitlines()[:6] == [
        "reverted clean.txt",
        "reverted edited.txt",
        "deleted  new.txt",
        "restored notes.md",
        "reverted staged.txt",
        "restored sub/deep.txt",
    ]
    assert "are back" in dirty.junction("undo").out and contents(dirty.folder) == end and not (dirty / "sub").exists()
    assert dirty.junction("undo").code == 0 and contents(dirty.folder) == start


def test_diff_is_a_patch_that_git_applies(dirty):
    dirty.run(
        TASK, agents=shell_agent("printf '\\0\\377' > é.bin; mv clean.txt moved.txt; printf 'a\\r\\n' >> notes.md")
    )
    end = contents(dirty.folder)
    patch = dirty.start("diff").communicate()[0]

    assert "3 files changed" in dirty.junction("diff", "--stat").out
    dirty.junction("undo")
    subprocess.run(["git", "apply"], input=patch, cwd=dirty.folder, env=dirty.env, check=True)
    assert {name: file[1] for name, file in contents(dirty.folder).items()} == {name: end[name][1] for name in end}


def test_diff_of_a_step(dirty):
    dirty.write("inner.yaml", {"steps": [{"id": "deep", "run": "touch deep"}]})
    beside = [ISOLATED | {"id": name, "prompt": name, "needs": []} for name in ("left", "right")]
    steps = {"id": "first", "run": "touch first"}, {"id": "both", "steps": beside}, {"id": "used", "uses": "inner"}
    dirty.run(*steps, agents=shell_agent("touch $(cat)"))

    named = {step: changed(dirty, "--step", step) for step in ("first", "left", "both", "used", "used.deep")}

    assert named == {
        "first": ["first"],
        "left": ["left"],
        "both": ["left", "right"],
        "used": ["deep"],
        "used.deep": ["deep"],
    }
    assert "did you mean `first`" in dirty.junction("diff", "--step", "frist").err


def test_diff_of_a_live_run_and_no_undo_of_it(dirty):
    dirty.launch(TASK, agents=shell_agent("echo up > up; sleep 300"))
    dirty.wait_for_file("up")

    assert changed(dirty) == ["up"]
    assert "still running" in dirty.junction("undo").err


def test_what_the_user_changed_since_or_meanwhile_stays(dirty):
    agent = shell_agent('sed -i "s/line $(cat)$/changed/" clean.txt')
    dirty.run({"prompt": "3"}, {"approve": "Go?"}, {"prompt": "15"}, agents=agent)
    shell(dirty, "sed -i 's/line 9/while parked/' clean.txt; echo mine > parked.txt; rm notes.md")
    dirty.junction("approve")
    shell(dirty, "echo afterwards >> clean.txt")

    assert "parked" not in dirty.junction("diff").out.replace(" while parked", "")
    assert dirty.junction("undo").code == 0
    assert (dirty / "clean.txt").read_text() == LINES.replace("line 9", "while parked") + "afterwards\n"
    assert (dirty / "parked.txt").exists() and not (dirty / "notes.md").exists()


def test_a_collision_changes_nothing_and_names_the_files(dirty):
    dirty.run(TASK, agents=shell_agent(HAVOC))
    shell(dirty, "sed -i s/more/mine/ clean.txt; echo mine >> new.txt")
    before = contents(dirty.folder)

    refused = dirty.junction("undo")

    assert refused.code == 1 and ": clean.txt, new.txt." in refused.err and contents(dirty.folder) == before


@pytest.mark.parametrize("everything", [False, True])
def test_after_a_kill_later_changes_are_the_users(dirty, everything):
    start = contents(dirty.folder)
    started = dirty.launch(TASK, agents=shell_agent(f'{HAVOC}; echo up > "$HOME/up"; sleep 300'))
    dirty.wait_for_file("../home/up")
    (heartbeat,) = dirty.folder.glob(".git/.junction/runs/*/heartbeat")
    wait_until(lambda: heartbeat.stat().st_mtime > (dirty.home / "up").stat().st_mtime)
    kill(started, everything=everything)
    mine = dirty / "mine.txt"
    if everything:
        wait_until(lambda: mine.write_text("mine") and mine.stat().st_ctime > heartbeat.stat().st_mtime)
    else:
        wait_until(lambda: not heartbeat.exists())
        mine.write_text("mine")

    assert dirty.junction("undo").code == 0
    assert contents(dirty.folder) == start | {"mine.txt": ("0o100644", b"mine")}


def test_ignored_and_very_large_files_are_not_covered_and_never_deleted(dirty):
    with (dirty / "huge.bin").open("wb") as file:
        file.truncate(65 * 2**20)
    dirty.run(TASK, agents=shell_agent("rm .gitignore; echo more >> my.secret; git add -A"))

    undone = dirty.junction("undo")

    assert undone.out.splitlines()[0] == "restored .gitignore"
    assert (
        "ignored files, and very large ones (over 64 MiB).\nLeft as they are, since they are too large: huge.bin"
        in undone.out
    )
    assert (dirty / "my.secret").read_text() == "ignored\nmore\n" and (dirty / "huge.bin").exists()


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("by_the_agent", [False, True])
def test_snapshots_survive_git_gc_and_no_ref_leads_to_them(dirty, by_the_agent, packed):
    purge = (
        "git stash clear; git checkout -q --orphan new; git rm -rqf .; git commit -q --allow-empty -m new;"
        "git branch -qD main; git reflog expire --expire=now --all; git gc -q --prune=now; git clean -qffdx"
    )
    shell(dirty, "git gc -q; rm my.secret" if packed else "rm my.secret")
    start = contents(dirty.folder)
    dirty.run(TASK, agents=shell_agent(purge if by_the_agent else "rm -r * .gitignore"))
    if not by_the_agent:
        shell(dirty, purge.replace("git rm -rqf .", "git read-tree --empty"))

    assert "never committed" not in shell(dirty, "git cat-file --batch-all-objects --batch")
    assert "HEAD has moved" in dirty.junction("undo").err and contents(dirty.folder) == start
    dirty.junction("clean")
    assert not list(dirty.folder.glob(".git/.junction/runs/*"))


def test_a_repository_inside_the_workspace_is_covered(dirty):
    shell(dirty, "git init -q inner; cd inner; echo one > a; git add a; git commit -qm one; echo two >> a")
    start = contents(dirty.folder)
    dirty.run(TASK, agents=shell_agent("rm -rf inner/a inner/.git; touch made"))

    assert sorted(changed(dirty)) == ["inner/a", "made"]
    assert dirty.junction("undo").code == 0 and contents(dirty.folder) == start


def test_a_file_whose_line_ends_git_once_converted_comes_back_as_it_was(project):
    shell(project, "git init -q; printf 'a\\r\\n' > f")
    os.utime(project / "f", (0, 0))
    shell(project, "git -c core.autocrlf=input add f; git commit -qm one")
    project.run(TASK, agents=shell_agent("rm f"))

    assert project.junction("undo").code == 0 and (project / "f").read_bytes() == b"a\r\n"


def test_commands_alone_pay_nothing(dirty):
    called = dirty.write("../home/spy/git", '#!/bin/sh\ntouch "$HOME/called"')
    called.chmod(0o755)

    dirty.run({"run": "touch made"}, env={"PATH": f"{called.parent}:{dirty.env['PATH']}"})

    assert not (dirty.home / "called").exists() and "has no snapshots" in dirty.junction("undo").err


def test_outside_git_undo_says_why_it_cannot_help(project):
    project.run(TASK, agents=shell_agent("touch made"))

    refused = project.junction("undo")

    assert refused.code == 1 and "is not in a git repository" in refused.err


def test_an_ignored_file_that_the_run_has_moved_is_not_deleted(dirty):
    dirty.write("build/results.csv", "the only copy")
    dirty.run(TASK, agents=shell_agent("mv build results; mv my.secret plain; mv clean.txt moved.txt"))

    assert "the run has moved: plain, results/results.csv" in dirty.junction("undo").out
    assert [(dirty / name).exists() for name in ("plain", "results/results.csv", "moved.txt")] == [True, True, False]


def test_with_a_filter_that_fails_ignored_files_are_still_told_from_new_ones(dirty):
    shell(dirty, "echo '*.txt filter=x' > .gitattributes; git config filter.x.clean false; touch clean.txt")
    dirty.git("config", "filter.x.required", "true")
    start = contents(dirty.folder)
    dirty.run(TASK, agents=shell_agent("rm .gitignore clean.txt"))

    assert dirty.junction("undo").code == 0 and contents(dirty.folder) == start


def test_what_the_user_adds_while_the_run_is_parked_is_covered(dirty):
    shell(dirty, "git init -q gone; touch gone/a")
    dirty.run({"run": ["true"]}, {"approve": "Go?"}, TASK, agents=shell_agent("rm inner/a my.secret"))
    shell(dirty, "rm -rf gone; git init -q inner; echo mine > inner/a; git add -f my.secret")
    start = contents(dirty.folder)

    assert (dirty.junction("approve").code, dirty.junction("undo").code) == (0, 0)
    assert contents(dirty.folder) == start and not (dirty / "gone").exists()


def test_a_submodule_that_an_undo_brings_back_leaves_git_working(dirty):
    shell(dirty, "git clone -q . ../library; git -c protocol.file.allow=always submodule -q add ../library lib")
    shell(dirty, "echo mine >> lib/clean.txt")
    dirty.run(TASK, agents=shell_agent("rm -rf lib"))

    assert dirty.junction("undo").err == "" and (dirty / "lib/clean.txt").read_text() == f"{LINES}mine\n"
    assert not (dirty / "lib/.git").exists() and dirty.git("status")


def test_a_sparse_partial_clone_needs_no_network_and_is_clean_after_an_undo(dirty):
    cloning = 'git clone -q --filter=blob:none --sparse "file://$PWD" ../clone'
    shell(dirty, f"git config uploadpack.allowFilter true; {cloning}; git -C ../clone remote set-url origin /nowhere")
    clone = dirty.folder.with_name("clone")

    assert dirty.run(ISOLATED, agents=shell_agent("rm clean.txt"), arguments=["-C", clone]).code == 0
    assert dirty.junction("undo", "-C", clone).code == 0 and dirty.git("status", "--short", cwd=clone) == ""


def test_a_file_outside_a_sparse_checkout_is_not_left_as_deleted(project):
    project.write("out/a", LINES)
    project.write(".gitignore", "recipe.yaml")
    project.commit_all()
    project.git("sparse-checkout", "set", "in")
    project.run(ISOLATED, agents=shell_agent("git sparse-checkout add out; echo more >> out/a"))
    assert project.git("status", "--short") == " M out/a\n"

    assert project.junction("undo").code == 0 and project.git("status", "--short") == ""


def test_files_that_a_power_cut_has_emptied_stop_nothing(dirty):
    dirty.run({"run": "rm notes.md"}, {"approve": "Go?"}, TASK, agents=shell_agent("touch made"))
    (folder,) = dirty.folder.glob(".git/.junction/runs/*")
    for path in (folder / "heartbeat", *folder.glob("snapshots/*/snapshot-*")):
        path.write_bytes(b"")

    assert (dirty.junction("approve").code, dirty.junction("undo").code) == (0, 0)
    assert (dirty / "notes.md").exists() and not (dirty / "made").exists()
