"""One contract, held against each real CLI."""

import json
from itertools import pairwise

import psutil
import pytest

from tests import real_clis
from tests.project import is_alive, slow_except, wait_until
from tests.real_clis import (
    make_plan,
    read_file,
    read_the_transcript,
    run_command,
    send_note,
    with_a_plan_tool,
    write_file,
)

pytestmark = pytest.mark.offline
each_cli = pytest.mark.parametrize("cli", real_clis.ALL)
TASK = {"id": "work", "prompt": "Mend the parser."}


def agent(cli, project, server, **keys):
    return getattr(real_clis, cli)(project, server, **keys)


@pytest.mark.parametrize(("first", "second"), list(pairwise([*real_clis.ALL, "claude"])))
def test_a_quota_failure_in_mid_task_is_taken_over(project, model, first, second):
    project.write("lexer.py", "tabs = 0\n")
    project.commit_all()
    steps = [
        *make_plan(first, "Read the lexer", "Count the tabs"),
        read_file(first, project / "lexer.py"),
        run_command(first, "echo Assertion'Error: 4 != 8'; exit 3") | {"say": "The lexer drops tabs."},
        run_command(first, "echo fine"),
        write_file(first, project / "parser.py", "half"),
        send_note("the lexer is done"),
    ]
    failing = model(steps=steps, fail="quota", fail_after=len(steps))
    standby = model(steps=[read_the_transcript(second)], text="Mended.")
    predecessor = with_a_plan_tool(agent(first, project, failing, access="full"))

    run = project.run(TASK, agents=[predecessor, agent(second, project, standby, access="read")])

    assert run.output == "Mended."
    assert run.attempts("work") == [(first, "quota"), (second, "ok")]
    assert (project / "parser.py").read_text() == "half"
    assert first == "copilot" or "- [x] Read the lexer\n- [ ] Count the tabs" in standby.first_prompt
    for told in (
        f"taking over a task from {first}",
        "The lexer drops tabs.",
        "; exit 3` failed (exit 3)\n  | AssertionError: 4 != 8",
        "`echo fine` ok",
        "lexer.py\n",
        "the lexer is done",
        "added parser.py",
        "parser.py: +1 -0\n  | + half",
        "Mend the parser.",
    ):
        assert told in standby.first_prompt
    assert "tabs = 0" not in standby.first_prompt and "tabs = 0" in standby.heard
    assert f"{first} ran echo fine: ok" in project.junction("logs").out


def test_claude_is_not_left_to_retry_a_bad_key(project, model):
    refusing, standby = model(fail="bad_key"), model()

    run = project.run(TASK, agents=[agent("claude", project, refusing), agent("codex", project, standby)])

    assert run.attempts("work") == [("claude", "auth"), ("codex", "ok")]
    assert len([request for request in refusing.requests if request["path"].endswith("/messages")]) <= 2


@each_cli
def test_an_answer_about_errors_is_an_answer_and_no_config_file_changes(project, model, cli):
    answer = "Fixed the 429: rate limit exceeded, quota used up.\n`$(x)` {{ y }} é"
    agents = [agent(cli, project, model(text=answer, steps=[send_note("hello")]))]
    project.write(".mcp.json", '{"mcpServers": {}}')
    project.write("opencode.json", '{"share": "disabled"}')
    configs = {path: path.read_bytes() for path in project.home.parent.rglob("*.*") if path.is_file()}

    run = project.run(TASK, agents=agents)

    assert run.output == answer
    assert "notes: hello" in run.err
    assert {path: path.read_bytes() for path in configs} == configs


@each_cli
def test_an_empty_answer_is_a_failure_although_the_exit_code_is_0(project, model, cli):
    run = project.run(TASK | {"retries": 0}, agents=[agent(cli, project, model(fail="empty"))])

    assert (run.code, run.attempts("work")) == (1, [(cli, "crash")])


@each_cli
@pytest.mark.parametrize(
    ("own", "asked", "written"),
    [("edit", "read", set()), ("full", "edit", {"inside"}), ("full", "full", {"inside", "outside"})],
)
def test_access_is_the_lower_of_the_agents_and_the_tasks(project, model, cli, own, asked, written):
    # Codex may write anywhere in the folder for temporary files, which holds the whole test.
    args = [f"-csandbox_workspace_write.exclude_{what}=true" for what in ("slash_tmp", "tmpdir_env_var")]
    places = {"inside": project / "a.txt", "outside": project.home / "b.txt"}
    steps = [write_file(cli, path, "x") for path in places.values()]
    # Gemini's file tools never leave the workspace, and OpenCode's own settings allow its shell here.
    if shell := {"gemini": "run_shell_command", "opencode": "bash"}.get(cli):
        steps.append({"tool": shell, "args": {"command": f"touch '{places['outside']}'", "description": "try"}})
    server = model(steps=[*steps, send_note("tried")])

    run = project.run(
        TASK | {"access": asked}, agents=[agent(cli, project, server, access=own, args=args if cli == "codex" else [])]
    )

    assert run.output == "OK"
    assert "notes: tried" in run.err
    assert {place for place, path in places.items() if path.exists()} == written


@pytest.mark.parametrize("cli", slow_except(["claude", "codex"], real_clis.ALL))
@pytest.mark.usefixtures("as_shipped")
def test_a_hung_cli_is_ended_and_its_arguments_hold_no_token(project, model, cli):
    server = model(fail="hang")
    # The limit also covers start-up, which is slow for these two on a busy machine.
    patience = 18 if cli in ("gemini", "opencode") else 7
    started = project.launch(
        TASK | {"idle_timeout": patience},
        agents=[agent(cli, project, server), {"name": "standby", "run": ["echo", "done"]}],
    )
    wait_until(lambda: server.requests)
    tree = psutil.Process(started.pid).children(recursive=True)
    token = next(filter(None, (process.environ().get("JUNCTION_TOKEN") for process in tree)))
    assert not [process for process in tree if token in str(process.as_dict(["cmdline"]))]

    assert project.finish(started).attempts("work") == [(cli, "hang"), ("standby", "ok")]
    assert not [process for process in tree if is_alive(process.pid)]


@pytest.mark.parametrize(
    ("cli", "failure", "kind"),
    [
        *((cli, "bad_key", "auth") for cli in real_clis.ALL),
        ("claude", "rate_limit", "rate_limit"),
        *(pytest.param(cli, "rate_limit", "rate_limit", marks=pytest.mark.slow) for cli in real_clis.ALL[1:]),
    ],
)
def test_a_probe_tells_the_kind_of_failure_without_sitting_out_the_retries(project, model, cli, failure, kind):
    project.write("junction.yaml", {"agents": [agent(cli, project, model(fail=failure))]})

    assert project.junction("status", "--json").json["agents"][cli]["kind"] == kind


@pytest.mark.parametrize("cli", slow_except(["claude", "codex"], real_clis.ALL))
def test_with_one_cli_and_no_config_ask_and_review_work(project, model, cli):
    def script(body):
        # Gemini first asks which model to take, and asks again for 15 s unless the answer is JSON.
        if "complexity_score" in json.dumps(body.get("generationConfig")):
            return {"text": '{"complexity_reasoning": "Easy.", "complexity_score": 1}'}
        return {"text": "All is well."}

    server = model()
    server.script = script
    project.env |= agent(cli, project, server)["env"]
    (project.home / "bin").mkdir()
    tools, plain = project.env["PATH"].split(":")
    (project.home / "bin" / cli).symlink_to(f"{tools}/{cli}")
    project.env["PATH"] = f"{project.home / 'bin'}:{plain}"
    project.write("a.py", "old\n")
    project.commit_all()
    project.write("a.py", "a new line\n")

    asked, reviewed = project.junction("ask", "-", stdin=b"/what {{ is }} this?"), project.junction("run", "review")

    assert asked.out == "All is well.\n", asked.err
    assert reviewed.out == "All is well.\n\nVerdict: none was given\n", reviewed.err
    assert "/what {{ is }} this?" in server.heard and "+a new line" in server.heard


@pytest.mark.parametrize("cli", ["claude", "gemini", "opencode"])
def test_a_cli_that_worked_without_the_hub_is_reported(project, model, cli):
    """Codex refuses to start without it."""
    entry = agent(cli, project, model())
    tools = project.env["PATH"].split(":")[0]
    project.write(f"../home/bin/{cli}", f'#!/bin/sh\nJUNCTION_TOKEN=wrong exec "{tools}/{cli}" "$@"\n').chmod(0o755)
    project.env["PATH"] = f"{project.home / 'bin'}:{project.env['PATH']}"

    run = project.run(TASK, agents=[entry])

    assert run.output == "OK" and "worked without the hub" in run.err


# The recorded streams and the fuzzing give such events to each driver's parser.
@pytest.mark.parametrize("cli", slow_except(["claude"], real_clis.ALL))
def test_events_that_a_newer_version_adds_break_nothing(project, model, cli):
    entry = agent(cli, project, model())
    kinds = ["novel", "system", "assistant", "item.completed", "message", "step_finish", "error", "result"]
    odd = "\n".join(["[1]", "null", "not JSON", *(json.dumps({"type": kind, "item": 1, "error": 1}) for kind in kinds)])
    tools = project.env["PATH"].split(":")[0]
    project.write(f"../home/bin/{cli}", f"#!/bin/sh\necho '{odd}'; exec '{tools}/{cli}' \"$@\"\n").chmod(0o755)
    project.env["PATH"] = f"{project.home / 'bin'}:{project.env['PATH']}"

    run = project.run(TASK, agents=[entry])

    assert run.output == "OK" and "warning" not in run.err
