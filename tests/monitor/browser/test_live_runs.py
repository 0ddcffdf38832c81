import pytest
from playwright.sync_api import expect

from tests.monitor.pages import HOSTILE, UNTIL_GO, link_in
from tests.project import QUOTA

pytestmark = pytest.mark.offline


def test_a_panel_follows_its_attempt_text_stays_clean_and_a_failure_stays_on_the_page(project, browse):
    standby = f"""
        def until(name):
            while not Path(name).exists():
                time.sleep(0.01)
        until("speak")
        print("\\x1b[1;31mred\\x1b[0m \\u202eforwards\\x1b]0;title\\x07", flush=True)
        until("go")
        print({HOSTILE!r})
    """
    agents = [
        project.agent("first", f"note('half-way'); {QUOTA}"),
        project.agent("second", standby) | {"name": HOSTILE},
    ]
    steps = {"id": "work", "prompt": "the task " + HOSTILE}, {"id": "check", "run": "echo it is broken >&2; exit 3"}
    runner = project.launch(*steps, name=HOSTILE, agents=agents, arguments=["--web"])
    page = browse(link_in(runner.stderr))
    expect(page.locator(".takeover .bar")).to_have_text(["first ✕ quota", f"↳ {HOSTILE}"])
    expect(page.locator("#agents")).to_contain_text("quota, back on")
    page.locator(".bar.running").click()
    expect(page.locator("#handover pre")).to_contain_text("half-way")
    page.locator("#prompt summary").click()

    project.write("speak", "")
    expect(page.locator("#transcript .printed")).to_have_text("red forwards")
    project.write("go", "")
    assert project.finish(runner).code == 1

    expect(page.locator("#notice")).to_contain_text("keeps the run's last state")
    expect(page.locator("#outcome .reason")).to_contain_text("it is broken")
    assert page.locator("#panel-output pre").text_content() == f"red forwards\n{HOSTILE}"
    expect(page.locator("#prompt pre")).to_have_text("the task " + HOSTILE)
    expect(page.locator("#prompt pre")).to_be_visible()
    page.keyboard.press("Escape")
    page.locator("#failures .row").click()
    expect(page.locator("#panel-error pre")).to_have_text("exited with 3: it is broken")
    assert (page.title(), page.locator("img, body script").count()) == (f"{HOSTILE} · junction", 0)


@pytest.mark.parametrize(
    ("last_step", "place", "words"),
    [
        ({"run": ["seq", "20000"]}, "#output pre", "\n10000\n"),
        ({"approve": "Ship it?"}, "#outcome .reason", "it waits for junction approve"),
        ({"run": "kill -9 $PPID"}, "#outcome", "its runner died"),
    ],
    ids=["succeeded", "parked", "killed"],
)
def test_the_page_has_the_last_state_when_the_command_has_gone(project, browse, last_step, place, words):
    runner = project.launch({"run": UNTIL_GO}, last_step, arguments=["--web"])
    page = browse(link_in(runner.stderr))
    expect(page.locator("#outcome h2")).to_have_text("Running")

    project.write("go", "")
    project.finish(runner)

    expect(page.locator("#notice")).to_contain_text("keeps the run's last state")
    expect(page.locator(place)).to_contain_text(words)
