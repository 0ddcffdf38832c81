"""A scripted stand-in for the model APIs, against which the real agent CLIs run offline.

It speaks Anthropic Messages, OpenAI Responses and Gemini. The keys of a script are all optional:

    text         the final answer (default "OK")
    steps        tool calls to make first, one a turn: {"tool": NAME, "args": {...}}, or a function that makes one
                 from the request's text and its tool results. NAME may be the end of the name that the CLI offers.
                 With "say", the model says that before the call.
    fail         a key of FAILURES, "hang" (never answer) or "empty" (no text)
    fail_after   how many steps succeed before `fail` applies (default 0)
    cut          the text of a first reply that stops short: for Gemini its stream breaks, else it reaches max_tokens
    finish       Gemini's reason for ending its first reply, in place of "STOP"
    retry_after  the seconds that "rate_limit" announces (default 20)
    resets_at    the time that "usage_limit" announces in OpenAI's body (default: in an hour)
    headers      to send with each reply, a failure too
    usage        the answer when a CLI asks how much of its subscription is used, or the HTTP status that refuses it

A server's `script` may also be a function that gives one for each request's body.
The next step is chosen by counting the tool results in the request. The error bodies are imitations.
"""

import json
import threading
import time
import uuid
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

INPUT_TOKENS, OUTPUT_TOKENS = 120, 7

# failure -> provider -> (HTTP status, error type or code, message)
FAILURES = {
    "bad_key": {
        "anthropic": (401, "authentication_error", "invalid x-api-key"),
        "openai": (401, "invalid_api_key", "Incorrect API key provided."),
        "gemini": (401, "UNAUTHENTICATED", "Request had invalid authentication credentials."),
    },
    "rate_limit": {
        "anthropic": (429, "rate_limit_error", "This request would exceed your organization's rate limit."),
        "openai": (429, "rate_limit_exceeded", "Rate limit reached. Please try again in {wait}s."),
        "gemini": (429, "RESOURCE_EXHAUSTED", "You exceeded your current quota. Please retry in {wait}s."),
    },
    "quota": {
        "anthropic": (400, "invalid_request_error", "Your credit balance is too low to access the Anthropic API."),
        "openai": (
            429,
            "insufficient_quota",
            "You exceeded your current quota, please check your plan and billing details.",
        ),
        "gemini": (
            429,
            "RESOURCE_EXHAUSTED",
            "You exceeded your current quota, please check your plan and billing details.",
        ),
    },
    "usage_limit": {  # a subscription's window is used up
        "anthropic": (429, "rate_limit_error", "This request would exceed your account's rate limit."),
        "openai": (429, "usage_limit_reached", "The usage limit has been reached"),
    },
    "overloaded": {
        "anthropic": (529, "overloaded_error", "Overloaded"),
        "openai": (503, "server_error", "The server is overloaded. Please try again later."),
        "gemini": (503, "UNAVAILABLE", "The model is overloaded. Please try again later."),
    },
}


def new_id(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:16]}"


def walk(node):
    """Yield every dict inside a JSON value."""
    if isinstance(node, dict):
        yield node
        node = list(node.values())
    if isinstance(node, list):
        for child in node:
            yield from walk(child)


def tool_results(body):
    """The tool results in a request, in any of the four formats."""
    kinds = ("tool_result", "function_call_output", "custom_tool_call_output", "tool_search_output")
    history = body.get("messages") or body.get("input") or body.get("contents")
    return [d for d in walk(history) if d.get("type") in kinds or "functionResponse" in d]


def offered_tools(body):
    """(namespace, name) of every tool a request offers."""

    def names(tools, namespace=None):
        for tool in tools:
            if tool.get("type") == "namespace":
                yield from names(tool["tools"], tool["name"])
            elif "functionDeclarations" in tool:
                yield from names(tool["functionDeclarations"])
            else:
                yield namespace, tool.get("function", tool).get("name") or tool.get("type")

    items = body["input"] if isinstance(body.get("input"), list) else []
    return [pair for holder in [body, *items] for pair in names(holder.get("tools") or [])]


def failure(provider, name, wait, resets_at=None):
    """(status, JSON body, headers) of a scripted failure."""
    status, kind, message = FAILURES[name][provider]
    error = {"message": message.format(wait=wait)}
    body = {"error": error}
    if provider == "anthropic":
        body["type"], error["type"] = "error", kind
    elif provider == "openai":
        error.update(type=kind, code=kind)
        if name == "usage_limit":
            error.update(plan_type="plus", resets_at=int(resets_at or time.time() + 3600))
    else:
        rpc = "type.googleapis.com/google.rpc."
        error.update(code=status, status=kind)
        if status == 429:
            quota_id = f"GenerateRequestsPer{'Day' if name == 'quota' else 'Minute'}PerProjectPerModel"
            error["details"] = [{"@type": rpc + "QuotaFailure", "violations": [{"quotaId": quota_id}]}]
        if name == "rate_limit":
            error["details"].append({"@type": rpc + "RetryInfo", "retryDelay": f"{wait}s"})
    return status, body, {"retry-after": str(wait)} if name == "rate_limit" else {}


# Each renderer returns (the unstreamed reply, the same reply as stream events).


def anthropic(model, text, call):
    blocks = []  # Each with its empty form, and the delta that fills that.
    if text or not call:
        blocks.append(({"type": "text", "text": text}, {"text": ""}, {"type": "text_delta", "text": text}))
    if call:
        block = {"type": "tool_use", "id": new_id("toolu"), "name": call["name"], "input": call["args"]}
        blocks.append((block, {"input": {}}, {"type": "input_json_delta", "partial_json": json.dumps(call["args"])}))
    stop = {"stop_reason": "tool_use" if call else "end_turn", "stop_sequence": None}
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
    message = {"id": new_id("msg"), "type": "message", "role": "assistant", "model": model, "usage": usage}
    events = [{"type": "message_start", "message": {**message, "content": [], "stop_reason": None}}]
    for index, (block, empty, delta) in enumerate(blocks):
        events += [
            {"type": "content_block_start", "index": index, "content_block": {**block, **empty}},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    events += [{"type": "message_delta", "delta": stop, "usage": usage}, {"type": "message_stop"}]
    return {**message, **stop, "content": [block for block, _, _ in blocks]}, events


def responses(model, text, call):
    items = []
    if text or not call:
        content = [{"type": "output_text", "text": text, "annotations": []}]
        items.append({"type": "message", "role": "assistant", "content": content})
    if call:
        item = {"type": "function_call", "arguments": json.dumps(call["args"])}
        if "input" in call:
            item = {"type": "custom_tool_call", "input": call["input"]}
        item.update(call_id=new_id("call"), name=call["name"])
        if call["namespace"]:
            item["namespace"] = call["namespace"]
        items.append(item)
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS, "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS}
    head = {"id": new_id("resp"), "object": "response", "created_at": int(time.time()), "model": model}
    events = [{"type": "response.created", "response": head}]
    for index, item in enumerate(items):
        item.update(id=new_id("item"), status="completed")
        added = {"type": "response.output_item.added", "output_index": index, "item": item}
        if item["type"] == "message":
            place = {"item_id": item["id"], "output_index": index, "content_index": 0}
            events += [added | {"item": item | {"content": []}}]
            events += [{"type": "response.output_text.delta", **place, "delta": text}]
        else:
            events += [added]
        events += [{"type": "response.output_item.done", "output_index": index, "item": item}]
    whole = {**head, "status": "completed", "output": items, "usage": usage}
    return whole, [*events, {"type": "response.completed", "response": whole}]


def gemini(model, text, call):
    parts = [{"text": text}] if text or not call else []
    if call:
        parts.append({"functionCall": {"name": call["name"], "args": call["args"]}})
    whole = {
        "candidates": [{"index": 0, "content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": INPUT_TOKENS,
            "candidatesTokenCount": OUTPUT_TOKENS,
            "totalTokenCount": INPUT_TOKENS + OUTPUT_TOKENS,
        },
    }
    return whole, [whole]


ROUTES = {  # end of the path -> (provider, renderer)
    "/messages": ("anthropic", anthropic),
    "/responses": ("openai", responses),
    ":generateContent": ("gemini", gemini),
    ":streamGenerateContent": ("gemini", gemini),
}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *args):
        pass

    def reply(self, status, body, headers=None, content_type="application/json"):
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        for key, value in {"content-type": content_type, "content-length": len(data), **(headers or {})}.items():
            self.send_header(key, str(value))
        self.end_headers()
        self.wfile.write(data)

    def do_GET(self):
        usage = 404
        if self.path.partition("?")[0].endswith(("/oauth/usage", "/wham/usage")):
            self.server.usage_requests.append({"time": time.time(), "headers": str(self.headers)})
            script = self.server.script
            usage = (script({}) if callable(script) else script).get("usage", 404)
        if isinstance(usage, int):
            return self.reply(usage, {"error": {"message": HTTPStatus(usage).phrase.lower()}})
        return self.reply(200, usage)

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "{}")
        path = self.path.partition("?")[0]
        self.server.requests.append({"time": time.time(), "path": path, "body": body, "headers": str(self.headers)})
        if path.endswith(("/count_tokens", ":countTokens")):
            return self.reply(200, {"input_tokens": INPUT_TOKENS, "totalTokens": INPUT_TOKENS})
        route = next((route for tail, route in ROUTES.items() if path.endswith(tail)), None)
        if route is None:
            return self.reply(404, {"error": {"message": "not found"}})
        provider, render = route
        self.server.may_reply.wait(3600)

        script, done, tools = self.server.script, len(tool_results(body)), offered_tools(body)
        script = script(body) if callable(script) else script
        fail = script.get("fail") if done >= script.get("fail_after", 0) else None
        if fail == "hang":
            self.close_connection = True
            return self.server.stopping.wait(3600)
        headers = script.get("headers", {})
        if fail in FAILURES:
            status, error, own_headers = failure(provider, fail, script.get("retry_after", 20), script.get("resets_at"))
            return self.reply(status, error, own_headers | headers)

        call, steps = None, script.get("steps", [])
        if tools and done < len(steps) and not fail:  # side requests (titles, routing) offer no tools
            step = steps[done](json.dumps(body), tool_results(body)) if callable(steps[done]) else steps[done]
            exact = [t for t in tools if t[1] == step["tool"]]
            tails = [t for t in tools if t[1].endswith(step["tool"])]
            namespace, name = (exact or tails or [(None, step["tool"])])[0]
            call = {"args": {}, "namespace": namespace, "name": name, **step}
        text = call.get("say", "") if call else script.get("text", "OK")
        whole, events = render(body.get("model", "mock"), "" if fail else text, call)
        if tools and "cut" in script:
            whole, events = render(body.get("model", "mock"), script.pop("cut"), None)
            for part in walk(events):
                part.pop("finishReason", None)
                part.update({"stop_reason": "max_tokens"} if part.get("stop_reason") else {})
        if tools and "finish" in script:
            whole["candidates"][0]["finishReason"] = script.pop("finish")
        if not (body.get("stream") or path.endswith(":streamGenerateContent")):
            return self.reply(200, whole, headers)
        return self.reply(200, "".join(map(sse, events)), headers, content_type="text/event-stream")


def sse(event):
    if isinstance(event, str):
        return f"data: {event}\n\n"
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"


class MockModel(ThreadingHTTPServer):
    def __init__(self, **script):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script, self.requests, self.usage_requests = script, [], []
        self.stopping = threading.Event()
        self.may_reply = threading.Event()
        self.may_reply.set()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def heard(self):
        """Everything that it was sent, as one text."""
        return json.dumps([request["body"] for request in self.requests], ensure_ascii=False)

    @property
    def prompts(self):
        """The texts in each request that offers tools. Side requests, such as for a title, offer none."""
        bodies = [request["body"] for request in self.requests if offered_tools(request["body"])]
        return ["\n".join(v for node in walk(body) for v in node.values() if isinstance(v, str)) for body in bodies]

    @property
    def first_prompt(self):
        return self.prompts[0]

    def handle_error(self, request, client_address):
        """A CLI that is stopped in mid-request is no error."""

    def stop(self):
        self.stopping.set()
        self.may_reply.set()
        self.shutdown()
        self.server_close()
