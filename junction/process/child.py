"""The pipes to a program that is running."""

import asyncio
import time
from contextlib import suppress
from typing import cast

from junction.process.streams import Sink

_QUIET_SECONDS = 0.25
_LONGEST_FLUSH_SECONDS = 5.0
"""After a success, a child such as `tee` may go on printing the output, until it pauses or this is over."""
_DRAIN_SECONDS = 2.0
"""How long to wait for pipes that somebody outside the tree was handed."""


class Child(asyncio.SubprocessProtocol):
    """What it prints goes to the two sinks as it comes."""

    transport: asyncio.SubprocessTransport

    def __init__(self, stdout: Sink, stderr: Sink) -> None:
        self._sinks = {1: stdout, 2: stderr}
        self._error: Exception | None = None
        self._stopped = asyncio.Event()
        self._closed = asyncio.Event()
        self._chunks = 0

    @property
    def takes_input(self) -> bool:
        return self._input is not None and not self._input.is_closing()

    @property
    def is_over(self) -> bool:
        """Whether it has exited, and all its output has been read."""
        return self._closed.is_set()

    def write(self, data: str | bytes) -> None:
        """It never blocks. Nothing happens if the program no longer takes input."""
        if isinstance(data, str):
            data = data.encode(errors="replace")
        if self._input and self.takes_input:
            self._input.write(data)

    def close_input(self) -> None:
        if self._input:
            self._input.close()

    async def wait(self) -> int:
        """Its exit code. If a sink raises an exception, so does this, at once."""
        await self._stopped.wait()
        self.raise_error_of_a_sink()
        code = self.transport.get_returncode()
        assert code is not None
        if code == 0:
            await self._until_quiet()
        return code

    def raise_error_of_a_sink(self) -> None:
        if self._error:
            raise self._error

    async def close(self) -> None:
        """After its processes have ended."""
        await self._until_closed(_DRAIN_SECONDS)
        self.transport.close()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self._chunks += 1
        if self._error is None:
            try:
                self._sinks[fd](data)
            except Exception as error:
                self._error = error
                self._stopped.set()

    def process_exited(self) -> None:
        self._stopped.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self._closed.set()

    @property
    def _input(self) -> asyncio.WriteTransport | None:
        return cast(asyncio.WriteTransport | None, self.transport.get_pipe_transport(0))

    async def _until_quiet(self) -> None:
        deadline = time.monotonic() + _LONGEST_FLUSH_SECONDS
        chunks = -1
        while chunks != self._chunks and time.monotonic() < deadline:
            chunks = self._chunks
            await self._until_closed(_QUIET_SECONDS)

    async def _until_closed(self, seconds: float) -> None:
        if not self.is_over:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await self._closed.wait()
