import re

import pytest

from junction.config import loading
from tests.project import ROOT

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
EXAMPLES = [
    pytest.param(text, id=f"{page.name}-{number}")
    for page in PAGES
    for number, text in enumerate(re.findall(r"```yaml\n(.*?)```", page.read_text(), re.DOTALL), 1)
]


@pytest.mark.parametrize("text", [*EXAMPLES, pytest.param((ROOT / "junction.example.yaml").read_text(), id="example")])
def test_every_example_is_valid(project, text):
    recipe, settings = loading.load(project.write("example.yaml", text), None, project.folder)

    assert recipe or settings.config_path


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-").replace("'", "") for heading in headings]
