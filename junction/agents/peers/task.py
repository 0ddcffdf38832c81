"""One task given to one peer, from the assignment to the response."""

import asyncio
import json
import os
from contextlib import suppress
from typing import Any

from junction.agents import events
from junction.agents.driver import AgentError, Assignment, Seat, TaskError
from junction.errors import JunctionError
from junction.git import Checkout
from junction.hub.connection import WAIT_SECONDS
from junction.hub.errors import TOO_LARGE, Refusal
from junction.hub.messages import fields_of


class PeerTask:
    def __init__(self, assignment: Assignment, seat: Seat, peer: str, emit: events.Emit) -> None:
        self.id = os.urandom(6).hex()
        self.assignment = assignment
        self.hub = seat.hub
        self.peer = peer
        self.emit = emit
        self._seat = seat
        self._response: asyncio.Future[dict[str, Any]] = asyncio.get_running_loop().create_future()

    @property
    def is_answered(self) -> bool:
        return self._response.done()

    async def run(self, steering: asyncio.Queue[str]) -> str:
        await self._forward_mail(wait_seconds=0)
        await self._assign()
        watches: list[asyncio.Future[Any]] = [
            asyncio.create_task(self._until_gone()),
            asyncio.create_task(self._keep_forwarding()),
            asyncio.create_task(self._keep_steering(steering)),
            asyncio.create_task(self.watch()),
        ]
        try:
            done, _ = await asyncio.wait([self._response, *watches], return_when=asyncio.FIRST_COMPLETED)
        finally:
            for watch in watches:
                watch.cancel()
        for ended in done:
            ended.result()  # The hub may have gone, which is not the peer's fault.
        if not self._response.done():
            raise AgentError(f"{self.peer} left the hub")
        return await self.conclude(self._response.result())

    async def watch(self) -> None:
        """Raises when the peer is to be given up. For somebody's open agent, `idle_timeout` sees to that."""
        await asyncio.Event().wait()

    async def conclude(self, response: dict[str, Any]) -> str:
        if response.get("error"):
            raise AgentError(f"{self.peer} gave up", _as_text(response["error"]))
        if "result" not in response:
            raise TaskError(f"{self.peer} responded with neither `result` nor `error`")
        return _as_text(response["result"])

    def hear(self, text: str) -> None:
        self.emit(events.Heard())
        message = fields_of(text)
        if message.get("type") != "response":
            self.emit(events.Noted(text))
        elif message.get("task_id") != self.id:
            self.emit(events.Warned(f"a response from {self.peer} is dropped, because its task_id is not {self.id}"))
            if not message.get("task_id"):
                question = f'Your response had no task_id. If it was for {self.id}, send it again with that "task_id".'
                self._reminder = asyncio.create_task(self._remind({"type": "query", "question": question}))
        elif not self._response.done():
            self._response.set_result(message)

    async def send(self, message: object) -> None:
        await self.hub.call("send_message", target_alias=self.peer, message=message)

    async def _remind(self, message: object) -> None:
        with suppress(JunctionError):
            await self.send(message)

    async def details(self) -> dict[str, Any]:
        """The assignment's own fields."""
        how_to_answer = (
            f"\n\nWork in {self.assignment.cwd}. Report progress to this message's sender, {self.hub.alias}, as "
            '{"type": "status_update", "note": "..."}. When you are done, answer it with send_message: '
            f'{{"type": "response", "task_id": "{self.id}", "result": "..."}}, or "error" in place of "result".'
        )
        verify = self.assignment.verify
        if not verify:
            return {"instructions": self.assignment.prompt + how_to_answer}
        check = f"\n\nThis check must pass when you are done.\n```\n{verify}\n```"
        return {"instructions": self.assignment.prompt + check + how_to_answer, "verify": verify}

    async def _assign(self) -> None:
        message = {"type": "task_assignment", "task_id": self.id, **Checkout(self.assignment.cwd)}
        try:
            await self.send(message | await self.details())
        except Refusal as refusal:
            if str(refusal).startswith(TOO_LARGE):
                raise TaskError(str(refusal)) from refusal
            raise AgentError(str(refusal)) from refusal
        self.emit(events.Assigned(self.peer))

    async def _until_gone(self) -> None:
        while not await self.hub.seats.wait_until_gone(alias=self.peer, seconds=WAIT_SECONDS):
            pass
        await self.hub.catch_up()  # It may have answered first.

    async def _keep_steering(self, steering: asyncio.Queue[str]) -> None:
        while True:
            text = await steering.get()
            try:
                await self.send({"type": "steer", "task_id": self.id, "text": text})
            except Refusal as refusal:
                self.emit(events.Warned(f"the steering could not be passed on: {refusal}"))
            else:
                self.emit(events.Steered(text))

    async def _keep_forwarding(self) -> None:
        while True:
            await self._forward_mail(WAIT_SECONDS)

    async def _forward_mail(self, wait_seconds: float) -> None:
        for mail in await self.hub.call("read_messages", as_seat=self._seat.alias, wait_seconds=wait_seconds):
            message = {"type": "forwarded", "from": mail["from"], "message": mail["message"]}
            if fields_of(mail["message"]).get("type") == "handover_ready":
                message = mail["message"]
            try:
                await self.send(message)
            except Refusal as refusal:
                self.emit(events.Warned(f"mail from {mail['from']} could not be passed on: {refusal}"))


def _as_text(value: object) -> str:
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False)
