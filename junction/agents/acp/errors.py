"""An agent's bad endings, in words that the classifier knows."""

import json

from junction.agents.cli.stream import CUT_OFF
from junction.agents.driver import AgentError, TaskError

_MEANINGS = {-32000: "Authentication required", -32003: "Quota exceeded", -32004: "Overloaded"}
"""The protocol's own codes."""
_HTTP_ERRORS = range(400, 600)


class Refused(Exception):
    """The agent has answered a request with an error."""

    def __init__(self, code: object, message: str, data: object) -> None:
        # JSON-RPC's name for any error at all would be taken for a provider's outage.
        words = message.removeprefix("Internal error").lstrip(": ")
        if data:
            words += f" {json.dumps(data, ensure_ascii=False)}"
        self.meaning = ""
        if isinstance(code, int):
            self.meaning = _MEANINGS.get(code, "")
            if code in _HTTP_ERRORS:
                words += f" (status {code})"
        super().__init__(words.strip())

    def as_a_failure(self) -> AgentError:
        return AgentError("answered with an error", str(self), self.meaning, is_a_cli=True)


def failure_of(stop_reason: object) -> Exception:
    """For a turn that has not ended with `end_turn`."""
    match stop_reason:
        case "max_tokens":
            return TaskError(CUT_OFF)
        case "max_turn_requests":
            return TaskError("it reached its limit of requests for one turn")
        case "refusal":
            return TaskError("the model refused the task")
    return AgentError(f"stopped without finishing (its reason: {stop_reason})")
