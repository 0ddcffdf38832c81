"""A `junction worker` as a peer: it sends heartbeats, and for a worktree it gets files and returns changes."""

import asyncio
import json
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

from junction import process
from junction.agents import events, records
from junction.agents.driver import AgentError, TaskError
from junction.agents.peers.task import PeerTask
from junction.errors import JunctionError
from junction.files import repository_root
from junction.git import packs
from junction.hub import messages
from junction.hub.messages import fields_of
from junction.process import clock

HEARTBEAT_SECONDS = 2.0
PATIENCE_SECONDS = 10.0
"""A worker that is silent this long is dead or cut off."""
_LAST_CHANCE_SECONDS = 1.5 * HEARTBEAT_SECONDS
_LONGEST_TRANSCRIPT = 32 * 2**20
IDLE = "junction worker"
"""The `task` in the context of a worker that could take one."""
RESTING = "resting "
"""Before the role of a worker whose agents all rest. Its `task` is then the error that put the first to rest."""


def transcripts_of(task_id: str) -> str:
    """The id under which a task's transcripts travel, apart from its files."""
    return f"{task_id} transcripts"


class WorkerBusy(Exception):
    """Another run was quicker."""


class WorkerTask(PeerTask):
    _heard_at = 0.0
    _pieces: tuple[dict[str, Any], ...] = ()
    _checkpoint: tuple[str, bytes] | None = None

    async def run(self, steering: asyncio.Queue[str]) -> str:
        try:
            return await super().run(steering)
        finally:
            # Also after a failure, so that the next agent carries on from these changes.
            root = self._worktree_root()
            if self._checkpoint and root:
                await process.uninterrupted(packs.unpack(root, *self._checkpoint))

    def hear(self, text: str) -> None:
        self._heard_at = clock.now()
        message = fields_of(text)
        if message.get("type") == "files":
            self._pieces += (message,)
        elif message.get("type") == "heartbeat":
            self.emit(events.Heard())
        elif message.get("type") == "checkpoint" and message.get("task_id") == self.id and self._pieces:
            self._checkpoint = message["tree"], messages.joined(list(self._pieces), self.id)
            self._pieces = ()
            self.emit(events.Progressed(f"{self.peer} has saved its changes"))
        elif message.get("type") == "record" and message.get("task_id") == self.id:
            self._hear_record(message["record"])
        elif message.get("task_id") == self.id:
            super().hear(text)

    async def details(self) -> dict[str, Any]:
        details: dict[str, Any] = {
            "instructions": self.assignment.prompt,
            "access": self.assignment.access,
            "is_access_required": self.assignment.is_access_required,
        }
        if self.assignment.verify:
            details["verify"] = self.assignment.verify
        if self.assignment.transcripts:
            details["transcripts"] = await self._send_transcripts()
        root = self._worktree_root()
        if root:
            tree, objects = await packs.pack(root, root / ".git")
            try:
                pieces = list(messages.pieces(self.id, objects))
            except JunctionError as error:
                raise TaskError(str(error)) from error
            for piece in pieces:
                await self.send(piece)
            details |= {"tree": tree, "folder": self.assignment.cwd.relative_to(root).as_posix()}
        return details

    async def watch(self) -> None:
        self._heard_at = clock.now()
        while True:
            left = self._heard_at + PATIENCE_SECONDS - _LAST_CHANCE_SECONDS - clock.now()
            if left > 0:
                await asyncio.sleep(left)
            elif not await self._speaks():
                break
        self.hub.lost.add(self.peer)
        raise AgentError(f"the worker {self.peer} has stopped sending heartbeats")

    def _hear_record(self, stored: dict[str, Any]) -> None:
        self.emit(events.Heard())
        with suppress(LookupError, TypeError, AttributeError):
            record = records.decode(stored)
            if isinstance(record, records.Deed):
                self.emit(record)

    async def _send_transcripts(self) -> list[str]:
        """Returns their paths here, which the worker replaces with its own."""
        copies = self.assignment.transcripts
        # A transcript of such a size is of use only for its end.
        texts = await asyncio.to_thread(lambda: [copy.text()[-_LONGEST_TRANSCRIPT:] for copy in copies])
        packed = await asyncio.to_thread(zlib.compress, json.dumps(texts).encode(), 1)
        try:
            for piece in list(messages.pieces(transcripts_of(self.id), packed)):
                await self.send(piece)
        except JunctionError as error:
            self.emit(events.Warned(f"the worker gets no copy of the transcript: {error}"))
            return []
        return [str(copy.path) for copy in copies]

    def _worktree_root(self) -> Path | None:
        if not self.assignment.in_worktree:
            return None
        return repository_root(self.assignment.cwd)

    async def _speaks(self) -> bool:
        """Its silence counts only once the hub has shown that it passes mail on, for it may have stalled."""
        heard_at = self._heard_at
        await self.hub.catch_up()
        await asyncio.sleep(_LAST_CHANCE_SECONDS)
        asked_at = clock.now()
        await self.hub.catch_up()
        return self._heard_at != heard_at or clock.now() - asked_at > HEARTBEAT_SECONDS

    async def conclude(self, response: dict[str, Any]) -> str:
        if response.get("busy"):
            raise WorkerBusy
        if "tree" in response:
            raise AgentError(f"the worker {self.peer} runs an older junction, whose changes this one cannot read")
        # Its own agents' troubles say nothing of the other workers, so they are not classified here.
        if response.get("error"):
            gave_up = f"the worker {self.peer} gave up: {response['error']}"
            if response.get("kind") == "task":
                raise TaskError(gave_up)
            raise AgentError(gave_up)
        return await super().conclude(response)
