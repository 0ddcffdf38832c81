"""An ACP agent that follows the script in its argument, and adds each message that it gets to $HOME/heard.jsonl.

The script's keys are all optional:

    greeting, session   added to its replies to `initialize`, and to `session/new` or `session/load`
    errors              by method, the error with which it answers
    replay              updates that it sends for `session/load`, both before and after its reply
    turns               for each prompt, a list of steps

A step is a text to say, or an object with one of these keys:

    update   sent as it is
    ask      a tool call, for which it asks first
    do       a tool call, for which it does not
    await    a method, for whose message it waits
    mcp      the arguments of a `send_message` through the stdio server that it was given
    print    a line for standard output
    exit     its last words on standard error
    end      the reply to the prompt
"""

import json
import os
import subprocess
import sys
from itertools import count
from pathlib import Path

script = json.loads(sys.argv[1])
turns = iter(script.get("turns", [["OK"]]))
ids = map(str, count())
OPTIONS = [{"optionId": kind[::-1], "name": "?", "kind": kind} for kind in ("allow_always", "reject_always")]
OPTIONS += [{"optionId": kind[::-1], "name": "?", "kind": kind} for kind in ("allow_once", "reject_once")]


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def receive():
    line = sys.stdin.readline() or sys.exit()
    with (Path.home() / "heard.jsonl").open("a") as heard:
        heard.write(line)
    return json.loads(line)


def update(fields):
    if isinstance(fields, str):
        fields = {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": fields}}
    send(method="session/update", params={"sessionId": "s1", "update": fields})


def call(fields, asks):
    fields = {"toolCallId": next(ids), "title": "a call", **fields}
    update({"sessionUpdate": "tool_call", **fields})
    status = "completed"
    if asks:
        request = {"sessionId": "s1", "toolCall": {"toolCallId": fields["toolCallId"]}, "options": OPTIONS}
        send(id=next(ids), method="session/request_permission", params=request)
        if receive()["result"]["outcome"].get("optionId") != "allow_once"[::-1]:
            status = "failed"
    update({"sessionUpdate": "tool_call_update", "toolCallId": fields["toolCallId"], "status": status})


def send_message(server, arguments):
    env = {variable["name"]: variable["value"] for variable in server["env"]}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([server["command"], *server["args"]], env=env, **pipes) as bridge:
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "x", "version": "0"}}
        arguments["target_alias"] = os.environ["JUNCTION_RUNNER"]
        for method, params in [("initialize", hello), ("tools/call", {"name": "send_message", "arguments": arguments})]:
            request = {"jsonrpc": "2.0", "id": method, "method": method, "params": params}
            print(json.dumps(request), file=bridge.stdin, flush=True)
            bridge.stdout.readline()


def take_turn(servers):
    for step in next(turns):
        match step:
            case str(fields) | {"update": fields}:
                update(fields)
            case {"ask": fields} | {"do": fields}:
                call(fields, "ask" in step)
            case {"await": method}:
                while receive().get("method") != method:
                    pass
            case {"mcp": arguments}:
                send_message(servers[0], arguments)
            case {"print": line}:
                print(line, flush=True)
            case {"exit": words}:
                sys.exit(words)
            case {"end": reply}:
                return reply
    return {"stopReason": "end_turn"}


servers = []
while True:
    message = receive()
    method = message.get("method")
    if "id" not in message:
        continue
    if method in script.get("errors", {}):
        send(id=message["id"], error=script["errors"][method])
        continue
    replay = script.get("replay", []) if method == "session/load" else []
    result = {}
    if method == "initialize":
        result = {"protocolVersion": 1, "agentCapabilities": {"loadSession": True}, **script.get("greeting", {})}
    elif method in ("session/new", "session/load"):
        servers = message["params"]["mcpServers"]
        result = {"sessionId": "s1", **script.get("session", {})}
    elif method == "session/prompt":
        result = take_turn(servers)
    for fields in replay:
        update(fields)
    send(id=message["id"], result=result)
    for fields in replay:
        update(fields)
