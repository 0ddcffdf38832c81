"""The readers, on what the real CLIs stored.

In each recording the user asks, sends a message in mid-turn, types a shell command, rewinds, compacts, and meets a
limit. The CLIs' own long prompts and some bookkeeping were cut from the files.
"""

import json
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from junction.conversations import stores
from junction.conversations.finding import Conversations
from junction.conversations.handover import Handover
from junction.conversations.story import Story
from junction.errors import JunctionError
from junction.interactive import waking
from junction.redaction import Redactor
from tests.conversations.stored import Claude, Codex

RECORDED = Path(__file__).with_name("recorded")
FOLDER = Path("/FOLDER")
ASKED = [
    "Mend the parser, see @secret.txt and never touch the lexer.",
    "Ask a helper about the cache",
    "Wait a little please",
    "Also keep the API as it is",
    "Use tabs of width four",
    "Now finish, and do not push",
]


def install(name, home):
    places = {
        "claude": ".claude/projects/-FOLDER/80bc309a.jsonl",
        "gemini": ".gemini/tmp/folder/chats/session-2027-01-04T15-20-e5a763ac.jsonl",
        "opencode": ".local/share/opencode/opencode.db",
    }
    if name == "codex":
        return shutil.copytree(RECORDED / "codex", home / ".codex/sessions/2027/01/04")
    path = home / places[name.partition("-")[0]]
    path.parent.mkdir(parents=True, exist_ok=True)
    if name.startswith("gemini"):
        (home / ".gemini/projects.json").write_text('{"projects": {"/FOLDER": "folder"}}')
    if name != "opencode":
        return shutil.copy(RECORDED / f"{name}.jsonl", path)
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("PRAGMA journal_mode = WAL")
        database.execute("CREATE TABLE session (id, parent_id, directory, title, revert, time_updated)")
        database.execute("CREATE TABLE message (id, session_id, time_created, data)")
        database.execute("CREATE TABLE part (id, message_id, time_created, data)")
        for table, *row in map(json.loads, (RECORDED / "opencode.jsonl").read_text().splitlines()):
            values = [json.dumps(value) if isinstance(value, dict) else value for value in row]
            database.execute(f"INSERT INTO {table} VALUES ({','.join('?' * len(row))})", values)
    return path


def conversations(home):
    return Conversations([stores.store_of(cli, {"HOME": str(home)}, FOLDER) for cli in stores.CLIS], FOLDER, print)


def handover(home):
    found = conversations(home)
    return Handover(Story(found, found.choose(None)), FOLDER, Redactor({}))


def words(text):
    return re.findall(r"^> (.*)", text, re.MULTILINE)


def files_of(home):
    return {path: path.read_bytes() for path in home.rglob("*") if path.is_file()}


@pytest.mark.parametrize("cli", stores.CLIS)
def test_a_recorded_conversation(tmp_path, cli):
    install(cli, tmp_path)
    before = files_of(tmp_path)

    made = handover(tmp_path)

    text = made.text()
    assert words(text) == ASKED and made.story.chosen.tally.damaged == 0
    facts = ["parse_row because tabs", "failed (exit 1)\n  | Error: boom", "[ ] Count the tabs", "+ x = 2"]
    facts += ["A sub-agent of", "`echo SHELLOUT`", "rows overlap"]
    assert [fact for fact in facts if fact not in text] == []
    assert not re.search("REWOUND|INJECTED|FILEBODY|SUBPROMPT", text)
    assert ("stopped with" in text) == (cli != "gemini")
    assert len(list(conversations(tmp_path).of_the_user())) == 1 and files_of(tmp_path) == before


def test_gemini_after_a_compaction_and_a_prompt_that_met_its_quota(tmp_path):
    path = install("gemini-compacted", tmp_path)
    kept = [f"Keep {number}" for number in ("one", "two", "three", "four", "five")]

    text = handover(tmp_path).text()

    assert words(text) == [*kept, "Unanswered ask"] and "Message 6" in text and "exhausted your daily quota" in text
    copy = [line for line in map(json.loads, path.read_text().splitlines()) if "Keep four" in str(line)][-1]
    with path.open("a") as file:
        print(json.dumps({"$rewindTo": copy["id"]}), file=file)
    assert words(handover(tmp_path).text()) == kept[:3]


def test_opencode_keeps_rewound_messages_until_the_next(tmp_path):
    with closing(sqlite3.connect(install("opencode", tmp_path))) as database, database:
        (message,) = database.execute("SELECT message_id FROM part WHERE data LIKE '%width four%'").fetchone()
        database.execute("UPDATE session SET revert = ?", [json.dumps({"messageID": message})])

    assert words(handover(tmp_path).text()) == ASKED[:4]


def test_claude_forks_its_chain_for_parallel_calls_and_for_rewinds(tmp_path):
    talk = Claude(tmp_path / ".claude", FOLDER).user("REWOUND first").said("REWOUND, because it is wrong.")
    talk.last = None
    talk.user("Keep this.")
    calls = []
    for name in "ab":
        talk.line("assistant", [{"type": "tool_use", "id": name, "name": "Bash", "input": {"command": f"make {name}"}}])
        calls.append(talk.last)
    for name, talk.last in zip("ab", calls, strict=True):
        talk.line("user", [{"type": "tool_result", "tool_use_id": name, "content": "Exit code 2\n", "is_error": True}])
    before = talk.said("Both fail.").last
    for _ in range(2):
        talk.user("REWOUND too").ran("make REWOUND").user("REWOUND more").said("REWOUND")
        talk.last = before
    talk.user("And this.")

    text = handover(tmp_path).text()

    assert words(text) == ["Keep this.", "And this."] and "REWOUND" not in text
    assert "`make a` failed" in text and "`make b` failed" in text


def test_what_claude_injects_is_not_the_users_and_their_answers_are(tmp_path):
    talk = Claude(tmp_path / ".claude", FOLDER).user("<system-reminder>Injected.</system-reminder>\nMend it.")
    talk.user(
        "<command-message>fix</command-message>\n<command-name>/fix</command-name>\n<command-args>#4</command-args>"
    )
    talk.user("Injected.", isMeta=True).user("Injected.", origin={"kind": "peer"}).user("Injected.", isSidechain=True)
    talk.user(waking.MAIL_NOTICE).user(waking.LIMIT_NOTICE)
    refusal = "The user doesn't want to proceed with this tool use. To tell you how to proceed, the user said:\n"
    talk.used("Edit", {}, {"content": refusal + "Not that file.", "is_error": True})
    talk.ran("cat notes", refusal + "Injected.", code=1)
    talk.used("AskUserQuestion", {}, {"content": "Which? Tabs."})

    assert words(handover(tmp_path).text()) == ["Mend it.", "/fix #4", "Not that file.", "Which? Tabs."]


def test_an_older_codex_and_a_call_that_was_cut_off(tmp_path):
    talk = Codex(tmp_path / ".codex", FOLDER)
    talk.path.write_text(talk.path.read_text().replace("paginated", "legacy"))
    for said in ("Keep this.", "REWOUND"):
        talk.line("event_msg", type="user_message", message=said)
    talk.line("event_msg", type="thread_rolled_back", num_turns=1)
    talk.used("exec_command", {"cmd": "make"}, "Process exited with code 2\nOutput:\nError: no rule")
    talk.line("response_item", type="function_call", name="exec_command", arguments='{"cmd": "sleep 9"}', call_id="x")

    text = handover(tmp_path).text()

    assert words(text) == ["Keep this."] and "`make` failed (exit 2)" in text and "was running sleep 9" in text


@pytest.mark.parametrize("kind", [Claude, Codex])
def test_a_damaged_line_is_counted_and_half_a_character_is_not_damage(tmp_path, kind):
    talk = kind(tmp_path / f".{kind.__name__.lower()}", FOLDER).user("Mend it.")
    with talk.path.open("ab") as file:
        file.write(b'{"type": "assist\xff\n[1]\n')
    talk.said("The cache is stale, because of HALF.").user("Go on.")
    talk.path.write_bytes(talk.path.read_bytes().replace(b"HALF", rb"\ud83d"))

    made = handover(tmp_path)

    assert made.story.chosen.tally.damaged == 2 and words(made.text()) == ["Mend it.", "Go on."]
    assert "The cache is stale" in made.text()


@pytest.mark.parametrize(
    ("cli", "old", "new"),
    [
        ("claude", '"type":"user"', '"type":"human"'),
        ("claude", '"content"', '"parts"'),
        ("claude", '"type"', '"kind"'),
        ("codex", '"payload"', '"body"'),
        ("codex", '"UserMessage"', '"Prompt"'),
        ("codex", '"item_completed"', '"done"'),
        ("gemini", '"type"', '"role"'),
        ("gemini", '"content"', '"parts"'),
    ],
)
def test_a_changed_format_is_an_error_and_no_older_conversation_is_taken(tmp_path, cli, old, new):
    Claude(tmp_path / ".claude", FOLDER).user("An older one.")
    installed = Path(install(cli, tmp_path))
    for path in [installed] if installed.is_file() else installed.iterdir():
        path.write_text(path.read_text().replace(old, new))

    with pytest.raises(JunctionError, match="may have changed its format"):
        handover(tmp_path)


def test_other_folders_empty_conversations_and_those_of_runs_are_passed_over(tmp_path):
    own = Claude(tmp_path / ".claude", FOLDER).user("Mine.")
    Claude(tmp_path / ".claude", Path("-FOLDER")).user("Another folder with the same slug.")
    Codex(tmp_path / ".codex", Path("/FOLDER/sub")).user("Another folder.")
    Claude(tmp_path / ".claude", FOLDER).user("<command-name>/exit</command-name>")
    Codex(tmp_path / ".codex", FOLDER)
    Codex(tmp_path / ".codex", FOLDER).user("You are calm-owl, unattended: end with your whole answer.")

    assert [stored.id for stored in conversations(tmp_path).of_the_user()] == [own.id]
