"""Gates decide whether a failure is worth waiting out.

To add a gate, write a function of the type `Holds`, and give it a case in `holds_for`.
"""

import asyncio
from collections.abc import Awaitable, Callable

from junction import durations
from junction.config.settings import Gate
from junction.failover.policy import PASSING_TROUBLES, Question
from junction.text import one_line

Holds = Callable[[Gate, Question], Awaitable[bool]]
"""Code from outside junction runs in a process of its own, where it can hang or exit without harm."""


async def consult(gate: Gate, question: Question) -> tuple[bool, str | None]:
    """Return whether to hold, and what went wrong with the gate, if anything. A gate that fails means switch."""
    holds = holds_for(gate.type)
    try:
        async with asyncio.timeout(gate.timeout):
            return await holds(gate, question), None
    except TimeoutError:
        return False, f"no answer within {durations.spell(gate.timeout)}"
    except Exception as error:
        return False, str(error).strip() or one_line(repr(error))


def holds_for(gate_type: str) -> Holds:
    match gate_type:
        case "immediate":
            return _never_holds
        case "classifier":
            return _holds_on_passing_trouble
        case "command":
            from junction.failover.gates import command

            return command.holds
        case "laya":
            from junction.failover.gates import laya

            return laya.holds
        case _:
            raise ValueError(f"unknown type of gate: {gate_type}")


async def _never_holds(gate: Gate, question: Question) -> bool:
    return False


async def _holds_on_passing_trouble(gate: Gate, question: Question) -> bool:
    return question.failure.kind in PASSING_TROUBLES
