"""Several logins of one CLI."""

import json
import re
import stat

import pytest

from tests import real_clis, subscriptions
from tests.mock_model import tool_results
from tests.subscriptions import login_folder, token_of

TASK = {"id": "work", "prompt": "Mend the parser."}
KEYS = dict.fromkeys(["ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN", "CODEX_API_KEY", "GEMINI_API_KEY"], "inherited")


def credentials_sent_to(server):
    headers = "".join(request["headers"] for request in server.requests)
    return set(re.findall(r"(?im)^(?:authorization|x-api-key): (?:Bearer )?(\S+)", headers))


@pytest.mark.offline
@pytest.mark.parametrize("cli", ["claude", "codex"])
def test_two_logins_fail_over_to_each_other(project, model, cli):
    step = real_clis.run_command(cli, "echo half")
    servers = {"one": model(steps=[step], fail_after=1, **subscriptions.limit(cli)), "two": model(text="By two.")}
    subscribe = getattr(subscriptions, cli)
    agents = [subscribe(project, server, name, login=name, account=name) for name, server in servers.items()]

    there = project.run(TASK, agents=agents, env=KEYS)

    assert there.output == "By two." and there.attempts("work") == [("one", "quota"), ("two", "ok")]
    assert "taking over a task from one" in servers["two"].first_prompt

    servers["one"].script, servers["two"].script = {"text": "By one."}, subscriptions.limit(cli)
    back = project.run(TASK, agents=agents[::-1], state_file=None, env=KEYS)

    assert back.output == "By one." and back.attempts("work") == [("two", "quota"), ("one", "ok")]
    for name, server in servers.items():
        assert credentials_sent_to(server) == {token_of(name)}


@pytest.mark.offline
@pytest.mark.parametrize("cli", ["claude", "codex"])
def test_a_conversation_is_not_resumed_under_another_login(project, model, cli):
    server = model(steps=[real_clis.run_command(cli, "echo half")], fail_after=1, **subscriptions.limit(cli))
    one, two = (getattr(subscriptions, cli)(project, server, login=name, account=name) for name in ("one", "two"))
    project.write("junction.yaml", {"agents": [one], "state_file": None})
    assert project.run(TASK).code != 0
    # Even if the CLI could find it there.
    conversations = {"claude": "projects", "codex": "sessions"}[cli]
    (login_folder(project, cli, "two") / conversations).symlink_to(login_folder(project, cli, "one") / conversations)
    project.write("junction.yaml", {"agents": [two], "state_file": None})
    server.script, server.requests = {}, []

    assert project.junction("resume", "--json").output == "OK"
    assert tool_results(server.requests[0]["body"]) == [] and credentials_sent_to(server) == {token_of("two")}


def test_a_login_that_was_never_signed_in_says_what_to_do(project):
    agents = [{"name": f"my-{cli}", "cli": cli, "login": "new"} for cli in real_clis.ALL]
    project.write("junction.yaml", {"agents": agents, "state_file": None})

    attempts = project.run(TASK, env=KEYS).step("work")["attempts"]
    project.write("junction.yaml", {"agents": agents})
    rows = project.junction("status", "--json", env=KEYS).json["agents"]

    assert [attempt["outcome"] for attempt in attempts] == ["auth"] * len(agents)
    assert all(row["kind"] == "auth" and f"`junction login {name}`" in row["reason"] for name, row in rows.items())


@pytest.mark.offline
def test_login_runs_the_clis_own_sign_in_in_its_folder(project):
    real_clis.enable(project)
    project.write("junction.yaml", {"agents": [{"name": "a", "cli": "codex", "login": "work"}]})

    done = project.junction("login", "a", "--", "--with-api-key", stdin=b"dummy\n")

    folder = login_folder(project, "codex", "work")
    assert done.code == 0 and json.loads((folder / "auth.json").read_text())["OPENAI_API_KEY"] == "dummy"
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700 and not (project.home / ".codex").exists()


def test_a_login_withholds_inherited_keys_but_not_its_own(project):
    program = project.write("../home/bin/claude", '#!/bin/sh\necho "$*|$CLAUDE_CONFIG_DIR|$ANTHROPIC_API_KEY"; exit 3')
    program.chmod(0o755)
    env = {"PATH": f"{program.parent}:$PATH"}
    agents = {"usual": {}, "apart": {"login": "x"}, "own": {"login": "x", "env": env | {"ANTHROPIC_API_KEY": "own"}}}
    declared = [{"name": name, "cli": "claude", "env": env, **keys} for name, keys in agents.items()]
    project.write("junction.yaml", {"agents": declared})

    told = [project.junction("login", name, env=KEYS) for name in agents]

    folder = login_folder(project, "claude", "x")
    assert [done.code for done in told] == [3, 3, 3]
    assert [done.out.strip() for done in told] == [
        "auth login||inherited",
        f"auth login|{folder}|",
        f"auth login|{folder}|own",
    ]


def test_mistakes_are_named(project):
    agents = [{"name": "work", "cli": "codex", "login": "x"}, {"name": "script", "run": ["true"]}]
    project.write("junction.yaml", {"agents": agents})

    assert "unknown agent `wrok`" in project.junction("login", "wrok").err
    assert "`script` is not a `cli` agent" in project.junction("login", "script").err
    assert "cannot start `codex`" in project.junction("login", "work").err
    project.write("junction.yaml", {"agents": [agents[0] | {"env": {"CODEX_HOME": "/elsewhere"}}]})
    assert "cannot stand beside `login`" in project.junction("validate").err
