import json
import re
import sys

import pytest

from tests import real_clis
from tests.mock_model import tool_results
from tests.project import QUOTA, kill
from tests.workspaces import contents, what_git_keeps

CHECK = "! grep -rq broken --include=*.out ."
WORKS = f"""
import re
name = re.search(r"Make (\\w+)", prompt)[1]
if "Review its work" in prompt:
    assert "the user's edit" not in prompt and f"+++ b/{{name}}.out" in prompt
    print(json.dumps({{"approved": name != "ugly", "findings": ["It is ugly."]}}))
    sys.exit()
assert "the user's edit" not in Path("edited.txt").read_text()
Path(f"{{name}}.out").write_text(name + "\\n")
if name == "tiring" and env["JUNCTION_AGENT"] == "a":
    print("Half done.")
    {QUOTA}
print("Made it.")
"""


def backlog(project, *inputs):
    given = [f"-i{text}" for text in ("tickets=tickets", f"check={CHECK}", *inputs)]
    return project.start("run", "backlog", *given)


def delivered(project):
    """By branch, its subject and its files."""
    names = project.git("branch", "--list", "junction/*", "--format=%(refname:short)").split()
    return {name: project.git("log", f"main..{name}", "--format=%s", "--name-only").split("\n\n") for name in names}


@pytest.fixture
def team(dirty):
    dirty.write("junction.yaml", {"agents": [dirty.agent(name, WORKS) for name in "ab"]})
    return dirty


def test_each_ticket_is_delivered_or_reported_and_a_second_run_does_only_the_rest(team):
    team.write("tickets/1.md", "# The first #\n\nMake one {{ 1 / 0 }}.")
    team.write("tickets/2 for me.txt", "---\ntitle: 'The second'\n---\nMake broken.")
    team.write("tickets/3.md", "Make ugly.")
    (team / "tickets/10.md").write_bytes("\ufeff#10 The last\r\nMake tiring.\r\n".encode("utf-16-le"))
    team.write("tickets/.DS_Store", "\0")
    team.write("tickets/done/0.md", "Make nothing.")
    before = contents(team.folder), team.git("ls-files", "--stage")

    run = team.finish(backlog(team, "rounds=2"))

    assert run.code == 1 and (contents(team.folder), team.git("ls-files", "--stage")) == before
    assert delivered(team) == {
        "junction/1": ["The first", "one.out\n"],
        "junction/10": ["#10 The last", "tiring.out\n"],
    }
    head, first, broken, ugly, last = run.out.strip().split("\n\n")
    assert head == "2 delivered, 2 failed."
    assert "junction/1\n  1 file, +1 -0\n  Written by a. Reviewed by b (another agent)." in first
    assert "FAILED" in broken and "the check afterwards exited with 1" in broken and "kept in" in broken
    assert "It is ugly." in ugly and re.search(r"junction resume \S+ --retry-failed", ugly)
    assert "Written by a and b. Reviewed by b (a fresh conversation" in last and "b took over from a (quota)" in last
    assert team.junction("show").out.endswith(run.out)

    team.write("tickets/2 for me.txt", "Make whole.")
    retried = team.junction("resume", "--retry-failed")
    assert retried.out.startswith("3 delivered, 1 failed.")
    assert delivered(team)["junction/2-for-me"] == ["Make whole.", "whole.out\n"]

    team.write("tickets/3.md", "Make pretty.")
    again = team.finish(backlog(team))
    assert again.code == 0 and again.out.startswith("1 delivered, 0 failed, 3 skipped.")
    assert "are left as they are: junction/3" in team.junction("undo").out


def test_the_first_check_sees_only_what_is_committed_and_stops_the_run(team):
    team.write("tickets/1.md", "Make one.")
    team.write("old.out", "broken")
    team.git("add", "old.out")
    team.git("commit", "-qm", "broken", "old.out")
    team.write("old.out", "mended, but not committed")

    run = team.finish(backlog(team, f"check=touch made; {CHECK} || {{ echo it is broken; false; }}"))

    assert run.code == 1 and "before any change" in run.err and "it is broken" in run.err
    assert "takes the seat" not in run.err and delivered(team) == {}


def test_tickets_outlast_git_clean_and_start_from_the_commit_that_was_checked(team):
    team.write("tickets/1.md", "Make one.")
    team.write("tickets/2.md", "Make two.")
    start = team.git("rev-parse", "HEAD")
    meddles = (
        f"cd '{team.folder}'; unset GIT_CEILING_DIRECTORIES; git clean -qfd tickets; git commit -qam WIP --allow-empty"
    )

    run = team.finish(backlog(team, f"check={meddles}"))

    assert run.code == 0 and team.git("rev-parse", "junction/1^", "junction/2^") == start * 2


@pytest.mark.parametrize("push", [False, True])
def test_it_pushes_only_when_it_is_asked_to(team, push):
    team.git("init", "-q", "--bare", "../remote")
    team.git("remote", "add", "origin", "../remote")
    team.write("tickets/1.md", "Make one.")
    team.write("tickets/2.md", "Make two.")

    run = team.finish(backlog(team, "parallel=2", f"push={push}"))

    assert run.code == 0 and team.git("ls-remote", "origin").count("refs/heads/junction/") == 2 * push


@pytest.mark.parametrize(
    ("names", "said"), [([], "there is no folder"), ([".hidden"], "no tickets"), (["a.md", "a.txt"], "would both")]
)
def test_a_folder_that_makes_no_backlog_is_refused(team, names, said):
    for name in names:
        team.write(f"tickets/{name}", "Make one.")

    run = team.finish(backlog(team))

    assert run.code == 1 and said in run.err


def playing(cli, project, runs_out_at=None):
    """What a model does with a ticket. That depends on the request alone, since a conversation may be resumed."""

    def script(body):
        request = json.dumps(body)
        names = re.findall(r"Make (\w+)\.", request)
        if not names or "Review its work" in request:
            return {"text": '{"approved": true, "findings": []}'}
        name = names[0]
        folder = re.findall(r"/[^\s\"<>`]*work space[^\"<>`\n]*?-tree-\d+", json.dumps(body, ensure_ascii=False))[0]
        steps = [real_clis.write_file(cli, f"{folder}/{name}.out", name), real_clis.run_command(cli, "sh check.sh")]
        if name == "slow" and tool_results(body) and not (project.home / "waits").exists():
            project.write("../home/waits", "!")
            return {"fail": "hang"}
        if name == runs_out_at:
            return {"steps": steps, "fail": "quota", "fail_after": 1}
        return {"steps": steps, "text": "Made it."}

    return script


@pytest.mark.offline
def test_with_the_real_clis_through_a_quota_a_hopeless_ticket_and_a_kill(dirty, model):
    dirty.write("check.sh", f"echo the check ran; {CHECK}\n")
    dirty.git("add", "check.sh")
    dirty.git("commit", "-qm", "check", "check.sh")
    names = ["slow", "tiring", "broken"]
    for number, name in enumerate(names):
        dirty.write(f"tickets/{number}.md", f"# Ticket {number}\n\nMake {name}.")
    anthropic, openai = model(), model()
    anthropic.script = playing("claude", dirty, runs_out_at="tiring")
    openai.script = playing("codex", dirty)
    agents = [real_clis.claude(dirty, anthropic), real_clis.codex(dirty, openai)]
    told = {"command": [sys.executable, "-c", "import sys; open('../home/told', 'a').write(sys.stdin.read())"]}
    dirty.write("junction.yaml", {"agents": agents, "notify": [told]})
    before = contents(dirty.folder), what_git_keeps(dirty)

    started = backlog(dirty, "check=sh check.sh")
    dirty.wait_for_file("../home/waits")
    kill(started, everything=True)
    run = dirty.junction("resume")

    assert run.code == 1 and run.out.startswith("2 delivered, 1 failed."), run.err
    assert delivered(dirty) == {"junction/0": ["Ticket 0", "slow.out\n"], "junction/1": ["Ticket 1", "tiring.out\n"]}
    assert "Written by claude. Reviewed by codex (another vendor)." in run.out
    assert "2.md: FAILED\n  write: codex: the check afterwards exited with 1" in run.out
    assert "codex took over from claude (quota)" in run.out and "the check ran" in anthropic.heard
    events = [json.loads(line) for line in (dirty.home / "told").read_text().splitlines()]
    assert [event["event"] for event in events] == ["takeover", "failed"] and "2 delivered" in events[1]["summary"]
    assert "--retry-failed" in events[1]["next"]
    assert (contents(dirty.folder), re.sub(r".*heads/junction/.*\n", "", what_git_keeps(dirty))) == before
