"""How `tick`, `status` and `doctor` check a CLI that has no probes."""

import os
import time
from unittest.mock import patch

import pytest

from junction.agents.quota import Window
from junction.agents.secrets import Secrets
from junction.config import loading
from junction.failover.probes import run_probe, stack_of
from tests import real_clis, subscriptions

pytestmark = pytest.mark.offline
each_cli = pytest.mark.parametrize("cli", ["claude", "codex"])
RESET = int(time.time()) + 7200


def subscribed(cli, project, server, **keys):
    agent = getattr(subscriptions, cli)(project, server, **keys)
    if cli == "claude":
        subscriptions.with_its_usage_endpoint(project, agent, server)
    return agent


async def probe(project, entry, inherited=()):
    path = project.write("junction.yaml", {"agents": [entry]})
    with patch.dict(os.environ, project.env | dict(inherited), clear=True):
        [agent] = loading.load_config(path, project.folder).agents
        return await run_probe(*stack_of(agent), agent, Secrets([agent]))


@each_cli
async def test_usage_is_checked_without_a_request(project, model, cli):
    server = model()
    own_model = {"claude": "sonnet", "codex": "mock-model"}[cli]

    async def check(script, **keys):
        server.script = script
        return await probe(project, subscribed(cli, project, server, **keys))

    healthy = await check(subscriptions.used(cli, 98, RESET))
    full = await check(subscriptions.limit(cli, RESET))
    own = await check(subscriptions.limit(cli, RESET, model=own_model))
    others = await check(subscriptions.limit(cli, RESET, model="opus"))
    billing = await check(subscriptions.overage(cli, RESET))
    allowed = await check(subscriptions.overage(cli, RESET), overage=True)

    assert (healthy.method, healthy.failure, healthy.has_reached_the_provider) == ("usage", None, True)
    assert healthy.quota.windows[0] == Window("5h", 98, RESET)
    for result in (full, own, billing):
        assert result.failure.kind == "quota"
        assert result.failure.retry_after == pytest.approx(RESET - result.quota.read_at, abs=30)
    assert (full.quota[2:], own.quota[2:], billing.quota[2:]) == ((None, None), (None, own_model), (RESET, None))
    assert others.failure is None and Window("7d", 100, RESET, "opus") in others.quota.windows
    assert allowed.failure is None and server.requests == []


async def test_an_answer_from_claudes_cache_proves_nothing(project, model):
    server = model(**subscriptions.used("claude", 40))
    agent = subscribed("claude", project, server)

    results = [await probe(project, agent) for _ in range(2)]

    assert sum(result.has_reached_the_provider for result in results) == len(server.usage_requests) == 1


@each_cli
async def test_where_usage_would_prove_nothing_a_request_is_made(project, model, cli):
    server = model(**subscriptions.used(cli, 40, RESET) | {"usage": 500})
    agent = subscribed(cli, project, server)

    unanswered = await probe(project, agent)
    assert (unanswered.method, unanswered.failure, unanswered.has_reached_the_provider) == ("request", None, True)
    if cli == "claude":
        assert unanswered.quota.windows[0] == Window("5h", 40, RESET)

    server.script = subscriptions.used(cli, 40) | {"fail": "quota"}
    by_a_key = await probe(project, agent, {"ANTHROPIC_API_KEY": "dummy", "CODEX_API_KEY": "dummy"})
    assert (by_a_key.method, by_a_key.failure.kind, by_a_key.has_reached_the_provider) == ("request", "quota", False)


async def test_a_gateway_that_is_down_is_not_hidden_by_the_usage(project, model):
    gateway, provider = model(), model(**subscriptions.used("claude", 40))
    agent = subscriptions.with_its_usage_endpoint(project, subscriptions.claude(project, gateway), provider)
    agent["env"]["CLAUDE_CODE_MAX_RETRIES"] = "0"
    gateway.stop()

    assert (await probe(project, agent)).failure.kind == "network"


def test_the_commands_show_who_is_signed_out_and_what_is_used(project, model):
    real_clis.enable(project)
    server = model(**subscriptions.used("codex", 42))
    signed_out = [{"name": f"no-{cli}", "cli": cli} for cli in ("claude", "codex")]
    project.write("junction.yaml", {"agents": [*signed_out, subscriptions.codex(project, server, login="work")]})

    doctor, tick = project.junction("doctor"), project.junction("tick")

    assert doctor.code == 1 and "ok: agent codex: 5h window: 42% used, resets at " in doctor.out
    for cli in ("claude", "codex"):
        assert f"note: agent no-{cli}: in this shell it uses no sign-in" in doctor.out
        assert f"problem: agent no-{cli}: {cli} is not signed in; run `junction login no-{cli}`" in doctor.out
    assert "ok: agent codex: with its login `work`, it uses your ChatGPT sign-in" in doctor.out
    with_a_key = project.junction("doctor", env={"ANTHROPIC_API_KEY": "dummy"})
    assert "problem: agent no-claude: under cron, which has no key from your shell, claude is" in with_a_key.out
    assert tick.json["switched_to"] == "codex" and server.requests == []
