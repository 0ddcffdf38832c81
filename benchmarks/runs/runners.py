"""Whole processes, beside other runners of YAML files that are given the same commands."""

import os
import shutil

from benchmarks.peers import peer
from benchmarks.timing import JUNCTION, compare, medians, scratch, write

# By its path, or a shell would run its own built-in one.
TRUE = shutil.which("true")


def for_junction(steps):
    return {"steps": [{"id": f"s{number}", "run": [TRUE]} for number in range(steps)]}


def for_conductor(steps):
    names = [*(f"s{number}" for number in range(steps)), "$end"]
    workflow = {"name": "commands", "entry_point": "s0", "limits": {"max_iterations": 500}}
    scripts = [
        {"name": names[n], "type": "script", "command": TRUE, "routes": [{"to": names[n + 1]}]} for n in range(steps)
    ]
    return {"workflow": workflow, "agents": scripts}


def for_task(steps):
    return {"version": "3", "tasks": {"default": {"cmds": [TRUE] * steps}}}


def main():
    os.environ["CONDUCTOR_NO_UPDATE_CHECK"] = "1"
    others = {
        "Conductor": (peer("PEER_CONDUCTOR", "conductor"), for_conductor, {"validate": ["validate"], "run": ["run"]}),
        "go-task": (peer("PEER_TASK", "task"), for_task, {"validate": ["--dry", "-t"], "run": ["-t"]}),
    }
    others = {name: other for name, other in others.items() if other[0]}
    with scratch() as folder:
        for verb, steps in [("validate", 3), ("validate", 200), ("run", 1), ("run", 200)]:
            commands = [[JUNCTION, verb, write(folder / "ours.yaml", for_junction(steps))]]
            for name, (command, document, verbs) in others.items():
                commands.append([*command, *verbs[verb], write(folder / f"{name}.yaml", document(steps))])
            ours, *theirs = medians(commands, folder, 9)
            compare(f"{verb}, {steps} command steps", ours, dict(zip(others, theirs, strict=True)))
