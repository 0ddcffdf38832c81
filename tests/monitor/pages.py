"""What the tests of the web page share."""

import json
import re

from playwright.sync_api import expect

from tests import real_clis
from tests.mock_model import INPUT_TOKENS, OUTPUT_TOKENS

HOSTILE = "<img src=x onerror=document.title='owned'></script><script>document.title='owned'</script>"
UNTIL_GO = "until test -e go; do sleep 0.02; done"
PHONE = {"width": 360, "height": 740}


def link_in(stream):
    return re.search(r"http://\S+", stream.readline().decode())[0]


def served(project, *arguments, **options):
    """The link to the latest run's page."""
    return link_in(project.start("show", "--web", *arguments, **options).stdout)


def written(project, *arguments, **options):
    """The latest run's page as one file."""
    path = project.home / f"run{len(arguments)}.html"
    shown = project.junction("show", "--html", path, *arguments, **options)
    assert shown.code == 0, shown.err
    return path


def answers_in(path):
    return json.loads(re.search(r'id="answers">(.*?)</script>', path.read_text(encoding="utf-8"))[1])


def fits(page):
    """Whether nothing, on the page or in its panel, has to be scrolled sideways."""
    return page.evaluate("[...document.querySelectorAll('html, .body')].every((e) => e.scrollWidth <= e.clientWidth)")


def check_activity_and_tokens(project, model, browse, cli, entry_for=None, **script):
    """The real CLI runs a command that waits, with the page open. Returns the page and the run's outcome."""
    server = model(steps=[real_clis.run_command(cli, f"{UNTIL_GO}; echo forty''-two")], text="Mended.", **script)
    agent = (entry_for or getattr(real_clis, cli))(project, server, access="full")
    runner = project.launch({"id": "work", "prompt": "Mend it."}, agents=[agent], arguments=["--web"])
    page = browse(link_in(runner.stderr))
    page.locator(".lane .name").click()
    if cli != "opencode":  # It tells of a call only when that has ended.
        expect(page.locator(".lane .name")).to_contain_text("running until test -e go")
        expect(page.locator("#transcript")).to_contain_text("running until test -e go")

    project.write("go", "")
    run = project.finish(runner)

    used = run.json["usage"]["total"]
    assert (used["input_tokens"], used["output_tokens"]) == (2 * INPUT_TOKENS, 2 * OUTPUT_TOKENS)
    expect(page.locator("#outcome")).to_contain_text(f"Tokens{2 * INPUT_TOKENS} in, {2 * OUTPUT_TOKENS} out")
    expect(page.locator(".spent")).to_contain_text(f"{2 * INPUT_TOKENS} tokens in")
    page.locator("#transcript details summary", has_text="ran until").click()
    expect(page.locator("#transcript pre", has_text="forty-two")).to_be_visible()
    expect(page.locator("#transcript .said")).to_have_text("Mended.")
    return page, run
