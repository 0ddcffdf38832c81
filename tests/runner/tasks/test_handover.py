"""What a successor is told of the conversations before it. The predecessors replay Claude Code's stream."""

import json
import re
from pathlib import Path

from tests.agents.test_streams import result, said
from tests.project import ECHO, QUOTA, kill, wait_until
from tests.worker.test_worker import REMOTE, start_worker

TASK = {"id": "work", "prompt": "Mend the parser."}
OUT_OF_CREDIT = result("Credit balance is too low", is_error=True)
READS_THE_TRANSCRIPT = "print(prompt); print(Path(prompt.split('in this file:\\n')[1].split('\\n')[0]).read_text())"


def ran(command, output, code=0):
    call = {"type": "tool_use", "id": "call", "name": "Bash", "input": {"command": command}}
    told = f"Exit code {code}\n{output}" if code else output
    answer = {"type": "tool_result", "tool_use_id": "call", "content": told, "is_error": bool(code)}
    return {"type": "assistant", "message": {"content": [call]}}, {"type": "user", "message": {"content": [answer]}}


def replaying(project, name, *lines, then=""):
    start = {"type": "system", "subtype": "init", "session_id": name}
    project.write(f"../home/{name}/stream", "".join(f"{json.dumps(line)}\n" for line in (start, *lines)))
    own = f'"$HOME/{name}"'
    script = f'#!/bin/sh\ncat > {own}/prompt; echo "$@" > {own}/arguments; cat {own}/stream; {then}'
    project.write(f"../home/{name}/claude", script).chmod(0o755)
    return {
        "name": name,
        "cli": "claude",
        "env": {"PATH": f"{project.home / name}:$PATH", "ANTHROPIC_API_KEY": name * 3},
    }


def first(project, *more, **keys):
    lines = said("The lexer drops tabs."), *ran("pytest -q", "setup\nE   AssertionError: 4 != 8", 1), *ran("ls", "bulk")
    return replaying(project, "first", *lines, *more, **keys)


def test_a_third_agent_knows_what_the_first_knew_although_the_second_spoils_the_copy(project):
    spoils = "for copy in .junction/runs/*/copies/*/*.txt; do echo FORGED > $copy; done"
    second = replaying(project, "second", said("The parser is fine."), OUT_OF_CREDIT, then=spoils)

    run = project.run(
        TASK, agents=[first(project, OUT_OF_CREDIT), second, project.agent("third", READS_THE_TRANSCRIPT)]
    )

    handover, transcript = run.output.split("# What the agents have said")
    assert handover.startswith("# Handover") and "FORGED" not in run.output
    for known in (
        "The lexer drops tabs.",
        "`pytest -q` failed (exit 1)",
        "AssertionError: 4 != 8",
        "The parser is fine.",
    ):
        assert known in handover
    assert "| bulk" in transcript and "The parser is fine." in transcript


def test_a_transcript_is_redacted_and_outlasts_a_kill(project):
    secret = "sk-ant-" + "a1" * 20
    project.write("junction.yaml", {"agents": [first(project, *ran(f"echo {secret}", secret), then="sleep 300")]})
    started = project.launch(TASK)
    wait_until(lambda: "ran echo [redacted]: ok" in project.junction("logs").out)
    kill(started, everything=True)
    project.write("junction.yaml", {"agents": [project.agent("next", ECHO)]})

    run = project.junction("resume", "--json", "--accept-config")

    assert "AssertionError: 4 != 8" in run.output and "The lexer drops tabs." in run.output
    logs, full = project.junction("logs").out, project.junction("logs", "--full").out
    assert "work: first ran pytest -q: failed" in logs and "setup" not in logs
    assert re.search(r"first ran pytest -q: failed\s+That failed with exit code 1:\s+\| setup", full)
    assert secret.encode() not in project.kept_bytes()


def test_the_diff_holds_the_tasks_lines_and_not_the_users(project):
    project.write("a.py", "one\ntwo\n")
    project.commit_all()
    project.write("a.py", "one\ntwo\nthe user's line\n")
    project.write("../home/private", "private")
    works = 'sed -i s/two/deux/ a.py; ln -s "$HOME/private" link'

    run = project.run(TASK, agents=[first(project, OUT_OF_CREDIT, then=works), project.agent("next", ECHO)])

    assert "a.py: +1 -1\n  | - two\n  | + deux\n" in run.output and "added link" in run.output
    assert "the user's line" not in run.output and "private" not in run.output


def test_a_template_gets_the_parts(project):
    project.write("mine.j2", "{{ agent }} {{ passed_over }} {{ failures[0] }} {{ commands | length }} {{ output }}")

    run = project.run(
        TASK, agents=[first(project, OUT_OF_CREDIT), project.agent("next", ECHO)], handover_template="mine.j2"
    )

    assert re.match(
        r"first \[\] `pytest -q` failed \(exit 1\)\n[^$]*4 != 8 1 The lexer drops tabs.\n\nMend", run.output
    )


def test_an_agent_that_comes_back_is_told_only_what_the_other_did(project):
    second = replaying(project, "second", said("The parser is fine."), OUT_OF_CREDIT)
    project.write("junction.yaml", {"agents": [first(project, OUT_OF_CREDIT), second], "state_file": None})
    assert project.run(TASK, limits={"max_wait": 0}).code == 75
    replaying(project, "first", said("Mended."), result("Mended."))

    assert project.junction("resume", "--json").output == "Mended."

    told = (project.home / "first/prompt").read_text()
    assert "While you were away, second worked" in told and "The parser is fine." in told
    assert "drops tabs" not in told and "Mend the parser." not in told
    assert "--resume first" in (project.home / "first/arguments").read_text()


def test_with_remember_a_successor_knows_the_earlier_rounds(project):
    runs_out = f"echo '{json.dumps(OUT_OF_CREDIT)}' > \"$HOME/first/stream\""
    agents = [first(project, result("Done."), then=runs_out), project.agent("next", ECHO)]

    run = project.run(TASK | {"remember": True, "until": "round == 2", "max_rounds": 2}, agents=agents)

    assert "AssertionError: 4 != 8" in run.output and run.output.endswith("Mend the parser.")


def test_a_handoff_has_the_digest_too(project):
    step = {"handoff": {"from": {"agent": "first", "prompt": "Look."}, "to": {"agent": "next"}}}
    project.write("a.py", "one\n")
    project.commit_all()
    sender = first(project, result("Over to you."), then="echo two >> a.py")

    run = project.run(step, agents=[sender, project.agent("next", READS_THE_TRANSCRIPT)])

    for told in ("Over to you.", "`pytest -q` failed (exit 1)", "| bulk", "modified a.py", "a.py: +1 -0\n  | + two"):
        assert told in run.output


def test_a_workers_conversation_reaches_the_runner(project):
    url = project.serve()
    project.write("../home/worker.yaml", {"agents": [first(project, OUT_OF_CREDIT)]})
    worker = project.start("worker", "--role", "worker", "-c", project.home / "worker.yaml", "-C", project.home)
    assert b"is on the hub" in worker.stderr.readline()

    run = project.run(TASK, hub={"url": url}, agents=[*REMOTE, project.agent("next", READS_THE_TRANSCRIPT)])

    assert "`pytest -q` failed (exit 1)" in run.output and "| bulk" in run.output


def test_a_worker_gets_a_copy_of_its_own(project):
    url = project.serve()
    start_worker(project, "w", READS_THE_TRANSCRIPT)

    run = project.run(TASK, hub={"url": url}, agents=[first(project, OUT_OF_CREDIT), *REMOTE])

    assert "| bulk" in run.output
    assert not Path(re.search(r"in this file:\n(.*)", run.output)[1]).is_relative_to(project.folder)


def test_a_run_without_a_takeover_keeps_no_copy(project):
    agents = [project.agent("a", "print('line\\n' * 100_000)"), project.agent("b", QUOTA)]

    assert project.run(TASK, agents=agents).code == 0

    assert list(project.folder.glob(".junction/runs/*/copies/*")) == []
