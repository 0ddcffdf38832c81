"""The cost of a step and of a task."""

import os
import subprocess
import time

from benchmarks.peers import peer
from benchmarks.runs.runners import for_junction, for_task
from benchmarks.timing import JUNCTION, compare, medians, scratch, write


def slope(commands, folder):
    one, many = medians(commands, folder, 9)
    return (many - one) / 299


def main():
    with scratch() as folder:
        recipes = [write(folder / f"{n}.yaml", for_junction(n)) for n in (1, 300)]
        ours, theirs = slope([[JUNCTION, "run", recipe] for recipe in recipes], folder), {}
        if task := peer("PEER_TASK", "task"):
            files = [write(folder / f"task-{n}.yaml", for_task(n)) for n in (1, 300)]
            theirs["go-task"] = slope([[*task, "-t", file] for file in files], folder)
        compare("a command step", ours, theirs)

    seconds = {}
    for tasks in (1000, 10_000):
        with scratch() as folder:
            # Each task leaves a file, so that the workspace grows as it would in earnest.
            agents = [{"name": "a", "run": 'read name; : > "$name"; echo done'}]
            recipe = write(
                folder / "r.json", {"agents": agents, "steps": [{"coordinate": {"tasks": f"range({tasks})"}}]}
            )
            began = time.perf_counter()
            runner = subprocess.Popen(
                [JUNCTION, "run", recipe], cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
            )
            _, status, usage = os.wait4(runner.pid, 0)
            seconds[tasks] = time.perf_counter() - began
            assert status == 0
            print(f"  {tasks:,} tasks: {seconds[tasks]:.1f} s, {usage.ru_maxrss / 1024:.0f} MiB")
    print(f"  ten times the tasks take {seconds[10_000] / seconds[1000]:.1f} times as long")
