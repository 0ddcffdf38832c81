"""A run's place on the hub. It connects on first use, so a run without agents starts no hub."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from itertools import count
from typing import TYPE_CHECKING, Any

from junction.config.settings import HubSettings
from junction.errors import JunctionError
from junction.text import one_line

if TYPE_CHECKING:
    from junction.hub.seats import Seats

WAIT_SECONDS = 15
"""The length of one waiting call. The runner waits again at once."""

Listener = Callable[[str], None]


class HubConnection:
    url: str
    alias: str
    """The alias of the runner itself."""
    seats: "Seats"

    def __init__(
        self, settings: HubSettings, run_name: str, on_broken: Callable[[Exception], None], role: str = "runner"
    ) -> None:
        self._settings = settings
        self._on_broken = on_broken
        self._context = {"role": role, "task": run_name}
        self._resources = AsyncExitStack()
        self._connecting = asyncio.Lock()
        self._delivering: asyncio.Task[None] | None = None
        self._listeners: dict[str, Listener] = {}
        self._markers: dict[str, asyncio.Event] = {}
        self._marker_numbers = count()
        self.is_lasting = settings.url is not None
        self.lost: set[str] = set()
        """Workers that have gone silent. The hub lists them until they expire."""
        self.on_other_mail: Callable[[str, str], None] = lambda sender, text: None
        self.listener_left = asyncio.Event()

    async def connect(self) -> None:
        async with self._connecting:
            if self._delivering is not None:
                return
            if self.is_lasting:
                from junction.hub.remote.seats import open_hub
            else:
                from junction.hub.server.serving import open_hub

            self.url, self.seats = await self._resources.enter_async_context(open_hub(self._settings))
            self.alias = await self.seats.open(context=self._context, runner=None)
            self._listeners[self.alias] = self._note_marker
            self._delivering = asyncio.create_task(self._deliver())

    async def close(self) -> None:
        async with self._resources:
            if self._delivering:
                self._delivering.cancel()
                await asyncio.wait([self._delivering])
                with suppress(JunctionError):
                    await self.seats.close(alias=self.alias)

    @asynccontextmanager
    async def seat(self, role: str, repo: str, task: str) -> AsyncIterator[str]:
        await self.connect()
        context = {"role": role, "repo": repo, "task": one_line(task)}
        alias = await self.seats.open(context=context, runner=self.alias)
        try:
            yield alias
        finally:
            with suppress(JunctionError):
                await self.seats.close(alias=alias)

    @contextmanager
    def listening(self, sender: str, listener: Listener) -> Iterator[None]:
        self._listeners[sender] = listener
        try:
            yield
        finally:
            del self._listeners[sender]
            self.listener_left.set()

    def listens_to(self, sender: str) -> bool:
        return sender in self._listeners

    async def call(self, tool: str, *, as_seat: str | None = None, **arguments: Any) -> Any:
        await self.connect()
        return await self.seats.call(alias=as_seat or self.alias, tool=tool, arguments=arguments)

    async def catch_up(self) -> None:
        """Return once the listeners have had all that was sent so far. Mail keeps its order, so a marker tells."""
        marker = str(next(self._marker_numbers))
        seen = asyncio.Event()
        self._markers[marker] = seen
        await self.call("send_message", target_alias=self.alias, message=marker)
        await seen.wait()

    def _note_marker(self, marker: str) -> None:
        seen = self._markers.pop(marker, None)
        if seen:
            seen.set()

    async def _deliver(self) -> None:
        try:
            while True:
                for message in await self.call("read_messages", wait_seconds=WAIT_SECONDS):
                    listener = self._listeners.get(message["from"])
                    if listener:
                        listener(message["message"])
                    else:
                        self.on_other_mail(message["from"], message["message"])
        except Exception as error:
            self._on_broken(error)
