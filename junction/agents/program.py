"""A `run:` agent: the prompt goes to standard input, and standard output is the answer."""

from contextlib import closing, suppress

from junction import process
from junction.agents.driver import AgentError, Driver
from junction.agents.events import Emit, Printed, Steered
from junction.agents.launch import launch
from junction.agents.steering import as_mail
from junction.errors import JunctionError

# What a shell exits with when it cannot run a program, or cannot find it.
_SHELL_COULD_NOT_START = (126, 127)
_LONGEST_LINE_BYTES = 4 * 2**20


class Program(Driver):
    async def work(self) -> str:
        command = self.assignment.agent.run
        assert command is not None
        for text in self.assignment.steering:
            await self._mail(text)
        stdout = _Output(process.Capture(), self.emit, is_error_output=False)
        stderr = _Output(process.Tail(), self.emit, is_error_output=True)
        with closing(stderr), closing(stdout), self.reading_the_inbox(self._steer):
            async with launch(command, self.assignment, self.emit, stdout, stderr) as child:
                child.write(self.assignment.prompt)
                child.close_input()
                code = await child.wait()
        if code in _SHELL_COULD_NOT_START:
            raise process.StartError(stderr.kept.text.strip() or process.describe_exit(code))
        if code != 0:
            raise AgentError(process.describe_exit(code), stderr.kept.text, output=stdout.kept.text)
        return stdout.kept.text

    async def _steer(self, text: str) -> None:
        with suppress(JunctionError):  # The run will notice by itself if the hub is gone.
            await self._mail(text)
            self.emit(Steered(text))

    async def _mail(self, text: str) -> None:
        seat = self.assignment.seat
        assert seat is not None
        await seat.hub.seats.deliver(alias=seat.alias, mail=[{"from": seat.hub.alias, "message": as_mail(text)}])


class _Output:
    """It is passed on in whole lines, so that no secret is cut in two before it is redacted."""

    def __init__(self, kept: process.Capture, emit: Emit, *, is_error_output: bool) -> None:
        self.kept = kept
        self._emit = emit
        self._is_error_output = is_error_output
        self._unfinished = bytearray()

    def __call__(self, chunk: bytes) -> None:
        self.kept(chunk)
        end = max(chunk.rfind(b"\n"), chunk.rfind(b"\r")) + 1
        if not end and len(self._unfinished) > _LONGEST_LINE_BYTES:
            end = chunk.rfind(b" ") + 1 or len(chunk)
        if end:
            self._unfinished += chunk[:end]
            self.close()
        self._unfinished += chunk[end:]

    def close(self) -> None:
        text = self._unfinished.decode(errors="replace")
        self._unfinished.clear()
        if text:
            self._emit(Printed(text, self._is_error_output))
