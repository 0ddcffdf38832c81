import json
import shlex
import threading
import time
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from junction.agents.secrets import learn_url
from junction.redaction import Redactor
from tests.project import QUOTA, is_alive, kill, wait_until

RECORD = {"command": 'cat >> "$HOME/told"'}
TOKEN = "T0kenOfTheHook9"


def told(project):
    log = project.home / "told"
    return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []


def events(project):
    return [notice["event"] for notice in told(project)]


def type_next(project):
    """Paste the last notice's command in another folder."""
    program, *arguments = shlex.split(told(project)[-1]["next"])
    assert program == "junction"
    return project.junction(*arguments, cwd=project.home)


@pytest.fixture
def service():
    """It takes whatever is posted, and refuses it if that holds `refuse`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            server.posts.append((self.path, json.loads(body)))
            self.send_response(403 if b"refuse" in body + self.path.encode() else 200)
            self.end_headers()

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.posts = []
    server.address = f"127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    yield server
    server.shutdown()
    server.server_close()


def test_a_failure_is_told_with_a_command_that_goes_on(project):
    steps = [{"id": "report", "run": 'echo "2 branches $MY_TOKEN"'}, {"run": "test -e mended"}]
    only_parking = {"command": "touch wrong", "events": "parked"}
    project.env["MY_TOKEN"] = TOKEN

    failed = project.run(*steps, output="{{ steps.report.output }}", notify=[RECORD, only_parking])
    project.write("mended", "")
    resumed = type_next(project)

    failure, success = told(project)
    assert (failed.code, resumed.code) == (1, 0)
    assert (failure["event"], failure["run"]) == ("failed", failed.json["run"])
    assert failed.json["error"] in failure["summary"]
    assert (success["event"], success["output"]) == ("succeeded", "2 branches [redacted]")
    assert "2 branches [redacted]" in success["summary"]
    assert not (project / "wrong").exists()


def test_a_recipe_that_fails_itself_still_sends_its_report(project):
    project.run({"run": "true"}, output="9 delivered" + " x" * 5000, error="1 ticket failed", notify=[RECORD])

    [failure] = told(project)
    assert "1 ticket failed\n\n9 delivered" in failure["summary"] and len(failure["summary"]) < 4000
    assert failure["next"].startswith("junction show")


def test_a_question_is_told_once_and_not_as_parking(project):
    parked = project.run({"approve": "Ship {{ item }}?", "for_each": ["a", "b"], "parallel": 2}, notify=[RECORD])
    assert (parked.code, events(project)) == (75, ["approval", "approval"])

    assert type_next(project).code == 75
    assert [notice["question"] for notice in told(project)] == ["Ship a?", "Ship b?", "Ship a?"]

    assert type_next(project).code == 0
    assert events(project)[3:] == ["succeeded"]


def test_tasks_that_lose_one_agent_make_one_takeover_and_a_retry_makes_none(project):
    all_have_begun = "calls()\nwhile (Path.home() / 'first').stat().st_size < 3: time.sleep(0.01)\n"
    agents = [project.agent("first", all_have_begun + QUOTA), project.agent("second", "print('done')")]
    many = {"id": "many", "prompt": "x", "for_each": [1, 2, 3], "parallel": 3}
    retried = {"id": "retried", "prompt": "x", "retries": 1, "verify": "test -e once || { touch once; false; }"}

    done = project.run(many, retried, agents=agents, notify=[RECORD])

    assert (len(done.attempts("many")), len(done.attempts("retried"))) == (6, 2)
    assert events(project) == ["takeover", "succeeded"]
    assert [told(project)[0][key] for key in ("from", "to", "kind")] == ["first", "second", "quota"]


def test_parking_names_the_reset_also_of_a_rest_from_before_the_run(project):
    project.write("junction.yaml", {"agents": [project.agent("only", "calls()\n" + QUOTA)], "notify": [RECORD]})

    codes = [project.junction("ask", "x").code for _ in range(2)]

    first, second = told(project)
    assert (codes, events(project), project.calls("only")) == ([75, 75], ["parked", "parked"], 1)
    assert first["resets_at"] == second["resets_at"]
    assert datetime.fromisoformat(first["resets_at"]).timestamp() > time.time()


def test_an_interruption_sends_nothing_and_a_kill_sends_failed(project):
    runner = project.launch({"run": "test -e go || { echo yes > began; sleep 100; }"}, notify=[RECORD])
    project.wait_for_file("began")
    runner.terminate()
    assert (project.finish(runner).code, told(project)) == (130, [])

    (project / "began").unlink()
    runner = project.start("resume")
    project.wait_for_file("began")
    kill(runner, everything=False)

    assert "its runner died" in wait_until(lambda: told(project))[0]["summary"]
    project.write("go", "")
    assert (type_next(project).code, events(project)) == (0, ["failed", "succeeded"])


def test_what_fails_or_hangs_is_a_warning_and_holds_neither_the_work_nor_the_run(project):
    agents = [project.agent("first", QUOTA), project.agent("second", "print('done')")]
    hangs = {"command": "echo $$ > hanging; exec sleep 100", "events": "takeover"}
    notify = [hangs, {"command": "echo broken >&2; exit 3", "events": "takeover"}, {"command": ["absent"]}, RECORD]

    runner = project.launch({"prompt": "x"}, {"approve": "Ship?"}, agents=agents, notify=notify)
    wait_until(lambda: "approval" in events(project))
    wait_until(lambda: "parked" in project.junction("runs").out)
    approved = type_next(project)
    hanging = project.wait_for_file("hanging")
    runner.terminate()
    done = project.finish(runner)

    assert (done.code, approved.code) == (75, 0)
    assert done.err.index("notify 3 (a command) cannot be told: `absent`") < done.err.index("started")
    assert "notify 2 (a command) was not told `takeover`: it exited with 3: broken" in done.err
    assert "notify 1 (a command) was not told `takeover`: it had not finished" in done.err
    assert not is_alive(hanging)


@pytest.mark.slow
def test_the_end_of_a_run_gives_up_on_what_hangs(project):
    done = project.run({"run": "true"}, notify=[{"command": "echo $$ > hanging; exec sleep 100"}])

    assert done.code == 0 and "it had not finished when the run ended" in done.err
    assert not is_alive(project.wait_for_file("hanging"))
    assert project.junction("show", "--json").json["status"] == "succeeded"


def test_urls_get_plain_text_and_stay_secret(project, service):
    overruled = f"json://{service.address}/0verruledT0ken"
    project.write("junction.yaml", {"notify": [{"url": overruled}]})
    project.env["PHONE"] = f"ntfy://{service.address}/Top1cOfThePhone?mode=private"
    notify = [{"url": f"json://{service.address}/hook/{TOKEN}"}, {"url": {"from_env": "PHONE"}}]
    agent = project.agent("a", f"print('@channel <b>', env.get('PHONE'), '{TOKEN}')")
    steps = [{"approve": "Go?"}, {"id": "say", "prompt": "x"}]
    for entry in notify:
        entry["events"] = "succeeded"

    parked = project.run(*steps, agents=[agent], notify=notify)
    done = project.junction("approve", "--json")

    posts = dict(service.posts)
    assert done.output == "@channel <b> None [redacted]"
    assert (posts[f"/hook/{TOKEN}"]["type"], posts["/"]["topic"]) == ("success", "Top1cOfThePhone")
    for post in posts.values():
        assert "@\u200bchannel <b> None [redacted]\n\nNext: junction show" in post["message"]
    everything = project.kept_bytes().decode(errors="replace") + parked.err + parked.out + done.err
    assert "json://" not in everything and "T0ken" not in everything and "Top1c" not in everything


def test_a_missing_extra_is_told_before_the_work(project):
    project.write("../home/hidden/apprise.py", "raise ImportError")

    done = project.run(
        {"run": "true"}, notify=[{"url": "json://127.0.0.1:1"}], env={"PYTHONPATH": str(project.home / "hidden")}
    )

    assert done.code == 0
    assert done.err.index("needs junction's `notify` extra") < done.err.index("started")


def test_doctor_checks_each_entry_and_sends_a_test_if_asked(project, service):
    refused = {"url": {"from_command": ["echo", f"ntfy://{service.address}/refuse-me?mode=private"]}}
    notify = [RECORD | {"events": "failed"}, {"url": f"nosuch://{TOKEN}"}, refused]
    project.write("junction.yaml", {"agents": [project.agent("a", "")], "notify": notify})

    checked = project.junction("doctor")
    assert (checked.code, told(project), service.posts) == (1, [], [])
    assert "problem: notify 2 (a URL): Apprise does not understand" in checked.out
    assert "ok: notify 3" in checked.out

    sent = project.junction("doctor", "--notify")
    first, second, third = sent.out.splitlines()
    assert (sent.code, events(project), first) == (1, ["test"], "ok: notify 1 (a command): the test was sent")
    assert second.startswith("problem: notify 2") and "403" in third
    assert TOKEN not in checked.out + sent.out and "refuse-me" not in sent.out


@pytest.mark.parametrize("text", ["[{url: 'slack://%s/x', events: [never]}]", "slack://%s", "[{url: slack://%s"])
def test_a_fault_in_the_file_does_not_show_the_url(project, text):
    project.write("junction.yaml", f"notify: {text % TOKEN}")

    done = project.junction("validate")

    assert done.code == 2 and "junction.yaml:" in done.err and TOKEN not in done.err + done.out


def test_a_urls_tokens_are_masked_and_its_plain_words_are_not():
    redactor = Redactor({})

    learn_url(redactor, f"ntfys://me:p%40ssword@ntfy1.example.com/my-project?token={TOKEN}&format=markdown")

    plain = "my-project ntfy1.example.com markdown"
    assert redactor.text(f"p@ssword {TOKEN} {plain}") == f"[redacted] [redacted] {plain}"
