import json
import subprocess
import sys

from junction.cli import COMMANDS


def test_init_writes_a_valid_config_from_the_clis_found_and_overwrites_nothing(project):
    project.write("../home/bin/codex", "").chmod(0o755)
    project.env["PATH"] += f":{project.home / 'bin'}"

    assert project.junction("init").code == 0
    written = (project / "junction.yaml").read_text()

    assert project.junction("active").out == "codex\n"
    assert json.loads((project / written.splitlines()[0].partition("$schema=")[2]).read_text())["title"] == "junction"
    assert (project.junction("init").code, (project / "junction.yaml").read_text()) == (2, written)


def test_with_no_cli_the_message_says_what_to_install(project):
    for said in (project.junction("ask", "x").err, project.junction("init").err):
        assert "npm install -g @openai/codex" in said and "junction run tour" in said
    assert project.junction("validate").code == 0


def test_ask_fails_over_and_can_be_resumed(project):
    agents = [{"name": "a", "run": "echo usage limit reached >&2; false"}, {"name": "b", "run": ["cat"]}]
    project.write("junction.yaml", {"agents": agents})

    assert project.junction("ask", "--agent", "a", "{{ as typed }}").code == 75
    assert project.junction("ask", "{{ as typed }}").out == "{{ as typed }}\n"
    assert "unknown agent `c`" in project.junction("ask", "--agent", "c", "x").err


def test_every_help_has_an_example(project):
    helps = [project.start(*command, "--help") for command in [[], *([name] for name in COMMANDS)]]

    assert [started.args for started in helps if "Example" not in project.finish(started).out] == []


def test_completion_offers_commands_and_recipes(project):
    project.write("../home/bin/junction", f'#!/bin/sh\nexec {sys.executable} -m junction "$@"\n').chmod(0o755)
    project.write("refactor.yaml", "")
    script = """eval "$(junction completion bash)"
    COMP_WORDS=(junction fa); COMP_CWORD=1; _junction_completion junction
    COMP_WORDS=(junction run re); COMP_CWORD=2; _junction_completion junction; echo "${COMPREPLY[@]}" """
    env = project.env | {"PATH": f"{project.home / 'bin'}:{project.env['PATH']}"}

    offered = subprocess.run(["bash", "-c", script], cwd=project.folder, env=env, capture_output=True, text=True)

    assert offered.stdout.split() == ["failback", "review", "refactor.yaml"]


def test_graph_draws_what_waits_for_what(project):
    steps = [
        {"id": "end", "run": ["echo", '"<x>']},
        {"prompt": "x", "needs": []},
        {"handoff": {"from": "x"}, "if": "true"},
    ]
    project.write("r.yaml", {"steps": steps})

    assert project.junction("graph", "r.yaml").out.splitlines() == [
        "flowchart TD",
        '  s0["end<br>$ echo #34;#60;x#62;"]',
        '  s1["step-2<br>any agent"]',
        '  subgraph s2["step-3, if true"]',
        '    s2_0(["from<br>ready text"]) --> s2_1(["to<br>handover-receiver"])',
        "  end",
        "  s0 --> s2",
        "  s1 --> s2",
    ]
