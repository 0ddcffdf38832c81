"""A small client for scripts and Python agents. It starts in a twentieth of the time that the SDK's client takes.

hub = Client.from_environment()
hub.call("send_message", target_alias=os.environ["JUNCTION_RUNNER"], message="half-way")
"""

import http.client
import json
import os
from contextlib import suppress
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

from junction.config.addresses import base_url
from junction.config.invite import parse_invite
from junction.hub.errors import TOO_LARGE, ForeignPort, HubUnreachable, Refusal
from junction.hub.owner import check_port

BODY_REFUSED = f"{TOO_LARGE}. Write it to a file and send the path."
_REVISION = "2026-07-28"
_SILENCE_SECONDS = 30
"""The hub sends a space every 20 s while a call waits."""


class Client:
    def __init__(self, url: str, token: str | None = None, timeout: float = _SILENCE_SECONDS) -> None:
        # A seat's hub is the runner's, which may have started its agent as another user.
        self._is_seated = "JUNCTION_ALIAS" in os.environ and url == os.environ.get("JUNCTION_URL")
        self._invite = parse_invite(url)
        self._timeout = timeout
        if self._invite:
            token = token or self._invite.token
            scheme = "https" if self._invite.fingerprint else "http"
            url = f"{scheme}://{self._invite.address}"
        self.url = base_url(url)
        self._headers = request_headers(token)
        self._address = urlsplit(self.url)

    @cached_property
    def _connection(self) -> http.client.HTTPConnection:
        host = self._address.hostname or ""
        port = self._address.port
        if self._address.scheme == "http":
            return http.client.HTTPConnection(host, port or 80, timeout=self._timeout)
        context = None
        if self._invite:
            from junction.hub.tls import pinned_context

            context = pinned_context(self._invite)
        return http.client.HTTPSConnection(host, port or 443, timeout=self._timeout, context=context)

    @classmethod
    def from_environment(cls) -> "Client":
        """Return a client for the seat of an agent that junction launched."""
        return cls(os.environ["JUNCTION_URL"], os.environ["JUNCTION_TOKEN"])

    def call(self, tool: str, **arguments: Any) -> Any:
        """Call a tool and return its result. Raises Refusal or HubUnreachable."""
        body, headers = tool_request(tool, arguments)
        return tool_result(self.request("/mcp", body, headers))

    def request(self, path: str, body: Any = None, headers: dict[str, str] | None = None) -> dict[str, Any]:
        """Send a GET to one of the hub's JSON routes, or a POST if there is a body."""
        method = "GET"
        data = None
        if body is not None:
            method = "POST"
            data = json.dumps(body, ensure_ascii=False).encode(errors="replace")
        headers = self._headers | (headers or {})
        try:
            if self._connection.sock is None:
                self._connect()
            # A hub that refuses a large body may close the connection before it has all of it.
            with suppress(BrokenPipeError, ConnectionResetError):
                self._connection.request(method, self._address.path + path, data, headers)
            response = self._connection.getresponse()
            if response.status == http.client.REQUEST_ENTITY_TOO_LARGE:
                self._connection.close()
                raise Refusal(BODY_REFUSED)
            reply = json.load(response)
        except (OSError, http.client.HTTPException) as error:
            self._connection.close()
            raise HubUnreachable(f"no hub answers at {self.url} ({error}); `junction serve` starts one") from error
        except ValueError:
            reply = None
        if not isinstance(reply, dict):
            raise HubUnreachable(f"what answers at {self.url} is not a junction hub")
        return reply

    def _connect(self) -> None:
        self._connection.connect()
        if self._address.scheme == "http" and not self._is_seated:
            client = self._connection.sock.getsockname()
            server = self._connection.sock.getpeername()
            try:
                check_port(client, server, has_given_token="Authorization" in self._headers)
            except ForeignPort:
                self._connection.close()
                raise


def request_headers(token: str | None) -> dict[str, str]:
    # MCP has a client accept both, though the hub answers in JSON.
    headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    if token:
        headers["Authorization"] = f"Bearer {token}"
    return headers


def tool_request(tool: str, arguments: dict[str, Any]) -> tuple[dict[str, Any], dict[str, str]]:
    """Return the body and the headers of the request that calls a tool."""
    meta = {"io.modelcontextprotocol/protocolVersion": _REVISION, "io.modelcontextprotocol/clientCapabilities": {}}
    params = {"name": tool, "arguments": arguments, "_meta": meta}
    headers = {"MCP-Protocol-Version": _REVISION, "Mcp-Method": "tools/call", "Mcp-Name": tool}
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    return body, headers


def tool_result(reply: dict[str, Any]) -> Any:
    if "result" not in reply:
        error = reply.get("error", reply)
        if isinstance(error, dict):
            error = error.get("message", error)
        raise Refusal(str(error))
    result = reply["result"]
    text = result["content"][0]["text"]
    if result.get("isError"):
        raise Refusal(text)
    return json.loads(text)
