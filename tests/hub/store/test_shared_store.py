import asyncio
import json
from contextlib import suppress

import pytest
from redis import Redis

from tests.hub.server.test_serve import next_event, request
from tests.hub.test_tools import asleep, join, texts
from tests.hub.wire import MODERN, ToolError, Wire
from tests.project import QUOTA, ROOT, wait_until


async def test_two_hubs_act_as_one_and_the_store_holds_nothing_readable(project, redis):
    first, second = (project.serve("--store", redis.url) for _ in range(2))
    a = await Wire(first).join(task="private task")
    await asleep(a, "wait_for_peer", timeout_seconds=120)
    b = await Wire(second).join()
    assert (await a.result())["peers"][0]["alias"] == b.alias
    await asleep(a, "read_messages", wait_seconds=120)
    await b.call("send_message", target_alias=a.alias, message="across")
    assert (await asyncio.wait_for(a.result(), 30))[0]["message"] == "across"
    await b.call("send_message", target_alias=a.alias, message="private words")

    redis.stop()

    stored, token = (project.home / "dump.rdb").read_bytes(), next(project.home.rglob("hub-token")).read_text()
    assert a.alias.encode() in stored
    assert [text for text in ("private", a.secret, a.session, token) if text.encode() in stored] == []


async def test_while_the_store_is_down_a_send_fails_loudly_and_afterwards_all_goes_on(project, redis):
    url = project.serve("--store", redis.url)
    a, b = await join(url)
    await a.call("send_message", target_alias=b.alias, message="before")
    await asleep(a, "read_messages", wait_seconds=120)
    sender = a.second_line()

    redis.stop()

    with pytest.raises(ToolError, match=r"store.*is not usable") as refusal:
        await sender.call("send_message", target_alias=b.alias, message="lost")
    assert [request(url, path).status for path in ("/health", "/status", "/events")] == [503] * 3
    refused = project.junction("serve", "--port", 0, "--store", redis.url)
    assert refused.code == 1 and "made-up-password" not in refused.err + str(refusal.value)

    redis.start()

    await b.call("send_message", target_alias=a.alias, message="after")
    assert (await texts(b), (await asyncio.wait_for(a.result(), 30))[0]["message"]) == (["before"], "after")


def test_a_hub_with_another_key_or_password_is_refused(project, redis):
    project.serve("--store", redis.url)

    other_key = project.junction("serve", "--port", 0, "--store", redis.url, env={"JUNCTION_STORE_KEY": "another"})
    other_password = project.junction("serve", "--port", 0, "--store", redis.url.replace("made-up", "wrong"))

    assert "another key" in other_key.err and "invalid username-password" in other_password.err


async def test_stored_mail_outlives_rotations_of_the_token(project, redis):
    first = project.serve("--store", redis.url)
    a, b = [await Wire(first, MODERN).join() for _ in range(2)]
    await a.call("send_message", target_alias=b.alias, message="kept")
    assert [project.junction("invite", "--rotate", "--address", "127.0.0.1").code for _ in range(2)] == [0, 0]

    b.url, b.writer = project.serve("--store", redis.url), None

    assert await texts(b) == ["kept"]


def test_seats_work_on_a_shared_store(project, redis):
    send = "hub.call('send_message', target_alias=env['JUNCTION_ALIAS'], message='mail')"
    first = f"{send}; hub.call('read_messages'); {QUOTA}"
    agents = [project.agent("a", first), project.agent("b", "print(hub.call('read_messages')[0]['message'])")]

    run = project.run({"prompt": "x"}, agents=agents, hub={"url": project.serve("--store", redis.url)})

    assert run.output == "mail"


@pytest.mark.parametrize("total", [2_000, pytest.param(10_000, marks=pytest.mark.slow)])
async def test_when_a_hub_is_killed_its_peers_go_on_at_the_other(project, redis, total):
    survivor, doomed = (project.serve("--store", redis.url) for _ in range(2))
    pairs = [[await Wire(doomed if n % 4 >= side else survivor, MODERN).join() for side in (1, 2)] for n in range(20)]
    each, progress, killed = total // 20, [], asyncio.Event()

    async def call(peer, tool, **arguments):
        """None if the hub died under the call."""
        with suppress(OSError, asyncio.IncompleteReadError):
            return await peer.call(tool, **arguments)
        peer.url, peer.writer = survivor, None
        assert (await peer.call("register"))["alias"] == peer.alias
        return None

    async def send(sender, reader):
        acknowledged = []
        for number in range(each):
            if await call(sender, "send_message", target_alias=reader.alias, message=str(number)):
                acknowledged.append(number)
            progress.append(number)
            if len(progress) == total // 2:
                project.hub.kill()
                killed.set()
        await killed.wait()
        while not await call(sender, "send_message", target_alias=reader.alias, message="-1"):
            pass
        return acknowledged

    async def read(reader):
        got, broken_reads = [], 0
        while got[-1:] != [-1]:
            mail = await call(reader, "read_messages", wait_seconds=60, limit=1)
            got += [int(message["message"]) for message in mail or ()]
            broken_reads += mail is None
        return got[:-1], broken_reads

    outcomes = await asyncio.gather(*(asyncio.gather(send(*pair), read(pair[1])) for pair in pairs))

    for acknowledged, (got, broken_reads) in outcomes:
        assert got == sorted(set(got))
        assert len(set(acknowledged) - set(got)) <= broken_reads
    print("lost with a reply in flight:", sum(len(set(sent) - set(got)) for sent, (got, _) in outcomes))


async def test_a_store_that_is_full_still_gives_out_its_mail(project, redis):
    a, b = await join(project.serve("--store", redis.url))
    await a.call("send_message", target_alias=b.alias, message="kept")
    Redis.from_url(redis.url).config_set("maxmemory", 1)

    with pytest.raises(ToolError, match="maxmemory"):
        await a.call("send_message", target_alias=b.alias, message="refused")
    assert (await texts(b), await texts(b)) == (["kept"], [])


async def test_mail_is_read_once_though_its_acknowledgement_fails(project, redis):
    a, b = await join(project.serve("--store", redis.url))
    await a.call("send_message", target_alias=b.alias, message="once")
    store = Redis.from_url(redis.url)

    store.execute_command("ACL", "SETUSER", "default", "-lpop")
    assert await texts(b) == ["once"]
    store.execute_command("ACL", "SETUSER", "default", "+lpop")
    assert await texts(b) == []


async def test_an_outage_makes_nobody_idle(project, redis):
    url = project.serve("--store", redis.url, "--session-timeout-ms", 3000, "--sweep-interval-ms", 50)
    (a,) = await join(url, 1)
    Redis.from_url(redis.url).hset("junction:active", a.alias, 0)  # As after a long outage.
    redis.stop()
    redis.start()
    (b,) = await join(url, 1)

    await b.call("read_messages", wait_seconds=0.3)  # Several sweeps.
    assert [peer["alias"] for peer in await b.call("list_peers")] == [a.alias]


def test_a_store_that_would_drop_mail_and_a_wrong_option_are_refused(project, redis):
    Redis.from_url(redis.url).config_set("maxmemory", "1gb", "maxmemory-policy", "allkeys-lru")

    evicting, mistyped = (project.junction("serve", "--port", 0, "--store", redis.url + end) for end in ("", "?foo=1"))

    assert (evicting.code, mistyped.code) == (2, 2) and "noeviction" in evicting.err and "foo" in mistyped.err


async def test_events_are_sealed_and_stay_in_their_database(project, redis):
    first, second = (project.serve("--store", f"{redis.url}/{database}") for database in (0, 1))
    channel, stream = Redis.from_url(redis.url).pubsub(), request(second, "/events")
    channel.subscribe("junction:events")
    assert channel.get_message(timeout=60)["type"] == "subscribe"

    await join(first, 1, task="private task")
    (own,) = await join(second, 1)

    assert b"private" not in channel.get_message(timeout=60)["data"]
    assert [next_event(stream) for _ in range(2)][1][1]["alias"] == own.alias


async def test_peers_and_mail_that_release_0_2_stored_open_whole(project, redis):
    stored, store = json.loads((ROOT / "tests/stored/redis-1.json").read_text()), Redis.from_url(redis.url)
    for entry in stored["contents"]:
        store.execute_command(entry["command"], entry["key"], *map(bytes.fromhex, entry["hex"]))
    url = project.serve("--store", redis.url, env={"JUNCTION_STORE_KEY": stored["store_key"]})

    peers = {role: await Wire(url).join(session_id=peer["session_id"]) for role, peer in stored["peers"].items()}

    assert [peer.alias for peer in peers.values()] == [peer["alias"] for peer in stored["peers"].values()]
    assert [await texts(peer) for peer in peers.values()] == [[], ["first", "zwéi\n"], ["meanwhile"]]
    registered = await peers["away"].call("register")
    assert (registered["peerCount"], registered["context"]) == (2, {"role": "away", "task": "für später"})


async def test_register_opens_no_other_peer(project, redis):
    url = project.serve("--store", redis.url)
    Redis.from_url(redis.url).hset("junction:peers", "sealed-badly", "x" * 50)

    (newcomer,) = await join(url, 1)

    assert (await newcomer.call("register"))["peerCount"] == 1


async def test_a_sweep_forgets_that_a_peer_which_an_older_hub_removed_was_away(project, redis):
    store = Redis.from_url(redis.url)
    store.sadd("junction:away", "long-gone")

    project.serve("--store", redis.url, "--sweep-interval-ms", 50)

    wait_until(lambda: not store.exists("junction:away"))
