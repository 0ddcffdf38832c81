"""The world of a drill: which cue of its script each agent, command and person plays."""

import json
import re
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

from junction.config.recipe import Cue
from junction.config.settings import Agent, Command
from junction.journal.results import Fatal
from junction.runner import commands
from junction.runner.world import Answer, Work
from junction.templates import as_text

_HANG_SECONDS = 1.0


class Script:
    def __init__(self, cues: tuple[Cue, ...], folder: Path) -> None:
        self._cues = cues
        self._folder = folder
        self._played: Counter[int] = Counter()
        self._missing: list[str] = []

    def agent(self, agent: Agent, idle_timeout: float | None, prompt: str, work: Work) -> tuple[Agent, float | None]:
        cue = self._next_cue(work, agent.name, prompt)
        if cue is None:
            raise self._unscripted(f"{agent.name} in {work.key}")
        stand_in = replace(agent, cli=None, run=self._stand_in(cue))
        if cue.fail == "hang":
            return stand_in, _HANG_SECONDS
        return stand_in, None

    def command(self, command: Command, work: Work) -> Command:
        if work.key.endswith(":setup"):
            return self._stand_in(Cue(work.label))
        cue = self._next_cue(work, None, commands.as_text(command))
        if cue is None and work.key.endswith(":verify"):
            cue = Cue(work.label)
        if cue is None:
            raise self._unscripted(f"the command of {work.key}")
        if cue.fail:
            cue = replace(cue, fail="crash")
        return self._stand_in(replace(cue, note=None))

    async def stay_awake(self) -> None:
        """A drill is over in seconds."""

    def path(self, path: Path, *, is_folder: bool) -> Path:
        """A recipe may name any folder, and a drill must stay in its own."""
        path = path.resolve()
        if not path.is_relative_to(self._folder):
            path = self._folder / path.relative_to(path.anchor)
        if is_folder:
            path.mkdir(parents=True, exist_ok=True)
        return path

    async def approval(self, question: str, choices: list[str], work: Work) -> Answer | None:
        cue = self._next_cue(work, None, question)
        if cue is None:
            return None
        if choices and not cue.fail:
            choice = as_text(cue.answer)
            if choice not in choices:
                raise self._unscripted(f"{work.key} whose `answer` is one of its choices: {', '.join(choices)}")
            return Answer(approved=True, note="", choice=choice)
        return Answer(approved=not cue.fail, note=as_text(cue.answer))

    def faults(self) -> list[str]:
        if self._missing:
            return self._missing
        return [
            f"cue {index + 1}, for `{cue.step}`, was never played"
            for index, cue in enumerate(self._cues)
            if not self._played[index]
        ]

    def _next_cue(self, work: Work, agent: str | None, text: str) -> Cue | None:
        for index, cue in enumerate(self._cues):
            fits = _is_for(cue, work) and cue.agent in (None, agent) and cue.when in text
            if fits and self._played[index] != cue.times:
                self._played[index] += 1
                return cue
        return None

    def _unscripted(self, who: str) -> Fatal:
        self._missing.append(f"the script has no cue for {who}")
        return Fatal(self._missing[-1])

    def _stand_in(self, cue: Cue) -> Command:
        path = self._folder.parent / f"cue-{sum(self._played.values())}-{id(cue)}.json"
        path.write_text(json.dumps(vars(cue) | {"answer": as_text(cue.answer)}), encoding="utf-8")
        return sys.executable, "-P", str(Path(__file__).with_name("stand_in.py")), str(path)


def _is_for(cue: Cue, work: Work) -> bool:
    own_key = re.split("[/>]", work.key)[-1]
    parts = re.findall(r":(\w+)", own_key)
    if cue.step != work.label or (cue.part and cue.part not in parts):
        return False
    # A cue for the agent is none for the check of its work.
    return (cue.part == "verify") == ("verify" in parts)
