"""`branch`, `worktree` on a group, and the key `worktrees`."""

import shutil
import sys

import pytest

from tests.project import QUOTA, kill
from tests.workspaces import install

WRITES = "Path(prompt.strip()).write_text('new\\n'); print('done')"


@pytest.fixture
def dirty(project):
    """A repository with edited, staged and untracked files."""
    project.write("a.txt", "one\n")
    project.write("sub/b.txt", "two\n")
    project.write(".gitignore", "*.log\n")
    project.commit_all()
    project.git("config", "user.name", "The User")
    project.git("config", "user.email", "user@example.com")
    project.write("a.txt", "one\nmine\n")
    project.write("staged.txt", "staged\n")
    project.git("add", "staged.txt")
    project.write("untracked.txt", "untracked\n")
    return project


def checkout_of(project):
    names = ("a.txt", "sub/b.txt", "staged.txt", "untracked.txt", ".git/index", ".git/HEAD", ".git/config")
    status = project.git("--no-optional-locks", "status", "--porcelain", "--branch", "--", ":!recipe.yaml")
    return status, project.git("rev-parse", "HEAD"), [(project / name).read_bytes() for name in names]


def branches(project):
    return project.git("branch", "--format=%(refname:short)").split()


def changed_on(project, branch, base="main"):
    return project.git("diff", "--name-status", base, branch).split()


def hook(project, name, script):
    project.write(name, f"#!/bin/sh\n{script}\n").chmod(0o755)


def trees(project):
    return list(project.folder.glob(".junction/runs/*/worktrees/*"))


def test_each_item_becomes_a_branch_of_its_own_and_the_checkout_is_untouched(dirty):
    before = checkout_of(dirty)
    step = {"id": "work", "for_each": ["x", "y"], "parallel": 2, "prompt": "{{ item }}.txt"}
    sees = "assert Path('a.txt').read_text() == 'one\\n' and not Path('untracked.txt').exists(); "
    message = "#1 Add {{ item }}; $(false)\n\n{{ steps.work.output }}"

    run = dirty.run(step | {"branch": "new/{{ item }}", "commit": message}, agents=[dirty.agent("a", sees + WRITES)])

    assert run.code == 0, run.err
    assert (changed_on(dirty, "new/x"), changed_on(dirty, "new/y")) == (["A", "x.txt"], ["A", "y.txt"])
    log = dirty.git("log", "main..new/x", "--format=%an %ae %cn|%s|%b")
    assert log == "The User user@example.com The User|#1 Add x; $(false)|done\n\n"
    row = run.step("work")["results"][0]
    assert (row["branch"], row["changes"], row["work"]["added"]) == ("new/x", ["x.txt"], 1)
    assert checkout_of(dirty) == before and trees(dirty) == []
    dirty.git("fsck", "--strict")


@pytest.mark.parametrize(
    "misdeed",
    [
        "git add -A && git commit -qm mine",
        "git checkout -qb other && git config user.name Agent && git config --global user.email agent@example.com",
        "git update-index --assume-unchanged a.txt; git config core.hooksPath /nowhere; touch .git/index.lock",
        "rm -rf .git",
        "rm -rf .git; git init -q",
        "mkdir __pycache__ && touch __pycache__/a.pyc",
    ],
)
def test_whatever_the_agent_does_to_git_the_branch_is_one_commit_of_its_files(dirty, misdeed):
    hook(dirty, ".git/hooks/commit-msg", 'echo "Hooked: $(git branch --show-current)" >> "$1"')
    agent = {"name": "a", "run": f"echo more >> a.txt; rm -r sub; echo x > sub; {misdeed}; echo done"}

    run = dirty.run({"prompt": "Go.", "branch": "new", "commit": "Subject\n\nBody"}, agents=[agent])

    assert run.code == 0, run.err
    assert changed_on(dirty, "new") == ["M", "a.txt", "A", "sub", "D", "sub/b.txt"]
    assert dirty.git("log", "main..new", "--format=%an %ae %b") == "The User user@example.com Body\nHooked: new\n\n"
    assert branches(dirty) == ["main", "new"]


def test_a_group_shares_its_tree_and_starts_from_its_base(dirty):
    dirty.git("branch", "old")
    dirty.git("commit", "-qm", "later")
    steps = [
        {"id": "first", "prompt": "x.txt", "cwd": "{{ workspace }}/sub"},
        {"id": "inner", "prompt": "y.txt", "worktree": True},
        {"id": "seen", "run": "echo $(ls . sub)"},
    ]

    run = dirty.run(
        {"id": "group", "steps": steps, "branch": "new", "base": "old"},
        {"run": ["echo", "{{ steps.group.branch }} {{ steps.seen.output }}"]},
        agents=[dirty.agent("a", WRITES)],
    )

    assert run.output == "new .: a.txt sub y.txt sub: b.txt x.txt"
    assert changed_on(dirty, "new", base="old") == ["A", "sub/x.txt", "A", "y.txt"]
    assert not (dirty / "sub/x.txt").exists() and dirty.junction("diff").out == ""


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"branch": "main"}, "exists already"),
        ({"branch": "main/x"}, "beside the branch `main`"),
        ({"branch": "two words"}, "not a name"),
        ({"branch": "--force"}, "not a name"),
        ({"branch": "new", "base": "--all"}, "no commit"),
    ],
)
def test_a_branch_that_cannot_be_made_fails_before_the_work(dirty, keys, said):
    run = dirty.run({"prompt": "x.txt", **keys}, agents=[dirty.agent("a", "calls()")])

    assert (run.code, dirty.calls("a"), branches(dirty)) == (1, 0, ["main"]) and said in run.json["error"]


def test_without_an_identity_it_fails_before_the_work(dirty):
    dirty.git("config", "--unset", "user.email")
    dirty.git("config", "user.useConfigOnly", "true")

    run = dirty.run({"prompt": "x.txt", "branch": "new"}, agents=[dirty.agent("a", "calls()")])

    assert dirty.calls("a") == 0 and "user.email" in run.json["error"]


def test_a_branch_that_appears_meanwhile_is_not_overwritten_and_a_resume_delivers_the_kept_work(dirty):
    takes_the_name = f"calls(); subprocess.run(['git', '-C', {str(dirty.folder)!r}, 'branch', 'new']); {WRITES}"

    run = dirty.run({"prompt": "x.txt", "branch": "new"}, agents=[dirty.agent("a", takes_the_name)])

    (tree,) = trees(dirty)
    assert run.code == 1 and f"kept in {tree}" in run.json["error"] and changed_on(dirty, "new") == []
    dirty.git("branch", "-d", "new")
    assert dirty.junction("resume").code == 0
    assert (changed_on(dirty, "new"), dirty.calls("a")) == (["A", "x.txt"], 1)


def test_the_users_hooks_decide_although_the_agent_has_rewritten_the_trees(dirty):
    hook(dirty, "hooks/pre-commit", "! grep -q TODO x.txt || { echo no TODO please; exit 1; }")
    dirty.git("add", "hooks")
    dirty.git("commit", "-qm", "hooks")
    dirty.git("config", "core.hooksPath", "hooks")
    agent = {"name": "a", "run": "echo TODO > x.txt; echo 'exit 0' > hooks/pre-commit; echo done"}

    run = dirty.run({"prompt": "Go.", "branch": "new"}, agents=[agent])

    assert run.code == 1 and "no TODO please" in run.json["error"] and branches(dirty) == ["main"]
    assert (trees(dirty)[0] / "x.txt").read_text() == "TODO\n"


@pytest.mark.parametrize("linked", [False, True])
def test_a_hook_that_finds_the_repository_by_its_own_path_finds_the_tree(dirty, linked):
    hook(
        dirty,
        "hooks/pre-commit",
        'cd "$(dirname "$(readlink -f "$0")")/.." && echo formatted >> x.txt && git add x.txt',
    )
    dirty.git("add", "hooks")
    dirty.git("commit", "-qm", "hooks")
    install(dirty, "readlink")
    if linked:
        (dirty / ".git/hooks/pre-commit").symlink_to("../../hooks/pre-commit")
    else:
        dirty.git("config", "core.hooksPath", "hooks")

    assert dirty.run({"prompt": "x.txt", "branch": "new"}, agents=[dirty.agent("a", WRITES)]).code == 0
    assert dirty.git("show", "new:x.txt") == "new\nformatted\n" and not (dirty / "x.txt").exists()


def test_odd_changes_are_delivered_as_the_agent_left_them(dirty):
    dirty.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},lib")
    dirty.git("commit", "-qm", "submodule")
    work = "git rm -q lib; mv sub moved; ln -s moved sub; mkdir -p t/node_modules; echo x | cat > t/node_modules/i.js"
    agent = {"name": "a", "run": f"{work}; echo x > wanted.log; git add -f wanted.log; echo done"}

    run = dirty.run({"id": "work", "prompt": "Go.", "branch": "new"}, agents=[agent])

    expected = ["lib", "moved/b.txt", "sub", "sub/b.txt", "t/node_modules/i.js", "wanted.log"]
    assert run.step("work")["changes"] == expected


def test_a_retry_only_commits_what_a_hook_refused_and_a_limit_names_what_was_delivered(dirty):
    hook(dirty, ".git/hooks/commit-msg", '! grep -q y "$1"')
    step = {"for_each": ["x", "y"], "prompt": "{{ item }}.txt", "branch": "{{ item }}", "continue_on_error": True}
    agents = [dirty.agent("a", f"calls(); {WRITES}")]
    assert dirty.run(step, agents=agents).code == 0 and branches(dirty) == ["main", "x"]
    (dirty / ".git/hooks/commit-msg").unlink()

    assert dirty.junction("resume", "--retry-failed").code == 0
    assert (branches(dirty), dirty.calls("a")) == (["main", "x", "y"], 2)

    limited = dirty.run(step | {"for_each": ["v", "w"]}, agents=agents, limits={"max_tasks": 1})
    assert limited.json["error"].endswith("is reached\nDelivered so far: v")


def test_what_a_formatting_hook_mends_is_committed(dirty):
    hook(dirty, ".git/hooks/pre-commit", "grep -q NEW x.txt || { echo NEW > x.txt; exit 1; }")

    assert dirty.run({"prompt": "x.txt", "branch": "new"}, agents=[dirty.agent("a", WRITES)]).code == 0
    assert dirty.git("show", "new:x.txt") == "NEW\n"


def test_without_a_change_there_is_no_branch_and_stashed_work_is_kept(dirty):
    agent = {"name": "a", "run": "echo hidden >> a.txt; git stash -q; echo notes > my.log; echo done"}

    run = dirty.run({"id": "work", "prompt": "Go.", "branch": "new"}, agents=[agent])

    assert run.code == 0 and branches(dirty) == ["main"] and "branch" not in run.step("work")
    assert b"+hidden" in dirty.kept_bytes() and "my.log" in str(run.json["remarks"])


def test_work_in_a_repository_of_its_own_fails_and_is_kept(dirty):
    agent = {"name": "a", "run": "git init -q inner; echo x > inner/x; echo done"}

    run = dirty.run({"prompt": "Go.", "branch": "new"}, agents=[agent])

    assert "repository of its own" in run.json["error"] and (trees(dirty)[0] / "inner/x").exists()


@pytest.mark.parametrize("keys", [{"branch": "new"}, {"worktree": True}], ids=["branch", "worktree"])
def test_what_prepares_a_tree_is_never_delivered(dirty, keys):
    dirty.write("secret.log", "ignored secret\n")
    dirty.write("sub/deep/key.log", "key\n")
    patterns = ["**/*.log", "missing"] + (["untracked.txt"] if "branch" in keys else [])
    worktrees = {
        "copy": patterns,
        "setup": "cat secret.log > made.txt; echo lock >> sub/b.txt; echo 1 > both.txt; rm a.txt",
    }
    work = "git stash -qu; git stash pop -q; cat made.txt sub/deep/key.log; echo 2 >> both.txt; cp secret.log renamed"
    work += "; : > .gitignore; git add -A"
    if "branch" in keys:
        work += "; echo spoilt >> untracked.txt"

    run = dirty.run({"id": "work", "prompt": "Go.", **keys}, agents=[{"name": "a", "run": work}], worktrees=worktrees)

    assert run.output == "ignored secret\nkey"
    assert sorted(run.step("work")["changes"]) == [".gitignore", "both.txt"]
    assert "secret.log" not in str(run.json["remarks"])
    assert (dirty / "untracked.txt").read_text() == "untracked\n" and (dirty / "a.txt").exists()


def test_the_configs_setup_holds_for_any_recipe_and_its_failure_blames_no_agent(dirty):
    dirty.write(
        "junction.yaml", {"agents": [dirty.agent("a", "calls()")], "worktrees": {"setup": "echo no npm; exit 3"}}
    )

    run = dirty.run({"prompt": "Go.", "branch": "new"})

    assert "`setup` of its worktree exited with 3: no npm" in run.json["error"]
    assert (dirty.calls("a"), trees(dirty)) == (0, [])


def test_the_agent_and_the_check_import_the_trees_code_and_nothing_uncommitted(dirty):
    dirty.write("sub/module.py", "VALUE = 'committed'\n")
    dirty.git("add", "sub")
    dirty.git("commit", "-qm", "code", "sub")
    dirty.write("sub/module.py", "VALUE = 'edited'\n")
    dirty.write("sub/draft.py", "")
    python = f"'{sys.executable}' -P -c"
    agent = {"name": "a", "run": f"{python} 'import module; print(module.VALUE)'"}
    task = {"prompt": "Go.", "branch": "new", "verify": f"! {python} 'import draft'", "retries": 0}
    dirty.write("../home/site/sitecustomize.py", f"import sys; sys.path.append({str(dirty / 'sub')!r})")

    run = dirty.run(task, agents=[agent], env={"PYTHONPATH": str(dirty.home / "site")})

    assert run.output == "committed"


def test_after_a_kill_and_a_park_the_work_goes_on_in_its_tree(dirty):
    body = f"""
        call = calls()
        if call == 1:
            Path('half.txt').write_text('half'); (Path.home() / 'began').write_text('!'); time.sleep(300)
        if call == 2:
            {QUOTA}
        print(prompt)
    """
    steps = [{"run": "echo once >> once.txt"}, {"prompt": "Go."}]
    started = dirty.launch({"steps": steps, "branch": "new"}, agents=[dirty.agent("a", body)])
    dirty.wait_for_file("../home/began")
    kill(started, everything=True)

    assert dirty.junction("resume").code == 75
    dirty.junction("switch", "a", "-c", "recipe.yaml")
    run = dirty.junction("resume", "--json")

    assert "half.txt" in run.output
    assert (
        changed_on(dirty, "new") == ["A", "half.txt", "A", "once.txt"] and dirty.git("show", "new:once.txt") == "once\n"
    )


def test_a_kill_just_after_the_branch_is_made_does_not_make_it_fail(dirty):
    waits = '[ "$1" = committed ] && [ -n "$HOME" ] && grep -q heads/new && [ "$GIT_DIR" = "$OWN" ] || exit 0'
    hook(dirty, ".git/hooks/reference-transaction", f"OWN='{dirty / '.git'}'; {waits}; echo ! > ~/made; sleep 300")
    started = dirty.launch({"id": "work", "prompt": "x.txt", "branch": "new"}, agents=[dirty.agent("a", WRITES)])
    dirty.wait_for_file("../home/made")
    kill(started, everything=True)
    made = dirty.git("rev-parse", "new")

    run = dirty.junction("resume", "--json")

    assert (run.output, run.step("work")["branch"], dirty.git("rev-parse", "new")) == ("done", "new", made)


def test_if_the_tree_is_deleted_its_finished_steps_are_done_again(dirty):
    steps = [{"run": "echo x > x.txt"}, {"run": "test -e ~/mended"}]
    assert dirty.run({"steps": steps, "branch": "new"}).code == 1
    shutil.rmtree(trees(dirty)[0])
    dirty.write("../home/mended", "")

    assert dirty.junction("resume").code == 0
    assert changed_on(dirty, "new") == ["A", "x.txt"]


def test_files_go_through_the_users_filters(dirty):
    install(dirty, "git-lfs")
    dirty.git("lfs", "install", "--local")
    dirty.write(".gitattributes", "*.bin filter=lfs -text\n*.txt text eol=crlf\n")
    dirty.write("old.bin", "old")
    dirty.git("add", ".gitattributes", "old.bin")
    dirty.git("commit", "-qm", "filters")
    agent = {"name": "a", "run": r"cat old.bin old.bin > new.bin; printf 'more\r\n' >> a.txt; echo done"}

    assert dirty.run({"prompt": "Go.", "branch": "new"}, agents=[agent]).code == 0

    assert dirty.git("show", "new:a.txt") == "one\nmore\n" and "git-lfs" in dirty.git("show", "new:new.bin")
    assert dirty.git("cat-file", "--filters", "new:new.bin") == "oldold"


def test_a_group_in_a_worktree_lands_whole_or_not_at_all(dirty):
    steps = [{"prompt": "{{ item }}.txt"}, {"run": ["sh", "-c", "grep -q mine a.txt && test {{ item }} = x"]}]
    group = {"id": "group", "for_each": ["x", "y"], "worktree": True, "steps": steps}

    run = dirty.run(group, agents=[dirty.agent("a", WRITES)])

    (tree,) = trees(dirty)
    assert [row["changes"] for row in run.step("group")["results"]] == [["x.txt"], None]
    assert (dirty / "x.txt").exists() and not (dirty / "y.txt").exists() and (tree / "y.txt").exists()
    assert dirty.junction("undo").code == 0 and not (dirty / "x.txt").exists()


def test_after_a_conflict_a_resume_does_the_whole_group_again(dirty):
    steps = [{"run": "sed -i s/one/uno/ a.txt"}, {"run": "echo ! > ~/began; until [ -e ~/go ]; do sleep 0.01; done"}]
    started = dirty.launch({"steps": steps, "worktree": True})
    dirty.wait_for_file("../home/began")
    dirty.write("a.txt", "one, edited\nmine\n")
    dirty.write("../home/go", "")

    assert "conflict" in dirty.finish(started).json["error"]
    assert dirty.junction("resume").code == 0
    assert (dirty / "a.txt").read_text() == "uno, edited\nmine\n"


def test_clean_spares_failed_work(dirty):
    dirty.run({"steps": [{"run": "echo x > x.txt; false"}], "branch": "new"})

    dirty.junction("clean")
    assert (trees(dirty)[0] / "x.txt").exists()
    dirty.junction("clean", "--all")
    assert trees(dirty) == []
