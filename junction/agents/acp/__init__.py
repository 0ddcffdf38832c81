"""An `acp:` agent: any program that speaks the Agent Client Protocol on its standard input and output."""

import asyncio
import importlib
from contextlib import suppress
from typing import TYPE_CHECKING

from junction import process, scratch
from junction.agents import sandboxes
from junction.agents.acp.known import Start, start_of
from junction.agents.acp.session import Session
from junction.agents.cli import verify
from junction.agents.cli.briefing import briefing
from junction.agents.driver import AgentError, Driver
from junction.agents.launch import launch

if TYPE_CHECKING:
    from junction.agents.acp.link import Link

_LEAVING_SECONDS = 1.0
"""How long it may take to store its conversation and exit by itself."""


class Acp(Driver):
    async def work(self) -> str:
        if self.assignment.access == "shell":
            raise process.StartError(await sandboxes.why_it_has_none("acp", self.assignment.env))
        try:
            with scratch.folder() as folder:
                return await self._run(start_of(self.assignment, folder))
        except OSError as error:
            raise process.StartError(f"cannot prepare {self.assignment.agent.name}: {error}") from error

    async def _run(self, start: Start) -> str:
        session = Session(start.assignment, self.emit)
        stdout = process.Lines(session.read)
        stderr = process.Tail()
        with self.reading_the_inbox(session.steer):
            async with launch(start.command, start.assignment, self.emit, stdout, stderr) as child:
                ending = asyncio.create_task(child.wait())
                ending.add_done_callback(lambda _: session.incoming.put_nowait(None))
                try:
                    async with await _link(session, child) as link:
                        answer = await session.converse(link, self._prompt(start))
                    child.close_input()
                    await asyncio.wait([ending], timeout=_LEAVING_SECONDS)
                    return answer
                except ConnectionError:
                    code = await ending
                finally:
                    ending.cancel()
        # Only now is all of its output there.
        with suppress(process.StartError):
            stdout.flush()
        raise _early_end(code, session, stderr.text)

    def _prompt(self, start: Start) -> str:
        assignment = start.assignment
        prompt = assignment.prompt
        if assignment.verify:
            command = assignment.verify if assignment.is_verify_allowed else None
            prompt = verify.notice(assignment.verify, command) + prompt
        if assignment.seat:
            prompt = briefing(assignment.seat) + prompt
        return prompt


async def _link(session: Session, child: process.Child) -> "Link":
    """The SDK takes over a second to import. Meanwhile the agent starts, and other tasks go on."""
    await asyncio.to_thread(importlib.import_module, "junction.agents.acp.link")
    from junction.agents.acp.link import Link

    return Link(session.incoming, child.write, session.answer_request)


def _early_end(code: int, session: Session, error_output: str) -> Exception:
    ending = process.describe_exit(code)
    if session.has_greeted:
        return AgentError(f"{ending} in mid-task", error_output, session.stray_output.text, is_a_cli=True)
    if code == 0:
        return session.not_the_protocol(ending)
    ending += " before it spoke the Agent Client Protocol"
    return AgentError(ending, error_output, session.stray_output.text, is_a_cli=True)
