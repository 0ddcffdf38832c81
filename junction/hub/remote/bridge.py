"""A stdio MCP server that forwards the hub's tools, so that a client can join without trusting a new authority."""

import asyncio
import json
import os
from contextlib import suppress
from http import HTTPStatus
from typing import Any

import httpx2
import mcp_types as types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from junction import __version__
from junction.errors import EXIT_INTERRUPTED, JunctionError
from junction.hub import tools
from junction.hub.client import BODY_REFUSED, tool_request, tool_result
from junction.hub.errors import HubUnreachable
from junction.hub.remote.seats import http_client
from junction.hub.remote.tunnel import HubAddress, reach
from junction.hub.server.endpoint import Context, list_tools, tool_reply
from junction.process.signals import on_stop


class _Forwarder:
    def __init__(self, http: httpx2.AsyncClient, address: HubAddress) -> None:
        self._http = http
        self._address = address
        self.session_id: str | None = None
        """It keeps the alias across a reconnect, and across hubs that share a store."""

    async def call(self, tool: str, arguments: dict[str, Any]) -> Any:
        tools.find_tool(tool)
        session_id = arguments.get("session_id") or self.session_id
        reply = await self._post(tool, arguments | {"session_id": session_id})
        result = tool_result(reply)
        if tool == "register":
            self.session_id = result["sessionId"]
        elif tool != "known_hosts":  # The one tool that works with any session_id.
            self.session_id = session_id
        return result

    async def _post(self, tool: str, arguments: dict[str, Any]) -> Any:
        body, headers = tool_request(tool, arguments)
        try:
            response = await self._http.post(f"{self._address.url}/mcp", content=json.dumps(body), headers=headers)
            if response.status_code == HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
                return {"error": BODY_REFUSED}
            return response.json()
        except (httpx2.HTTPError, ValueError) as error:
            raise HubUnreachable(f"The hub at {self._address.name} does not answer. Try again later.") from error

    async def call_tool(self, context: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
        reply = await tool_reply(context, lambda: self.call(params.name, params.arguments or {}))
        return types.CallToolResult.model_validate(reply)

    async def leave(self) -> None:
        with suppress(JunctionError):
            await self.call("disconnect", {})

    async def leave_and_exit(self) -> None:
        await self.leave()
        os._exit(EXIT_INTERRUPTED)  # The SDK reads standard input in a thread, which nothing can interrupt.


async def bridge(url_or_invite: str) -> None:
    async with reach(url_or_invite) as address, http_client(address) as http:
        hub = _Forwarder(http, address)
        await hub.call("known_hosts", {})  # A wrong token is told now, and not to the model.
        server = Server(
            "junction",
            version=__version__,
            instructions=tools.INSTRUCTIONS,
            on_list_tools=list_tools,
            on_call_tool=hub.call_tool,
        )
        on_stop(lambda name: asyncio.create_task(hub.leave_and_exit()))
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())
        await hub.leave()
