"""One call of each of the hub's tools: among 2 peers with 256 bytes, and among 200 with 1 MiB."""

import statistics
import time
from collections import defaultdict
from contextlib import suppress

import uvloop

from benchmarks.hubs.hub import join, leave, own_hub
from benchmarks.peers import other_hub
from benchmarks.runs.commands import LARGE, SMALL, text_of
from benchmarks.timing import compare
from junction.hub.tools import TOOLS
from tests.hub.wire import ToolError, Wire

ROUNDS = 40
LISTENERS = 8


async def one_round(url, crowd, message, times):
    async def timed(peer, tool, **arguments):
        # Another hub may lack a tool, or refuse so large a message.
        with suppress(ToolError, KeyError, ValueError):
            began = time.perf_counter()
            await peer.call(tool, **arguments)
            times[tool].append(time.perf_counter() - began)
            return True

    me = await Wire(url).join()
    for tool in ("register", "list_peers", "wait_for_peer", "known_hosts", "disconnect"):
        await timed(me, tool)
    # The large messages come last. The call after one is slow, to whichever hub it goes, and a hub may refuse them.
    await me.hang_up()
    me = await Wire(url).join()
    if await timed(me, "send_message", target_alias=crowd[0].alias, message=message):
        await timed(crowd[0], "read_messages")
    await timed(me, "broadcast", message=message, role="listener")
    for listener in crowd[:LISTENERS]:
        await listener.call("read_messages")
    await me.call("disconnect")
    await me.hang_up()


async def measure(urls, size):
    crowds = [await join(url, size.agents) for url in urls]
    for crowd in crowds:
        for listener in crowd[:LISTENERS]:
            await listener.hang_up()  # A hub may have closed its connection while the others joined.
            await listener.call("register", role="listener")
    times, message = [defaultdict(list) for _ in urls], text_of(size.message_bytes)
    for _ in range(ROUNDS):
        for url, crowd, taken in zip(urls, crowds, times, strict=True):
            await one_round(url, crowd, message, taken)
    for tool in TOOLS:
        ours, *theirs = [statistics.median(taken[tool]) for taken in times if taken is times[0] or taken[tool]]
        compare(f"{tool}, {size.agents} peers", ours, {"Agent-Junction": theirs[0]} if theirs else {})
    for crowd in crowds:
        await leave([peer.second_line() for peer in crowd])  # A hub may close a connection that was idle so long.


def main():
    with own_hub() as (url, _), other_hub() as (other_url, _):
        for size in (SMALL, LARGE):
            uvloop.run(measure(list(filter(None, [url, other_url])), size))
