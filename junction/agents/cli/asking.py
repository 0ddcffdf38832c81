"""Putting a question to a CLI in JSON lines, with no model involved."""

import asyncio
import json
from collections.abc import Callable, Sequence
from contextlib import suppress

from junction import process
from junction.agents.cli.stream import Json
from junction.agents.cli.windows import table
from junction.agents.driver import Assignment

ANSWER_SECONDS = 20


async def ask(
    command: Sequence[str], messages: Sequence[Json], is_the_answer: Callable[[Json], bool], assignment: Assignment
) -> Json:
    """Empty if no answer comes. The CLI may end by itself, since it could be saving a token that it has renewed."""
    answer: Json = {}
    child: process.Child | None = None

    def read(line: str) -> None:
        with suppress(ValueError, RecursionError):
            message = table(json.loads(line))
            if child and is_the_answer(message):
                answer.update(message)
                child.close_input()  # Any sooner, and the answer could be lost.

    stdout = process.Lines(read)
    starting = process.start(command, cwd=assignment.cwd, env=assignment.env, stdout=stdout, stderr=process.Tail())
    with suppress(TimeoutError):
        async with asyncio.timeout(ANSWER_SECONDS), starting as child:
            child.write("".join(f"{json.dumps(message)}\n" for message in messages))
            await child.wait()
    return answer
