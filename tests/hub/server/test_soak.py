"""Peers come and go for a long time, in every way, and the hub does not grow."""

import asyncio
import os
import random
import statistics
import time

import psutil
import pytest

from tests.hub.server.test_serve import request
from tests.hub.wire import HANDSHAKE, MODERN, Wire

SECONDS = float(os.environ.get("SOAK_SECONDS", 60))
PARTS, CLIENTS = 10, 8


async def visit(url, chance):
    a, b = [await Wire(url, chance.choice([HANDSHAKE, MODERN])).join(task="x" * 200) for _ in range(2)]
    text = "x" * chance.choice([10, 1000, 50_000])
    await a.call("send_message", target_alias=b.alias, message=text)
    assert [mail["message"] for mail in await b.call("read_messages")] == [text]
    await b.call("send_message", target_alias=a.alias, message="never read")
    for peer in (a, b):
        match chance.choice(["disconnects", "ends its session", "dies waiting", "just goes"]):
            case "disconnects":
                await peer.call("disconnect")
            case "ends its session" if peer.session:
                await peer.send("DELETE /mcp")
                await peer.response()
            case "dies waiting":
                await peer.begin("wait_for_peer", expected_role="nobody", timeout_seconds=120)
        await peer.hang_up()
    if chance.random() < 0.05:
        request(url, "/events").close()


@pytest.mark.slow
@pytest.mark.each_store
def test_memory_and_descriptors_stay_flat(project, store):
    url = project.serve("--session-timeout-ms", 2000, "--sweep-interval-ms", 200)
    hub, visits = psutil.Process(project.hub.pid), []

    async def keep_visiting(seed):
        deadline, chance = time.monotonic() + SECONDS / PARTS, random.Random(seed)
        while time.monotonic() < deadline:
            visits.append(await visit(url, chance))

    async def part(number):
        await asyncio.gather(*(keep_visiting(f"{number} {client}") for client in range(CLIENTS)))
        await (await Wire(url).join()).hang_up()  # By now the hub has seen the last of them hang up.
        return hub.memory_info().rss / 2**20, hub.num_fds()

    memory, descriptors = zip(*(asyncio.run(part(number)) for number in range(PARTS)), strict=True)

    print(f"{2 * len(visits):,} peers; MiB: {[round(size) for size in memory]}; descriptors: {descriptors}")
    assert statistics.median(memory[-3:]) < 1.1 * statistics.median(memory[2:5])
    assert min(descriptors[-3:]) <= max(descriptors[:3])
