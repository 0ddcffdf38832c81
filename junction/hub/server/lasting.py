"""The lasting hub that `junction serve` runs."""

import asyncio
import errno
import gc
import socket
import time
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from functools import partial

import sniffio
from starlette.routing import Route

from junction.config.addresses import is_loopback, url_of
from junction.config.settings import HubSettings
from junction.errors import JunctionError, UsageError
from junction.hub import tls
from junction.hub.client import Client
from junction.hub.core import Hub
from junction.hub.errors import ForeignPort, StoreDown
from junction.hub.server.app import HubApp
from junction.hub.server.routes import Routes
from junction.hub.server.serving import listen, serving, serving_hub
from junction.hub.store import Store
from junction.hub.token import hub_token, retired_tokens
from junction.process import system
from junction.process.signals import on_stop

_COLLECTOR_THRESHOLDS = (20_000, 0, 0)
"""An ended session of the SDK's is cyclic garbage, and by then old, so only a full collection frees it."""
_SHORTEST_PAUSE_SECONDS = 2
_LAN_HINT = "choose another --lan-port"
_INTRODUCTION_SECONDS = 1
"""How long whoever holds the port gets to say what it is."""


def serve(settings: HubSettings, page: list[Route], say: Callable[[str], None]) -> None:
    """Serve until a signal says stop."""
    hub_token()  # Made now, so that a state folder that cannot be written is told at once.
    is_lan = not is_loopback(settings.host)
    local_host = settings.host
    if is_lan or settings.host == "localhost":
        local_host = "127.0.0.1"
    listener = _take_port(local_host, settings.port)
    lan = None
    if is_lan:
        lan = _take_port(settings.host, settings.port_for_lan)
    # Each peer holds a connection or two.
    system.run_server(_serve(settings, page, listener, lan, say), connections=4 * settings.max_peers)


async def _serve(
    settings: HubSettings,
    page: list[Route],
    listener: socket.socket,
    lan: socket.socket | None,
    say: Callable[[str], None],
) -> None:
    # Or the SDK asks the kernel, a dozen times a call, which event loop it is in.
    sniffio.thread_local.name = "asyncio"
    hub = Hub(settings, _shared_store(settings))
    stop = asyncio.Event()
    on_stop(lambda name: stop.set())
    await hub.store.start(hub.after_outage)
    app = HubApp(hub, lasting=True, routes=Routes(hub, page).app)
    await app.load_mcp()
    gc.freeze()  # The SDK's objects would make every full collection pause the hub for longer.
    gc.set_threshold(*_COLLECTOR_THRESHOLDS)
    async with AsyncExitStack() as running:
        await running.enter_async_context(serving_hub(hub, app, listener))
        host, port = listener.getsockname()[:2]
        url = url_of(host, port)
        lan_port = None
        if lan:
            lan_port = lan.getsockname()[1]
            context = tls.server_context(settings) if settings.tls else None
            await running.enter_async_context(serving(partial(app, from_lan=True), lan, context))
            running.callback(hub.waiters.close)
        discover = settings.discover
        if discover is None:
            discover = lan is not None
        if discover:
            from junction.hub.server.discovery import discovering

            await running.enter_async_context(discovering(hub.found_hosts, settings, lan_port))
        say(f"The hub is at {url}/mcp, and its page at {url}/. Ctrl-C stops it.")
        if lan:
            how = "with" if settings.tls else "WITHOUT"
            say(f"Other machines reach port {lan_port}, {how} TLS. `junction invite` admits them.")
        await _sweep_until(stop, hub)


async def _sweep_until(stop: asyncio.Event, hub: Hub) -> None:
    interval = hub.settings.sweep_interval
    while not stop.is_set():
        due_at = time.time() + interval
        with suppress(TimeoutError):
            await asyncio.wait_for(stop.wait(), interval)
        if time.time() > due_at + _SHORTEST_PAUSE_SECONDS:  # The hub was stopped, or its machine slept.
            hub.after_outage()
        try:
            await hub.sweep()
        except StoreDown:
            hub.after_outage()


def _shared_store(settings: HubSettings) -> Store | None:
    if settings.store is None:
        return None
    try:
        from junction.hub.store.redis import RedisStore
    except ImportError as error:
        raise UsageError(
            "hub.store needs junction's `redis` extra; in its clone, run: pip install '.[redis]'"
        ) from error
    return RedisStore(settings, settings.store, _store_keys(settings))


def _store_keys(settings: HubSettings) -> list[str]:
    if settings.store_key:
        return [settings.store_key]
    return [hub_token(), *retired_tokens()]


def _take_port(host: str, port: int) -> socket.socket:
    try:
        return listen(host, port)
    except OverflowError:
        raise UsageError(f"there is no port {port}; {_LAN_HINT}") from None
    except OSError as error:
        url = url_of(host, port)
        if error.errno != errno.EADDRINUSE:
            raise JunctionError(f"cannot listen on {url}: {error.strerror}") from error
        advice = _LAN_HINT
        if is_loopback(host):
            advice = _describe_holder(url)
        raise JunctionError(f"port {port} is already in use: {advice}") from error


def _describe_holder(url: str) -> str:
    """Say who holds a port on loopback, and what the user can do about it."""
    try:
        health = Client(url, timeout=_INTRODUCTION_SECONDS).request("/health")
    except ForeignPort:
        return "another user of this machine holds it. Choose another --port, and point your agents there"
    except JunctionError:
        health = {}
    if health.get("server") == "junction":
        return f"a junction hub is already running there. Use it at {url}/mcp, or choose another --port"
    if "activePeers" in health:
        return "the Node hub Agent-Junction holds it. Stop that one, or choose another --port"
    return "it is held by another program, which is not a junction hub. Choose another --port"
