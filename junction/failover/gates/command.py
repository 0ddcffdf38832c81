"""The `command` gate: a program that reads the failure, and prints `switch` or `hold`."""

import json
import os

from junction import process
from junction.config.settings import Command, Gate
from junction.errors import JunctionError
from junction.failover.policy import Question


async def holds(gate: Gate, question: Question) -> bool:
    facts = {
        "agent": question.agent,
        "kind": question.failure.kind,
        "reason": question.failure.reason,
        "retry_after_s": question.failure.retry_after,
        "streak": question.streak,
    }
    answer = await ask(gate.command, gate, facts)
    verdict = answer.lower()
    if verdict not in ("switch", "hold"):
        raise JunctionError("it printed neither `switch` nor `hold`")
    return verdict == "hold"


async def ask(command: Command, gate: Gate, facts: object) -> str:
    """Give the facts to the command as a line of JSON, and return what it prints."""
    finished = await process.run(command, cwd=gate.folder, env=os.environ, stdin=json.dumps(facts) + "\n")
    if finished.code != 0:
        problem = f"it {finished.ending}"
        error_lines = finished.stderr.text.strip().splitlines()
        if error_lines:
            problem += f": {error_lines[-1]}"
        raise JunctionError(problem)
    return finished.stdout.text.strip()
