"""One task that a worker does for a runner on another machine, and all that it reports back."""

import asyncio
import json
import shutil
import time
import zlib
from collections.abc import Awaitable, Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from junction import files, scratch
from junction.agents import records
from junction.agents.driver import TranscriptCopy
from junction.agents.events import ToolReturned
from junction.agents.peers.worker_task import HEARTBEAT_SECONDS, transcripts_of
from junction.config.recipe import Recipe, Task
from junction.config.settings import Settings
from junction.errors import JunctionError
from junction.git import packs
from junction.git.repository import Repository
from junction.hub import messages
from junction.hub.errors import TOO_LARGE, Refusal
from junction.journal import events
from junction.journal.entries import Entry
from junction.journal.history import History
from junction.journal.runs import Glance, Runs, StoredRun
from junction.runner import run, steering
from junction.runner.request import Request, single_task
from junction.runner.stored import cleanup
from junction.snapshots.snapshot import Snapshot
from junction.text import listing, one_line
from junction.transcripts.copy import FILE_NAME
from junction.worktrees import leftovers, own_repository

CHECKPOINT_SECONDS = 30
"""How often a worktree's changes go back to the runner, besides after each note or tool call, and at the end."""
_SHORT_WAIT_SECONDS = 60
"""For resting agents. Another worker may well be free sooner."""

_LONGEST_TEXT_SENT = 2**17
"""So that a record fits in a message."""

_NAME = "task"
_CLONES = f"{files.OWN_FOLDER}/clones"

Message = dict[str, Any]


def clear_leftovers(workspace: Path) -> None:
    """The runs and the clones of a worker that was killed here."""
    for stored in Runs(workspace).all():
        match stored.glance():
            case Glance(status="interrupted", first=Entry(event=events.RunStarted(recipe=recipe))):
                if Path(recipe).name == f"({_NAME})":
                    with suppress(JunctionError):
                        cleanup.cancel(stored)
    scratch.sweep(workspace / _CLONES)


class AssignedTask:
    def __init__(
        self, assignment: Message, pieces: list[Message], role: str, settings: Settings, workspace: Path
    ) -> None:
        self.id: str = assignment["task_id"]
        self._assignment = assignment
        self._role = role
        self._settings = settings
        self._workspace = workspace
        self._sent_tree: str | None = assignment.get("tree")
        self._outbox: asyncio.Queue[Message | None] = asyncio.Queue()
        self._may_have_changed = asyncio.Event()
        self._pieces = pieces
        self._transcripts: tuple[TranscriptCopy, ...] = ()
        self._stored: StoredRun | None = None
        self._steering: list[str] = []
        """What has come before its run began."""
        self.working = asyncio.create_task(self._work())
        self.working.add_done_callback(lambda _: self._outbox.put_nowait(None))

    @property
    def outcome(self) -> str:
        if self.working.cancelled():
            return "cancelled"
        return one_line(self.working.result().get("error") or "done")

    async def report(self, send: Callable[[Message], Awaitable[object]]) -> None:
        """Notes, changes and heartbeats, until the work has ended."""
        while True:
            message: Message | None = {"type": "heartbeat"}
            with suppress(TimeoutError):
                async with asyncio.timeout(HEARTBEAT_SECONDS):
                    message = await self._outbox.get()
            if message is None:
                return
            try:
                await send(message)
            except Refusal:
                if message["type"] != "record":  # The work is worth more than a record of it.
                    raise

    def steer(self, text: str) -> None:
        if self._stored is None:
            self._steering.append(text)
        else:
            with suppress(OSError):
                steering.leave(self._stored, text, _NAME)

    async def respond(self, send: Callable[[Message], Awaitable[object]], refusal: Refusal | None) -> None:
        """After `report`. If the hub refused any of that, the result must not arrive without its changes."""
        head = {"type": "response", "task_id": self.id}
        if refusal is None and not self.working.cancelled():
            try:
                await send(head | self.working.result())
            except Refusal as refused:
                refusal = refused
        if refusal:
            kind = "task" if str(refusal).startswith(TOO_LARGE) else None
            await send(head | {"error": str(refusal), "kind": kind})

    async def _work(self) -> Message:
        try:
            with ExitStack() as cleaning:
                if self._assignment.get("transcripts"):
                    self._transcripts = self._unpack_transcripts(cleaning.enter_context(scratch.folder()))
                if not self._sent_tree:
                    return await self._run(self._workspace)
                folder = cleaning.enter_context(scratch.folder(files.make_folder(self._workspace / _CLONES)))
                clone = files.make_folder(folder / "clone")
                await packs.clone(clone, self._sent_tree, messages.joined(self._pieces, self.id))
                await self._confine_to(clone)
                return await self._run_in_clone(clone)
        except (JunctionError, OSError) as error:
            return {"error": str(error)}

    def _unpack_transcripts(self, folder: Path) -> tuple[TranscriptCopy, ...]:
        packed = messages.joined(self._pieces, transcripts_of(self.id))
        copies = []
        for number, text in enumerate(json.loads(zlib.decompress(packed))):
            path = files.make_folder(folder / str(number)) / FILE_NAME
            path.write_bytes(text.encode(errors="replace"))
            copies.append(TranscriptCopy(path, partial(str, text)))
        return tuple(copies)

    async def _confine_to(self, clone: Path) -> None:
        shutil.copytree(clone / ".git", _own_git_folder(clone))
        await own_repository.copy_settings(await Repository.at(clone), clone.parent)
        variables = own_repository.variables(clone, clone.parent)
        confined = (replace(agent, env={**agent.env, **variables}) for agent in self._settings.agents)
        self._settings = replace(self._settings, agents=tuple(confined))

    async def _run_in_clone(self, clone: Path) -> Message:
        saving = asyncio.create_task(self._keep_saving(clone))
        try:
            response = await self._run(files.make_folder(clone / self._assignment["folder"]))
        finally:
            saving.cancel()
            await asyncio.wait([saving])
        covered = Snapshot(dict.fromkeys(await packs.packed_files(clone, _own_git_folder(clone)), ""))
        ignored = leftovers.ignored_files(clone, covered)
        try:
            await self._save(clone, ignored)
        except JunctionError:
            await self._save(clone)
            self._note(f"New files that git ignores could not be sent back, and are lost: {listing(ignored)}")
        return response

    async def _run(self, folder: Path) -> Message:
        request = self._request(folder)
        stored, history = await run.run_for_another(
            request, self._listen, self._pass_on, in_a_clone=bool(self._sent_tree)
        )
        if history.status != "succeeded":
            return {"error": history.end.error, "kind": _last_outcome(history)}
        files.remove_folder(stored.folder)
        return {"result": history.end.output}

    def _request(self, folder: Path) -> Request:
        keys = {"role": self._role}
        if self._assignment["is_access_required"]:
            keys["access"] = self._assignment["access"]
        texts = {"prompt": self._prompt(), "cwd": str(folder)}
        # The worker's own agents take the place of this one below.
        top = {"limits": {"max_wait": _SHORT_WAIT_SECONDS}, "agents": [{"name": "any", "run": "true"}]}
        request = single_task(_NAME, keys, texts, None, self._workspace, **top)
        recipe = self._with_verify(request.recipe)
        return replace(request, recipe=recipe, settings=self._settings, transcripts=self._transcripts)

    def _with_verify(self, recipe: Recipe) -> Recipe:
        """Its agents are told the runner's check. It is not run here, and it allows them nothing."""
        (step,) = recipe.steps
        assert isinstance(step.action, Task)
        task = replace(step.action, runners_verify=self._assignment.get("verify", ""))
        return replace(recipe, steps=(replace(step, action=task),))

    def _prompt(self) -> str:
        prompt: str = self._assignment["instructions"]
        for path_there, copy in zip(self._assignment.get("transcripts", ()), self._transcripts, strict=True):
            prompt = prompt.replace(path_there, str(copy.path))
        return prompt

    def _pass_on(self, record: records.Record) -> None:
        if isinstance(record, ToolReturned):  # So that the files keep up with what a successor will be told.
            self._may_have_changed.set()
        if isinstance(record, records.Deed):
            stored = records.encode(records.shortened(record, _LONGEST_TEXT_SENT))
            self._outbox.put_nowait({"type": "record", "task_id": self.id, "record": stored})

    def _listen(self, entry: Entry) -> None:
        if isinstance(entry.event, events.RunStarted):
            self._stored = Runs(self._workspace).get(entry.event.run)
            for text in self._steering:
                self.steer(text)
        if isinstance(entry.event, events.Note):
            self._note(entry.event.text)
            self._may_have_changed.set()

    def _note(self, text: str) -> None:
        self._outbox.put_nowait({"type": "status_update", "task_id": self.id, "note": text})

    async def _keep_saving(self, clone: Path) -> None:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(CHECKPOINT_SECONDS):
                    await self._may_have_changed.wait()
            self._may_have_changed.clear()
            began = time.monotonic()
            with suppress(JunctionError):  # A file may vanish while git reads it.
                await self._save(clone)
            await asyncio.sleep(time.monotonic() - began)  # In a large repository, it must leave the agent time.

    async def _save(self, clone: Path, ignored: Sequence[str] = ()) -> None:
        tree, objects = await packs.pack(clone, _own_git_folder(clone), self._assignment["tree"], ignored)
        if tree != self._sent_tree:
            for piece in messages.pieces(self.id, objects):
                self._outbox.put_nowait(piece)
            self._outbox.put_nowait({"type": "checkpoint", "task_id": self.id, "tree": tree})
            self._sent_tree = tree


def _last_outcome(history: History) -> str | None:
    attempts = history.steps[_NAME].attempts
    if not attempts:
        return None
    return attempts[-1].outcome


def _own_git_folder(clone: Path) -> Path:
    """A copy, so that nothing that the agent does to the clone's repository changes what is sent back."""
    return clone.with_name("own.git")
