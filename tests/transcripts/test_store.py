import pytest

from junction.agents import events
from junction.agents.records import Began
from junction.errors import JunctionError
from junction.redaction import Redactor
from junction.transcripts.knowledge import Knowledge
from junction.transcripts.store import FORMAT_VERSION, Reader, Transcript
from tests.project import ROOT

SECRET = "correct-horse-battery-9"


def written(path, *records):
    transcript = Transcript(path, Redactor({"API_KEY": SECRET}))
    stored = [transcript.write(record) for record in records]
    transcript.close()
    return stored


def test_records_come_back_redacted_and_a_torn_end_is_passed_over(tmp_path):
    call = events.ToolCalled("1", "Bash", "run", f"echo {SECRET}", {"env": [{"key": SECRET}]})
    stored = written(tmp_path / "t", Began("a", 1), call, events.ToolReturned("1", f"\ud83d{SECRET}", True, 3))
    with (tmp_path / "t").open("ab") as file:
        file.write(b'damaged\n{"time": 1, "type": "novel"}\n{"time": 1, "type": "said", "te')

    assert list(Reader(tmp_path / "t").records()) == stored
    assert stored[1].arguments == {"env": [{"key": "[redacted]"}]} and SECRET not in (tmp_path / "t").read_text()


@pytest.mark.parametrize(
    "coloured",
    [
        "\x1b[0;32msk-ant-" + "a1" * 20 + "\x1b[0m",
        f"\x1b[01;31m\x1b[K{SECRET[:7]}\x1b[m\x1b[K{SECRET[7:]}",
        f"{SECRET[:7]}\x1b(B\x1b[38:5:1m{SECRET[7:]}",
    ],
)
def test_colours_hide_no_secret(tmp_path, coloured):
    assert written(tmp_path / "t", events.ToolReturned("1", coloured, False))[0].output == "[redacted]"


def test_a_transcript_that_cannot_be_written_fails_nothing(tmp_path):
    transcript = Transcript(tmp_path, Redactor({}))

    assert [transcript.write(events.Said(word)).text for word in "ab"] == [
        "a",
        "b",
    ] and "not whole" in transcript.failure


def test_a_newer_format_is_refused(tmp_path):
    written(tmp_path / "t", Began("a", FORMAT_VERSION + 1))

    with pytest.raises(JunctionError, match="newer junction"):
        list(Reader(tmp_path / "t").records())


def test_the_stored_format_still_reads():
    records = list(Reader(ROOT / f"tests/stored/transcript-{FORMAT_VERSION}.jsonl").records())

    assert len(records) == 9 and len({type(record) for record in records}) == 9


def test_a_copy_that_an_agent_has_changed_is_written_anew(tmp_path):
    written(tmp_path / "t", Began("a", 1), events.Said("the truth"))
    folders = (tmp_path / name for name in "xy")
    knowledge = Knowledge(lambda: [tmp_path / "t"], lambda: next(folders))
    knowledge.recall()
    first = knowledge.copy()

    first.path.write_text("a lie")

    assert "the truth" in knowledge.copy().path.read_text() and "the truth" in first.text()
