"""The `laya` gate: a System One escalation head, on a server or in a Python module."""

import json
import os
import sys
from typing import Any

from junction.config.settings import Gate
from junction.errors import JunctionError
from junction.failover.gates.command import ask
from junction.failover.policy import Question

_ESCALATION = {
    "type": "choice",
    "instructions": "A coding agent has failed. Should its work go to another agent now?",
    "criteria": {
        "escalate": "the failure will last: the quota is spent, the key is refused, or the program is broken",
        "wait": "the failure will pass soon: a short rate limit, an overload, or a network glitch",
    },
}


async def holds(gate: Gate, question: Question) -> bool:
    context = f"{question.agent}: {question.failure.reason}"
    state = {"agent_output": f"The agent failed ({question.failure.kind}). {context}", "error_context": context}
    if gate.url:
        answer = await _ask_server(gate.url, state)
    else:
        answer = await _ask_module(gate, state)
    choice = answer.get("choice")
    confidence = answer.get("confidence")
    if not isinstance(choice, str) or not choice.strip() or choice.startswith("llm_"):
        raise JunctionError("it gave a placeholder, not a choice")
    if choice != "escalate":
        return True
    if not isinstance(confidence, int | float) or not 0 <= confidence <= 1:
        raise JunctionError("its confidence is not a number from 0 to 1")
    return confidence < gate.escalate_threshold


async def _ask_server(url: str, state: dict[str, str]) -> Any:
    import httpx2

    endpoint = url.rstrip("/").removesuffix("/v1/systemone") + "/v1/systemone"
    body = {"state": state, "questions": {"escalation": _ESCALATION}}
    headers = {}
    key = os.environ.get("LAYA_API_KEY")
    if key:
        headers["Authorization"] = f"Bearer {key}"
    async with httpx2.AsyncClient(timeout=None, trust_env=False) as http:
        response = await http.post(endpoint, json=body, headers=headers)
    if response.is_error:
        raise JunctionError(f"the server answered HTTP {response.status_code}")
    return response.json()["answers"]["escalation"]


async def _ask_module(gate: Gate, state: dict[str, str]) -> Any:
    module_folder = gate.module_path or gate.folder
    host = (sys.executable, "-P", "-B", "-m", f"{__package__}.laya_host", str(module_folder))
    answer = await ask(host, gate, state)
    return json.loads(answer or "{}")
