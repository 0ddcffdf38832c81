"""Each further isolated tree of a run in a repository of 20,000 files, beside `git worktree add` and `remove`."""

import os
import statistics
import subprocess
import time

from benchmarks.timing import JUNCTION, commit_all, compare, scratch, write

FILES, FEW, MANY = 20_000, 4, 16
ROUNDS = int(os.environ.get("ROUNDS", "3"))
YARDSTICK = "git worktree add and remove"
# It adds one file and edits another, and no two items touch the same.
AGENT = 'n=$(grep -om1 "item [0-9]*" | cut -c6-); echo new > src/new-$n.py; echo more >> src/0/0/$n.py; echo ok'
TASK = {"prompt": "item {{ item }}"}
RESET = """
git checkout -q . && git clean -qfd src
git for-each-ref --format='delete %(refname)' refs/heads/b | git update-ref --stdin
"""


def steps(count, at_once):
    items = list(range(count))
    each = {"for_each": items, "parallel": at_once}
    workers = {"prompt": "item {{ task }}", "worktree": True, "count": at_once}
    return {
        "tasks": each | TASK | {"worktree": True},
        "workers": {"coordinate": {"tasks": list(map(str, items)), "workers": workers}},
        "groups": each | {"worktree": True, "steps": [TASK]},
        "branches": each | TASK | {"branch": "b/{{ item }}"},
    }


def main():
    with scratch() as outer:
        folder = outer / "repository"
        for n in range(FILES):
            (path := folder / f"src/{n // 2000}/{n // 40}/{n}.py").parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"number = {n}\n" * 40)
        write(folder / "junction.yaml", {"agents": [{"name": "a", "run": AGENT}]})
        time.sleep(1)  # Git reads every file again that is as new as its index.
        commit_all(folder)
        timed("git gc -q && git config user.name a && git config user.email a@example.com", folder)
        for at_once in (1, 2):
            for kind in steps(0, at_once):
                rounds = [one_round(folder, kind, at_once) for _ in range(ROUNDS)]
                ours, our_processor, theirs, their_processor = map(statistics.median, zip(*rounds, strict=True))
                compare(f"{kind}, {at_once} at once, each further one", ours, {YARDSTICK: theirs})
                compare("  in processor time", our_processor, {YARDSTICK: their_processor})


def one_round(folder, kind, at_once):
    """The slope from a few items to many, and the yardstick, each by the clock and in processor time."""
    runs, yardsticks = [], []
    for count in (FEW, MANY):
        recipe = write(folder.parent / "recipe.yaml", {"steps": [steps(count, at_once)[kind]]})
        runs.append(timed(f"'{JUNCTION}' run '{recipe}'", folder))
        timed(RESET, folder)
        yardsticks.append(timed("git worktree add -q --detach ../tree && git worktree remove ../tree", folder))
    slopes = [(many - few) / (MANY - FEW) for few, many in zip(*runs, strict=True)]
    return *slopes, *map(min, zip(*yardsticks, strict=True))


def timed(script, folder):
    began, before = time.perf_counter(), os.times()
    subprocess.run(script, shell=True, cwd=folder, capture_output=True, check=True)
    ended, after = time.perf_counter(), os.times()
    return ended - began, after.children_user + after.children_system - before.children_user - before.children_system
