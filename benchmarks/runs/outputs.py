"""Memory and disk for a run that prints 100 times 1 MB, in each shape, and for the commands that read it."""

import subprocess

from benchmarks.peers import peer
from benchmarks.timing import JUNCTION, scratch, spent, write

TIMES = 100
PRINTS = "head -c 740000 /dev/urandom | base64 | tr -d '\\n' | fold -w 76"
"""1 MB of lines that no two steps share."""
GATE = {"id": "gate", "approve": "Done?"}
EACH = {"for_each": f"range({TIMES})"}
SHAPES = {
    "plain steps": [{"run": PRINTS}] * TIMES,
    "for_each": [{**EACH, "run": PRINTS}],
    "a group": [{"steps": [{"run": PRINTS}] * TIMES}],
    "for_each of a group": [{**EACH, "parallel": 4, "steps": [{"run": "true"}, {"run": PRINTS}]}],
    "until": [{"run": PRINTS, "until": f"round == {TIMES}", "max_rounds": TIMES}],
    "as lines": [{**EACH, "run": PRINTS, "returns": "lines"}],
    "agents": [{"prompt": "Print."}] * TIMES,
    "for_each of agents": [{**EACH, "prompt": "Print."}],
}
READERS = ["show", "show --json", "logs", "logs --json", "resume"]


def figures(junction, steps):
    found = {}
    config = {"agents": [{"name": "a", "run": PRINTS}]}
    for command in ("run", "run --json"):
        with scratch() as folder:
            recipe = write(folder / "r.json", {**config, "steps": steps})
            found[command] = f"{spent([*junction, *command.split(), recipe], folder).mebibytes:.0f}"
    with scratch() as folder:
        recipe = write(folder / "r.json", {**config, "steps": [*steps, GATE]})
        run = spent([*junction, "run", recipe], folder, code=75)
        kilobytes = int(subprocess.check_output(["du", "-sk", folder]).split()[0])
        for command in READERS:
            code = 75 if command == "resume" else 0
            found[command] = f"{spent([*junction, *command.split()], folder, code=code).mebibytes:.0f}"
    return [*found.values(), f"{kilobytes * 1024 / 1e6:.0f}", f"{run.cpu_seconds:.1f}"]


def say(name, cells):
    print(f"  {name:22}{''.join(f'{cell:>13}' for cell in cells)}", flush=True)


def main():
    say("MiB of memory", ["run", "run --json", *READERS, "MB on disk", "CPU s of run"])
    for name, steps in SHAPES.items():
        say(name, figures([JUNCTION], steps))
        if other := peer("PEER_JUNCTION"):
            say("  the other junction", figures(other, steps))
