"""The hub's web app: one guard in front of every route."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from importlib import import_module
from typing import TYPE_CHECKING

from starlette.types import ASGIApp, Receive, Scope, Send

from junction.hub.core import Hub
from junction.hub.errors import StoreDown
from junction.hub.server.greeting import Greeter
from junction.hub.token import is_hub_token
from junction.redaction import TOKEN_PREFIX

if TYPE_CHECKING:
    from starlette.responses import JSONResponse

    from junction.hub.server.endpoint import Endpoint

IS_OWN_USERS = "junction.is_own_users"
"""In a request's `state`: a function that says whether its connection is from a process of this user's."""
_LOOPBACK = rb"(?:localhost|127(?:\.[0-9]{1,3}){3}|\[::1\])(?::[0-9]+)?"
_LOCAL_HOST = re.compile(_LOOPBACK, re.IGNORECASE)
_LOCAL_ORIGIN = re.compile(rb"https?://" + _LOOPBACK, re.IGNORECASE)


class HubApp:
    """A lasting hub admits its own user's processes, and others by its token. A private one admits only its seats."""

    def __init__(self, hub: Hub, *, lasting: bool, routes: ASGIApp | None = None) -> None:
        self._hub = hub
        self._lasting = lasting
        self._routes = routes
        self._greeter = Greeter(hub, self.load_mcp)
        self._endpoint: asyncio.Future[Endpoint] = asyncio.get_running_loop().create_future()
        self._mcp_task: asyncio.Task[None] | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send, *, from_lan: bool = False) -> None:
        headers = dict(scope["headers"])
        is_mcp = scope["path"] in ("/mcp", "/mcp/")
        try:
            is_open = self._lasting and not from_lan and scope["state"][IS_OWN_USERS]()
            refusal, seat_token = await self._admit(headers, is_mcp=is_mcp, from_lan=from_lan, is_open=is_open)
            if refusal:
                await refusal(scope, receive, send)
            elif is_mcp:
                connection = headers.get(b"mcp-session-id", b"").decode("latin-1") or None
                if seat_token and not self._lasting:
                    await self._greeter.handle(seat_token, connection, scope, receive, send)
                else:
                    endpoint = await self.load_mcp()
                    await endpoint.handle(seat_token, connection, scope, receive, send)
            else:
                routes = self._routes or error_response(404, "Not found. The MCP address is /mcp.")
                await routes(scope, receive, send)
        except StoreDown as error:
            with suppress(RuntimeError):  # The reply may have gone out already.
                await error_response(503, str(error))(scope, receive, send)

    async def _admit(
        self, headers: dict[bytes, bytes], *, is_mcp: bool, from_lan: bool, is_open: bool
    ) -> tuple[ASGIApp | None, str | None]:
        """Return the refusal, if any, and the caller's token if it is a seat's."""
        if from_lan:
            # On the LAN port a machine may go by any name, and the token is what counts.
            headers = headers | {b"host": b"localhost"}
        refusal = refusal_of_strangers(headers)
        if refusal:
            return refusal, None
        token = bearer_token(headers)
        if self._lasting and is_hub_token(token):
            return None, None
        admits_seats = is_mcp or not self._lasting
        if token and admits_seats and await self._is_seat_token(token):
            return None, token
        # A token that is not of junction's making is some proxy's business.
        claims_a_seat = is_mcp and token is not None and token.startswith(TOKEN_PREFIX)
        if is_open and not claims_a_seat:
            return None, None
        return error_response(401, self._why_refused(token, from_lan=from_lan)), None

    def _why_refused(self, token: str | None, *, from_lan: bool) -> str:
        if token:
            return "This token is wrong, was rotated, or is of a seat that was closed or handed over."
        if self._lasting and not from_lan:
            return "This hub needs a token from anybody but the user who runs it: `Authorization: Bearer ...`."
        return "This hub needs a token: `Authorization: Bearer ...`."

    async def _is_seat_token(self, token: str) -> bool:
        """A session id names its peer, but admits nobody, or it would outlast a rotation of the hub's token."""
        peer = await self._hub.store.identify(token)
        return peer is not None and peer.holds_task and token != peer.secret

    async def load_mcp(self) -> "Endpoint":
        if self._endpoint.done():
            return self._endpoint.result()
        if self._mcp_task is None:
            self._mcp_task = asyncio.create_task(self._run_mcp())
        return await asyncio.shield(self._endpoint)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        try:
            yield
        finally:
            if self._mcp_task:
                self._mcp_task.cancel()
                await asyncio.wait([self._mcp_task])

    async def _run_mcp(self) -> None:
        # In a thread, so that the rest of a run goes on meanwhile.
        try:
            module = await asyncio.to_thread(import_module, "junction.hub.server.endpoint")
        except ImportError as error:
            self._endpoint.set_exception(error)
            return
        endpoint = module.Endpoint(self._hub, lasting=self._lasting)
        async with endpoint.sessions.run():
            self._endpoint.set_result(endpoint)
            await asyncio.Event().wait()


def refusal_of_strangers(headers: dict[bytes, bytes]) -> ASGIApp | None:
    """A web page can make a browser call loopback, but cannot hide where it came from."""
    if not _LOCAL_HOST.fullmatch(headers.get(b"host", b"")):
        return error_response(403, "Foreign Host header. Only localhost is served.")
    if b"origin" in headers and not _LOCAL_ORIGIN.fullmatch(headers[b"origin"]):
        return error_response(403, "Foreign Origin header. Web pages from elsewhere are not served.")
    return None


def bearer_token(headers: dict[bytes, bytes]) -> str | None:
    scheme, _, token = headers.get(b"authorization", b"").decode("latin-1").partition(" ")
    if scheme.lower() != "bearer":
        return None
    return token


def error_response(status: int, message: str) -> "JSONResponse":
    from starlette.responses import JSONResponse  # Most runs never refuse a request.

    headers = None
    if status == 401:
        headers = {"WWW-Authenticate": "Bearer"}
    return JSONResponse({"error": message}, status, headers)
