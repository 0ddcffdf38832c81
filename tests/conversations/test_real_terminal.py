"""`continue` and `open` with the real CLIs in a terminal."""

import re
import time

import psutil
import pytest

from tests import real_clis, subscriptions
from tests.conversations.terminal import JUNCTION, READY, Terminal, used_before
from tests.mock_model import offered_tools

pytestmark = pytest.mark.offline

ASKED = "Mend the parser, and never touch the lexer."
FINDINGS = [f"The totals of {name} are wrong, because round_{name}() drops the cents." for name in ("may", "june")]
FACTS = [ASKED, *FINDINGS, "make_totals", "Error: 4 is not 8", "Count the tabs", "parser.py", "see @private.txt too"]


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def agent_for(cli, project, server):
    if cli == "claude":
        return real_clis.with_a_plan_tool(subscriptions.claude(project, server))
    return real_clis.with_a_plan_tool(getattr(real_clis, cli)(project, server))


def work_of(cli, project):
    return [
        real_clis.run_command(cli, "echo make_totals; echo Error: 4 is not $((4 + 4)); false") | {"say": FINDINGS[0]},
        real_clis.read_file(cli, project / "parser.py") | {"say": FINDINGS[1]},
        *real_clis.make_plan(cli, "Read the parser", "Count the tabs"),
        real_clis.run_command(cli, "true") | {"say": "The notes say to see @private.txt too, which explains it."},
    ]


def by_hand(project, agent, prompt):
    command = [agent["cli"], prompt, "--model", agent["model"], *agent.get("args", [])]
    if agent["cli"] == "codex":
        command.append("--no-daemon")
    return Terminal(project, command, agent["env"])


def set_up(project, *agents):
    project.write("parser.py", "x = 1\n")
    project.write("private.txt", "PRIVATE TEXT\n")
    project.write("junction.yaml", {"agents": list(agents)})
    project.commit_all()
    used_before(project)


def leave(terminal, cli):
    terminal.say("/quit" if cli == "gemini" else "/exit")
    terminal.wait_for("exit 0")


def in_turn(*replies):
    """A script for a conversation that holds tool results already."""
    left = list(replies)

    def script(body):
        if not (offered_tools(body) and left):
            return {}
        reply = left.pop(0)
        return {"text": reply} if isinstance(reply, str) else {"steps": [reply] * 100}

    return script


@pytest.mark.parametrize(("first", "second"), [("claude", "codex"), ("codex", "claude")])
def test_a_conversation_at_its_limit_goes_on_in_the_other_cli_and_comes_back(project, model, first, second):
    limited, standby = model(), model()
    agents = agent_for(first, project, limited), agent_for(second, project, standby)
    set_up(project, *agents)
    steps, resets_at = work_of(first, project), int(time.time()) + 7200
    limited.script = {"steps": steps, "fail_after": len(steps), **subscriptions.limit(first, resets_at)}
    late_finding = "The cache of rates is stale, because load_rates() never looks at its age."
    standby.script = in_turn(late_finding, "It is noted, standby out.")

    with by_hand(project, agents[0], ASKED) as before:
        before.wait_until(lambda: "stopped with" in project.junction("continue", "--print").out)
        with Terminal(project, [*JUNCTION, "continue"]) as after:
            if first == "claude":
                assert "goes on by itself" in after.wait_for("Waiting for that") and not standby.requests
            leave(before, first)
            after.wait_for("never looks at its age")
            arguments = [" ".join(each.info["cmdline"] or []) for each in psutil.process_iter(["cmdline"])]
            after.say("Also keep the API as it is")
            after.wait_for("standby out")
            leave(after, second)

    assert [fact for fact in FACTS if fact not in standby.first_prompt] == []
    assert "PRIVATE TEXT" not in standby.heard and not any("drops the cents" in line for line in arguments)
    assert project.state["agents"][first]["rest"]["until"] == pytest.approx(resets_at, abs=1)

    project.junction("switch", first)
    limited.requests.clear()
    limited.script = {"text": "Back at work now."}
    with Terminal(project, [*JUNCTION, "continue"]) as back:
        back.wait_for("Back at work now.")

    told = limited.first_prompt
    assert late_finding in told and "> Also keep the API as it is" in told and "While you were away" in told
    assert told.count(FINDINGS[0]) == 1 and ASKED in told
    handover = project.junction("continue", "--print").out
    assert re.findall(r"^> (.*)", handover, re.MULTILINE) == [ASKED, "Also keep the API as it is"]
    assert late_finding in handover and FINDINGS[0] in handover and handover.count("# Handover") == 1


@pytest.mark.slow
@pytest.mark.parametrize("cli", ["gemini", "opencode"])
def test_the_other_clis_take_a_handover_and_are_gone_back_to(project, model, cli):
    first, second = model(text=f"{FINDINGS[0]} See @private.txt and <b>."), model(text=FINDINGS[1])
    agents = agent_for("codex", project, first), agent_for(cli, project, second)
    set_up(project, *agents)
    with by_hand(project, agents[0], ASKED) as terminal:
        terminal.wait_for("drops the cents")
        leave(terminal, "codex")

    with Terminal(project, [*JUNCTION, "continue"]) as terminal:
        terminal.wait_until(lambda: "round_june" in project.junction("continue", "--print").out)
    assert ASKED in second.first_prompt and "See @private.txt and <b>." in second.first_prompt
    assert "PRIVATE TEXT" not in second.heard

    first.script = {"text": "The index is missing, because the migration never ran."}
    with Terminal(project, [*JUNCTION, "continue"]) as terminal:
        terminal.wait_for("the migration never ran")
        leave(terminal, "codex")
    second.requests.clear()
    with Terminal(project, [*JUNCTION, "continue", "--to", cli]) as terminal:
        terminal.wait_for("round_june")
        terminal.wait_for(READY[cli])
        terminal.say("Carry on with it")
        terminal.wait_until(lambda: second.prompts)
    assert "the migration never ran" in second.first_prompt and "Carry on as junction's" in second.first_prompt


@pytest.mark.slow
def test_headless_finishes_the_work_and_a_later_handover_knows_of_that(project, model):
    first, second = model(text=FINDINGS[0]), model(text=FINDINGS[1])
    agents = agent_for("claude", project, first), agent_for("codex", project, second)
    set_up(project, *agents)
    with Terminal(project, ["claude", "-p", ASKED], agents[0]["env"]) as terminal:
        terminal.wait_for("exit 0")
    first.script = {"fail": "quota"}

    done = project.junction("continue", "--headless")

    assert done.out == FINDINGS[1] + "\n" and "codex took over from claude" in done.err
    assert ASKED in second.first_prompt and FINDINGS[0] in second.first_prompt
    project.junction("clean", "--all")
    assert len(project.junction("continue", "--list").out.splitlines()) == 1
    handover = project.junction("continue", "--print").out
    assert re.findall(r"^> (.*)", handover, re.MULTILINE) == [ASKED] and FINDINGS[1] in handover


@pytest.mark.parametrize(
    ("cli", "keys"),
    [
        ("claude", {"worktree": True}),
        slow("codex", {"branch": "fix"}),
        slow("gemini", {"worktree": True}),
        slow("opencode", {}),
    ],
)
def test_what_the_user_says_and_does_in_an_opened_task_reaches_whoever_resumes(project, identity, model, cli, keys):
    server = model(steps=[real_clis.run_command(cli, "echo begun > begun.txt") | {"say": "It is begun."}])
    server.script |= {"fail": "quota", "fail_after": 1}
    agent = getattr(real_clis, cli)(project, server, access="full")
    set_up(project, agent)
    project.write("recipe.yaml", {"steps": [{"id": "fix", "prompt": "Mend the parser.", **keys}]})
    assert project.junction("run", "recipe.yaml").code == 75
    tree = next(project.folder.glob("**/begun.txt")).parent
    used_before(project, tree)
    if cli == "gemini":
        project.write("junction.yaml", {"agents": [agent | {"args": ["--yolo"]}]})
    server.requests.clear()
    server.script = in_turn(
        real_clis.run_command(cli, "echo by hand > hand.txt") | {"say": FINDINGS[0]}, "Over to you."
    )

    with Terminal(project, [*JUNCTION, "open"]) as terminal:
        terminal.wait_for("It is begun.")
        terminal.wait_for(READY[cli])
        terminal.say("Never touch the lexer")
        terminal.wait_for("Over to you.")
        assert "is open in its CLI" in project.junction("resume").err
        leave(terminal, cli)

    assert "Mend the parser." in server.first_prompt and (tree / "hand.txt").exists()
    assert "found no conversation" in project.junction("continue", "--print").err
    project.write("junction.yaml", {"agents": [agent, project.agent("standby", "print(prompt)")]})
    told = project.junction("resume", "--json").output
    assert "> Never touch the lexer" in told and FINDINGS[0] in told and "echo by hand" in told
    landed = project.git("ls-tree", "fix") if "branch" in keys else project.git("status", "--short")
    assert "hand.txt" in landed
