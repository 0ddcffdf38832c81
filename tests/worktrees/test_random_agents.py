"""Random agents on random dirty workspaces, with a kill or a full disk at a random moment."""

import os
import random
import subprocess
from contextlib import ExitStack, suppress

import pytest

from tests.project import kill, slow_except
from tests.small_disk import small_disk
from tests.workspaces import contents, shell, what_git_keeps

pytestmark = pytest.mark.usefixtures("identity")

QUICK_SEEDS = [0, 1, 2, 3, 4, 8]  # Each kind of trouble, in a worktree and without one.
LONG_SEEDS = int(os.environ.get("RANDOM_AGENTS", "60"))
TRACKED = ["a.txt", "b.nb", "c d.txt", "run.sh", "src/e.py", "src/deep/é.py", "docs/-f.md"]
UNTRACKED = ["notes.md", "src/new.py", "fresh/idea.txt"]
SETTINGS = [
    "git config core.autocrlf input",
    "git config core.autocrlf true",
    "echo '* text=auto' >> .gitattributes",
    "git config core.fileMode false",
    "git config filter.lossy.clean 'sed /^mine.[0-4]/d'; git config filter.lossy.smudge cat; "
    "echo '*.nb filter=lossy' >> .gitattributes",
    "git config core.splitIndex true",
    "git config core.untrackedCache true",
]
GIT_COMMANDS = [
    "git checkout -q -b fix main",
    "git checkout -q -f other",
    "git checkout -q main -- .",
    "git checkout -q -- .",
    "git restore --source=main .",
    "git commit -qa --amend -m again",
    "git reset -q --hard",
    "git reset -q --hard main",
    "git reset -q --hard HEAD~1",
    "git stash -q",
    "git stash -q -u",
    "git stash pop -q",
    "git stash clear",
    "git add -A; git commit -qm work",
    "git clean -qfd",
    "git clean -qfdx",
    "git rm -rq --cached .",
    "git branch -D other",
    "git config core.autocrlf true",
    "git reflog expire --expire=now --all; git gc -q --prune=now",
    "git sparse-checkout set src",
]


def build_workspace(chance):
    """A script that makes it, and the lines that the user has not committed, by file."""
    script, mine = ["git init -q", "echo '*.log' > .gitignore", *chance.sample(SETTINGS, chance.randint(0, 3))], {}
    for name in TRACKED:
        line_end = chance.choice(["", "", "\\r"])
        script.append(f'mkdir -p "./$(dirname "./{name}")"; printf "line %s{line_end}\\n" $(seq 30) > "./{name}"')
        script.append(f'chmod {chance.choice([644, 644, 600, 755, 664])} "./{name}"')
    script += ["mkdir bulk; for n in $(seq 60); do echo $n > bulk/$n; done; ln -s a.txt link", "git add -A"]
    script += ["git commit -qm one; git branch other; echo second >> a.txt; git commit -qam two"]
    script += ["echo stashed >> run.sh; git stash -q"] * chance.randint(0, 1)
    for name in chance.sample(TRACKED, chance.randint(1, 5)):
        mine[name] = [f"mine {chance.randrange(10**9)}" for _ in range(chance.randint(1, 3))]
        for number, line in enumerate(mine[name]):
            edit = chance.choice([f"{8 * number + 3}a {line}", f"{8 * number + 3}s/line [0-9]*/{line}/", f"$a {line}"])
            script.append(f"sed -i '{edit}' './{name}'")
        afterwards = ["true", "true", "git add", "git update-index --assume-unchanged", "chmod 640"]
        script.append(f'{chance.choice(afterwards)} "./{name}"')
    for name in chance.sample(UNTRACKED, chance.randint(0, 3)):
        mine[name] = [f"mine {chance.randrange(10**9)}"]
        script.append(f'mkdir -p $(dirname {name}); echo "{mine[name][0]}" > {name}')
    script += ["rm bulk/1", "echo ignored > my.log", *["git gc -q"] * chance.randint(0, 1)]
    return "\n".join(script), mine


def agents_script(chance, *, isolated):
    def file_command():
        name, number = "./" + chance.choice(TRACKED + UNTRACKED), chance.randrange(100)
        return chance.choice(
            [
                f'echo "work {number} by an agent" >> "{name}"',
                f'sed -i "s/line 28/changed {number}/" "{name}"',
                f'rm -f "{name}"',
                f'mv "{name}" moved-{number}',
                f'chmod +x "{name}"',
                f'rm -f "{name}"; mkdir "{name}"; echo inner > "{name}/file"',
                f'git rm -q --cached "{name}"; echo "{name[2:]}" >> .gitignore',
                f"mkdir -p made/{number}; echo new > made/{number}/file; echo log > made/{number}/x.log",
                "rm -rf src",
                "rm -rf docs; ln -s src docs",
                "rm -f .gitignore",
            ]
        )

    git_commands = GIT_COMMANDS + ["rm -rf .git", "git config --global user.name agent"] * isolated
    commands = [chance.choice([file_command(), chance.choice(git_commands)]) for _ in range(chance.randint(1, 7))]
    return "\n".join([*commands, "for n in bulk/*; do echo more >> $n; done; echo done"])


@pytest.mark.parametrize("seed", slow_except(QUICK_SEEDS, [*range(12), *range(1000, 1000 + LONG_SEEDS)]))
def test_nothing_of_the_users_is_lost_and_undo_brings_back_the_start(project, seed):
    chance = random.Random(seed)
    trouble, isolated = ["kill", "kill all", "full disk"][seed % 3], seed % 4 != 0
    with ExitStack() as held:
        folder, seen, inside = project.folder, project.folder, ()
        if trouble == "full disk":
            disk = held.enter_context(small_disk(project / "disk", 32))
            folder, seen, inside = disk.folder / "work", disk.seen_from_outside / "work", disk.inside
            seen.mkdir()
        setup, mine = build_workspace(chance)
        shell(project, setup, folder, inside)
        start, git_at_start = contents(seen), what_git_keeps(project, folder, inside)
        agents = [{"name": name, "run": agents_script(chance, isolated=isolated)} for name in "ab"]
        steps = [{"prompt": "x", "agent": name, "worktree": isolated, "continue_on_error": True} for name in "ab"]
        recipe = project.write("../home/r.yaml", {"agents": agents, "steps": steps, "state_file": None})

        def junction(*arguments):
            return project.junction(*arguments, "-C", folder, inside=inside)

        runner = project.start("run", recipe, "-C", folder, inside=inside)
        for _ in range(chance.choice([1, 3, 3, 3, 6, 7])):
            runner.stderr.readline()
        with suppress(subprocess.TimeoutExpired):
            runner.wait(chance.uniform(0, 0.25 if isolated else 0.05))
        if trouble == "full disk":
            disk.fill(spare=chance.choice([0, 20_000, 200_000]))
            project.finish(runner)
            disk.make_room()
        else:
            kill(runner, everything=trouble == "kill all")
            runner.communicate()
        resumed = junction("resume")

        assert resumed.code == 0, resumed.err
        end = contents(seen)
        if isolated:
            assert what_git_keeps(project, folder, inside) == git_at_start
            assert end["my.log"] == start["my.log"]
            moved = b"".join(content for name, (_, content) in end.items() if name.startswith("moved-"))
            # An agent that deletes a file and writes another of that name has replaced it, which it may.
            replaced = [remark for remark in junction("show", "--json").json["remarks"] if "it replaced" in remark]
            for name, lines in mine.items():
                if any(name in remark for remark in replaced):
                    continue
                holder = end.get(name, ("", b""))[1] + (moved if name in TRACKED else b"")
                assert [line for line in lines if line.encode() not in holder] == [], name
        undone = junction("undo")
        assert undone.code == 0, undone.err
        assert covered(contents(seen)) == covered(start)
        assert junction("undo").code == 0
        assert covered(contents(seen)) == covered(end)


def covered(files):
    return {name: file for name, file in files.items() if not name.endswith(".log")}
