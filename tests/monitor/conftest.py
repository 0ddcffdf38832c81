import shutil
from contextlib import ExitStack
from functools import cache

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.project import need

# `test_web.py` runs these together, with one Chromium. Name one of them to run it alone.
collect_ignore = ["browser"]
expect.set_options(timeout=60_000)


@pytest.fixture(scope="session")
def chromium():
    """Gives a function, so that nothing is started outside the network namespace. Chromium calls its makers."""
    with ExitStack() as stack:

        @cache
        def launched():
            need(program := shutil.which("chromium"), "chromium")
            return stack.enter_context(sync_playwright()).chromium.launch(executable_path=program)

        yield launched


@pytest.fixture
def browse(project, chromium):
    """Gives a function that opens a link, and afterwards checks what the page has loaded and logged."""
    pages, faults = [], []

    def open_link(link, **options):
        page = chromium().new_page(locale="en-GB", timezone_id="UTC", reduced_motion="reduce", **options)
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
