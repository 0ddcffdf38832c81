"""Recipes of 5,000 steps, each with templates of its own, and one of 5 steps."""

import random
import statistics

from benchmarks.peers import peer
from benchmarks.runs.commands import LARGE, SMALL, long_recipe
from benchmarks.timing import JUNCTION, scratch, spent, write

GATE = {"id": "gate", "approve": "Done?"}
FILTERS = ["upper", "lower", "trim", "title", "string", "reverse", "capitalize", "default('x')", "replace('a', 'b')"]


def with_statements(n):
    """As a script would write them: a few forms, with other words and names in each step."""
    loop = f"{{% for word in steps.s{n - 1}.output.split()[:2] %}}{{{{ loop.index }}}}: {{{{ word }}}}\n{{% endfor %}}"
    choice = f"{{% if steps.s{n // 3}.exit_code == 0 %}}part {n}{{% else %}}{{{{ inputs.word ~ {n} }}}}{{% endif %}}"
    return {"run": ["cat"], "stdin": f"Step {n}\n{loop}", "env": {"PART": choice}}


def with_no_two_alike(n):
    filters = " | ".join(random.Random(n).choices(FILTERS, k=5))
    return {"run": ["echo", f"{{{{ steps.s{n - 1}.output | {filters} }}}}"]}


def recipe_of(step):
    steps = [{"id": f"s{n}", **step(n)} for n in range(1, LARGE.steps)]
    return {"inputs": {"word": {"default": "x"}}, "steps": [{"id": "s0", "run": ["echo", "a b"]}, *steps, GATE]}


def compare(what, recipe, rounds):
    junctions = list(filter(None, [[JUNCTION], peer("PEER_JUNCTION")]))
    for command, code in {"run --again": 75, "validate": 0, "run --dry-run": 0}.items():
        turns = []
        for _ in range(rounds):
            with scratch() as folder:
                path = write(folder / "long.yaml", recipe)
                turns.append([spent([*junction, *command.split(), path], folder, code) for junction in junctions])
        ours = [turn[0] for turn in turns]
        line = f"{statistics.median(run.seconds for run in ours):.2f} s"
        if len(junctions) > 1:
            by_the_clock = statistics.median(one.seconds / other.seconds for one, other in turns)
            by_cpu = statistics.median(one.cpu_seconds / other.cpu_seconds for one, other in turns)
            line += f", {by_the_clock:.2f} x the other junction ({by_cpu:.2f} x its CPU time)"
        print(f"  {what}, {command.removesuffix(' --again')}: {line}", flush=True)


def main():
    compare("5,000 steps", long_recipe(LARGE), rounds=3)
    compare("5,000 steps with loops and conditions", recipe_of(with_statements), rounds=3)
    compare("5,000 steps with no two templates alike", recipe_of(with_no_two_alike), rounds=3)
    compare("5 steps", long_recipe(SMALL), rounds=15)
