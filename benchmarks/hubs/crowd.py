"""`register` and the sweep among few and many peers on Redis. It needs redis-server."""

import asyncio
import statistics
import time
from contextlib import ExitStack

import uvloop

from benchmarks.hubs.hub import own_hub
from benchmarks.timing import compare, scratch, write
from tests.hub.wire import MODERN, Wire
from tests.redis_server import RedisServer

FEW, MANY = 10, 20_000
LINES = 10
ROUNDS = 300
SWEEP_SECONDS = 2


async def newcomer(wire):
    wire.secret = None
    await wire.join()


async def fill(url, number):
    """Without a socket or an MCP session each, so that only the store grows."""

    async def some():
        wire = Wire(url, MODERN)
        for _ in range(number // LINES):
            await newcomer(wire)

    await asyncio.gather(*(some() for _ in range(LINES)))


async def register_seconds(urls):
    wires, times = [Wire(url, MODERN) for url in urls], [[] for _ in urls]
    for _ in range(ROUNDS):
        for wire, taken in zip(wires, times, strict=True):
            began = time.perf_counter()
            await newcomer(wire)
            taken.append(time.perf_counter() - began)
            await wire.call("disconnect")
    return map(statistics.median, times)


async def longest_calls(urls):
    """The median, over several sweeps, of the longest that a call takes."""
    longest = [[] for _ in urls]
    for _ in range(3):
        for url, worst in zip(urls, longest, strict=True):
            wire, times = Wire(url, MODERN), []
            while sum(times) < 1.5 * SWEEP_SECONDS:
                began = time.perf_counter()
                await wire.call("known_hosts")
                times.append(time.perf_counter() - began)
            worst.append(max(times))
    return map(statistics.median, longest)


def main():
    with scratch() as folder, ExitStack() as running:
        server = RedisServer(folder)
        running.callback(server.stop)
        config = write(folder / "hub.yaml", {"hub": {"max_peers": 2 * MANY}})

        def hubs(*options):
            stores = [f"{server.url}/{database}" for database in (0, 1)]
            return [running.enter_context(own_hub("-c", config, "--store", store, *options))[0] for store in stores]

        urls = hubs()
        for url, number in zip(urls, (FEW, MANY), strict=True):
            uvloop.run(fill(url, number))
        few, many = uvloop.run(register_seconds(urls))
        compare(f"register among {MANY:,} peers", many, {f"among {FEW}": few})
        few, many = uvloop.run(longest_calls(hubs("--sweep-interval-ms", str(SWEEP_SECONDS * 1000))))
        compare(f"the longest call while {MANY:,} peers are swept", many, {f"while {FEW} are": few})
