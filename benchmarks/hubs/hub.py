"""The lasting hub under load, beside the Agent-Junction hub."""

import asyncio
import random
import re
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager

import psutil
import uvloop

from benchmarks.peers import other_hub
from benchmarks.timing import JUNCTION, compare, medians, scratch
from tests.hub.wire import HANDSHAKE, MODERN, Wire

ROUNDS = 5


@contextmanager
def own_hub(*arguments):
    with scratch() as folder:
        command = [JUNCTION, "serve", "--port", "0", *arguments]
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as hub:
            try:
                yield re.search(r"http://[\d.:]+", hub.stdout.readline().decode())[0], hub.pid
            finally:
                hub.terminate()


async def join(url, number, revision=HANDSHAKE):
    return [await Wire(url, revision).join() for _ in range(number)]


async def leave(peers):
    for peer in peers:
        await peer.call("disconnect")
        await peer.hang_up()


async def calls_a_second(url, revision, size=256, seconds=2.0):
    peers, deadline = await join(url, 16, revision), time.perf_counter() + seconds

    async def chat(peer, neighbour):
        calls = 0
        while time.perf_counter() < deadline:
            await peer.call("send_message", target_alias=neighbour.alias, message="x" * size)
            await peer.call("read_messages")
            calls += 2
        return calls

    calls = sum(await asyncio.gather(*map(chat, peers, [*peers[1:], peers[0]])))
    await leave(peers)
    return calls / seconds


async def memory_a_peer(url, pid):
    await leave(await join(url, 20))
    before = psutil.Process(pid).memory_info().rss
    peers = await join(url, 1000)
    grown = psutil.Process(pid).memory_info().rss - before
    await leave(peers)
    return grown / 1000 / 1024


async def wake_times(url):
    sender, *waiters = await join(url, 1002)
    for waiter in waiters:
        await waiter.begin("read_messages", wait_seconds=120)
    await sender.call("known_hosts")
    await asyncio.sleep(1)  # For the last of them to fall asleep.
    times = []
    for waiter in random.Random(1).choices(waiters, k=3000):
        began = time.perf_counter()
        await sender.begin("send_message", target_alias=waiter.alias, message="wake up")
        await waiter.result()
        times.append(time.perf_counter() - began)
        await sender.result()
        await waiter.begin("read_messages", wait_seconds=120)
    return statistics.quantiles(times, n=100)


async def send_seconds(few_url, many_url):
    crowds, times = [await join(few_url, 10), await join(many_url, 5000)], [[], []]
    for _ in range(2000):
        for peers, taken in zip(crowds, times, strict=True):
            began = time.perf_counter()
            await peers[0].call("send_message", target_alias=random.choice(peers).alias, message="x" * 256)
            taken.append(time.perf_counter() - began)
    return map(statistics.median, times)


async def measure(other_url, other_pid):
    with own_hub() as (url, pid):
        ours, theirs = await memory_a_peer(url, pid), other_url and await memory_a_peer(other_url, other_pid)
        print(
            f"  memory a peer: {ours:.0f} KiB" + (f", {ours / theirs:.2f} x the other's {theirs:.0f}" if theirs else "")
        )
    with own_hub() as (url, _):
        for size in (256, 50_000):
            entrants = [(url, HANDSHAKE), (url, MODERN), *([(other_url, HANDSHAKE)] if other_url else [])]
            rounds = [[await calls_a_second(*entrant, size) for entrant in entrants] for _ in range(ROUNDS)]
            rates = [statistics.median(column) for column in zip(*rounds, strict=True)]
            for revision, rate in zip((HANDSHAKE, MODERN), rates, strict=False):
                beside = f", {rate / rates[2]:.2f} x the other's {rates[2]:.0f}" if other_url else ""
                print(f"  16 clients, {size} bytes, {revision}: {rate:.0f} calls/s{beside}")
        with scratch() as folder:
            (folder / "junction.yaml").unlink()
            ours, theirs = medians([[JUNCTION, "read", "--url", url], [sys.executable, "-c", "import click"]], folder)
            compare("junction read, whole process", ours, {"importing click": theirs})
        percentiles = await wake_times(url)
        print(f"  waking 1 of 1,000: median {percentiles[49] * 1000:.2f} ms, 99% {percentiles[98] * 1000:.2f} ms")
    with own_hub() as (few_url, _), own_hub() as (many_url, _):
        few, many = await send_seconds(few_url, many_url)
        compare("a send at 5,000 peers", many, {"one at 10": few})


def main():
    with other_hub() as other:
        uvloop.run(measure(*other))
