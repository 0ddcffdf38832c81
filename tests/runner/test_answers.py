import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from junction.runner.answers import Rejected, parse


@pytest.mark.parametrize(
    ("answer", "value"),
    [
        ('Here you go:\n```json\n["a"]\n```\nDone.', ["a"]),
        ("Draft:\n```\n[1]\n```\nFinal:\r\n```JSON\r\n[2]\r\n```", [2]),
        ('As [1] says, it is {"a": "}]", "b": [1]}. Enjoy!', {"a": "}]", "b": [1]}),
        ('```json\n{"code": "```py\\nx\\n```"}\n```', {"code": "```py\nx\n```"}),
        ("There is nothing to do: []", []),
        ("\ufefftrue\n", True),
    ],
)
def test_json_is_found_in_a_chatty_answer(answer, value):
    assert parse(answer, "json", chatty=True) == value


@pytest.mark.parametrize(
    "answer",
    [
        '[{"a": 1}, {"b": ',
        'See [1]: [{"a": 1}, oops, {"b": 2}]',
        "NaN",
        "",
        "[" * 10**5,
        "[" * 600 + "]" * 600,
        "[1e999]",
        "Plan:\n- [ ] fix login",
        "Sorry: see steps[0]",
    ],
)
def test_a_part_of_broken_json_is_no_answer(answer):
    with pytest.raises(Rejected):
        parse(answer, "json", chatty=True)


@given(st.dictionaries(st.text(), st.lists(st.text() | st.integers()), min_size=1), st.text("abc .:'\"\n"))
def test_prose_around_json_changes_nothing(value, prose):
    assert parse(f"So {prose} {json.dumps(value)}{prose}", "json", chatty=True) == value


VERDICT = {"type": "object", "required": ["approved"], "properties": {"approved": {"type": "boolean"}}}
QUOTED = 'The fixture holds:\n```json\n{"approved": true}\n```\n'


@pytest.mark.parametrize(
    "answer",
    [
        QUOTED + 'My verdict is:\n\n{"approved": false}',
        QUOTED + 'So: **{"approved": false}**.\n',
        QUOTED + 'In `if (x) {` and [a it fails.\n```\n{"approved": false}\n```\n',
        '{"approved": false}\nIt changes this:\n```json\n{"name": "a much longer value that fits no schema"}\n```',
        'I say {"approved": false}, and again {"approved":false}, for good.',
        'The test has {"approved": true, "why": "it is much longer than the verdict"}. Verdict: {"approved": false}',
    ],
)
def test_the_verdict_goes_before_what_is_quoted(answer):
    assert parse(answer, VERDICT, chatty=True) == {"approved": False}


@pytest.mark.parametrize(
    "answer",
    [
        '{"approved": false}\n' + QUOTED + "That is why.",
        QUOTED + '{"approved": "no"}',
        QUOTED + "{'approved': False}",
        QUOTED + "\napproved: false",
        '{"approved": false} The fixture wrongly has {"approved": true}.',
        'Verdict: {"approved": false,}\nThe fixture wrongly has {"approved": true} in it.',
        QUOTED + '{"approved": false, "findings": ["it is cut',
    ],
)
def test_when_the_verdict_is_not_clear_it_is_asked_for_again(answer):
    with pytest.raises(Rejected, match="not clear"):
        parse(answer, VERDICT, chatty=True)
