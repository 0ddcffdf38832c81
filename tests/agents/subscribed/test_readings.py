"""What the drivers read of a subscription's usage while they work."""

import json
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from junction.agents import driver_for, events
from junction.agents.claude import limits as claude_limits
from junction.agents.claude.stream import ClaudeStream
from junction.agents.codex import limits as codex_limits
from junction.agents.codex.stored import StoredConversation
from junction.agents.driver import Assignment
from junction.agents.quota import Window
from junction.config.settings import Agent
from junction.failover.supervision import Supervisor
from junction.redaction import Redactor
from tests import subscriptions
from tests.real_clis import run_command

NOW = int(time.time())
RESET = NOW + 2 * 3600 + 17


async def work(project, entry):
    """The outcome, and all events."""
    told, supervisor = [], Supervisor(Redactor({}))
    agent = Agent("a", cli=entry["cli"], model=entry["model"])
    assignment = Assignment(agent, "Go.", project.folder, project.env | entry["env"], "edit")
    return await supervisor.watch(driver_for(agent.cli)(assignment, told.append).work()), told


def readings(told):
    return [event.quota for event in told if isinstance(event, events.QuotaRead)]


def waits_until_the_reset(failure):
    return failure.kind == "quota" and RESET - time.time() <= failure.retry_after <= RESET - NOW


@pytest.mark.offline
@pytest.mark.parametrize("cli", ["claude", "codex"])
async def test_windows_overage_and_limits_are_read(project, model, cli):
    server = model(**subscriptions.used(cli, 98, RESET), steps=[run_command(cli, "echo a")] * 2)
    agent = getattr(subscriptions, cli)(project, server)

    answer, told = await work(project, agent)

    first = readings(told)[0]
    assert answer == "OK" and told.index(events.QuotaRead(first)) < told.index(events.Said("OK"))
    assert first.windows[0] == Window("5h", 98, RESET) and first.windows[1][:2] == ("7d", 10)
    assert (first.overage_until, first.limited_model) == (None, None)

    for keys in (subscriptions.overage(cli, RESET), subscriptions.used(cli, 100, RESET, may_bill=True)):
        server.script = keys
        answer, told = await work(project, agent)
        assert (answer, readings(told)[-1].overage_until) == ("OK", RESET)

    server.script = subscriptions.limit(cli, RESET)
    failure, told = await work(project, agent)
    last = readings(told)[-1]
    assert waits_until_the_reset(failure) and f"resets_at: {RESET}" in failure.reason
    assert (last.windows[0], last.overage_until, last.limited_model) == (Window("5h", 100, RESET), None, None)

    family = {"claude": "sonnet", "codex": "mock-model"}[cli]
    server.script = subscriptions.limit(cli, RESET, model=family)
    failure, told = await work(project, agent)
    last = readings(told)[-1]
    assert waits_until_the_reset(failure) and last.limited_model == family
    assert Window("7d", 100, RESET, family) in last.windows


def test_an_overage_of_one_model_says_so():
    info = {"status": "rejected", "isUsingOverage": True, "resetsAt": RESET}

    named = claude_limits.of_an_event(info | {"rateLimitType": "seven_day_opus"}, "claude-opus-4-5", NOW)
    unnamed = claude_limits.of_an_event(info | {"rateLimitType": "seven_day_overage_included"}, "claude-new-5", NOW)
    unknown = claude_limits.of_an_event(info | {"rateLimitType": "another"}, "claude-new-5", NOW)

    assert [quota[2:] for quota in (named, unnamed, unknown)] == [(RESET, "opus"), (RESET, "new"), (RESET, None)]


def test_a_line_that_codex_is_still_writing_is_read_when_it_is_whole(tmp_path):
    path = tmp_path / "sessions/2027/01/04/rollout-x-id.jsonl"
    path.parent.mkdir(parents=True)
    old, new = (json.dumps({"payload": {"type": "token_count", "rate_limits": {"n": n}}}) + "\n" for n in (1, 2))
    path.write_text(old)
    stored = StoredConversation(tmp_path, "id")
    stored.skip_what_is_there()

    path.write_text(old + new[:20])
    assert not stored.read_on()
    path.write_text(old + new)
    assert stored.read_on() and stored.rate_limits == {"n": 2}
    assert not stored.read_on()


ODD = st.sampled_from([None, "", "x", True, -1, 0, 0.5, 1, 100, RESET, 10**400, float("nan"), float("inf"), [], {}])


def with_any_of(keys, values):
    return ODD | st.fixed_dictionaries({}, optional=dict.fromkeys(keys.split(), values))


FIGURES = with_any_of("utilization resetsAt resets_at used_percent window_minutes display_name is_enabled", ODD)
LIMITS = st.fixed_dictionaries(
    {"status": ODD | st.just("rejected"), "rateLimitType": ODD | st.just("five_hour")},
    optional={
        **dict.fromkeys(["five_hour", "primary", "secondary", "credits", "extra_usage"], FIGURES),
        **dict.fromkeys(["resetsAt", "isUsingOverage", "overageStatus", "limit_id", "limit_name"], ODD),
        "unifiedWindows": with_any_of("five_hour seven_day", FIGURES),
        "model_scoped": ODD | st.lists(FIGURES, max_size=2),
    },
)


@given(LIMITS)
def test_odd_figures_give_a_sound_reading_or_none(limits):
    told = list(ClaudeStream().read(json.dumps({"type": "rate_limit_event", "rate_limit_info": limits})))
    others = [claude_limits.of_an_answer(limits, "opus", NOW), codex_limits.of_snapshots([limits], None, NOW)]

    assert len(readings(told)) == len(told)
    for quota in filter(None, [*readings(told), *others]):
        json.dumps(quota, allow_nan=False)
        assert all(0 <= window.used_percent <= 100 and window.resets_at in (None, RESET) for window in quota.windows)
