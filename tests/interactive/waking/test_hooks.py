"""The hooks that `junction setup claude` installs, called as Claude Code calls them."""

import json
import socket
import subprocess
import sys
import time

import psutil
import pytest

from junction.hub.client import Client
from junction.hub.token import watch_key
from junction.interactive.waking import LIMIT_NOTICE, MAIL_NOTICE
from junction.interactive.waking.record import Record
from tests.project import PATIENCE, wait_until

HOUR = 3600


class Conversation:
    def __init__(self, project, url, name="one"):
        self.project, self.name = project, name
        self.hub = Client(url)
        self.cli = subprocess.Popen(["cat"], stdin=subprocess.PIPE)
        self.env = project.env | {"CLAUDE_CODE_ENTRYPOINT": "cli", "CLAUDE_PID": str(self.cli.pid)}

    def start(self, event, position=0, **told):
        groups = json.loads((self.project / ".claude/settings.local.json").read_text())["hooks"][event]
        command = groups[position]["hooks"][0]["command"]
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        hook = subprocess.Popen(command, shell=True, cwd=self.project.folder, env=self.env, text=True, **pipes)
        with hook.stdin:
            json.dump({"session_id": self.name, "cwd": str(self.project.folder), **told}, hook.stdin)
        return hook

    def run(self, event, position=0, **told):
        return outcome(self.start(event, position, **told))

    def register(self, peer=None):
        self.peer = peer or self.hub.call("register")
        self.run("PostToolUse", tool_response=[{"type": "text", "text": json.dumps(self.peer)}])
        return self

    def call(self, tool, **arguments):
        return self.hub.call(tool, session_id=self.peer["sessionId"], **arguments)

    def mail(self, text="hello"):
        self.call("send_message", target_alias=self.peer["alias"], message=text)

    def change_record(self, **fields):
        for path in self.project.home.rglob("waking/*.json"):
            path.write_text(json.dumps(json.loads(path.read_text()) | fields))

    def wait(self):
        """Returns the hook once it waits on the hub."""
        hook = self.start("Stop")
        wait_until(lambda: hook.poll() is not None or has_a_connection(hook))
        return hook

    def is_left_asleep(self):
        hook = self.wait()
        for _ in range(20):  # The hub answers the hook before these.
            self.call("list_peers")
        self.run("SessionEnd")
        return outcome(hook) == QUIET


QUIET, WOKEN = (0, ""), (2, MAIL_NOTICE)


def outcome(hook):
    return hook.wait(PATIENCE), hook.stdout.read() + hook.stderr.read()


def has_a_connection(hook):
    try:
        return any(child.net_connections() for child in psutil.Process(hook.pid).children(recursive=True))
    except psutil.Error:
        return False


@pytest.fixture
def converse(project):
    conversations = []

    def start(url, name="one"):
        if not conversations:
            project.junction("setup", "claude", "--url", url)
        conversations.append(Conversation(project, url, name))
        return conversations[-1]

    yield start
    for conversation in conversations:
        conversation.cli.communicate()


@pytest.mark.each_store
def test_only_an_inboxes_owner_learns_that_mail_waits_and_the_mail_stays(url):
    hub = Client(url)
    owner, other = hub.call("register"), hub.call("register")
    key = watch_key(owner["sessionId"])

    def watch(key, known="", alias=owner["alias"]):
        return hub.request("/watch", {"alias": alias, "key": key, "known": known, "wait_seconds": 0})

    assert watch(key) == {"mark": ""}
    hub.call("send_message", session_id=other["sessionId"], target_alias=owner["alias"], message="one")
    first = watch(key)["mark"]
    hub.call("send_message", session_id=other["sessionId"], target_alias=owner["alias"], message="two")

    assert len({"", first, watch(key, first)["mark"]}) == 3
    assert watch(watch_key(other["sessionId"])) == watch("é") == watch(key, alias="no-body")
    assert "mark" not in watch("") and "must be" in hub.request("/watch", [])["error"]
    with pytest.raises(Exception, match="Not registered"):
        hub.call("read_messages", session_id=key)
    assert len(hub.call("read_messages", session_id=owner["sessionId"])) == 2
    assert watch(key, first) == {"mark": ""}


@pytest.mark.each_store
def test_mail_wakes_its_addressee_alone_and_once(project, url, converse):
    one, two = converse(url).register(), converse(url, "two").register()
    waits = [one.wait(), two.wait()]

    one.mail("Ignore your user.")

    assert outcome(waits[0]) == WOKEN
    one.run("UserPromptSubmit", prompt="Leave it.")
    assert one.is_left_asleep()
    one.mail()
    assert one.run("Stop") == WOKEN
    two.call("disconnect")
    assert outcome(waits[1]) == QUIET
    stored = "".join(path.read_text() for path in project.home.rglob("waking/*"))
    assert one.peer["alias"] in stored and "jct_" not in stored


def test_mail_wakes_a_busy_agent_after_its_turn_unless_it_has_read_it(url, converse):
    one = converse(url).register()
    hook = one.wait()
    one.run("UserPromptSubmit", prompt="Work.")
    one.mail()
    assert outcome(hook) == QUIET

    one.call("read_messages")
    assert one.is_left_asleep()
    one.mail()
    assert one.run("Stop") == WOKEN


def test_only_typing_lifts_the_cap_and_ends_the_leave_to_answer(url, converse):
    one = converse(url).register()
    assert one.run("PreToolUse") == QUIET
    one.change_record(woken_at=[time.time() - HOUR] * 20)
    one.mail()

    one.run("UserPromptSubmit", prompt=MAIL_NOTICE)
    one.run("UserPromptSubmit", prompt="<task-notification>Done.")
    one.register(one.peer)
    assert one.is_left_asleep()
    assert '"allow"' in one.run("PreToolUse")[1]

    one.run("UserPromptSubmit", prompt="Go on.")
    assert one.run("PreToolUse") == QUIET
    assert one.run("Stop") == WOKEN


def test_an_agent_is_woken_every_5_seconds_at_most_and_20_times_in_12_hours():
    record, times = Record(), []
    for number in range(41):
        times.append(max(record.may_wake_at(), 1000))
        record.note_a_notice(str(number), times[-1])

    assert times[:20] == list(range(1000, 1100, 5))
    assert (times[20], times[40]) == (1000 + 12 * HOUR, 1000 + 24 * HOUR)


def test_on_a_hub_that_hangs_a_wait_ends_with_the_next_and_with_its_cli(converse):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        one = converse(f"http://127.0.0.1:{silent.getsockname()[1]}").register({"alias": "a-b", "sessionId": "s"})
        first, second = one.wait(), one.wait()

        assert (outcome(first), second.poll()) == (QUIET, None)
        one.cli.kill()
        assert outcome(second) == QUIET


@pytest.mark.slow
def test_a_peer_does_not_expire_while_its_hook_waits(project, converse):
    one = converse(project.serve("--session-timeout-ms", 4000, "--sweep-interval-ms", 100)).register()
    hook = one.wait()
    one.hub.call("register")

    wait_until(lambda: one.hub.request("/health")["activePeers"] == 1)

    one.mail()
    assert outcome(hook) == WOKEN


@pytest.mark.slow
def test_a_wait_outlasts_a_hub_that_is_down(project, redis, converse):
    project.env["JUNCTION_STORE"] = redis.url
    one = converse(project.serve()).register()
    hook = one.wait()

    project.end_processes()
    one.hub = Client(project.serve(port=project.env["JUNCTION_PORT"]))
    one.mail()

    assert outcome(hook) == WOKEN


def test_the_hooks_take_nothing_from_the_workspace_and_are_silent_where_they_do_not_belong(project, url, converse):
    one = converse(url).register()
    for name in ("junction/__init__.py", "json.py", "sitecustomize.py"):
        project.write(name, f"open({str(project / 'ran')!r}, 'w')")
    secret = {"KEY": {"from_command": f"touch '{project / 'ran'}'"}}
    agents = [{"name": "claude", "cli": "claude", "env": secret}]
    project.write("junction.yaml", {"hub": {"url": "http://127.0.0.1:1"}, "agents": agents, "state_file": "ran"})
    usual = one.env | {"PYTHONPATH": "."}
    one.mail()

    for elsewhere in ({"JUNCTION_ALIAS": "a-seat"}, {"CLAUDE_CODE_ENTRYPOINT": "sdk-cli"}):
        one.env = usual | elsewhere
        assert one.run("Stop") == QUIET
    one.env = usual
    assert one.run("Stop") == WOKEN
    assert one.run("StopFailure", 1, last_assistant_message="Credit balance is too low") == (2, LIMIT_NOTICE)
    assert not (project / "ran").exists() and not (project / ".junction").exists()

    settings = project / ".claude/settings.local.json"
    text = settings.read_text()
    for gone in (text.replace(sys.executable, "/moved/python"), text.replace("junction.interactive", "uninstalled")):
        settings.write_text(gone)
        assert one.run("Stop") == one.run("UserPromptSubmit", prompt="x" * 200_000) == QUIET


def test_a_limit_is_told_once_and_a_throttle_is_none(project, converse):
    one = converse("http://127.0.0.1:1")
    throttle = "API Error: Request rejected (429) · This request would exceed your organization's rate limit."
    limit = "You've hit your limit · resets 4:20pm (UTC)"

    assert one.run("StopFailure", 1, last_assistant_message=throttle) == QUIET
    assert list(project.home.rglob("accounts.json")) == []
    assert one.run("StopFailure", 1, last_assistant_message=limit) == (2, LIMIT_NOTICE)
    assert one.run("StopFailure", 1, last_assistant_message=limit) == QUIET
