"""What of a worktree's changes reaches the user's files."""

import shutil
import signal
from pathlib import Path

import pytest

from tests.project import QUOTA, wait_until
from tests.small_disk import small_disk
from tests.workspaces import ISOLATED, LINES, contents, shell, shell_agent

pytestmark = pytest.mark.usefixtures("identity")

EDIT = "the user's edit\n"


@pytest.mark.parametrize(
    "script",
    [
        "git checkout -q -b fix main",
        "git reset -q --hard main",
        "git checkout -q main -- .; rm notes.md",
        "rm notes.md edited.txt; git show main:staged.txt > staged.txt; git show main:removed.txt > removed.txt",
    ],
)
def test_uncommitted_work_is_left_alone_and_that_is_said(dirty, script):
    before = contents(dirty.folder)

    run = dirty.run(ISOLATED, agents=shell_agent(f"{script}; echo fixed >> clean.txt"))

    assert contents(dirty.folder) == before | {"clean.txt": ("0o100644", f"{LINES}fixed\n".encode())}
    (remark,) = run.json["remarks"]
    assert remark.replace(" recipe.yaml,", "").endswith("left alone in edited.txt, notes.md, removed.txt, staged.txt")
    assert remark.removeprefix("work: ") in run.err and remark in dirty.junction("show").out


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("git checkout -q main; sed -i 's/line 0/top/' edited.txt", LINES.replace("line 0", "top") + EDIT),
        ("git checkout -q main; sed -i 's/line 19/end/' edited.txt", LINES.replace("line 19", "end") + EDIT),
        ("git checkout -q main; echo 0123 >> edited.txt", f"{LINES}{EDIT}0123\n"),
        ("git checkout -q main -- edited.txt; echo 0123 >> edited.txt", f"{LINES}{EDIT}0123\n"),
        (
            "sed -i '$d; s/line 0/top/' edited.txt; sed -i 's/line 0/top/' edited.txt",
            LINES.replace("line 0", "top") + EDIT,
        ),
        ("sed -i '$s/.*/improved/' edited.txt", f"{LINES}improved\n"),
        ("sed -i '$d' edited.txt; sed -i \"1i the user's edit\" edited.txt", EDIT + LINES),
        ("git checkout -q main; git checkout -q -; echo more >> edited.txt", f"{LINES}{EDIT}more\n"),
        ("git restore --source=main .; echo 0123 >> edited.txt; git commit -qam x", f"{LINES}{EDIT}0123\n"),
        ("sed -i '$s/edit/own/' edited.txt; git commit -qa --amend -m x", f"{LINES}the user's own\n"),
        ("echo rewritten > edited.txt", "rewritten\n"),
    ],
)
def test_the_tasks_change_lands_beside_the_users_edit_or_builds_on_it(dirty, script, expected):
    assert dirty.run(ISOLATED, agents=shell_agent(script)).code == 0
    assert (dirty / "edited.txt").read_text() == expected


@pytest.mark.parametrize("script", ["sed -i 's/line 5/theirs/' clean.txt", "echo unrelated > notes.md"])
def test_work_from_the_committed_text_in_the_place_of_the_users_is_a_conflict(dirty, script):
    dirty.write("clean.txt", LINES.replace("line 5", "mine"))
    before = contents(dirty.folder)

    run = dirty.run(ISOLATED, agents=shell_agent(f"git checkout -q main; {script}"))

    assert run.attempts("work") == [("a", "conflict")] and contents(dirty.folder) == before


@pytest.mark.parametrize("first", [{"run": "sh ../home/first"}, {"prompt": "x", "agent": "first", "worktree": True}])
def test_the_runs_own_earlier_changes_can_be_taken_back(dirty, first):
    dirty.write("../home/first", "echo made > made.txt; echo more >> clean.txt; sed -i '1i more' edited.txt")
    before = contents(dirty.folder)
    agents = [*shell_agent("git checkout -q main"), {"name": "first", "run": 'sh "$HOME/first"'}]

    assert dirty.run(first, ISOLATED | {"agent": "a"}, agents=agents).code == 0
    assert contents(dirty.folder) == before


def test_what_the_user_did_while_it_was_parked_is_left_alone_too(dirty):
    dirty.run({"run": ["true"]}, {"approve": "Go?"}, ISOLATED, agents=shell_agent("git checkout -q main"))
    shell(dirty, "echo later > later.txt; echo later >> clean.txt")
    before = contents(dirty.folder)

    assert dirty.junction("approve").code == 0 and contents(dirty.folder) == before


@pytest.mark.parametrize("rewrite", ["true", "git stash -q; git stash pop -q"])
@pytest.mark.parametrize(
    "setting",
    [
        "git config core.autocrlf input; sed -i 's/$/\\r/' f",
        "git config core.autocrlf true",
        "echo '* text=auto' > .gitattributes; sed -i 's/$/\\r/' f; git add -A",
        "git config core.fileMode false; chmod 750 f",
        "chmod 600 f; git add -A",
        "git config filter.x.clean 'sed /^OUT/d'; echo 'f filter=x' > .gitattributes; sed -i '2i OUT' f; git add -A",
        "git config filter.x.clean 'tr l L'; git config filter.x.smudge 'tr L l'; echo 'f filter=x' > .gitattributes;"
        "git add --renormalize .",
    ],
)
def test_what_the_task_did_not_change_keeps_its_bytes_and_mode(project, setting, rewrite):
    project.write("f", LINES)
    project.commit_all()
    shell(project, setting)
    mode, content = contents(project.folder)["f"]

    assert project.run(ISOLATED, agents=shell_agent(f"sed -i 's/line 0/line zero/' f; {rewrite}")).output == ""
    assert contents(project.folder)["f"] == (mode, content.replace(b"line 0", b"line zero"))


def test_a_sparse_checkout_gets_what_changed_and_loses_nothing(project):
    for name in ("in/a", "out/b", "out/c"):
        project.write(name, LINES)
    project.commit_all()
    project.git("sparse-checkout", "set", "in")

    run = project.run(ISOLATED, agents=shell_agent("git sparse-checkout set out; echo more >> out/b"))

    assert run.json["remarks"] == []
    assert {name: content for name, (_, content) in contents(project.folder).items()} == {
        "in/a": LINES.encode(),
        "out/b": f"{LINES}more\n".encode(),
    }


def test_a_file_that_the_task_untracks_or_ignores_still_lands(dirty):
    script = "git rm -q --cached clean.txt; echo clean.txt >> .gitignore; echo more >> clean.txt; rm -rf .git"

    assert dirty.run(ISOLATED, agents=shell_agent(script)).code == 0
    assert (dirty / "clean.txt").read_text() == f"{LINES}more\n"


def test_files_links_and_folders_can_take_each_others_place(dirty):
    script = "rm -r sub clean.txt; echo file > sub; mkdir -m 700 clean.txt; ln -s ../sub clean.txt/link; touch ':\n*'"

    assert dirty.run(ISOLATED, agents=shell_agent(script)).code == 0
    assert (dirty / "clean.txt/link").read_text() == "file\n" and (dirty / ":\n*").exists()
    assert (dirty / "clean.txt").stat().st_mode & 0o777 == 0o700


def test_nothing_is_written_through_a_link_of_the_users(dirty):
    (dirty / "out.secret").symlink_to(dirty.home)

    run = dirty.run(ISOLATED, agents=shell_agent("rm .gitignore; mkdir out.secret; touch out.secret/planted"))

    assert run.attempts("work") == [("a", "conflict")] and not (dirty.home / "planted").exists()


def test_ignored_work_is_named_and_kept_with_the_run(dirty):
    dirty.write(".gitignore", "build/\nnode_modules/\n__pycache__/\nenv/\n")
    made = "sub/build/x.ts node_modules/a/b.js sub/__pycache__/c.pyc env/pyvenv.cfg env/bin/d"
    script = f"for path in {made}; do mkdir -p $(dirname $path); echo code > $path; done"

    (remark,) = dirty.run(ISOLATED, agents=shell_agent(script)).json["remarks"]

    place, _, named = remark.partition("kept in ")[2].rpartition(": ")
    assert named == "sub/build/x.ts" and contents(Path(place)) == {named: ("0o100644", b"code\n")}
    assert "kept 1" in dirty.junction("clean").out and not (dirty / "sub/build").exists()


@pytest.mark.parametrize(
    ("script", "is_left"),
    [
        ("git add -A; git stash -q", True),
        ("git stash -q -u", True),
        ("git checkout -q -b side; git add -A; git commit -qm work; git checkout -q -", True),
        ("git add -A; git commit -qm work; git checkout -q main", True),
        ("git stash -q -u; git stash apply -q; git add -A; git commit -qm work; git commit -q --amend -m again", False),
    ],
)
def test_work_that_is_left_in_a_stash_or_on_a_branch_is_kept_as_a_patch(dirty, script, is_left):
    run = dirty.run(ISOLATED, agents=shell_agent(f"echo precious > new.txt; {script}"))

    patches = [Path(remark.partition("kept as ")[2]) for remark in run.json["remarks"] if "kept as" in remark]
    assert ["+precious" in patch.read_text() for patch in patches] == [True] * is_left
    assert (dirty / "new.txt").exists() != is_left


def test_a_worktree_that_its_agent_has_deleted_deletes_nothing(dirty):
    before = contents(dirty.folder)

    run = dirty.run(ISOLATED, agents=shell_agent('rm -rf "$PWD"'))

    assert "has been deleted" in run.json["error"] and contents(dirty.folder) == before


@pytest.mark.parametrize("files", [1000, pytest.param(3000, marks=pytest.mark.slow)])
def test_a_landing_that_is_killed_half_way_is_completed(project, files):
    shell(project, f"git init -q; for n in $(seq {files}); do seq 9 > $n; done; sed -i '$a mine' *[0-8]; git add -A")
    shell(project, "git commit -qm x; sed -i '$a mine' *9")
    started = project.launch(ISOLATED, agents=shell_agent("echo once >> $HOME/ran; sed -i 1s/1/one/ [0-9]*"))
    while "one" not in (project / "1").read_text():
        assert started.poll() is None
    started.send_signal(signal.SIGKILL)
    started.wait()
    old, new = (f"{first}\n2\n3\n4\n5\n6\n7\n8\n9\nmine\n".encode() for first in ("1", "one"))
    assert {content for _, content in contents(project.folder).values()} <= {old, new}
    shell(project, "git clean -qffdx; echo later >> 999")

    assert project.junction("resume").code == 0 and (project.home / "ran").read_text() == "once\n"
    assert (project / "999").read_bytes() == new + b"later\n"
    assert [content for _, content in contents(project.folder).values()].count(new) == files - 1


def test_a_landing_that_does_not_fit_changes_nothing_until_there_is_room(project):
    with small_disk(project / "disk", 32) as disk:
        shell(project, "git init -q; seq 9 > a; seq 9 > b; git add -A; git commit -qm x", disk.folder, disk.inside)
        script = f'seq 300000 > a; rm b; touch "$HOME/up"; until test -e "{disk.folder}/go"; do sleep 0.01; done'
        steps = [ISOLATED | {"continue_on_error": True}]
        recipe = project.write("recipe.yaml", {"agents": shell_agent(script), "steps": steps})
        started = project.start("run", recipe, "-C", disk.folder, inside=disk.inside)
        wait_until((project.home / "up").exists)
        disk.fill(spare=2**20)
        (disk.seen_from_outside / "go").touch()

        stopped = project.finish(started)
        assert stopped.code == 1 and "cannot merge the work, which is kept" in stopped.err
        assert [len((disk.seen_from_outside / name).read_text().split()) for name in "ab"] == [9, 9]
        disk.make_room()

        assert project.junction("resume", "-C", disk.folder, inside=disk.inside).code == 0
        assert len((disk.seen_from_outside / "a").read_text().split()) == 300000
        assert not (disk.seen_from_outside / "b").exists()


@pytest.mark.parametrize("inside", [".", "sub"])
@pytest.mark.parametrize("how", [shutil.move, shutil.copytree])
def test_a_run_resumes_in_a_workspace_that_was_moved_or_copied(dirty, how, inside):
    body = f"""
        open("log", "a").write("x")
        if calls() == 1: {QUOTA}
        subprocess.run(["git", "log", "--format=%s"], check=True)
    """
    dirty.write("junction.yaml", {"agents": [dirty.agent("a", body)], "state_file": None})
    dirty.write("inner.yaml", {"steps": [ISOLATED]})
    assert dirty.run({"uses": "inner"}, {"run": ["cat", "{{ here }}/notes.md"]}, arguments=["-C", inside]).code == 75
    elsewhere = Path(how(dirty.folder, dirty.folder.with_name("elsewhere")))
    (elsewhere / "notes.md").write_text("from the new place")
    original = contents(dirty.folder)

    run = dirty.junction("resume", "--json", cwd=elsewhere / inside)

    assert (run.output, (elsewhere / inside / "log").read_text()) == ("from the new place", "xx")
    assert contents(dirty.folder) == original
    assert dirty.junction("undo", cwd=elsewhere / inside).code == 0 and not (elsewhere / inside / "log").exists()


def test_a_line_of_the_users_is_kept_although_the_task_adds_its_like_elsewhere(dirty):
    dirty.write("clean.txt", LINES.replace("line 3\n", "line 3\ncheck()\n"))

    assert dirty.run(ISOLATED, agents=shell_agent("git checkout -q main; echo 'check()' >> clean.txt")).code == 0
    assert (dirty / "clean.txt").read_text() == LINES.replace("line 3\n", "line 3\ncheck()\n") + "check()\n"


def test_an_edit_is_kept_although_an_earlier_task_has_moved_its_file(dirty):
    steps = (
        ISOLATED | {"id": "moves", "prompt": "git mv edited.txt moved.txt"},
        ISOLATED | {"prompt": "git checkout -q main"},
    )

    assert dirty.run(*steps, agents=shell_agent("sh")).code == 0
    assert (dirty / "edited.txt").read_text() == LINES + EDIT


def test_it_is_said_when_the_task_has_put_something_else_in_the_place_of_an_edit(dirty):
    (remark,) = dirty.run(ISOLATED, agents=shell_agent("sed -i '$s/.*/0123/' edited.txt")).json["remarks"]

    assert "replaced lines that you had not committed, in edited.txt" in remark


def test_a_resolved_merge_conflict_lands_as_it_is(project):
    one_side = "printf 'top\\n%s\\nend\\n' $side > a; git commit -qam $side"
    shell(project, "git init -q; printf 'top\\nend\\n' > a; git add a; git commit -qm base; git checkout -qb theirs")
    shell(project, f"side=theirs; {one_side}; git checkout -q main; side=ours; {one_side}; git merge theirs || true")

    assert project.run(ISOLATED, agents=shell_agent("sed -i '/^[<=>]/d' a")).json["remarks"] == []
    assert (project / "a").read_text() == "top\nours\ntheirs\nend\n"


def test_permissions_and_line_ends_that_the_task_has_changed_on_purpose_land(project):
    shell(project, "git init -q; git config core.autocrlf input; printf 'a\\r\\n' > dos; touch page; chmod 600 page")
    project.commit_all()

    assert project.run(ISOLATED, agents=shell_agent("chmod 644 page; sed -i 's/\\r//' dos")).json["remarks"] == []
    assert contents(project.folder) == {"dos": ("0o100644", b"a\n"), "page": ("0o100644", b"")}


def test_the_commits_that_were_left_behind_apply_in_their_order(dirty):
    commits = "for n in 1 2 3 4 5; do echo $n >> new.txt; git add -A; git commit -qm $n; done; git rm -q clean.txt"
    script = f"{commits}; git commit -qm gone; git tag v1; git checkout -q HEAD~6"
    (remark,) = dirty.run(ISOLATED, agents=shell_agent(script)).json["remarks"]

    dirty.git("apply", remark.partition("kept as ")[2])

    assert (dirty / "new.txt").read_text() == "1\n2\n3\n4\n5\n" and not (dirty / "clean.txt").exists()


@pytest.mark.parametrize("setting", ["true", "input"])
@pytest.mark.parametrize("command", ["git restore --source=main .", "git checkout -q -f main", "git show main:a > a"])
def test_an_edit_that_has_left_a_file_with_mixed_line_ends_is_not_taken_back(project, setting, command):
    shell(project, r"git init -q -b main; echo '* text=auto' > .gitattributes; printf 'line %s\r\n' $(seq 9) > a")
    shell(project, "git add -A; git commit -qm x; sed -i '3a mine' a")
    script = f"git config core.autocrlf {setting}; {command}; sed -i s/9/nine/ a"
    expected = (project / "a").read_bytes().replace(b"9", b"nine")

    assert project.run(ISOLATED, agents=shell_agent(script)).code == 0

    assert (project / "a").read_bytes().split() == expected.split()
    assert "git show" in command or (project / "a").read_bytes() == expected
