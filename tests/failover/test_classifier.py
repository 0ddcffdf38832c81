import os
import re
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from junction.failover import classifier, shapes
from junction.failover.classifier import classify, providers_message
from junction.failover.waits import LONGEST_WAIT_SECONDS, stated_wait

NOW = datetime(2027, 1, 2, 12, tzinfo=UTC).timestamp()  # A Saturday.
HOUR, DAY = 3600, 86400


@dataclass(frozen=True)
class Case:
    kind: str
    text: str
    wait: float | None = None
    doubtful: bool = False

    def holds(self):
        failure = classify(self.text, now=NOW)
        found = failure.kind, failure.is_doubtful, failure.retry_after
        return found == (self.kind, self.doubtful, pytest.approx(self.wait, abs=1))


@dataclass(frozen=True)
class OrdinaryOutput:
    group: str
    text: str

    def holds(self):
        if providers_message(self.text) is not None:
            return False
        failure = classify(self.text, now=NOW)
        return failure.kind == "crash" or (failure.is_doubtful and self.group == "others")


def read(name):
    text = Path(__file__).with_name(name).read_text(encoding="utf-8")
    return [(group, entry) for group, entries in yaml.load(text, yaml.CSafeLoader).items() for entry in entries]


def as_case(kind, entry):
    if isinstance(entry, str):
        return Case(kind, entry)
    return Case(kind, **entry)


CASES = [as_case(kind, entry) for kind, entry in read("errors.yaml")]
ORDINARY_OUTPUTS = [OrdinaryOutput(group, text) for group, text in read("ordinary_outputs.yaml")]


@pytest.fixture(autouse=True, scope="module")
def in_utc():
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(os.environ, "TZ", "UTC")
        time.tzset()
        yield
    time.tzset()


def test_known_errors():
    assert {case: classify(case.text, now=NOW) for case in CASES if not case.holds()} == {}


def test_the_work_is_not_the_error():
    assert {output: classify(output.text, now=NOW) for output in ORDINARY_OUTPUTS if not output.holds()} == {}


def test_nearly_every_long_rest_is_beyond_doubt():
    cases = [case for case in CASES if case.kind in ("quota", "auth")]

    assert sum(case.doubtful for case in cases) < 0.03 * len(cases)


def test_most_errors_of_one_line_are_recognised_on_standard_output():
    lines = [case.text for case in CASES if case.kind != "crash" and "\n" not in case.text]

    recognised = [line for line in lines if providers_message(f"Working.\n{line}\n") == line.strip()]

    assert len(recognised) > 0.85 * len(lines)


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ("", None),
        (" \n\n", None),
        ("Reading files\r\n\x1b[31mAPI Error: 529 Overloaded\x1b[0m\r\n\r\n", "API Error: 529 Overloaded"),
        ("Thinking...\rInvalid API key · Please run /login", "Invalid API key · Please run /login"),
        ("usage limit reached\nThat is what the page shows.", None),
    ],
)
def test_only_the_last_line_of_standard_output_counts(output, message):
    assert providers_message(output) == message


@pytest.mark.parametrize("first", ["GET /me: 401 Unauthorized", "--- FAIL: TestLogin"])
def test_a_providers_message_goes_before_the_work(first):
    assert classify(first, "usage limit reached", now=NOW).kind == "quota"


def test_a_wait_that_the_work_names_is_not_the_providers():
    assert classify("invoice overdue, retry after 30 days\nusage limit reached", now=NOW).retry_after is None


def test_a_long_body_does_not_hide_the_status_before_it():
    failure = classify("unexpected status 403: " + "<p>Just a moment</p>" * 600, now=NOW)

    assert (failure.kind, failure.is_doubtful) == ("auth", False)


def unneeded(patterns, candidates):
    """The patterns without which all their candidates still hold. A candidate is an example that a pattern bears on."""
    found = []
    for index, pattern in enumerate(list(patterns)):
        del patterns[index]
        try:
            if all(example.holds() for example in candidates(pattern)):
                found.append(pattern)
        finally:
            patterns.insert(index, pattern)
    return found


def test_every_pattern_is_needed_by_a_case(monkeypatch):
    # A short case rests on few patterns, so it ends most searches early.
    cases = sorted(set(CASES), key=lambda case: len(case.text))
    with monkeypatch.context() as patch:
        patch.setitem(classifier._TABLE, "ignored", [])
        unstruck = {case: classifier._normal_form(case.text) for case in cases}
    struck = {case: classifier._normal_form(case.text) for case in cases}

    def matching(forms):
        def candidates(pattern):
            search = re.compile(pattern, re.MULTILINE).search
            return (case for case, form in forms.items() if search(form))

        return candidates

    found = unneeded(classifier._TABLE["ignored"], matching(unstruck))
    for rule in classifier._TABLE["rule"]:
        found += unneeded(rule.get("patterns", []), matching(struck))

    assert found == []


def test_every_shape_is_needed_by_a_case():
    examples = sorted({*CASES, *ORDINARY_OUTPUTS}, key=lambda example: len(example.text))

    def candidates(pattern):
        search = re.compile(pattern.removeprefix("(?i)").replace("REST", ".*"), re.IGNORECASE | re.MULTILINE).search
        return (example for example in examples if search(example.text))

    assert [pattern for patterns in shapes._SHAPES.values() for pattern in unneeded(patterns, candidates)] == []


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("try again in 174ms", 0.174),
        ("Please try again in 7m12s.", 432),
        ("will reset after 161h39m41s", 161 * HOUR + 39 * 60 + 41),
        ("retry after 60 seconds", 60),
        ("Try again in 5 days 10 hours.", 5 * DAY + 10 * HOUR),
        ('{\\"retryDelay\\": \\"40s\\"}', 40),
        ('"resets_in_seconds": 600, "resets_at": 1798891300', 600),
        (f"limit reached|{NOW + 90:.0f}", 90),
        (f'"X-RateLimit-Reset":"{NOW + 90:.0f}000"', 90),
        ("resets 1pm (Etc/GMT+5)", 6 * HOUR),
        ("resets 11am (UTC)", 23 * HOUR),
        ("resets 12am (Europe/Paris)", 11 * HOUR),
        ("resets Feb 7, 11am (Asia/Seoul)", 35 * DAY + 14 * HOUR),
        ("resets Mon 9am", DAY + 21 * HOUR),
        ("resets Jul 1 at 1am (America/New_York)", 179 * DAY + 17 * HOUR),
        ("Access resets at 10:57 PM GMT-3.", 13 * HOUR + 57 * 60),
        ("resets at 10:00 UTC", 22 * HOUR),
        ("You will regain access on 2027-07-01 at 00:00 UTC.", 179 * DAY + 12 * HOUR),
        ("try again at Jul 12th, 2027, 5:04 AM.", 190 * DAY + 17 * HOUR + 4 * 60),
        ("try again at 12:18 PM.", 18 * 60),
        ('"reset_at": "2027-01-02T15:00:00+02:00"', HOUR),
        ("resets 3pm (Mars/Olympus)", None),
        ("try again at 12 juil. 2027, 05:04", None),
        ("try again at 2027年7月12日 5:04", None),
        ("Retrying in 2 seconds...", None),
        ("try again later", None),
    ],
)
def test_waits(text, seconds):
    assert stated_wait(text, NOW) == seconds


def test_the_structured_error_goes_before_the_output():
    assert classify("Invalid API key", "earlier: rate limit, retrying", now=NOW).kind == "auth"


def test_the_counters_in_a_clis_events_are_not_read_as_an_error():
    stream = (
        '{"type":"assistant","message":{"content":[{"type":"text","text":"I will add a daily quota."}]}}\n'
        '{"type":"result","is_error":true,"contextWindow":1000,"refused":{"depth_limit":0},"result":"529 Overloaded"}'
    )

    assert classify(stream, now=NOW).kind == "overloaded"


PIECES = [
    "try again ",
    "resets ",
    "in ",
    "at ",
    "Feb ",
    "31",
    "99",
    "9" * 30,
    ":",
    "pm",
    " (",
    "A/B",
    "GMT+",
    "h",
    "|",
    "-",
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=12).map("".join))
def test_any_text_gets_a_kind_and_a_sane_wait(text):
    wait = classify(f"429 {text}", now=NOW).retry_after

    assert wait is None or 0 <= wait <= LONGEST_WAIT_SECONDS


def test_explain_needs_no_config(project):
    project.write("junction.yaml", "broken: [")

    explained = project.junction("doctor", "--explain", "-", stdin=b"\xff 429: rate limit, retry after 20 seconds")

    assert explained.json == {"kind": "rate_limit", "retry_after_s": 20}
