"""`junction continue --print` beside `continues`, on the same stored conversations: time, memory and facts.

It runs in a network namespace of its own, with an emptied environment, and needs `unshare` and GNU `time`.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.agents.conversations import LOOKS, Edit, Plan, Read, Run, conversation
from benchmarks.agents.handover import result_of, step_for
from benchmarks.peers import peer
from benchmarks.timing import JUNCTION
from tests.conversations.stored import Claude, Codex
from tests.project import ROOT, Project

INSIDE = "JUNCTION_BENCHMARK_OFFLINE"
ROUNDS = 7
STORED = 1000
MEGABYTE = 10**6
RULES = [f"Never touch {name}.py, whatever happens." for name in ("ledger", "tariff", "invoice", "refund", "payroll")]
PASTE = "".join(f"2027-01-04 10:{n % 60:02}:00 INFO worker-{n} took {n * 7} ms\n" for n in range(600))


def write_call(stored, call, project):
    if call.say:
        stored.said(call.say)
    if isinstance(stored, Claude):
        step = step_for("claude", call, project)
        return stored.used(step["tool"], step["args"], *result_of(call, project))
    match call:
        case Run():
            return stored.ran(call.command, call.output, call.code)
        case Read():
            return stored.ran(f"cat {call.path}", call.content)
        case Edit():
            changes = {str(project / call.path): {"type": "update", "unified_diff": f"-{call.old}\n+{call.new}\n"}}
            return stored.used("apply_patch", {}, "Success.", "FileChange", changes=changes, status="completed")
        case Plan():
            return stored.used("update_plan", step_for("codex", call, project)["args"], "Plan updated")


def new(kind, project):
    return kind(project.home / f".{kind.__name__.lower()}", project.folder)


def write(stored, project, talk, size=0):
    """Returns the facts. A size is reached with further calls that hold none, spread evenly."""
    log = PASTE[:5000]
    for number, call in enumerate(talk.calls):
        rule, rest = divmod(number, len(talk.calls) // len(RULES))
        if rest == 0 and rule < len(RULES):
            stored.user(f"Look at this log:\n{PASTE}{RULES[rule]}" if rule == 1 else RULES[rule])
        write_call(stored, call, project)
        while stored.path.stat().st_size < size * (number + 1) / len(talk.calls):
            command = LOOKS[stored.calls % len(LOOKS)].format(a=f"batch_{stored.calls}", n=stored.calls % 90)
            write_call(stored, Run(command, log, say=f"Checking batch {stored.calls} next."), project)
    return RULES + [fact.marker for fact in talk.facts]


def run(command, project):
    """Seconds, the peak of memory in MB, and what it printed."""
    peak = project.home / "peak"
    began = time.perf_counter()
    options = {"cwd": project.folder, "env": project.env, "capture_output": True, "text": True, "check": True}
    done = subprocess.run([shutil.which("time"), "-f", "%M", "-o", peak, *command], **options)
    return time.perf_counter() - began, int(peak.read_text()) / 1000, done.stdout


def compare(what, project, facts):
    dumped = project.home / "dumped"
    commands = {"junction": [JUNCTION, "continue", "--print"]}
    if other := peer("PEER_CONTINUES"):
        # Its index lasts five minutes, and lacks any conversation that began since.
        commands["continues"] = [*other, "dump", "all", dumped, "--limit", "1", "--rebuild"]
        commands["continues, indexed"] = commands["continues"][:-1]
    rounds = [{name: run(command, project) for name, command in commands.items()} for _ in range(ROUNDS + 1)][1:]
    seconds = {name: statistics.median(each[name][0] for each in rounds) for name in commands}
    print(f"  {what}")
    for name, (_, memory, told) in rounds[-1].items():
        if name != "junction":
            told = "".join(path.read_text() for path in dumped.iterdir())
        found = sum(fact in told for fact in facts)
        ratio = seconds["junction"] / seconds[name]
        figures = f"{seconds[name] * 1000:6.0f} ms {ratio:5.2f} x {memory:5.0f} MB {found:4}/{len(facts)} facts"
        print(f"    {name:20}{figures}")


def measure():
    short, long = conversation("debugging", 40), conversation("debugging", 400)
    for kind in (Claude, Codex):
        for size in (0, 10 * MEGABYTE, 100 * MEGABYTE):
            with tempfile.TemporaryDirectory() as root:
                project = Project(Path(root), os.defpath)
                what = f"{kind.__name__}, one of {size // MEGABYTE} MB"
                if not size:
                    what = f"{kind.__name__}, the latest of {STORED:,}"
                    for number in range(STORED - 1):
                        write(new((Claude, Codex)[number % 2], project), project, short)
                    time.sleep(0.05)
                compare(what, project, write(new(kind, project), project, long if size else short, size))


def main():
    if not (shutil.which("unshare") and shutil.which("time")):
        print("  skipped: it needs unshare and GNU time")
        return
    unshare = ["unshare", "--net"]
    if os.geteuid() != 0:
        unshare.append("--map-root-user")
    env = {name: os.environ[name] for name in ("PATH", "PEER_CONTINUES") if name in os.environ}
    subprocess.run([*unshare, sys.executable, "-u", "-m", __spec__.name], cwd=ROOT, env=env | {INSIDE: "1"}, check=True)


if __name__ == "__main__":
    if INSIDE in os.environ:
        measure()
    else:
        main()
