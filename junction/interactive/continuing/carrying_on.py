"""From a conversation to the agent that carries it on, on the user's terminal or as a run."""

import asyncio
import os
import select
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from junction import files
from junction.agents import NONE_INSTALLED
from junction.config.settings import Agent, Settings
from junction.conversations import marks, saved
from junction.conversations.handover import Handover
from junction.conversations.story import Part, Story
from junction.errors import JunctionError, UsageError
from junction.failover.health import HealthTracker
from junction.interactive import launching
from junction.interactive.continuing import source
from junction.interactive.continuing.receiver import Agents
from junction.text import clock_time
from junction.transcripts.copy import Copy

if TYPE_CHECKING:
    from junction.runner.request import Request

_LOOK_SECONDS = 0.2


class CarryingOn:
    def __init__(self, settings: Settings, wanted: str | None, tell: Callable[[str], None]) -> None:
        self._settings = settings
        self._folder = settings.workspace
        self._tell = tell
        self._tracker = HealthTracker(settings, tell)
        self._secrets = self._tracker.secrets
        self._agents = Agents(self._tracker, self._folder)
        of_agents = [source.store_of(agent, self._secrets, self._folder) for agent in settings.agents]
        self._conversations = source.conversations_in(self._folder, of_agents, tell)
        self._stored = self._conversations.choose(wanted)

    def interactively(self, to: str | None) -> launching.Launch:
        named = self._agents.named(to) if to else None
        if named and not launching.can_open(named):
            raise UsageError(f"junction cannot open {named.name} on a terminal; add --headless, or use --print")
        story = self._take_stock()
        agent = named or self._agents.best(story)
        env = asyncio.run(self._secrets.environment(agent))
        rest = self._agents.rest_of(agent)
        if rest:
            self._tell(f"{agent.name} rests until {clock_time(rest.until)} ({rest.kind}), but you have asked for it.")
        own = self._agents.own_part(agent, story)
        self._see_to_open_ones(story, own)
        folder = saved.new_folder()
        handover, copy = self._read_again(folder)
        after_turn = 0
        if own and launching.keeps_a_handover(agent):
            after_turn = max(part.last_turn for part in handover.story.parts if part.stored == own.stored)
        path = folder / saved.HANDOVER
        text = handover.text(saved_as=folder.name, after_turn=after_turn, copy=copy)
        files.replace(path, text.encode(errors="replace"), sync=False)
        files.replace(folder / saved.RECEIVER, agent.name, sync=False)
        prompt = (
            f"{handover.mark(folder.name).line()}\nCarry on as junction's handover says. "
            f"If you were not shown all of it, first read {launching.mention(agent, path)}\n{marks.END}"
        )
        launch = launching.Launch(agent, env, self._folder, own.stored.id if own else None)
        launch.hand_over(path, prompt)
        if own:
            self._tell(f"Going back to {agent.name}'s own conversation {own.stored.id}.")
        else:
            self._tell(f"Opening {agent.name} with the handover.")
        if own and not launching.keeps_a_handover(agent):
            self._tell('It takes no prompt when it resumes, so tell it to "carry on".')
        return launch

    def as_a_run(self, to: str | None) -> "Request":
        from junction.agents.driver import TranscriptCopy
        from junction.runner.request import single_task

        keys = {}
        if to:
            others = [agent for agent in self._agents.in_order() if agent.takes(None)]
            keys["agent"] = list(dict.fromkeys(agent.name for agent in [self._agents.named(to), *others]))
        self._see_to_open_ones(self._take_stock(), own=None)
        folder = saved.new_folder()
        handover, copy = self._read_again(folder)
        text = handover.text(copy=copy).encode(errors="replace").decode()
        request = single_task("continue", keys, {"prompt": text}, self._settings.config_path, self._folder)
        if copy is None:
            return request
        whole = copy.read_text(encoding="utf-8")
        return replace(request, transcripts=(TranscriptCopy(copy, lambda: whole),))

    def _take_stock(self) -> Story:
        """Say which conversation it is, and put to rest the accounts that have met a limit in it."""
        story = Story(self._conversations, self._stored)
        for _ in story.records():
            pass
        # Their secrets may be in the conversation, and their accounts are not known without them.
        for agent in self._took_part_in(story):
            asyncio.run(self._tracker.identify(agent))
        for line in source.describe(story, self._secrets.redactor):
            self._tell(line)
        # The limit of an earlier one was recorded then, and the user may have ended that rest since.
        resting = self._agents.rest_after(story.chosen)
        if resting:
            agent, rest = resting
            self._tell(f"It ended at a limit, so {agent.name} rests until {clock_time(rest.until)}.")
        if not self._settings.agents:
            raise UsageError(f"{NONE_INSTALLED}\n`junction continue --print` prints the handover, and needs no agent.")
        return story

    def _took_part_in(self, story: Story) -> list[Agent]:
        agents = self._settings.agents
        return [agent for agent in agents if any(self._agents.can_resume(agent, part) for part in story.parts)]

    def _read_again(self, folder: Path) -> tuple[Handover, Path | None]:
        """An agent that was still open may have added to it, and more secrets are known by now."""
        story = Story(self._conversations, self._stored)
        copy = Copy(lambda: folder / "copy")
        return Handover(story, self._folder, self._secrets.redactor, copy), copy.give()

    def _see_to_open_ones(self, story: Story, own: Part | None) -> None:
        for part in story.parts:
            state = self._state_of(part)
            if state is None:
                continue
            words = source.still_open(part, state)
            must_close = source.may_go_on(part, state) or (part is own and state != "unsure")
            if must_close and not launching.has_a_terminal():
                raise JunctionError(f"{words} Then run this again")
            self._tell(words)
            if must_close:
                self._wait_until_closed(part)

    def _state_of(self, part: Part) -> str | None:
        return part.stored.store.state_of(part.stored, self._folder)

    def _wait_until_closed(self, part: Part) -> None:
        if sys.platform == "win32":  # It cannot watch the keys and a process at once.
            input("Then press Enter.")
            return
        self._tell("Waiting for that. Press Enter to go on all the same, or Ctrl-C to stop.")
        while self._state_of(part):
            has_pressed, _, _ = select.select([0], [], [], _LOOK_SECONDS)
            if has_pressed:
                os.read(0, 2**16)
                return
