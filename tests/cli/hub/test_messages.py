import json
import socket
import sys

from tests.hub.test_tools import join, texts


async def test_a_shell_keeps_one_identity_so_that_replies_reach_it(project, url):
    (peer,) = await join(url, 1, role="reviewer", task="\x1b[2Jreviewing")

    senders = [project.start("send", peer.alias, word) for word in "abc"]
    assert [project.finish(sender).code for sender in senders] == [0, 0, 0]
    project.junction("send", peer.alias, "-", stdin="é\n$(x)".encode())
    mail = await peer.call("read_messages")
    (shell,) = {message["from"] for message in mail}
    reader = project.start("read", "--wait", 60)
    await peer.call("send_message", target_alias=shell, message="a reply")

    assert mail[-1]["message"] == "é\n$(x)"
    assert project.finish(reader).out == f"{peer.alias}: a reply\n"
    assert project.junction("read", "--json").json == []
    assert project.junction("peers").out == f"{peer.alias}  reviewer  -  \\x1b[2Jreviewing\n"


def test_a_shell_joins_again_after_the_hub_has_restarted(project, url):
    assert project.junction("peers", "--json").json == []
    project.end_processes()
    project.serve(port=None)

    refused = project.junction("send", "no-body", "x")

    assert refused.code == 1 and "not found" in refused.err


def test_an_agent_uses_the_commands_from_its_seat(project):
    script = '"$PYTHON" -m junction send "$JUNCTION_RUNNER" half-way; "$PYTHON" -m junction read --json'

    run = project.run({"prompt": "x"}, agents=[{"name": "a", "run": script, "env": {"PYTHON": sys.executable}}])

    assert json.loads(run.output) == [] and "notes: half-way" in run.err


async def test_relay_sends_the_relay_form(project, url):
    (peer,) = await join(url, 1)

    said = project.junction("relay", peer.alias, "two\nlines", "--action", "Review it").out
    project.junction("relay", peer.alias, "news")

    head = f"RELAY FROM {said.split()[2]} @ {project.folder.name}\n---\n"
    assert await texts(peer) == [
        head + "two\nlines\n---\nACTION NEEDED: Review it",
        head + "news\n---\nACTION NEEDED: FYI only",
    ]


def test_without_a_hub_relay_writes_a_file_and_the_others_say_so(project):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        project.env["JUNCTION_URL"] = f"http://127.0.0.1:{closed.getsockname()[1]}/mcp"

        relayed, listed = project.junction("relay", "some-peer", "the news"), project.junction("peers")

    assert (relayed.code, listed.code) == (0, 1)
    assert "No hub is running" in relayed.out and "junction serve" in listed.err
    assert "---\nthe news\n---" in (project / relayed.out.splitlines()[-1]).read_text()
