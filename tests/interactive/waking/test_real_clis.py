"""The real CLIs, set up by `junction setup` and open in a terminal."""

import json
import re
import subprocess
import time
from contextlib import suppress

import psutil
import pytest

from junction.interactive.waking import LIMIT_NOTICE, MAIL_NOTICE
from tests import real_clis, subscriptions
from tests.interactive.waking.terminal import Terminal, processes_of, skip_the_welcome
from tests.mock_model import offered_tools
from tests.project import PATIENCE, is_alive, wait_until

pytestmark = pytest.mark.offline
slow = pytest.mark.slow
CLIS = ["claude", "codex", "opencode"]
ARGUMENTS = {"claude": ["--permission-mode", "default", "--allowedTools", "mcp__junction__register"]}


@pytest.fixture
def open_cli(project):
    terminals = []

    def start(agent, *arguments):
        terminals.append(Terminal(project, agent, *ARGUMENTS.get(agent["cli"], []), *arguments))
        return terminals[-1]

    yield start
    for terminal in terminals:
        terminal.close()
    project.end_processes()
    for process in processes_of(project):
        with suppress(psutil.Error):
            process.kill()


def set_up(project, agent, *options):
    cli = agent["cli"]
    skip_the_welcome(project, cli)
    assert project.junction("setup", cli, *options).code == 0
    if cli == "codex":
        with (project.home / ".codex/config.toml").open("a") as config:
            config.write('[mcp_servers.junction.tools.register]\napproval_mode = "approve"\n')
    return agent


def answering(cli):
    """A model that registers in the role that its user names. At each notice it reads its mail and answers."""
    prefix = "mcp__junction__" * (cli == "claude")

    def answer(request, results):
        sender, text = re.search(r"from\W+([a-z]+-[a-z]+)\W+message\W+(\w+)", json.dumps(results[-1])).groups()
        return {"tool": f"{prefix}send_message", "args": {"target_alias": sender, "message": f"re {text}"}}

    def script(body):
        request = json.dumps(body)
        role = re.search(r"join as (\w+)", request)
        if role is None or not offered_tools(body):
            return {}
        register = {"tool": f"{prefix}register", "args": {"role": role[1]}}
        notices = request.count(MAIL_NOTICE)
        steps = [register] + [{"tool": f"{prefix}read_messages"}, answer] * notices
        return {"steps": steps, "text": f"Turn {notices}."}

    return script


def join(project, terminal, role):
    terminal.type(f"join as {role}")
    terminal.wait_for("Turn 0.")
    return project.junction("peers", "--role", role, "--json").json[0]["alias"]


def ask(project, alias, text, terminal):
    project.junction("send", alias, text)
    mail = project.junction("read", "--wait", PATIENCE, "--json").out
    assert f"re {text}" in mail and alias in mail, terminal.screen


def waiting_hooks(project):
    return processes_of(project, "junction.interactive.waking")


@pytest.mark.parametrize("cli", ["claude", "codex", pytest.param("opencode", marks=slow)])
def test_an_idle_agent_answers_a_message_with_no_key_pressed(project, model, open_cli, cli):
    project.serve()
    server = model()
    server.script = answering(cli)
    terminal = open_cli(set_up(project, getattr(real_clis, cli)(project, server)))
    alias = join(project, terminal, "helper")

    ask(project, alias, "marmalade", terminal)

    woken = next(prompt for prompt in server.prompts if MAIL_NOTICE in prompt)
    assert "marmalade" not in woken
    terminal.wait_for("Turn 1.")
    wait_until(lambda: waiting_hooks(project))
    terminal.close()
    wait_until(lambda: not waiting_hooks(project))


@slow
@pytest.mark.parametrize("cli", CLIS)
def test_of_two_conversations_in_one_folder_the_addressee_wakes_and_after_its_turn(project, model, open_cli, cli):
    project.serve()
    server = model()
    server.script = answering(cli)
    agent = set_up(project, getattr(real_clis, cli)(project, server), "--user")
    first = open_cli(agent)
    first_alias = join(project, first, "first")
    second = open_cli(agent)
    second_alias = join(project, second, "second")

    ask(project, first_alias, "one", first)
    first.wait_for("Turn 1.")
    server.may_reply.clear()
    second.type("take your time")
    wait_until(lambda: "take your time" in server.heard)
    project.junction("send", second_alias, "two")
    ask_again = project.start("read", "--wait", 40)
    assert not any(MAIL_NOTICE in prompt and "join as second" in prompt for prompt in server.prompts)
    server.may_reply.set()

    assert "re two" in project.finish(ask_again).out, second.screen
    ask(project, first_alias, "three", first)
    wait_until(lambda: len(waiting_hooks(project)) == 2)
    assert "Turn 2." not in second.screen


@pytest.mark.parametrize("cli", ["claude", pytest.param("codex", marks=slow), pytest.param("opencode", marks=slow)])
def test_a_limit_rests_the_account_and_shows_the_command(project, model, open_cli, cli):
    resets_at = time.time() + 2 * subscriptions.HOUR
    server = model(**subscriptions.limit(cli.replace("opencode", "claude"), resets_at))
    if cli == "opencode":
        server.script["headers"]["retry-after"] = 2 * subscriptions.HOUR
    agent = subscriptions.claude(project, server) if cli == "claude" else getattr(real_clis, cli)(project, server)
    terminal = open_cli(set_up(project, agent, "--user"))

    terminal.type("do the work")

    terminal.wait_for("junction continue")
    assert LIMIT_NOTICE not in server.heard
    assert {path.name for path in project.folder.iterdir()} <= {".claude"}  # Claude Code makes that.
    ends = [shared["rest"]["until"] for path in project.home.rglob("accounts.json") for shared in rests_in(path)]
    assert ends and all(abs(end - resets_at) < 120 for end in ends)
    run = project.run({"id": "task", "prompt": "Work."}, agents=[agent, project.agent("standby", "print('Done.')")])
    assert run.attempts("task") == [("standby", "ok")]


def rests_in(path):
    return [rest for account in json.loads(path.read_text())["accounts"].values() for rest in account["rests"]]


@slow
@pytest.mark.parametrize("cli", CLIS)
def test_a_headless_conversation_ends_with_mail_waiting_and_leaves_no_hook(project, model, cli):
    project.serve()
    prefix = "mcp__junction__" * (cli == "claude")

    def mail_itself(request, results):
        alias = re.search(r"alias\W+([a-z]+-[a-z]+)", json.dumps(results))[1]
        return {"tool": f"{prefix}send_message", "args": {"target_alias": alias, "message": "hello"}}

    server = model(steps=[{"tool": f"{prefix}register"}, mail_itself])
    agent = set_up(project, getattr(real_clis, cli)(project, server))
    command = {
        "claude": "claude -p hi --allowedTools mcp__junction",
        "codex": "codex exec -c mcp_servers.junction.required=true --dangerously-bypass-approvals-and-sandbox hi",
        "opencode": "opencode run hi --title x",
    }[cli].split()

    env = project.env | agent["env"]
    command += ["--model", agent["model"]]
    subprocess.run(command, cwd=project.folder, env=env, stdin=subprocess.DEVNULL, timeout=60, check=True)

    assert "delivered" in server.heard and MAIL_NOTICE not in server.heard
    assert (waiting_hooks(project), list(project.home.rglob("waking"))) == ([], [])


@slow
def test_a_run_may_read_with_opencode_in_a_project_that_was_set_up(project, model):
    agent = set_up(project, real_clis.opencode(project, model(text="Fine."), access="read"))

    assert project.run({"prompt": "Look."}, agents=[agent]).output == "Fine."


@slow
def test_codex_is_not_woken_once_its_terminal_has_closed_though_another_is_open_there(project, model, open_cli):
    project.serve()
    server = model()
    server.script = answering("codex")
    agent = set_up(project, real_clis.codex(project, server))
    staying = open_cli(agent)
    staying_alias = join(project, staying, "staying")
    leaving = open_cli(agent)
    leaving_alias = join(project, leaving, "leaving")
    wait_until(lambda: len(waiting_hooks(project)) == 2)
    leaving_hook = max(waiting_hooks(project), key=psutil.Process.create_time)
    leaving.type("/quit")
    wait_until(lambda: not is_alive(leaving.pid))

    project.junction("send", leaving_alias, "anybody")

    ask(project, staying_alias, "you", staying)
    leaving_hook.wait(2 * PATIENCE)  # The daemon may keep the conversation for a minute.
    assert not any(MAIL_NOTICE in prompt and "join as leaving" in prompt for prompt in server.prompts)


@slow
def test_the_users_rule_to_ask_holds_when_claude_code_is_woken(project, model, open_cli):
    project.serve()
    server = model()
    server.script = answering("claude")
    project.write(
        "../home/.claude/settings.json", json.dumps({"permissions": {"ask": ["mcp__junction__send_message"]}})
    )
    terminal = open_cli(set_up(project, real_clis.claude(project, server)))

    project.junction("send", join(project, terminal, "helper"), "hello")

    terminal.wait_for("Do you want to")
    assert project.junction("read").out == ""
