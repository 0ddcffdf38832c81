"""A runner's seats on a lasting hub, over HTTP."""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from typing import Any, cast

import httpx2

from junction.config.settings import HubSettings
from junction.hub.client import request_headers
from junction.hub.errors import HubUnreachable, Refusal, StoreDown, TokenRefused
from junction.hub.owner import check_port
from junction.hub.remote.tunnel import HubAddress, reach
from junction.hub.seats import Seats
from junction.hub.token import HUB_TOKEN_VARIABLE
from junction.process import clock, system

_SILENCE_SECONDS = 30
"""This is longer than the runner's longest wait, and than the pause between the spaces that a waiting call is sent."""
_LONGEST_STALL_SECONDS = 60
_RETRY_SECONDS = 0.25


class _RemoteSeats:
    """Each method of `Seats` is a POST of its arguments."""

    def __init__(self, http: httpx2.AsyncClient, address: HubAddress) -> None:
        self._http = http
        self._url = address.url
        self._name = address.name

    def __getattr__(self, operation: str) -> Callable[..., Awaitable[Any]]:
        return partial(self._post_with_retries, operation)

    async def _post_with_retries(self, operation: str, **arguments: Any) -> Any:
        """Work that is under way outlasts a store that stalls. Whoever gets a message twice must pass it over."""
        give_up_at = clock.now() + _LONGEST_STALL_SECONDS
        while True:
            try:
                return await self._post(operation, **arguments)
            except StoreDown:
                is_joining = operation == "open" and arguments["runner"] is None
                is_leaving = operation == "close"
                if is_joining or is_leaving or clock.now() > give_up_at:
                    raise
            await asyncio.sleep(_RETRY_SECONDS)

    async def _post(self, operation: str, **arguments: Any) -> Any:
        try:
            response = await self._http.post(f"{self._url}/seats/{operation}", content=json.dumps(arguments))
        except httpx2.HTTPError as error:
            cause = str(error) or type(error).__name__
            raise HubUnreachable(f"no hub answers at {self._name} ({cause}); `junction serve` starts one") from error
        match response.status_code:
            case 200 if response.content.startswith(b'{"result"'):
                return response.json()["result"]
            case 401:
                raise TokenRefused(
                    f"the hub at {self._name} refuses this user's token; get a new invite, or give both sides the "
                    f"same {HUB_TOKEN_VARIABLE}"
                )
            case 503 if response.content.startswith(b'{"error"'):
                raise StoreDown(response.json()["error"])
            case 409:
                raise Refusal(response.json()["error"])
        raise HubUnreachable(f"what answers at {self._name} is not a junction hub (HTTP {response.status_code})")


@asynccontextmanager
async def open_hub(settings: HubSettings) -> AsyncIterator[tuple[str, Seats]]:
    """The lasting hub's MCP address, and its seats."""
    async with reach(settings.url or "") as address, http_client(address) as http:
        yield f"{address.url}/mcp", cast(Seats, _RemoteSeats(http, address))


def http_client(address: HubAddress) -> httpx2.AsyncClient:
    async def check_new_connection(event: str, details: dict[str, Any]) -> None:
        if event == "connection.connect_tcp.complete" and address.url.startswith("http://"):
            stream = details["return_value"]
            client = stream.get_extra_info("client_addr")
            server = stream.get_extra_info("server_addr")
            try:
                check_port(client, server, has_given_token=address.is_token_given)
            except HubUnreachable:
                await stream.aclose()
                raise

    async def watch_connections(request: httpx2.Request) -> None:
        request.extensions["trace"] = check_new_connection

    return httpx2.AsyncClient(
        event_hooks={"request": [watch_connections]},
        headers=request_headers(address.token),
        timeout=_SILENCE_SECONDS,
        limits=httpx2.Limits(max_connections=system.open_files_allowed() // 3),
        trust_env=False,  # A proxy must not be shown the token.
    )
