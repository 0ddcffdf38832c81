import pytest
from playwright.sync_api import expect

from tests import subscriptions
from tests.monitor.pages import check_activity_and_tokens, written

pytestmark = pytest.mark.offline


def test_claude_shows_its_activity_tokens_and_cost_and_only_a_full_file_has_its_tool_results(project, model, browse):
    page, run = check_activity_and_tokens(project, model, browse, "claude")

    cost = run.json["usage"]["total"]["cost_usd"]
    assert cost > 0
    expect(page.locator("#outcome")).to_contain_text(f"Cost${cost:.4f}")
    expect(page.locator("#agents")).to_contain_text(f"cost ${cost:.4f}")
    brief, full = (written(project, *more).read_text(encoding="utf-8") for more in ([], ["--full"]))
    assert "ran until test -e go" in brief and "forty-two" not in brief and "forty-two" in full


def test_codex_shows_its_activity_tokens_and_the_quota_of_its_account(project, model, browse):
    script = subscriptions.used("codex", 82, weekly=31)

    page, _ = check_activity_and_tokens(project, model, browse, "codex", subscriptions.codex, **script)

    expect(page.locator("#agents .window")).to_contain_text(["5h: 82% usedresets", "7d: 31% usedresets"])
