"""Whether a command has failed, and whether a failure is still open."""

import pytest

from junction.agents import events
from junction.transcripts import wording
from tests.transcripts.test_digest import Talk

MYPY = "src/a.py:3: error: Incompatible return value type"


@pytest.mark.parametrize(
    ("command", "output", "code", "ending"),
    [
        ("mypy src 2>&1 | head -20", MYPY, 0, ": failed"),
        ("npx tsc | tail -5", "a.ts(3,5): error TS2322: Type 'string' is wrong", 0, ": failed"),
        ("go build ./... | head", "./a.go:3:2: undefined: foo", 0, ": failed"),
        ("git diff --stat && pytest -q | tail -3", "\x1b[31m1 failed\x1b[0m", 0, ": failed"),
        ("cat > t.py <<'E'\nit's | x\nE\npytest; echo $?", "1 failed", 0, ": failed"),
        ("make && grep x log", "", 1, ": failed"),
        ("pytest | tail -1", "3 passed", 0, ": ok"),
        ("pytest -k 'a|b' && git status | head", "1 failed, as it should", 0, ": ok"),
        ("cd src && cat log | tail", "1 failed", 0, ": ok"),
        ("./deploy || true", "Who knows.", 0, ""),
        ("cd src && grep -rn foo .", "", 1, ": found nothing"),
        ("git grep foo", "", 1, ": found nothing"),
        ("grep foo a > b", "", 1, ": found nothing"),
        ("ps ax | grep foo", "", 1, ": found nothing"),
    ],
)
def test_the_log_and_the_handover_agree(command, output, code, ending):
    talk = Talk()
    talk.call("run", command, output, code)

    assert wording.done(*talk.digest.last_action) == f"ran {wording.inline(command)}{ending}"
    assert bool(talk.parts().failures) == (ending == ": failed")


@pytest.mark.parametrize(
    ("again", "output", "has_failed", "is_open", "words"),
    [
        ("make check 2>&1 | head", "the checksum differs", False, True, "failed (exit 2)\n"),
        ("make check | head -1", "starting", False, True, "run again with no clear result"),
        ("make check", "Command running in background", None, True, "run again with no clear result"),
        ("make check", "", None, True, "run again with no clear result"),
        ("make check | tail", "9 passed", False, False, "and passed later"),
        ("make check 2>&1 | tail", "", False, False, "and printed nothing later"),
    ],
)
def test_only_a_sign_of_a_pass_closes_a_failure(again, output, has_failed, is_open, words):
    talk = Talk()
    talk.call("run", "make check", "the checksum differs", 2)
    talk.digest.add(events.ToolCalled("2", "Bash", "run", again, {}))
    talk.digest.add(events.ToolReturned("2", output, has_failed))

    parts = talk.parts()

    assert bool(parts.failures) == is_open and words in (parts.failures or parts.commands)[0]


@pytest.mark.parametrize(
    ("failed", "passed", "is_told"),
    [
        ("pytest tests/t.py::test_a -x", "pytest", True),
        ("cd app && pytest tests/t.py::test_a", "pytest -q tests", True),
        ("pytest tests/t.py", "pytest tests/u.py", False),
        ("pytest tests/t.py", "pytest --version", False),
        ("cd a && npm test", "cd b && npm test", False),
        ("make e2e", "make", False),
    ],
)
def test_a_wider_run_that_has_passed_is_told(failed, passed, is_told):
    talk = Talk()
    talk.call("run", failed, "E   assert 1 == 2", 1)
    talk.call("run", passed, "fine")

    assert (f"but `{passed}` passed later" in talk.parts().failures[0]) == is_told


@pytest.mark.parametrize("number", [100, 150, 300, 450])
def test_hundreds_of_open_failures_all_arrive(number):
    talk = Talk()
    commands = [f"pytest tests/unit/test_module_{index}.py -q" for index in range(number)]
    for index, command in enumerate(commands):
        talk.call("run", command, f"E   AssertionError: value {index} is not right", 1)

    text = talk.text()

    assert all(command in text for command in commands) and f"value {number - 1} is not right" in text
    assert len(text) < 23_000
