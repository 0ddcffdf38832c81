import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.project import need

expect.set_options(timeout=60_000)


@pytest.fixture
def chromium():
    """For `offline` tests only, since Chromium calls its makers."""
    need(program := shutil.which("chromium"), "chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def browse(project, chromium):
    """Gives a function that opens a link, and afterwards checks what the page has loaded and logged."""
    pages, faults = [], []

    def open_link(link, **options):
        page = chromium.new_page(locale="en-GB", timezone_id="UTC", reduced_motion="reduce", **options)
        pages.append(page)
        page.on("pageerror", faults.append)
        page.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
        page.on("request", lambda sent: sent.url.startswith(link.partition("#")[0]) or faults.append(sent.url))
        page.goto(link)
        return page

    yield open_link
    for page in pages:
        page.close()
    assert faults == []
