"""Conversations as Claude Code and Codex store them, written line by line in the shapes of those in `recorded`."""

import json
import re
import time
import uuid
from datetime import UTC, datetime


class Stored:
    def __init__(self, folder, path):
        self.folder, self.path = str(folder), path
        self.calls = 0
        path.parent.mkdir(parents=True, exist_ok=True)

    def write(self, line):
        with self.path.open("a", encoding="utf-8") as file:
            file.write(json.dumps(line, separators=(",", ":"), ensure_ascii=False) + "\n")
        return self

    def new_call(self):
        self.calls += 1
        return f"call_{self.calls:016x}"


def now():
    return datetime.now(UTC).isoformat()


class Claude(Stored):
    def __init__(self, home, folder):
        """`home` is its own, such as `~/.claude`."""
        self.id, self.last = str(uuid.uuid4()), None
        super().__init__(folder, home / "projects" / re.sub(r"[^A-Za-z0-9]", "-", str(folder)) / f"{self.id}.jsonl")
        self.write({"type": "mode", "mode": "normal", "sessionId": self.id})

    def line(self, kind, content, **more):
        parent, self.last = self.last, str(uuid.uuid4())
        message = {"role": kind, "content": content}
        head = {"parentUuid": parent, "isSidechain": False, "type": kind, "message": message, "uuid": self.last}
        return self.write(head | {"timestamp": now(), **more, "cwd": self.folder, "sessionId": self.id})

    def user(self, text, **more):
        return self.line("user", text, **more)

    def said(self, text, **more):
        return self.line("assistant", [{"type": "text", "text": text}], **more)

    def used(self, tool, arguments, result, details=None):
        call = self.new_call()
        self.line("assistant", [{"type": "tool_use", "id": call, "name": tool, "input": arguments}])
        return self.line("user", [{"type": "tool_result", "tool_use_id": call, **result}], toolUseResult=details)

    def ran(self, command, output="", code=0):
        told = f"Exit code {code}\n{output}" if code else output
        return self.used("Bash", {"command": command}, {"content": told, "is_error": bool(code)}, {"stdout": output})

    def limit(self, seconds):
        keys = {"isApiErrorMessage": True, "error": "rate_limit", "quotaLimits": {"resetsAt": time.time() + seconds}}
        return self.said("You've hit your limit · resets 4:21pm (UTC)", **keys)


class Codex(Stored):
    def __init__(self, home, folder):
        self.id = str(uuid.uuid4())
        super().__init__(folder, home / f"sessions/2027/01/04/rollout-2027-01-04T15-22-25-{self.id}.jsonl")
        about = {"id": self.id, "cwd": self.folder, "thread_source": "user", "base_instructions": {"text": "x " * 9000}}
        self.line("session_meta", **about, history_mode="paginated")

    def line(self, kind, **payload):
        return self.write({"timestamp": now(), "type": kind, "payload": payload})

    def item(self, kind, **item):
        return self.line("event_msg", type="item_completed", item={"type": kind, **item})

    def user(self, text):
        self.line("response_item", type="message", role="user", content=[{"type": "input_text", "text": text}])
        return self.item("UserMessage", content=[{"type": "text", "text": text}])

    def said(self, text):
        self.item("AgentMessage", content=[{"type": "Text", "text": text}])
        content = [{"type": "output_text", "text": text}]
        return self.line("response_item", type="message", role="assistant", content=content)

    def used(self, tool, arguments, output, kind=None, **item):
        call = self.new_call()
        self.line("response_item", type="function_call", name=tool, arguments=json.dumps(arguments), call_id=call)
        if kind:
            self.item(kind, id=call, **item)
        return self.line("response_item", type="function_call_output", call_id=call, output=output)

    def ran(self, command, output="", code=0):
        told = f"Process exited with code {code}\nOutput:\n{output}"
        item = {"command": ["/bin/bash", "-c", command], "aggregated_output": output, "exit_code": code}
        return self.used("exec_command", {"cmd": command}, told, "CommandExecution", **item)
