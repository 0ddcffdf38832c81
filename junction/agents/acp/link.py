"""The connection to an agent, on the protocol's SDK. No other module imports that.

Replies are passed on as plain JSON. The SDK's models would drop what agents send outside the stable protocol, such as
their usage, and refuse a whole message for one value that is newer than the SDK.
"""

import asyncio
import json
import logging
import sys
from collections.abc import Callable
from typing import Any, Self

from acp import AGENT_METHODS, CLIENT_METHODS, PROTOCOL_VERSION, RequestError, schema
from acp.connection import Connection
from pydantic import BaseModel

from junction import __version__
from junction.agents.acp.errors import Refused
from junction.agents.cli.briefing import hub_address
from junction.agents.cli.stream import SERVER_NAME, Json
from junction.agents.driver import Assignment
from junction.hub.token import HUB_TOKEN_VARIABLE

# It would print a traceback for each message that it cannot handle.
logging.getLogger("acp").addHandler(logging.NullHandler())


class _Pipes:
    """The SDK's transport, over a process that junction has started itself."""

    def __init__(self, incoming: asyncio.Queue[Json | None], write: Callable[[str], None]) -> None:
        self._incoming = incoming
        self._write = write

    async def send(self, message: Json) -> None:
        self._write(json.dumps(message) + "\n")

    async def receive(self) -> Json | None:
        return await self._incoming.get()

    async def close(self) -> None:
        """The process's owner closes its pipes."""


class Link:
    """A request raises Refused, or ConnectionError once the agent is gone."""

    VERSION = PROTOCOL_VERSION

    def __init__(
        self, incoming: asyncio.Queue[Json | None], write: Callable[[str], None], choose: Callable[[Json], str | None]
    ) -> None:
        """`choose` answers a permission request with an option's id. With None, the request counts as cancelled."""
        self._choose = choose
        self._connection = Connection(self._handle, _Pipes(incoming, write))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._connection.close()

    async def initialize(self) -> Json:
        request = schema.InitializeRequest(
            protocol_version=PROTOCOL_VERSION,
            client_capabilities=schema.ClientCapabilities(),
            client_info=schema.Implementation(name="junction", version=__version__),
        )
        return await self._ask("initialize", request)

    async def open_session(self, assignment: Assignment, offers: Json) -> Json:
        """A new one, or the assignment's conversation. `offers` are the agent's capabilities."""
        fields: dict[str, Any] = {"cwd": str(assignment.cwd), "mcp_servers": _hub_servers(assignment, offers)}
        match offers:
            case {"sessionCapabilities": {"additionalDirectories": {}}}:
                fields["additional_directories"] = [str(copy.path.parent) for copy in assignment.transcripts]
        if assignment.conversation is None:
            return await self._ask("session_new", schema.NewSessionRequest(**fields))
        session_id = assignment.conversation.id
        reply = await self._ask("session_load", schema.LoadSessionRequest(session_id=session_id, **fields))
        return reply | {"sessionId": session_id}

    async def set_option(self, session_id: str, option: str, value: str) -> None:
        request = schema.SetSessionConfigOptionSelectRequest(session_id=session_id, config_id=option, value=value)
        await self._ask("session_set_config_option", request)

    async def set_model(self, session_id: str, model: str) -> None:
        """The way from before there were options. The SDK no longer has it, but Gemini CLI has no other."""
        await self._send("session/set_model", {"sessionId": session_id, "modelId": model})

    async def prompt(self, session_id: str, text: str) -> Json:
        block = schema.TextContentBlock(type="text", text=text)
        return await self._ask("session_prompt", schema.PromptRequest(session_id=session_id, prompt=[block]))

    async def cancel(self, session_id: str) -> None:
        notification = schema.CancelNotification(session_id=session_id)
        await self._connection.send_notification(AGENT_METHODS["session_cancel"], _as_json(notification))

    async def _ask(self, name: str, request: BaseModel) -> Json:
        return await self._send(AGENT_METHODS[name], _as_json(request))

    async def _send(self, method: str, parameters: Json) -> Json:
        try:
            reply = await self._connection.send_request(method, parameters)
        except RequestError as error:
            raise Refused(error.code, str(error), error.data) from error
        if isinstance(reply, dict):
            return reply
        return {}

    async def _handle(self, method: str, parameters: Any, is_notification: bool) -> Json | None:
        if is_notification:
            return None
        if method != CLIENT_METHODS["session_request_permission"]:
            raise RequestError.method_not_found(method)
        option = self._choose(parameters)
        if option is None:
            return {"outcome": {"outcome": "cancelled"}}
        return {"outcome": {"outcome": "selected", "optionId": option}}


def _as_json(message: BaseModel) -> Json:
    return message.model_dump(by_alias=True, exclude_none=True)


def _hub_servers(assignment: Assignment, offers: Json) -> list[schema.HttpMcpServer | schema.McpServerStdio]:
    seat = assignment.seat
    if seat is None:
        return []
    match offers:
        case {"mcpCapabilities": {"http": True}}:
            header = schema.HttpHeader(name="Authorization", value=f"Bearer {seat.token}")
            address = hub_address(seat, assignment.task)
            return [schema.HttpMcpServer(type="http", name=SERVER_NAME, url=address, headers=[header])]
    variables = {"JUNCTION_URL": seat.hub.url, HUB_TOKEN_VARIABLE: seat.token}
    env = [schema.EnvVariable(name=name, value=value) for name, value in variables.items()]
    # Without -P, Python would take a folder named `junction` in the project for this package.
    arguments = ["-P", "-m", "junction", "bridge"]
    return [schema.McpServerStdio(name=SERVER_NAME, command=sys.executable, args=arguments, env=env)]
