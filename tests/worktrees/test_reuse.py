"""A worktree that is made out of a used one cannot be told from a new one."""

import asyncio
import os
import random
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from junction.git.repository import Repository
from junction.snapshots.log import SnapshotLog
from junction.snapshots.recorder import Recorder
from junction.snapshots.scanner import Scanner
from junction.worktrees.branch_tree import BranchTree
from junction.worktrees.reuse import spares
from junction.worktrees.worktree import Worktree
from tests.project import kill, wait_until
from tests.workspaces import contents, install, shell, shell_agent

pytestmark = [
    pytest.mark.usefixtures("identity"),
    pytest.mark.skipif(sys.platform != "linux", reason="only Linux reuses worktrees"),
]

FILES = ["a.txt", "run.sh", "src/e.py", "src/deep/é.py", "src/deep/c d.txt", "docs/f.md", "lib/g.txt"]
FOLDERS = ["src", "src/deep", "docs", "lib", "lib/module", "."]
WORKSPACE = f"""
git init -q; echo '*.log' > .gitignore; mkdir -p src/deep docs lib/module still
for name in {" ".join(f"'{name}'" for name in FILES)} still/untouched; do seq 9 > "$name"; done
chmod +x run.sh; ln -s a.txt link; git add -A
git update-index --add --cacheinfo 160000,{"1" * 40},lib/module; git commit -qm start
git config filter.moody.smudge 'cat - "$HOME/mood"'; git config filter.moody.clean 'head -n 9'; touch ~/mood
"""
MISCHIEF = [
    'cp -p "$file" ~/was; printf X | dd of="$file" conv=notrunc; touch -r ~/was "$file"',
    'rm -f "$file"; ln "$users/still/untouched" "$file"',
    'ln -f "$file" ~/second-name',
    'rm -f "$file"; mkdir "$file"; echo inner > "$file/file"',
    'rm -f "$file"; ln -s "$users/a.txt" "$file"',
    'mv "$file" "$folder/moved"',
    'chmod 400 "$file"',
    'rm -rf "$folder"; ln -s "$users/still" "$folder"',
    'mv "$folder" aside; ln -s aside "$folder"',
    "mv docs swap; mv lib docs; mv swap lib",
    'echo x > "$folder/new"; chmod 0 "$folder"',
    'echo x > "$folder/ignored.log"; chmod 500 "$folder"',
    'mkdir -p "$folder/empty/inner"; mkfifo "$folder/pipe"',
    'echo x > lib/module/work; git init -q "$folder"',
    """"$python" -Sc 'import os, sys; os.setxattr(sys.argv[1], "user.mark", b"x")' "$folder" """,
    """"$python" -Sc 'import os, sys; os.setxattr(sys.argv[1], "user.mark", b"x")' "$file" """,
    'echo more >> "$file"; git stash -q; git tag mine; git branch mine',
    "git config core.autocrlf true; git config --global user.name agent; echo exit > .git/hooks/pre-commit",
    'git update-index --assume-unchanged "$file"; git update-index --skip-worktree a.txt; echo more >> "$file"',
    "git sparse-checkout set src still",
    "echo '* eol=crlf' > .gitattributes; rm a.txt; git checkout -q .",
    'rm -rf .git; ln -s "$users/.git" .git; exit',
]
USERS_WORK = [
    'echo edit >> "$file"',
    'cp -p "$file" ~/was; printf Y | dd of="$file" conv=notrunc; touch -r ~/was "$file"',
    'rm -rf "$file"',
    'rm -f "$file"; mkdir "$file"; echo inner > "$file/file"',
    'chmod 750 "$file" "$folder"',
    "rm -rf docs; echo file > docs",
    'echo new > "$folder/untracked.txt"',
    "echo untracked.txt >> .git/info/exclude",
    "git add -A; git commit -qm more",
    "git add -A; git commit -qm more",
    "echo '*.py eol=crlf' >> .gitattributes; git add .gitattributes; git commit -qm attributes",
    "echo '*.txt eol=crlf' > .git/info/attributes",
    "echo 'a.txt filter=moody' >> .git/info/attributes",
    "git config core.autocrlf true",
    "git sparse-checkout set src still",
]
GITS_VIEW = """
git ls-files -v --stage; git status --porcelain --ignored; git for-each-ref; git rev-parse HEAD^{tree}
git config --list; cd .git; find . | sort
"""


@pytest.fixture(autouse=True)
def tools(project):
    install(project, "find", "sort", "xargs", "stat", "dd", "mkfifo")


def act(project, chance, choices, folder):
    commands = []
    for command in chance.choices(choices, k=chance.randint(1, 4)):
        commands.append(f"file='{chance.choice(FILES)}' folder='{chance.choice(FOLDERS)}'; {command}")
        # What follows would otherwise go through the link, and change the user's files by the agent's own doing.
        if "$users" in command:
            break
    env = project.env | {"users": str(project.folder), "python": sys.executable}
    return "\n".join(commands), {"cwd": folder, "env": env, "shell": True, "capture_output": True}


def all_about(project, tree):
    found = {}
    for parent, folders, names in os.walk(tree.path):
        if parent == str(tree.path):
            folders.remove(".git")
        for path in [Path(parent), *(Path(parent, name) for name in [*names, *folders])]:
            facts = path.lstat()
            content = None
            if path.is_symlink():
                content = path.readlink()
            elif stat.S_ISREG(facts.st_mode):
                content = path.read_bytes()
            marks = os.listxattr(path, follow_symlinks=False)
            found[str(path.relative_to(tree.path))] = facts.st_mode, facts.st_nlink, content, marks
    return found, shell(project, GITS_VIEW, tree.path)


@pytest.mark.parametrize("kind", ["worktree", "branch"])
@pytest.mark.parametrize("seed", [*range(2), *(pytest.param(n, marks=pytest.mark.slow) for n in range(100, 115))])
def test_each_of_many_misbehaving_agents_gets_a_tree_like_a_new_one(project, monkeypatch, kind, seed):
    chance = random.Random(f"{kind} {seed}")
    monkeypatch.setenv("HOME", str(project.home))
    shell(project, WORKSPACE)
    reused = []

    async def make(name, users, recorder, used):
        path, records = project.home / name, project.home / f"{name}-records"
        if kind == "worktree":
            return await Worktree.create(path, records, recorder, used)
        tree = BranchTree(path, records, users, await users.head(), "work")
        await tree.create(used)
        return tree

    async def play():
        users = await Repository.at(project.folder)
        log = SnapshotLog(project.home / "log", users)
        recorder = Recorder(log)
        used = []
        for turn in range(10):
            users_files = contents(project.folder)
            earlier = [spare.checkout.inventory.files["still/untouched"] for spare in used]

            tree = await make(f"tree-{turn}", users, recorder, used)

            assert all_about(project, tree) == all_about(project, await make(f"new-{turn}", users, Recorder(log), []))
            assert contents(project.folder) == users_files
            reused.append(tree.checkout.inventory.files["still/untouched"] in earlier)
            written = tree.checkout.as_written()
            if written:
                read = await Scanner(await Repository.at(tree.path), log.store).scan()
                assert (written.snapshot.blobs, written.snapshot.modes) == (read.blobs, read.modes)
            script, how = act(project, chance, MISCHIEF, tree.path)
            how["env"] |= {name: value for name, value in tree.variables.items() if value}
            subprocess.run(script, **how)
            used.append(spares.put_aside(tree.path, tree.checkout, project.home / "spares"))
            (project.home / "mood").write_text(f"mood {turn}\n")
            if chance.random() < 0.6:
                script, how = act(project, chance, USERS_WORK, project.folder)
                subprocess.run(script, **how)
        log.store.close()

    asyncio.run(play())

    assert any(reused)


def test_a_kept_file_is_written_again_if_git_would_now_convert_it(project):
    project.write("a.txt", "line\n")
    project.write("untouched", "")
    project.commit_all()
    look = {"id": "look", "branch": "b", "steps": [{"run": "cat a.txt >> ~/seen"}]}

    project.run(look, {"run": "echo '*.txt eol=crlf' > .git/info/attributes"}, look | {"id": "again"})

    assert (project.home / "seen").read_bytes() == b"line\nline\r\n"


def places(project, name):
    return list(project.folder.glob(f".junction/runs/*/{name}/*"))


@pytest.mark.parametrize(
    "keys", [{"worktree": True}, {"branch": "b/{{ item }}"}, {"worktree": True, "steps": [{"prompt": "x"}]}], ids=str
)
def test_items_get_one_tree_under_their_own_paths_each_prepared_anew(project, keys):
    project.write("still/untouched", "")
    project.write(".gitignore", ".env\ninstalled\n")
    project.write(".env", "secret\n")
    project.commit_all()
    agent = """
        echo "$PWD;$(stat -c %z still/untouched);$(cat .env installed | xargs);$(ls | grep -c work)" >> ~/seen
        echo changed >> .env; echo $$ > work-$$; echo done
    """
    step = {"for_each": [1, 2, 3]} | keys
    if "steps" not in step:
        step["prompt"] = "x"

    run = project.run(step, agents=shell_agent(agent), worktrees={"copy": [".env"], "setup": "echo once >> installed"})

    assert run.code == 0, run.err
    seen = [line.split(";") for line in (project.home / "seen").read_text().splitlines()]
    paths, written_at, prepared, landed = zip(*seen, strict=True)
    assert (len(set(paths)), len(set(written_at)), set(prepared)) == (3, 1, {"secret once"})
    assert landed == (("0", "0", "0") if "branch" in keys else ("0", "1", "2"))
    assert places(project, "spares") == places(project, "worktrees") == []


def test_kept_work_keeps_its_place_and_a_tree_without_any_is_reused(project):
    project.write("still/untouched", "")
    project.commit_all()
    agent = "stat -c %z still/untouched >> ~/seen; [ $(wc -l < ~/seen) = 2 ] && echo kept > work; echo done"
    step = {"for_each": [1, 2, 3], "prompt": "x", "worktree": True, "retries": 0, "continue_on_error": True}

    project.run(step | {"verify": "exit 1"}, agents=shell_agent(agent))

    first, second, third = (project.home / "seen").read_text().splitlines()
    assert first == second != third
    assert [(tree / "work").read_text() for tree in places(project, "worktrees")] == ["kept\n"]


@pytest.mark.parametrize(
    "hold",
    [
        "os.chdir(tree); write = lambda: open('late', 'w').close()",
        "file = open(tree + '/a.txt', 'r+b', 0); write = lambda: file.write(b'late')",
    ],
)
def test_a_process_that_stays_in_a_tree_cannot_write_to_the_next(project, hold):
    project.write("a.txt", "plain")
    project.commit_all()
    agent = """
        echo "$PWD" > ~/draft; mv ~/draft ~/tree-$JUNCTION_STEP
        until [ -e ~/go-$JUNCTION_STEP ]; do sleep 0.01; done; ls; cat a.txt
    """
    steps = [{"id": name, "prompt": "x", "worktree": True} for name in ("first", "second")]
    runner = project.launch(*steps, agents=shell_agent(agent))
    wait_until((project.home / "tree-first").exists)
    tree = (project.home / "tree-first").read_text().strip()
    program = [sys.executable, "-uc", f"import os; tree = {tree!r}; {hold}; print(); input(); write()"]

    with subprocess.Popen(program, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as holder:
        holder.stdout.readline()
        (project.home / "go-first").touch()
        wait_until((project.home / "tree-second").exists)
        holder.communicate(b"\n")
    (project.home / "go-second").touch()

    assert project.finish(runner).output == "a.txt\nrecipe.yaml\nplain"


@pytest.mark.parametrize("stop", ["park", "kill"])
def test_no_spare_outlasts_a_stop_or_counts_as_work(project, stop):
    project.commit_all()
    steps = [{"prompt": "x", "worktree": True}, {"approve": "Go on?"}]
    if stop == "kill":
        steps[1] = {"run": "[ -e ~/waits ] || { touch ~/waits; sleep 60; }", "needs": []}
        steps.reverse()
        steps[1]["needs"] = []
    runner = project.launch(*steps, agents=shell_agent("echo x >> work; echo done"))

    if stop == "kill":
        wait_until((project.home / "waits").exists)
        wait_until(lambda: places(project, "spares"))
        kill(runner, everything=True)
        runner.communicate()
        assert project.junction("diff").code == 0
    else:
        assert project.finish(runner).json["status"] == "parked"

    assert places(project, "spares") == places(project, "worktrees") == []
    if stop == "kill":
        assert project.junction("resume").code == 0
    assert (project / "work").read_text() == "x\n"


def test_a_group_credits_each_step_with_its_own_changes(project):
    project.write("a.txt", "old\n")
    project.commit_all()
    inside = [
        {"id": "one", "run": "echo one >> a.txt"},
        {"id": "two", "run": "echo two > b.txt"},
        {"id": "patch", "diff": "one"},
        {"run": ["sh", "-c", 'printf %s "$0" >> ~/patches', "{{ steps.patch.output }}"]},
    ]

    run = project.run({"for_each": [1, 2], "branch": "b/{{ item }}", "steps": inside})

    assert run.code == 0, run.err
    patches = (project.home / "patches").read_text()
    assert patches.count(" old\n+one") == 2 and "b.txt" not in patches


@pytest.mark.parametrize("later", [{"run": "! grep -rl old_api --include='*.py' ."}, {"prompt": "look"}], ids=str)
def test_work_in_the_workspace_finds_no_spare(project, later):
    project.write("a.py", "old_api()\n")
    project.write("b.py", "old_api()\n")
    project.commit_all()
    agent = """
        file=$(tail -n 1)
        if [ $file = look ]; then ! grep -rl old_api --include='*.py' . || exit 1; else echo new > $file; fi; echo done
    """
    port = {"for_each": ["a.py", "b.py"], "parallel": 2, "prompt": "{{ item }}", "worktree": True}

    run = project.run(port, later, agents=shell_agent(agent))

    assert run.code == 0, run.err


def test_spares_that_fit_no_later_task_do_not_pile_up(project):
    project.commit_all()
    changes_the_settings = f"git config --file '{project / '.git/config'}' item.is$N yes"
    inside = {"run": f"{changes_the_settings}; ls ../../spares/ | wc -l >> ~/counts", "env": {"N": "{{ item }}"}}

    project.run({"for_each": [1, 2, 3], "branch": "b/{{ item }}", "steps": [inside | {"continue_on_error": True}]})

    assert (project.home / "counts").read_text().split() == ["0", "0", "0"]


def test_a_copied_build_is_older_than_the_files_of_a_reused_tree(project):
    project.write(".gitignore", "built\n")
    project.write("source", "")
    project.commit_all()
    inside = {"run": f"[ ! built -nt source ]; touch '{project / 'built'}'"}

    run = project.run({"for_each": [1, 2], "branch": "b/{{ item }}", "steps": [inside]}, worktrees={"copy": ["built"]})

    assert run.code == 0, run.err


def test_each_tree_of_a_partial_clone_has_the_objects_of_its_files(project):
    origin = """
        git init -q ../origin; cd ../origin; git config uploadpack.allowFilter true; git commit -qm a --allow-empty
        git checkout -qb release; seq 3 > a; seq 4 > b; git add .; git commit -qm b; git checkout -q -; cd - >/dev/null
        git clone -q --filter=blob:none "file://$PWD/../origin" .
    """
    shell(project, origin)
    inside = [{"id": "edit", "run": ["sh", "-c", "echo fixed >> {{ item }}"]}, {"diff": "edit"}]

    run = project.run({"for_each": ["a", "b"], "branch": "fix/{{ item }}", "base": "origin/release", "steps": inside})

    assert [patch.splitlines()[-2:] for patch in run.output] == [[" 3", "+fixed"], [" 4", "+fixed"]]


def test_a_branch_is_made_although_git_is_set_to_recurse_into_submodules(project):
    project.commit_all()
    module = """
        git init -q ../module; git -C ../module commit -qm a --allow-empty
        git -c protocol.file.allow=always submodule -q add ../module; git commit -qm module
        git config submodule.recurse true
    """
    shell(project, module)

    run = project.run({"branch": "b", "steps": [{"run": "echo work > a.txt"}]})

    assert run.code == 0 and project.git("show", "b:a.txt").strip() == "work", run.err


def test_a_tree_that_was_half_prepared_at_a_kill_is_deleted(project):
    project.commit_all()
    setup = "[ -e ~/waits ] || { touch ~/waits; sleep 60; }"
    runner = project.launch({"worktree": True, "steps": [{"run": "touch work"}]}, worktrees={"setup": setup})
    wait_until((project.home / "waits").exists)
    kill(runner, everything=True)
    runner.communicate()

    assert project.junction("resume").code == 0
    assert places(project, "worktrees") == [] and (project / "work").exists()


@pytest.mark.parametrize("keys", [{"worktree": True}, {"branch": "b/{{ item }}"}], ids=str)
def test_an_earlier_tasks_edit_makes_no_committed_file_beside_it_out_of_date(project, keys):
    project.write("src/grammar.y", "rules\n")
    project.write("src/parser.c", "built\n")
    project.commit_all()
    inside = {"run": "[ ! src/grammar.y -nt src/parser.c ]; echo more >> src/grammar.y"}

    run = project.run({"for_each": [1, 2], "steps": [inside]} | keys)

    assert run.code == 0, run.err
