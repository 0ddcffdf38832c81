"""Workers, and a hub on Redis. It needs redis-server."""

import statistics
import subprocess
import time
from contextlib import ExitStack

import psutil
import redis
import uvloop

from benchmarks.hubs.hub import ROUNDS, calls_a_second, join, own_hub
from benchmarks.peers import other_hub
from benchmarks.timing import JUNCTION, compare, scratch, write
from tests.hub.wire import HANDSHAKE, Wire
from tests.redis_server import RedisServer

WORKERS, TASKS, CROWD = 8, 48, 2000


def spread_tasks():
    with own_hub() as (url, _), scratch() as folder, ExitStack() as workers:
        config = write(
            folder / "worker.yaml", {"agents": [{"name": "sleeper", "run": ["sh", "-c", "sleep 1; echo ok"]}]}
        )
        for _ in range(WORKERS):
            command = [JUNCTION, "worker", url, "--role", "worker", "-c", config]
            worker = workers.enter_context(subprocess.Popen(command, stderr=subprocess.PIPE, cwd=folder))
            workers.callback(worker.terminate)
            worker.stderr.readline()
        recipe = {
            "hub": {"url": url},
            "agents": [{"name": "remote", "peer": {"role": "worker"}}],
            "steps": [{"coordinate": {"tasks": list(range(TASKS))}}],
        }
        command, times = [JUNCTION, "run", write(folder / "recipe.yaml", recipe)], []
        for _ in range(3):
            began = time.perf_counter()
            subprocess.run(command, capture_output=True, check=True, cwd=folder)
            times.append(time.perf_counter() - began)
    what = f"{TASKS} one-second tasks on {WORKERS} workers, whole process"
    compare(what, statistics.median(times), {"the ideal": TASKS / WORKERS})


async def store_costs(server, url, other_url):
    store = redis.Redis.from_url(server.url)
    rates, others, costs = [], [], []
    for _ in range(ROUNDS):
        before = sum(psutil.Process(server.process.pid).cpu_times()[:2])
        rates.append(await calls_a_second(url, HANDSHAKE, seconds=2))
        costs.append((sum(psutil.Process(server.process.pid).cpu_times()[:2]) - before) / (2 * rates[-1]))
        others.append(await calls_a_second(other_url, HANDSHAKE) if other_url else 0)
    rate, other = statistics.median(rates), statistics.median(others)
    print(f"  on Redis: {rate:.0f} calls/s" + (f", {rate / other:.2f} x the other's {other:.0f}" if other else ""))
    print(f"  the store's CPU a call: {statistics.median(costs) * 1e6:.0f} us")
    before = store.info()["used_memory"]
    await join(url, CROWD)
    print(f"  the store's memory a peer: {(store.info()['used_memory'] - before) / CROWD:.0f} bytes")
    peer = await Wire(url).join()
    for tool in ("register", "list_peers"):
        began = time.perf_counter()
        for _ in range(20):
            await peer.call(tool)
        print(f"  {tool} among {CROWD} peers: {(time.perf_counter() - began) / 20 * 1000:.2f} ms")


def main():
    spread_tasks()
    with scratch() as folder, ExitStack() as running:
        server = RedisServer(folder)
        running.callback(server.stop)
        url, _ = running.enter_context(own_hub("--store", server.url))
        uvloop.run(store_costs(server, url, running.enter_context(other_hub())[0]))
