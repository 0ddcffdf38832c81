import signal

import pytest
from playwright.sync_api import expect

from junction.hub.client import Client
from tests.monitor.pages import HOSTILE, PHONE, fits

pytestmark = pytest.mark.offline


def test_all_peers_the_flow_so_far_and_a_stall(project, browse):
    project.write("junction.yaml", {"agents": [{"name": "mine", "run": ["cat"]}]})
    url = project.serve()
    page, hub = browse(f"{url}/", viewport=PHONE), Client(url)
    expect(page.locator("#agents")).to_contain_text("mine")
    a, b, *_ = [hub.call("register", task=f"\x1b[32m\u202e{HOSTILE}") for _ in range(20)]
    for _ in range(2):
        hub.call("send_message", session_id=a["sessionId"], target_alias=b["alias"], message="private words")
    expect(page.locator("#peers .key")).to_have_text([HOSTILE] * 20)

    page.reload()

    expect(page.locator(".edge title")).to_have_text(f"{a['alias']} → {b['alias']}: 2")
    expect(page.locator(".node")).to_have_count(20)
    assert "private words" not in page.content() and page.locator("img").count() == 0 and fits(page)

    project.hub.send_signal(signal.SIGSTOP)
    try:
        expect(page.locator("#outcome h2")).to_contain_text("not answering")
        expect(page.locator("#peers .row")).to_have_count(20)
    finally:
        project.hub.send_signal(signal.SIGCONT)
    expect(page.locator("#outcome h2")).to_contain_text("running")
