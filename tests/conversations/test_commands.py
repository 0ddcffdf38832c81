"""`junction continue`, with programs in the CLIs' places that only say how they were started."""

import json
import os
import pty
import re
import sys
import time

import pytest

from tests.conversations.stored import Claude, Codex
from tests.project import ECHO

SAYS_HOW = f"#!{sys.executable}\nimport json, os, sys\nprint(json.dumps([sys.argv, dict(os.environ)]), file=sys.stderr)"


@pytest.fixture
def talk(project):
    for name in ("claude", "codex"):
        project.write(f"../home/bin/{name}", SAYS_HOW).chmod(0o755)
    project.env["PATH"] += f":{project.home}/bin"
    return Claude(project.home / ".claude", project.folder).user("Mend the parser.").said("It is begun.")


def on_a_terminal(project, *arguments):
    """What junction said, and the command and the environment of the CLI, if it started one."""
    ours, theirs = pty.openpty()
    started = project.start("continue", *arguments, stdin=theirs, stdout=theirs)
    said = started.communicate(timeout=60)[1].decode()
    os.close(ours)
    os.close(theirs)
    if started.returncode:
        return said, None, None
    said, _, last = said.rstrip().rpartition("\n")
    command, env = json.loads(last)
    return said, [os.path.basename(command[0]), *command[1:]], env  # noqa: PTH119


def test_with_no_config_the_other_cli_is_opened_and_the_account_rests_in_all_projects(project, talk):
    talk.limit(120)

    said, command, _ = on_a_terminal(project)

    assert talk.id in said and "claude rests until" in said and command[0] == "codex"
    assert "Mend the parser" not in " ".join(command) and not re.search("bypass|yolo|danger", " ".join(command))
    rest = project.state["agents"]["claude"]["rest"]
    assert rest["kind"] == "quota" and rest["until"] == pytest.approx(time.time() + 120, abs=60)
    (project.home / "other").mkdir()
    assert "claude" in project.junction("ask", "--no-wait", "--agent", "claude", "x", cwd=project.home / "other").err
    assert "quota" in (project.home / ".local/state/junction/accounts/accounts.json").read_text()


@pytest.mark.parametrize("has_gone_on", [False, True])
def test_a_limit_that_is_over_rests_nobody(project, talk, has_gone_on):
    talk.limit(3600).said("Back again.") if has_gone_on else talk.limit(-10)

    said, command, _ = on_a_terminal(project)

    assert "rests" not in said and command and not (project / ".junction/state.json").exists()


def test_a_cli_that_is_signed_in_goes_before_one_that_is_only_installed(project, talk):
    talk.limit(7200)
    project.write("../home/bin/gemini", SAYS_HOW).chmod(0o755)
    project.env["GEMINI_API_KEY"] = "dummy"

    _, command, _ = on_a_terminal(project)

    assert command[0] == "gemini"


def test_with_nobody_ready_it_says_who_is_back_first(project, talk):
    talk.limit(7200)
    on_a_terminal(project)
    error = {"message": "You've hit your usage limit. Try again in 20 minutes.", "codex_error_info": "usage_limit"}
    Codex(project.home / ".codex", project.folder).user("Go.").line("event_msg", type="task_complete", error=error)

    said, command, _ = on_a_terminal(project)

    assert command is None and "no agent is ready. The first to be back is codex" in said


def test_an_agent_has_its_own_store_model_and_secrets(project, talk):
    project.env |= {"WORK_KEY": "the-key-of-work", "SPARE_KEY": "the-key-of-spare"}
    agents = [{"name": "home", "cli": "claude"}]
    for name in ("work", "spare"):
        env = {"CLAUDE_CONFIG_DIR": str(project.home / name), "ANTHROPIC_API_KEY": {"from_env": f"{name.upper()}_KEY"}}
        agents.append({"name": name, "cli": "claude", "model": "opus", "env": env})
    project.write("junction.yaml", {"agents": agents})
    Claude(project.home / "work", project.folder).user("Use the-key-of-work here.").limit(3600)

    said, command, env = on_a_terminal(project, "--to", "spare")

    assert "work rests until" in said and command[-2:] == ["--model", "opus"] and "--resume" not in command
    assert env["ANTHROPIC_API_KEY"] == "the-key-of-spare" and "WORK_KEY" not in env
    (saved,) = project.home.glob(".local/state/junction/handovers/*")
    assert "> Use [redacted] here." in (saved / "handover.md").read_text() and saved.stat().st_mode & 0o077 == 0
    assert "the-key-of-work" not in said + (saved / "copy/transcript.txt").read_text()


def test_the_limit_of_a_subscription_does_not_rest_an_agent_with_a_key(project, talk):
    project.write("../home/.claude/.credentials.json", '{"claudeAiOauth": {"refreshToken": "made-up"}}')
    project.write("junction.yaml", {"agents": [{"name": "key", "cli": "claude", "env": {"ANTHROPIC_API_KEY": "k"}}]})
    talk.limit(3600)

    said, _, env = on_a_terminal(project)

    assert "Claude Code rests until" in said and env["JUNCTION_AGENT"] == "key"


def test_the_list_an_id_and_what_print_imports(project, talk):
    later = Codex(project.home / ".codex", project.folder).user("Port the \x1b[31m billing.")
    os.utime(talk.path, (1e9, 1e9))

    listed = project.junction("continue", "--list").out
    printed = project.junction("continue", talk.id[:8], "--print", env={"PYTHONPROFILEIMPORTTIME": "1"})

    assert re.findall(r"^\S+", listed, re.MULTILINE) == [later.id, talk.id] and "\x1b" not in listed
    assert "> Mend the parser." in printed.out and not re.search(r"\| +(asyncio|yaml|jinja2)$", printed.err, re.M)
    assert "could be" in project.junction("continue", "--print", "--", "-").err


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["continue"], "--print prints the handover, and --headless"),
        (["continue", "nope", "--print"], "has no conversation `nope`"),
        (["continue", "--headless", "--to", "codx"], "did you mean `codex`"),
        (["continue", "--print", "--headless"], "only one of"),
        (["continue", "--print", "-C", ".."], "found no conversation"),
        (["open"], "has no runs"),
    ],
)
def test_a_bad_call(project, talk, arguments, words):
    done = project.junction(*arguments)

    assert done.code == 2 and words in done.err and done.out == ""


def test_headless_does_not_work_beside_an_open_claude_code(project, talk):
    talk.limit(3600)
    project.write("junction.yaml", {"agents": [{"name": "claude", "cli": "claude"}, project.agent("standby", ECHO)]})
    about = project.write("../home/.claude/sessions/1.json", json.dumps({"pid": os.getpid(), "sessionId": talk.id}))

    refused = project.junction("continue", "--headless")
    about.unlink()
    done = project.junction("continue", "--headless")

    assert refused.code == 1 and "goes on by itself" in refused.err and "/exit" in refused.err
    assert done.code == 0 and "> Mend the parser." in done.out
    assert "has a conversation in Claude Code" in project.junction("open").err
