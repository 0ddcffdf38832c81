import asyncio
from contextlib import asynccontextmanager

import pytest

from junction.config.settings import HubSettings
from junction.hub.core import Hub
from junction.hub.store import PEERS_A_PAGE
from junction.hub.store.redis import RedisStore
from junction.hub.waiting import Call

pytestmark = pytest.mark.each_store
CROWD = 3 * PEERS_A_PAGE


@asynccontextmanager
async def crowded(project):
    settings, store = HubSettings(session_timeout=60), None
    if "JUNCTION_STORE" in project.env:
        store = RedisStore(settings, project.env["JUNCTION_STORE"], ["a made-up key"])
    hub = Hub(settings, store)
    await hub.store.start(lambda: None)
    try:
        yield hub, await asyncio.gather(*(hub.admit({}) for _ in range(CROWD)))
    finally:
        await hub.close()


async def test_the_count_follows_the_listing_as_peers_step_away_return_and_leave(project, store):
    async with crowded(project) as (hub, peers):
        for peer in peers[:3]:
            await hub.step_away(peer)
        await hub.find(Call(peers[0].secret))
        for peer in peers[2:4]:
            await hub.leave(peer)

        assert [peer.alias for peer in await hub.present()] == [peer.alias for peer in [peers[0], *peers[4:]]]
        assert await hub.store.count_present() == CROWD - 3


async def test_a_sweep_reaches_every_page_and_lets_callers_in_meanwhile(project, store):
    async with crowded(project) as (hub, _):
        clock = hub.clock
        hub.clock = lambda: clock() + 100
        counts = set()

        sweeping = asyncio.create_task(hub.sweep())
        while not sweeping.done():
            counts.add(await hub.store.count_present())
            await asyncio.sleep(0)

        assert counts - {0, CROWD}
        assert await hub.store.peers() == []
