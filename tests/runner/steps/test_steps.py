import json
import stat

import pytest

from tests.project import ECHO, QUOTA

HOSTILE = "\"'`touch ran` $(touch ran) ${HOME} {{ 7 * 7 }} {% raw %} {# x #} \\n \r\n\t; é 🙂 --flag"
CAT = {"name": "cat", "run": ["cat"]}


def test_the_output_goes_to_stdout_and_progress_to_stderr(project):
    project.write("r.yaml", {"steps": [{"id": "hi", "run": ["echo", "hello"]}]})

    run = project.junction("run", "r.yaml")

    assert (run.code, run.out) == (0, "hello\n")
    assert "hi: succeeded" in run.err


def test_runs_are_private_and_ignored_by_git(project):
    project.write("r.yaml", {"steps": [{"run": ["true"]}]})
    project.commit_all()

    assert project.junction("run", "r.yaml").code == 0
    assert project.git("status", "--porcelain") == ""
    assert stat.S_IMODE((project / ".git/.junction").stat().st_mode) == 0o700


def test_inputs_and_answers_arrive_byte_for_byte(project):
    run = project.run(
        {"id": "argument", "run": ["printf", "%s", "{{ inputs.x }}"]},
        {"id": "variable", "run": 'printf %s "$X"', "env": {"X": "{{ steps.argument.output }}"}},
        {"id": "stdin", "run": ["cat"], "stdin": "{{ steps.variable.output }}"},
        {"id": "agent", "prompt": "{{ steps.stdin.output }}"},
        {"id": "each", "coordinate": {"tasks": ["{{ steps.agent.output }}"]}},
        {"id": "handed", "handoff": {"from": "{{ steps.each.results[0].output }}"}},
        inputs={"x": {}},
        agents=[CAT],
        arguments=["-i", f"x={HOSTILE}"],
    )

    assert run.step("agent")["output"] == HOSTILE
    assert HOSTILE in run.output
    assert not (project / "ran").exists()


def test_megabytes_on_one_line_pass_through(project):
    project.write("big.txt", "é" * 4_000_000)

    run = project.run(
        {"id": "a", "prompt": "{{ inputs.x }}"},
        {"handoff": {"from": "{{ steps.a.output }}"}},
        {"prompt": "{{ steps.a.output }}", "agent": "deaf"},
        inputs={"x": {}},
        agents=[CAT, {"name": "deaf", "run": ["echo", "never read it"]}],
        arguments=["-i", "x=@big.txt"],
    )

    assert run.output == "never read it"
    assert run.step("a")["output"] == "é" * 4_000_000


def test_bytes_that_are_not_utf8_become_replacement_marks(project):
    (project / "in.bin").write_bytes(b"a\xffb")
    agents = [
        project.agent("a", r"sys.stdout.buffer.write(prompt.encode() + b'\xfe\x00'); sys.stderr.buffer.write(b'\xff')")
    ]

    run = project.run({"prompt": "{{ inputs.x }}"}, inputs={"x": {}}, agents=agents, arguments=["-i", "x=@in.bin"])

    assert run.output == "a\ufffdb\ufffd\0"


def test_a_child_never_waits_on_junctions_own_input(project):
    started = project.launch({"run": ["cat"]}, {"prompt": "x"}, agents=[CAT])

    assert started.wait(60) == 0  # With its standard input still open.


@pytest.mark.parametrize(
    ("step", "said"),
    [
        ({"run": ["no-such-program"]}, "no such program"),
        ({"run": ["echo", "{{ 'x' * 3000000 }}"]}, "too long"),
        ({"run": ["echo", "{{ '\\x00' }}"]}, "null byte"),
        ({"run": ["yes"]}, "over the limit"),
        ({"run": ["true"], "cwd": "nowhere"}, "does not exist"),
        ({"run": ["echo", "{{ 1 / 0 }}"]}, "division by zero"),
        ({"run": ["echo", "{{ {'a': 1}.b }}"]}, "no key `b`"),
        ({"run": ["echo", "{{ ''.__class__.__mro__ }}"]}, "unsafe"),
        ({"run": ["echo", "no"], "returns": "json"}, "not JSON"),
        ({"run": "kill -9 $$"}, "killed by SIGKILL"),
    ],
)
def test_a_step_that_cannot_work_fails_with_its_cause(project, step, said):
    run = project.run({"id": "a", **step}, {"id": "b", "run": ["true"]})

    assert (run.code, run.json["status"], run.step("b")["status"]) == (1, "failed", "pending")
    assert said in run.step("a")["error"]


def test_a_failed_command_keeps_its_output(project):
    run = project.run(
        {"id": "a", "run": "echo partial; echo why >&2; exit 3", "continue_on_error": True},
        {"id": "b", "run": "echo begun; sleep 300", "timeout": 1, "continue_on_error": True},
        output="{% set a = steps.a %}{{ [a.output, a.exit_code, a.status, a.error, steps.b.output] | join(' ') }}",
    )

    assert run.output == "partial 3 failed exited with 3: why begun"


@pytest.mark.parametrize(
    ("returns", "output"), [("text", '[1,\r\n\n"a"]'), ("lines", ["[1,", '"a"]']), ("json", [1, "a"])]
)
def test_returns(project, returns, output):
    assert project.run({"run": ["printf", '[1,\\r\\n\\n"a"]\\n\\n'], "returns": returns}).output == output


def test_a_wrong_answer_goes_back_to_the_agent(project):
    agent = project.agent(
        "a", "print('nonsense' if calls() == 1 else 'Sure:\\n```json\\n' + json.dumps(prompt) + '\\n```')"
    )

    run = project.run({"id": "a", "prompt": "p", "returns": "json"}, agents=[agent])

    assert run.attempts("a") == [("a", "wrong_answer"), ("a", "ok")]
    assert "not JSON" in run.output


def test_an_agent_gets_its_prompt_as_written_and_is_already_registered(project):
    body = """
        me = hub.call("register", role="another")
        facts = {name.removeprefix("JUNCTION_"): env[name] for name in env if name.startswith("JUNCTION_")}
        print(json.dumps([prompt, hub.call("disconnect"), hub.call("read_messages"), me, facts]))
    """

    run = project.run({"id": "ask", "prompt": "as written\n", "role": "scribe"}, agents=[project.agent("a", body)])

    prompt, _, inbox, me, facts = json.loads(run.output)
    assert (prompt, inbox, me["alias"], me["context"]["role"]) == ("as written\n", [], facts["ALIAS"], "scribe")
    assert (facts["AGENT"], facts["STEP"], facts["ROLE"], facts["RUN"]) == ("a", "ask", "scribe", run.json["run"])


def test_an_answer_that_mentions_errors_is_a_success(project):
    assert project.run({"prompt": "Error 429: quota exceeded"}, agents=[CAT]).output == "Error 429: quota exceeded"


def test_workers_message_each_other_while_they_work(project):
    worker = """
        (other,) = hub.call("wait_for_peer", expected_role="worker")["peers"]
        hub.call("send_message", target_alias=other["alias"], message=prompt)
        print(prompt, "heard", hub.call("read_messages", wait_seconds=30)[0]["message"])
    """
    lead = project.agent("lead", "print(prompt if 'heard' in prompt else '[\"x\", \"y\"]')", roles=["coordinator"])
    step = {
        "coordinator": {"prompt": "plan"},
        "summary": {"prompt": "{{ results | map(attribute='output') | join(', ') }}"},
    }

    run = project.run({"id": "c", "coordinate": step}, agents=[lead, project.agent("hand", worker, roles=["worker"])])

    assert run.output == "x heard y, y heard x"
    assert run.step("c")["results"][1] == {
        "item": "y",
        "status": "succeeded",
        "changes": None,
        "output": "y heard x",
        "error": None,
        "agent": "hand",
    }


@pytest.mark.parametrize(("count", "max_parallel", "most"), [(3, 9, 3), (6, 2, 2)])
def test_count_and_max_parallel_bound_the_tasks_at_once(project, count, max_parallel, most):
    body = f"""
        mark = Path(f"busy-{{prompt}}"); mark.touch(); calls()
        while Path.home().joinpath("a").stat().st_size < {most}:
            time.sleep(0.01)
        time.sleep(0.05)  # Room for one too many to show up.
        print(len(list(Path().glob("busy-*")))); mark.unlink()
    """
    agents = [project.agent("a", body, max_parallel=max_parallel), project.agent("idle", "calls()")]

    run = project.run({"coordinate": {"tasks": list(range(6)), "workers": {"count": count}}}, agents=agents)

    assert max(int(row["output"]) for row in run.output) == most
    assert project.calls("idle") == 0


@pytest.mark.parametrize(
    ("tasks", "tolerated", "code", "status"),
    [(["bad", "good"], False, 1, "failed"), (["bad", "good"], True, 0, "succeeded"), (["bad"], True, 0, "failed")],
)
def test_a_failed_worker_does_not_stop_the_others(project, tasks, tolerated, code, status):
    agent = project.agent("a", "prompt == 'bad' and sys.exit('prompt is too long')")
    step = {"id": "c", "coordinate": {"tasks": tasks, "workers": {"count": 1}}, "continue_on_error": tolerated}

    run = project.run(step | {"retries": 0}, agents=[agent])

    assert (run.code, run.step("c")["status"]) == (code, status)
    assert [row["status"] for row in run.step("c")["results"]] == ["failed", "succeeded"][: len(tasks)]


def test_a_run_in_which_every_worker_failed_has_failed(project):
    step = {"coordinate": {"tasks": [1, 2], "summary": {"prompt": "fine", "agent": "cat"}, "workers": {"agent": "no"}}}

    run = project.run(step | {"retries": 0}, agents=[CAT, {"name": "no", "run": ["false"]}])

    assert (run.code, run.json["status"]) == (1, "failed")


def test_a_handover_is_rendered_saved_and_announced(project):
    project.commit_all()
    project.write("h.j2", "{{ agent }} on {{ git.branch }}: {{ output }} {{ notes }}\n")
    sender = project.agent("finder", "note('looked'); print('the cause')", roles=["handover-sender"])
    receiver = project.agent("mender", "print(json.dumps([prompt, hub.call('read_messages')]))")
    step = {"from": {"prompt": "find"}, "to": {"prompt": "mend"}, "template": "h.j2", "path": "out/H.md"}

    prompt, (mail,) = json.loads(project.run({"handoff": step}, agents=[sender, receiver]).output)

    handover = 'finder on main: the cause ["looked"]\n'
    assert (prompt, (project / "out/H.md").read_text()) == (handover + "\nmend", handover)
    assert json.loads(mail["message"]) == {
        "type": "handover_ready",
        "repo": project.folder.name,
        "branch": "main",
        "handover_path": str(project / "out/H.md"),
        "handover": handover,
    }


@pytest.mark.parametrize(("quorum", "code"), [(2, 0), (3, 1)])
def test_a_broadcast_leaves_out_who_fails(project, quorum, code):
    agents = [
        CAT,
        project.agent("echo", ECHO),
        project.agent("spent", QUOTA),
        {"name": "x", "run": ["cat"], "roles": []},
    ]

    run = project.run({"id": "b", "broadcast": {"prompt": "hi", "quorum": quorum, "role": "voter"}}, agents=agents)

    assert (run.code, run.step("b")["output"]) == (code, {"cat": "hi", "echo": "hi"})
    assert len(run.attempts("b")) == 3


def test_a_broadcast_parks_when_its_quorum_is_resting(project):
    agents = [CAT, project.agent("spent", QUOTA)]

    run = project.run({"broadcast": {"prompt": "a"}}, {"broadcast": {"prompt": "b", "quorum": 2}}, agents=agents)

    assert run.code == 75


def test_a_message_reaches_the_peers_of_its_role(project):
    listener = project.agent("a", "Path('up').touch(); print(hub.call('read_messages', wait_seconds=30)[0]['message'])")

    run = project.run(
        {"id": "listen", "prompt": "x", "role": "ear"},
        {"id": "wait", "run": "until test -e up; do sleep 0.01; done", "needs": []},
        {"id": "tell", "broadcast": {"message": "news", "role": "ear"}, "needs": ["wait"]},
        agents=[listener],
    )

    assert len(run.output) == 1
    assert json.loads(run.step("listen")["output"]) == {"type": "broadcast", "message": "news"}


def test_progress_lines_carry_no_control_codes(project):
    run = project.run({"prompt": "x"}, agents=[project.agent("a", r"note('\x1b]0;title\x07\rover')")])

    assert r"\x1b]0;title\x07 over" in run.err


def test_without_any_agent_the_message_says_what_to_do(project):
    run = project.run({"run": ["touch", "ran"]}, {"prompt": "x"})

    assert (run.code, run.json["status"], (project / "ran").exists()) == (2, "failed", False)
    assert "junction run tour" in run.err


def test_the_workspace_is_where_steps_run(project):
    (project / "elsewhere").mkdir()
    project.write("elsewhere/junction.yaml", {"agents": [{"name": "a", "run": ["./bin/where"]}]})
    project.write("elsewhere/bin/where", "#!/bin/sh\npwd\n").chmod(0o755)

    assert project.run({"prompt": "x"}, arguments=["-C", "elsewhere"]).output == str(project / "elsewhere")
    assert (project / "elsewhere/.junction/runs").is_dir()


@pytest.mark.parametrize(("error", "code"), [("usage limit reached", 75), ("rate limit, try again in 1s", 0)])
def test_a_broadcast_waits_or_parks_when_its_only_agent_fails_in_it(project, error, code):
    agent = {"name": "a", "run": f"test -e failed || {{ touch failed; echo '{error}' >&2; exit 1; }}; echo fine"}

    assert project.run({"broadcast": {"prompt": "x"}}, agents=[agent]).code == code
