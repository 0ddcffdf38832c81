import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests import real_clis
from tests.project import is_alive, slow_except, wait_until


def statuses(project, *agents, env=None, config="junction.yaml"):
    project.write(config, {"agents": [{"name": f"a{number}", **agent} for number, agent in enumerate(agents)]})
    rows = project.junction("status", "--json", "-c", config, env=env).json["agents"].values()
    return [row["kind"] or "up" for row in rows]


def probed(project, *probes, **options):
    return statuses(project, *({"probes": [probe]} for probe in probes), **options)


def test_expect_is_a_whole_word_and_no_echo(project):
    echoing = 'echo "prompt: $1" >&2; echo "$2"'
    cases = [
        ({"command": ["echo", "INVALID TOKEN"]}, "auth"),
        ({"command": ["echo", "BROKEN"]}, "crash"),
        ({"command": ["echo", "OK."]}, "up"),
        ({"command": ["printf", "%s", '{"text":"Hi\\nOK"}']}, "up"),
        ({"command": "echo OK >&2"}, "up"),
        ({"command": "echo OK; exit 1"}, "crash"),
        ({"command": ["sh", "-c", echoing, "-", "Reply with OK", "no"]}, "crash"),
        ({"command": ["sh", "-c", echoing, "-", "Reply with OK", "OK"]}, "up"),
        ({"command": ["echo", "OK, but DEGRADED"], "forbid": "degraded"}, "crash"),
        ({"command": ["./missing"]}, "config"),
    ]

    assert probed(project, *({"expect": "OK"} | probe for probe, _ in cases)) == [kind for _, kind in cases]


def test_a_stack_reaches_its_third_probe_and_stops_at_the_first_that_passes(project):
    no, yes = {"command": ["false"]}, {"command": ["true"]}
    short_form = {"tcp": closed_port(), "process": {"name": "no-such-process"}, "command": ["echo", "OK"]}

    assert statuses(
        project,
        {"probes": [no, no, yes]},
        {"probes": [yes, {"command": ["touch", "ran"]}]},
        {"probes": [{"all": [yes, no]}]},
        {"probes": [{"all": [yes, yes]}]},
        {"process": {"name": "no-such-process"}, "command": ["echo", "fine"]},
        short_form,
        {"probes": [{"command": "echo invalid api key; false"}, {"tcp": closed_port()}]},
    ) == ["up", "up", "crash", "up", "crash", "up", "auth"]
    assert not (project / "ran").exists()


def closed_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


def test_tcp_and_http(project):
    class Service(BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path == "/hang":
                done.wait()
                return
            self.send_response(int(self.path[1:]))
            self.end_headers()
            self.wfile.write(b"all is ready")

    done = threading.Event()
    with ThreadingHTTPServer(("127.0.0.1", 0), Service) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        url = f"http://127.0.0.1:{server.server_port}"
        found = probed(
            project,
            {"tcp": url[7:]},
            {"tcp": closed_port()},
            {"http": f"{url}/200", "expect": "ready"},
            {"http": f"{url}/200", "expect": "read"},
            {"http": f"{url}/401"},
            {"http": f"{url}/503"},
            {"http": f"{url}/hang", "timeout": 0.2},
        )
        done.set()
        server.shutdown()

    assert found == ["up", "network", "up", "crash", "auth", "overloaded", "network"]


@pytest.mark.offline
def test_tcp_over_ipv6(project):
    with socket.create_server(("::1", 0), family=socket.AF_INET6) as listener:
        assert probed(project, {"tcp": f"[::1]:{listener.getsockname()[1]}"}) == ["up"]


def test_a_process_probe_finds_neither_junction_nor_a_zombie(project, tmp_path):
    mark = tmp_path.name
    with (
        subprocess.Popen([sys.executable, "-c", "input()", f"{mark}-live"], stdin=subprocess.PIPE) as live,
        subprocess.Popen([sys.executable, "-c", "", f"{mark}-dead"]) as dead,
    ):
        wait_until(lambda: not is_alive(dead.pid))
        found = probed(
            project,
            {"process": {"cmdline_contains": [f"{mark}-LIVE", "input"]}},
            {"process": {"cmdline_contains": f"{mark}-live", "name": "another"}},
            {"process": {"cmdline_contains": f"{mark}-dead"}},
            {"process": {"cmdline_contains": f"{mark}-config"}},
            config=f"{mark}-config.yaml",
        )
        live.communicate(b"\n")

    assert found == ["up", "crash", "crash", "crash"]


def test_a_probe_that_times_out_leaves_no_children(project):
    script = "(setsid sh -c 'echo $$ > pid; exec env -i /bin/sleep 300' &); sleep 300"

    assert probed(project, {"command": script, "timeout": 1}) == ["hang"]
    assert not is_alive((project / "pid").read_text())


# A probe of each other CLI passes in test_real_settings.py.
@pytest.mark.offline
@pytest.mark.parametrize("cli", slow_except(["opencode"], real_clis.ALL))
def test_a_cli_is_probed_by_a_real_request_which_ends_a_tasks_rest(project, model, cli):
    server = model(fail="quota")
    project.write("junction.yaml", {"agents": [getattr(real_clis, cli)(project, server)]})
    assert project.run({"prompt": "x"}).code == 75
    assert project.junction("tick").json["collapse"]

    server.script = {}

    assert project.junction("tick").json["active_ok"]
    assert project.junction("resume", "--json").output == "OK"
