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
        self._invite, self._timeout = parse_invite(url), timeout
        if invite := self._invite:
            token, url = token or invite.token, f"{'https' if invite.fingerprint else 'http'}://{invite.address}"
        self.url = base_url(url)
        self._headers, self._address = request_headers(token), urlsplit(self.url)

    @cached_property
    def _connection(self) -> http.client.HTTPConnection:
        host, port, context = self._address.hostname or "", self._address.port, None
        if self._address.scheme == "http":
            return http.client.HTTPConnection(host, port or 80, timeout=self._timeout)
        if self._invite:
            from junction.hub.tls import pinned_context

            context = pinned_context(self._invite)
        return http.client.HTTPSConnection(host, port or 443, timeout=self._timeout, context=context)

    @classmethod
    def from_environment(cls) -> "Client":
        """The seat of an agent that junction launched."""
        return cls(os.environ["JUNCTION_URL"], os.environ["JUNCTION_TOKEN"])

    def call(self, tool: str, **arguments: Any) -> Any:
        """The tool's result. Raises Refusal or HubUnreachable."""
        return tool_result(self.request("/mcp", *tool_request(tool, arguments)))

    def request(self, path: str, body: Any = None, headers: dict[str, str] | None = None) -> dict[str, Any]:
        """A GET, or with a body a POST, to one of the hub's JSON routes."""
        data = None if body is None else json.dumps(body, ensure_ascii=False).encode(errors="replace")
        headers = self._headers | (headers or {})
        try:
            if self._connection.sock is None:
                self._connect()
            # A hub that refuses a large body may close the connection before it has all of it.
            with suppress(BrokenPipeError, ConnectionResetError):
                self._connection.request("POST" if data else "GET", self._address.path + path, data, headers)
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
            ends = self._connection.sock.getsockname(), self._connection.sock.getpeername()
            try:
                check_port(*ends, has_given_token="Authorization" in self._headers)
            except ForeignPort:
                self._connection.close()
                raise


def request_headers(token: str | None) -> dict[str, str]:
    # MCP has a client accept both, though the hub answers in JSON.
    headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    return headers | ({"Authorization": f"Bearer {token}"} if token else {})


def tool_request(tool: str, arguments: dict[str, Any]) -> tuple[dict[str, Any], dict[str, str]]:
    """The body and the headers."""
    meta = {"io.modelcontextprotocol/protocolVersion": _REVISION, "io.modelcontextprotocol/clientCapabilities": {}}
    params = {"name": tool, "arguments": arguments, "_meta": meta}
    headers = {"MCP-Protocol-Version": _REVISION, "Mcp-Method": "tools/call", "Mcp-Name": tool}
    return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}, headers


def tool_result(reply: dict[str, Any]) -> Any:
    if "result" not in reply:
        error = reply.get("error", reply)
        raise Refusal(str(error.get("message", error) if isinstance(error, dict) else error))
    text = reply["result"]["content"][0]["text"]
    if reply["result"].get("isError"):
        raise Refusal(text)
    return json.loads(text)
