import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from junction.hub.client import Client
from tests.hub.server.test_serve import request
from tests.project import QUOTA, need

# Chromium calls its makers, so it too gets a network of its own.
pytestmark = pytest.mark.offline
HOSTILE = "<img src=x onerror=document.title='owned'><script>document.title='owned'</script>"
expect.set_options(timeout=60_000)


@pytest.fixture
def browse():
    """Gives a function that opens a link, and afterwards checks what the page has loaded and logged."""
    started, faults = [], []

    def open_link(link, **options):
        need(chromium := shutil.which("chromium"), "chromium")
        started.append(sync_playwright().start())
        page = started[-1].chromium.launch(executable_path=chromium).new_page(**options)
        page.on("pageerror", faults.append)
        page.on("request", lambda sent: sent.url.startswith(link.partition("#")[0]) or faults.append(sent.url))
        page.goto(link)
        return page

    yield open_link
    for playwright in started:
        playwright.stop()
    assert faults == []


def link_in(stream):
    return re.search(r"http://\S+", stream.readline().decode())[0]


def test_a_live_run_shows_a_takeover_and_hostile_text_stays_text(project, browse):
    standby = f"""
        while not Path("go").exists():
            time.sleep(0.01)
        print({HOSTILE!r})
    """
    agents = [
        project.agent("first", f"note('half-way'); {QUOTA}"),
        project.agent("second", standby) | {"name": HOSTILE},
    ]
    steps = {"id": "work", "prompt": "the task " + HOSTILE}, {"broadcast": {"prompt": "x"}}, {"run": ["sleep", "300"]}
    page = browse(link_in(project.launch(*steps, name=HOSTILE, agents=agents, arguments=["--web"]).stderr))

    expect(page.locator(".takeover .bar")).to_have_text(["first ✕ quota", f"↳ {HOSTILE}"])
    expect(page.locator("#agents")).to_contain_text("quota, back")
    project.write("go", "")
    page.locator(".takeover .bar.ok").click()

    handover, prompt, answer = (page.locator("#attempt pre").nth(number) for number in range(3))
    expect(handover).to_contain_text("half-way")
    expect(prompt).to_have_text("the task " + HOSTILE)
    expect(answer).to_have_text(HOSTILE)
    expect(page.locator(".lane .name b").last).to_contain_text(HOSTILE)
    assert (page.title(), page.locator("img, body script").count()) == (f"{HOSTILE} · junction", 0)


def test_a_thousand_tasks_and_the_token(project, browse):
    project.run({"coordinate": {"tasks": "range(1000)"}}, agents=[{"name": "a", "run": ["cat"]}])
    link = link_in(project.start("show", "--web").stdout)
    url, token = link.split("/#")
    for path in ("/run/board", "/run/event/1"):
        assert (request(url, path).status, request(url, path, Authorization=f"Bearer {token}").status) == (401, 200)
    assert request(url, "/", Host="evil.example").status == 403
    page = browse(link, color_scheme="dark")

    expect(page.locator(".bar")).to_have_count(1000)
    page.locator(".lane", has_text="[1000]").locator(".bar").click()

    expect(page.locator("#attempt pre").last).to_have_text("999")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(16, 19, 24)"
    page.goto("about:blank")
    page.goto(f"{url}/")
    expect(page.locator("#problem")).to_contain_text("needs the token")


def test_a_hubs_page_shows_peers_and_their_flow_but_no_text(project, browse):
    project.write("junction.yaml", {"agents": [{"name": "mine", "run": ["cat"]}]})
    url = project.serve()
    page, hub = browse(f"{url}/"), Client(url)
    expect(page.locator("#agents")).to_contain_text("mine")
    a, b = hub.call("register", task=HOSTILE), hub.call("register")
    expect(page.locator("#peer-list")).to_contain_text(HOSTILE)

    hub.call("send_message", session_id=a["sessionId"], target_alias=b["alias"], message="private words")

    expect(page.locator(".edge title")).to_have_text(f"{a['alias']} → {b['alias']}: 1")
    assert "private words" not in page.content() and page.locator("img").count() == 0
