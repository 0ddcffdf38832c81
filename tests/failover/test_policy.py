import asyncio
import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from junction.config.settings import Gate
from junction.failover import gates
from junction.failover.policy import Failure, Health, Question, decide, recovered

KINDS = ["quota", "auth", "config", "rate_limit", "overloaded", "network", "hang", "crash"]


def after(failure, health=None, *, now=1000.0, holds=False, limit=3, source="task", jitter=0.0):
    health = health or Health()
    return decide(
        health, failure, gate_holds=holds, streak_limit=limit, source=source, began=now, now=now, jitter=jitter
    )


@pytest.mark.parametrize(
    ("failure", "streak", "seconds"),
    [
        (Failure("quota", ""), 0, 1800),
        (Failure("quota", "", 10), 0, 300),
        (Failure("quota", "", 7200), 0, 7200),
        (Failure("auth", ""), 0, 900),
        (Failure("rate_limit", "", 20), 5, 20),
        (Failure("network", ""), 0, 1),
        (Failure("crash", ""), 3, 8),
        (Failure("overloaded", ""), 10**6, 60),
    ],
)
def test_how_long_an_agent_rests(failure, streak, seconds):
    assert after(failure, Health(streak)).health.last_rest.until == 1000 + seconds


def test_an_open_port_does_not_end_a_rest_that_a_task_began():
    by_task, by_probe = (after(Failure("quota", ""), source=source).health for source in ("task", "probe"))

    assert recovered(by_task, proof="probe", began=1001, now=1002) == by_task
    assert recovered(by_task, proof="task", began=999, now=1002) == by_task
    assert recovered(by_task, proof="task", began=1001, now=1002) == Health()
    assert recovered(by_probe, proof="probe", began=1001, now=1002) == Health()


def test_a_clock_that_jumps_neither_lengthens_a_rest_nor_stops_the_streak():
    health = after(Failure("quota", ""), now=10**9).health

    assert health.rest(10**9 - 86400) is None
    assert after(Failure("network", ""), health, now=10**9 - 86400).health.streak == 2


@given(st.lists(st.tuples(st.sampled_from(KINDS), st.booleans(), st.floats(1, 4000)), min_size=1), st.integers(1, 5))
def test_whatever_a_gate_says_the_failure_that_reaches_the_limit_switches(failures, limit):
    health, now = Health(), 0.0
    for streak, (kind, holds, pause) in enumerate(failures, 1):
        now += pause
        decision = after(Failure(kind, ""), health, now=now, holds=holds, limit=limit, source="probe")
        health = decision.health

        assert decision.switch == (not holds or streak >= limit)


QUESTION = Question("a", Failure("network", "the error's text"), 1)
BAD_ENDS = [
    "raise SystemExit(3)",
    "raise RuntimeError",
    "os._exit(0)",
    "os.abort()",
    "signal.pause()",
    "import no_such_module",
]


@settings(max_examples=25)
@given(
    before=st.sampled_from([*BAD_ENDS, "pass", "pass", "pass"]),
    says=st.sampled_from(["hold", "HOLD\n", "switch", "", "hold on", "do not hold"]) | st.text(max_size=4),
    code=st.sampled_from([0, 0, 1]),
)
def test_only_a_command_that_ends_well_and_says_hold_holds(tmp_path_factory, before, says, code):
    script = f"import os, signal\n{before}\nprint({says!r}); raise SystemExit({code})"
    timeout = 0.2 if "pause" in before else 60
    gate = Gate("command", tmp_path_factory.getbasetemp(), command=(sys.executable, "-c", script), timeout=timeout)

    holds, _ = asyncio.run(gates.consult(gate, QUESTION))

    assert holds == (before == "pass" and says in ("hold", "HOLD\n") and code == 0)


CHAIN = """
import os, signal, types
class HermesDecisionChain:
    def activate(self, trigger):
        print("chatter"); self.trigger = trigger
    def should_escalate(self, agent_output, error_context):
        assert self.trigger == "free tier trigger"
        assert "error's text" in agent_output and "error's text" in error_context
        {before}
        return types.SimpleNamespace(choice={choice!r}, confidence={confidence!r})
"""


@settings(max_examples=30)
@given(
    before=st.sampled_from([*BAD_ENDS, *["pass"] * 8]),
    choice=st.sampled_from(["escalate", "escalate", "retry", "", "llm_escalation", None, 7]),
    confidence=st.sampled_from([0.0, 0.59, 0.6, 1.0, None, "high", -1]),
)
def test_only_a_laya_module_that_gives_a_real_choice_holds(tmp_path_factory, before, choice, confidence):
    folder = tmp_path_factory.mktemp("chain")
    (folder / "hermes_decision_chain.py").write_text(CHAIN.format(before=before, choice=choice, confidence=confidence))
    gate = Gate("laya", folder, module_path=folder, escalate_threshold=0.6, timeout=0.5 if "pause" in before else 60)

    holds, _ = asyncio.run(gates.consult(gate, QUESTION))

    assert holds == (before == "pass" and (choice == "retry" or (choice == "escalate" and confidence in (0.0, 0.59))))


@pytest.mark.parametrize(
    ("status", "answer", "holds"),
    [
        (200, {"choice": "wait", "confidence": 0.1}, True),
        (200, {"choice": "escalate", "confidence": 0.5}, True),
        (200, {"choice": "escalate", "confidence": 0.85}, False),
        (200, "nonsense", False),
        (503, {"choice": "wait", "confidence": 1}, False),
    ],
)
def test_a_laya_server(tmp_path, status, answer, holds):
    class Model(BaseHTTPRequestHandler):
        def do_POST(self):
            asked.append((self.path, json.loads(self.rfile.read(int(self.headers["content-length"])))))
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps({"answers": dict.fromkeys(asked[0][1]["questions"], answer)}).encode())

    asked = []
    with HTTPServer(("127.0.0.1", 0), Model) as server:
        threading.Thread(target=server.handle_request).start()
        gate = Gate("laya", tmp_path, url=f"http://127.0.0.1:{server.server_port}/")

        assert asyncio.run(gates.consult(gate, QUESTION))[0] == holds
    assert asked[0][0] == "/v1/systemone" and "error's text" in str(asked[0][1]["state"])
