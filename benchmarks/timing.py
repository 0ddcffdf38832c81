import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import yaml

JUNCTION = str(Path(sys.executable).with_name("junction"))


@contextmanager
def scratch():
    """A folder with an empty config, so that the user's own is not found."""
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder, "junction.yaml"), {})
        yield Path(folder)


def write(path, data):
    # Through JSON, so that a value which stands twice is not written as an alias.
    text = json.dumps(data, indent=1)
    path.write_text(text if path.suffix == ".json" else yaml.safe_dump(json.loads(text), sort_keys=False))
    return str(path)


def medians(commands, folder, rounds=15, before=lambda: None, env=None):
    """Seconds for each whole process. They take turns, so that a busy moment costs all of them alike."""
    times = [[] for _ in commands]
    for _ in range(rounds + 1):
        for command, taken in zip(commands, times, strict=True):
            before()
            began = time.perf_counter()
            subprocess.run(command, cwd=folder, env=env, stdin=subprocess.DEVNULL, capture_output=True, check=True)
            taken.append(time.perf_counter() - began)
    return [statistics.median(taken[1:]) for taken in times]


class Spent(NamedTuple):
    seconds: float
    cpu_seconds: float
    mebibytes: float


def spent(command, folder, code=0):
    """By one whole process and its children. The memory is the peak of the largest."""
    began = time.perf_counter()
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == code, command
    return Spent(time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def commit_all(folder):
    commit = "git init -q && git add -A && git -c gc.auto=0 -c user.name=a -c user.email=a@example.com commit -qm start"
    subprocess.run(commit, shell=True, cwd=folder, check=True)


def compare(what, ours, yardsticks):
    beside = (f"{ours / theirs:.2f} x {name} ({theirs * 1000:.4g} ms)" for name, theirs in yardsticks.items())
    print(f"  {what}: {', '.join([f'{ours * 1000:.4g} ms', *beside])}", flush=True)
