"""What one project learns of an account, the others know."""

import json
import shutil
import time

import pytest

from junction.agents.quota import Quota, Window
from junction.config.settings import Agent
from junction.failover.accounts.record import Account
from junction.failover.accounts.store import AccountsFile
from junction.failover.policy import Rest
from tests.project import QUOTA, ROOT, kill
from tests.runner.tasks.test_handover import OUT_OF_CREDIT

STANDBY = {"name": "standby", "run": "echo standby"}
NOW = 1000.0


def ask(project, folder, *agents, env=None, **top):
    """In another project of the same user's."""
    project.write(f"../{folder}/junction.yaml", {"agents": [*agents, STANDBY], **top})
    run = project.junction("ask", "Go.", "--json", "-C", project / f"../{folder}", env=env)
    return [agent for agent, _ in run.attempts("ask")]


def accounts_file(project):
    (path,) = project.home.rglob("accounts.json")
    return path


@pytest.mark.parametrize(
    ("error", "is_shared"),
    [
        ("Error: your credit balance is too low", True),
        ("Error: invalid x-api-key (authentication_error)", True),
        ("429 Too Many Requests: rate limit reached. Try again in 20m", True),
        ("error: unknown option '--modle'", False),
        ("Segmentation fault", False),
    ],
)
def test_only_the_accounts_own_troubles_are_shared_under_any_name(project, error, is_shared):
    agent = project.agent("a", f"sys.exit({error!r})")

    assert ask(project, "one", agent) == ["a", "standby"]
    assert (ask(project, "two", agent | {"name": "other"}) == ["standby"]) == is_shared


def test_a_key_is_the_same_from_any_source_and_is_stored_nowhere(project):
    key = "key-4f9a7c1e5b2d"
    project.write("../home/key", key + "\n")
    agent = project.agent("a", QUOTA)

    def with_key(value):
        return agent | {"env": {"API_KEY": value}}

    assert ask(project, "one", with_key({"from_env": "MINE"}), env={"MINE": key}) == ["a", "standby"]
    assert ask(project, "two", with_key({"from_file": "../home/key"})) == ["standby"]
    assert ask(project, "three", with_key({"from_command": "cat ../home/key"})) == ["standby"]
    assert ask(project, "four", with_key("another-key-77e1")) == ["a", "standby"]
    stored = [path for path in accounts_file(project).parent.rglob("*") if path.is_file()]
    assert not any(key.encode() in path.read_bytes() for path in stored)
    assert accounts_file(project).parent.stat().st_mode & 0o077 == 0


def test_a_program_of_the_same_name_in_another_project_is_another_account(project):
    for folder in ("one", "two"):
        project.write(f"../{folder}/agent.sh", "echo 'Error: your credit balance is too low' >&2; exit 1")
        assert ask(project, folder, {"name": "a", "run": "sh agent.sh"}) == ["a", "standby"]


def test_a_switch_elsewhere_also_reaches_a_project_whose_key_comes_from_a_command(project):
    agent = project.agent("a", f"calls() == 1 and {QUOTA}; print('a')", env={"KEY": {"from_command": "echo key-5e1f"}})
    assert [ask(project, "one", agent) for _ in range(2)] == [["a", "standby"], ["standby"]]
    ask(project, "two", agent)

    project.junction("switch", "a", "-c", project / "../two/junction.yaml")

    assert ask(project, "one", agent) == ["a"]


def fake_claude(project, *lines):
    """It notes each start, and prints these lines."""
    stream = "\n".join(map(json.dumps, [{"type": "system", "subtype": "init", "session_id": "s"}, *lines]))
    script = f"#!/bin/sh\ncat >/dev/null; echo >> ~/starts; cat <<'END'\n{stream}\nEND\n"
    project.write("../home/bin/claude", script).chmod(0o755)
    return {"name": "a", "cli": "claude", "env": {"PATH": f"{project.home}/bin:$PATH", "CLAUDE_CODE_OAUTH_TOKEN": "t"}}


def test_only_a_cloud_that_is_used_and_the_workspaces_own_key_make_another_account(project):
    agent = fake_claude(project, OUT_OF_CREDIT)
    project.write("../own/.claude/settings.json", json.dumps({"env": {"ANTHROPIC_API_KEY": "its-own"}}))
    config = project.write("../home/config.yaml", {"agents": [agent, STANDBY]})
    assert project.junction("ask", "Go.", "-C", "../own", "-c", config).out == "standby\n"

    assert ask(project, "one", agent) == ["a", "standby"]
    assert ask(project, "two", agent, env={"AWS_PROFILE": "dev"}) == ["standby"]
    assert ask(project, "two", agent, env={"AWS_PROFILE": "dev", "CLAUDE_CODE_USE_BEDROCK": "1"}) == ["a", "standby"]


def test_no_probe_sends_a_request_that_would_be_billed(project):
    limit = {"status": "rejected", "isUsingOverage": True, "resetsAt": int(time.time()) + 3600}
    answer = {"type": "result", "subtype": "success", "is_error": False, "result": "done"}
    agent = fake_claude(project, {"type": "rate_limit_event", "rate_limit_info": limit}, answer)
    assert ask(project, "one", agent) == ["a"]

    for command in ("status", "tick", "failback"):
        project.junction(command, "-c", project / "../one/junction.yaml")

    assert (project.home / "starts").read_text() == "\n"
    assert project.junction("active", "-c", project / "../one/junction.yaml").out == "standby\n"


def test_a_switch_in_one_project_ends_the_rest_in_all_and_moves_no_other_active_agent(project):
    agent = project.agent("a", f"not Path.home().joinpath('reset').exists() and {QUOTA}; print('a')")
    ask(project, "one", agent)
    assert ask(project, "two", agent) == ["standby"]
    two = ("-c", project / "../two/junction.yaml")
    assert project.junction("tick", *two).json["switched_to"] == "standby"
    assert project.junction("active", "-c", project / "../one/junction.yaml").out == "a\n"
    project.write("../home/reset", "")

    project.junction("switch", "a", *two)

    assert ask(project, "one", agent) == ["a"]


@pytest.mark.parametrize("state_file", ["own.json", None])
def test_a_config_that_names_its_state_file_keeps_to_itself(project, state_file):
    agent = project.agent("a", QUOTA)

    assert ask(project, "one", agent, state_file=state_file) == ["a", "standby"]
    assert list(project.home.rglob("accounts.json")) == []
    assert ask(project, "two", agent) == ["a", "standby"]
    assert ask(project, "three", agent, state_file=state_file) == ["a", "standby"]


@pytest.mark.parametrize("content", ["", "{", '{"version": 1, "accounts": {"x": {"rests": 1}}}', '{"version": 99}'])
def test_a_damaged_or_newer_file_stops_no_run(project, content):
    agent = project.agent("a", QUOTA)
    ask(project, "one", agent)
    accounts_file(project).write_text(content)

    assert [ask(project, "two", agent) for _ in range(2)] == [["a", "standby"], ["standby"]]
    assert (accounts_file(project).read_text() == content) == ("99" in content)


def test_without_a_state_folder_a_project_still_keeps_its_own_rests(project):
    project.write("../home/.local", "a file")
    agent = project.agent("a", QUOTA, max_parallel=1)

    assert [ask(project, "one", agent) for _ in range(2)] == [["a", "standby"], ["standby"]]


def test_the_first_version_of_the_file_opens(tmp_path):
    (account,) = AccountsFile(shutil.copy(ROOT / "tests/stored/accounts-1.json", tmp_path / "a")).read().values()

    assert account.last_rest(Agent("a", model="claude-opus-4")).until == 2000
    assert account.windows(NOW) == [Window("5h", 42.0, 3000.0)]


COUNTS = """
    def note_down(sign):
        with open(Path.home() / "log", "a") as log:
            log.write(sign)
    note_down("(")
    {}
    note_down(")")
    print("done")
"""


@pytest.mark.parametrize("runs", [6, pytest.param(20, marks=pytest.mark.slow)])
def test_many_runs_at_once_never_exceed_max_parallel_or_damage_the_shared_file(project, runs):
    limited = project.agent("limited", COUNTS.format("time.sleep(0.2)"), max_parallel=2)
    started = []
    for number in range(runs):
        spent = {"name": "spent", "run": f"echo 'Error: your credit balance is too low' >&2; exit 1 # {number}"}
        project.write(f"../{number}/junction.yaml", {"agents": [spent, limited | {"name": f"n{number}"}]})
        started.append(project.start("ask", "Go.", "-C", project / f"../{number}"))

    assert [project.finish(run).out for run in started] == ["done\n"] * runs
    log = (project.home / "log").read_text()
    assert max(log.count("(", 0, end) - log.count(")", 0, end) for end in range(len(log))) <= 2
    assert len(json.loads(accounts_file(project).read_text())["accounts"]) == runs


def test_a_killed_run_frees_its_place(project):
    agent = project.agent("a", COUNTS.format("prompt == 'Stay.' and time.sleep(300)"), max_parallel=1)
    project.write("junction.yaml", {"agents": [agent]})
    first = project.start("ask", "Stay.")
    project.wait_for_file("../home/log")
    second = project.start("ask", "Go.")
    assert any(b"other runs have all the places" in line for line in second.stderr)

    kill(first, everything=True)

    assert project.finish(second).out == "done\n"


def claude(model=None, **keys):
    return Agent("a", cli="claude", model=model, **keys)


@pytest.mark.parametrize(
    ("kind", "reason", "limited_model", "resting"),
    [
        ("quota", "You've hit your limit", None, ["opus", "claude-opus-4-1", "sonnet", None]),
        ("quota", "You've hit your limit", "opus", ["opus", "claude-opus-4-1"]),
        ("quota", "Opus weekly limit reached", None, ["opus", "claude-opus-4-1"]),
        ("quota", "Quota exceeded: GenerateRequestsPerDayPerProjectPerModel", None, ["opus"]),
        ("rate_limit", "429", None, ["opus"]),
        ("auth", "401 for opus", None, ["opus", "claude-opus-4-1", "sonnet", None]),
    ],
)
def test_a_limit_on_one_model_rests_no_other(kind, reason, limited_model, resting):
    account = Account(quota=Quota((), NOW, limited_model=limited_model))

    account.add_rest(claude("opus"), Rest(kind, reason, "task", NOW, NOW + 600))

    assert [
        model for model in ("opus", "claude-opus-4-1", "sonnet", None) if account.last_rest(claude(model))
    ] == resting


def test_readings_count_for_their_own_models_and_only_until_their_reset():
    windows = (Window("5h", 80, NOW + 100), Window("7d", 95, NOW + 900, model="opus"))
    account = Account(quota=Quota(windows, NOW))

    assert [account.is_nearly_empty(claude(model), NOW) for model in ("opus", "sonnet")] == [True, False]
    assert account.held_back(claude("opus"), NOW) is None
    assert account.held_back(claude("sonnet", reserve_percent=19), NOW) is None
    assert account.held_back(claude("sonnet", reserve_percent=20), NOW).until == NOW + 100
    assert account.held_back(claude("opus", reserve_percent=20), NOW).until == NOW + 900
    assert account.held_back(claude("sonnet", reserve_percent=20), NOW + 100) is None
    assert account.summary(NOW + 900) is None


def test_overage_holds_back_only_an_agent_that_does_not_allow_it():
    account = Account(quota=Quota((), NOW, overage_until=NOW + 100))

    assert account.held_back(claude(), NOW).until == NOW + 100
    assert account.held_back(claude(overage=True), NOW) is None and account.held_back(claude(), NOW + 100) is None

    account = Account(quota=Quota((), NOW, overage_until=NOW + 100, limited_model="opus"))
    assert [bool(account.held_back(claude(model), NOW)) for model in ("opus", "sonnet", None)] == [True, False, True]
