import re
import shlex
import time

import pytest
from playwright.sync_api import expect

from tests.monitor.pages import HOSTILE, PHONE, fits, served, written
from tests.project import QUOTA

pytestmark = pytest.mark.offline


def test_three_failures_among_300_items_and_100_steps_at_any_width(project, browse):
    check = "case $0 in *-17.md|*-142.md|*-288.md) echo no front matter in $0 >&2; exit 3;; esac"
    items = [f"docs/{'deep/' * 20}page-{number}.md" for number in range(1, 301)]
    translate = {"id": "translate", "for_each": items, "run": ["sh", "-c", check, "{{ item }}"], "parallel": 2}
    others = [{"id": f"step_{number}", "if": "false", "run": ["true"]} for number in range(98)]
    tasks = {"id": "ask", "for_each": "range(30)", "prompt": "{{ item }}" + "x" * 200}
    project.run(translate | {"continue_on_error": True}, *others, tasks, agents=[{"name": "a", "run": ["cat"]}])
    page = browse(served(project), color_scheme="dark")

    expect(page.locator("#outcome h2")).to_contain_text("3 failed")
    expect(page.locator("#failures .row b")).to_have_text([items[16], items[141], items[287]])
    expect(page.locator("#steps .row")).to_have_count(100)
    expect(page.locator("#steps .tally").first).to_have_text("297 of 300 succeeded · 3 failed")
    expect(page.locator("#needs code")).to_contain_text("--retry-failed")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(16, 19, 24)"
    page.locator("#timeline input").press_sequentially("ask[29")
    expect(page.locator(".lane .name small")).to_have_text(["ask[29]"])

    page.set_viewport_size(PHONE)
    assert fits(page)
    page.locator("#failures .row").nth(1).click()
    expect(page.locator("#panel-title")).to_have_text(items[141])
    expect(page.locator("#panel-error pre")).to_have_text(f"exited with 3: no front matter in {items[141]}")
    assert fits(page)


def test_output_commands_and_errors_by_keyboard_and_then_the_run_is_deleted(project, browse):
    older = project.run({"run": "false"}, name="older").json["run"]
    lint = {"id": "lint", "run": "echo 2 files; echo unused import >&2; exit 4", "continue_on_error": True}
    latest = project.run(lint, {"id": "count", "run": ["seq", "20000"]}).json["run"]
    link = served(project)
    page = browse(link)

    expect(page.locator("#steps .row b")).to_have_text(["lint", "count"])
    expect(page.locator("#steps .detail")).to_have_text("exited with 4: unused import")
    expect(page.locator("#output pre")).to_contain_text("characters are left out here")
    page.keyboard.press("Tab")  # To the command's button.
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#panel pre")).to_have_text(["exited with 4: unused import", "2 files"])
    page.keyboard.press("Escape")
    expect(page.locator("#failures .row")).to_be_focused()
    page.get_by_text("Show more of it").click()
    expect(page.locator("#output pre")).to_contain_text("\n10000\n")

    page.locator("#runs a", has_text="older").click()
    expect(page.locator("#outcome h2")).to_contain_text("Failed")
    expect(page.locator("#needs code")).to_contain_text(f"junction resume {older}")
    assert project.junction("clean", older).code == 0
    expect(page.locator("#notice")).to_have_text("This run has been deleted.")
    expect(page.locator("#runs a")).to_have_count(1)
    assert [folder.name for folder in (project / ".junction/runs").iterdir()] == [latest]

    page.goto(link.partition("#")[0])
    expect(page.locator("#notice")).to_contain_text("needs the token")


def test_an_approval_shows_its_question_and_a_command_that_answers_it(project, browse):
    project.run({"approve": "Where does it go?", "choices": ["staging", "it's live"]})
    page = browse(served(project), permissions=["clipboard-read", "clipboard-write"])

    expect(page.locator("#outcome h2")).to_contain_text("Waiting for your approval")
    expect(page.locator("#needs blockquote")).to_have_text("Where does it go?")
    page.get_by_label("Copy: it's live").click()
    expect(page.get_by_label("Copy: it's live")).to_have_text("Copied")
    program, *arguments = shlex.split(page.evaluate("navigator.clipboard.readText()"))

    assert (program, project.junction(*arguments, cwd=project.home).out) == ("junction", "it's live\n")
    expect(page.locator("#output pre")).to_have_text("it's live")
    expect(page.locator("#needs")).to_have_count(0)


def test_a_run_that_parked_for_quota_shows_the_date_and_the_command(project, browse):
    run = project.run({"prompt": "x"}, agents=[project.agent("only", QUOTA)], state_file=None)
    page = browse(written(project).as_uri())

    expect(page.locator("#needs code")).to_have_text(
        f"junction resume {run.json['run']} -C {shlex.quote(str(project.folder))}"
    )
    days = "|".join(str(time.gmtime(time.time() + ahead).tm_mday) for ahead in (0, 86400))
    expect(page.locator("#needs h2")).to_have_text(
        re.compile(rf"only is back on \w+,? ({days}) \w+.* \d\d:\d\d \(quota\)")
    )


def test_branches_and_redacted_diffs_and_what_the_single_file_holds(project, identity, browse):
    secret = {"DEPLOY_TOKEN": "a-secret-from-the-environment"}
    body = f"""
        lines = ["key = " + env["DEPLOY_TOKEN"], "seat = " + env["JUNCTION_TOKEN"], "only_in_diffs"]
        Path("config.py").write_text("\\n".join(lines) + "\\n")
        print(env["JUNCTION_TOKEN"], {HOSTILE!r})
        if env["JUNCTION_AGENT"] == "first":
            {QUOTA}
    """
    agents = [project.agent("first", body), project.agent("second", body)]
    project.commit_all()
    port = {"id": "port", "for_each": ["lexer"], "branch": "port/{{ item }}", "prompt": "Port it."}
    project.run(port, {"id": "here", "prompt": "And here."}, agents=agents, env=secret)
    brief, full = written(project, env=secret), written(project, "--full", env=secret)

    for path in (brief, full):
        assert re.findall(r"jct_|a-secret", path.read_text(encoding="utf-8")) == []
    assert "only_in_diffs" not in brief.read_text(encoding="utf-8")
    page = browse(brief.as_uri())
    page.locator("#branches .row").click()
    expect(page.locator("#panel-output pre")).to_have_text(f"[redacted] {HOSTILE}")
    expect(page.locator("#panel-changes, #handover")).to_have_count(0)
    assert "script-src 'sha256-" in page.locator("meta[http-equiv]").get_attribute("content")

    for link in (full.as_uri(), served(project, env=secret)):
        page = browse(link)
        expect(page.locator("#branches .row")).to_have_text("port/lexerport[1]firstsecond1 file +3 −0")
        for opener in ("#branches .row", "#steps .row:has-text('here')"):
            page.locator(opener).click()
            expect(page.locator(".file summary code")).to_have_text("config.py")
            expect(page.locator(".file pre .added")).to_have_text(
                "+key = [redacted]\n+seat = [redacted]\n+only_in_diffs"
            )
            page.keyboard.press("Escape")
