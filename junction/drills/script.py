"""Which cue of a drill's script each agent, command and person plays."""

import json
import re
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

from junction.config.recipe import Cue
from junction.config.settings import Agent, Command
from junction.journal.results import Fatal
from junction.runner.scope import Scope
from junction.templates import as_text

_HANG_SECONDS = 1.0


class Script:
    def __init__(self, script: tuple[Cue, ...], folder: Path) -> None:
        self._script, self._folder = script, folder
        self._played: Counter[int] = Counter()
        self._missing: list[str] = []

    def cast(self, agent: Agent, scope: Scope, prompt: str) -> tuple[Agent, float | None]:
        """The program that stands in for the agent, and its idle timeout."""
        cue = self._cue(scope, agent.name, prompt) or self._unscripted(f"{agent.name} in {scope.key}")
        return replace(agent, cli=None, run=self._actor(cue)), _HANG_SECONDS if cue.fail == "hang" else None

    def stand_in(self, command: Command, scope: Scope) -> Command:
        cue = self._cue(scope, None, command if isinstance(command, str) else " ".join(command))
        if cue is None:
            cue = Cue(scope.label) if scope.key.endswith(":verify") else self._unscripted(f"the command of {scope.key}")
        return self._actor(replace(cue, note=None, fail=cue.fail and "crash"))

    def verdict(self, scope: Scope, question: str) -> tuple[bool, str] | None:
        cue = self._cue(scope, None, question)
        return (not cue.fail, as_text(cue.answer)) if cue else None

    def confine(self, path: Path, *, is_folder: bool) -> Path:
        """A recipe may name any folder, and a drill must stay in its own."""
        if not (path := path.resolve()).is_relative_to(self._folder):
            path = self._folder / path.relative_to(path.anchor)
        if is_folder:
            path.mkdir(parents=True, exist_ok=True)
        return path

    def faults(self) -> list[str]:
        idle = (
            f"cue {n + 1}, for `{cue.step}`, was never played"
            for n, cue in enumerate(self._script)
            if not self._played[n]
        )
        return self._missing or list(idle)

    def _cue(self, scope: Scope, agent: str | None, text: str) -> Cue | None:
        parts = re.findall(r":(\w+)", re.split("[/>]", scope.key)[-1])
        for number, cue in enumerate(self._script):
            # A cue for the agent is none for the check of its work.
            fits_part = cue.part in parts if cue.part else True
            fits_part &= (cue.part == "verify") == ("verify" in parts)
            fits = cue.step == scope.label and fits_part and cue.agent in (None, agent) and cue.when in text
            if fits and self._played[number] != cue.times:
                self._played[number] += 1
                return cue
        return None

    def _unscripted(self, who: str) -> Cue:
        self._missing.append(f"the script has no cue for {who}")
        raise Fatal(self._missing[-1])

    def _actor(self, cue: Cue) -> Command:
        part = self._folder.parent / f"cue-{sum(self._played.values())}-{id(cue)}.json"
        part.write_text(json.dumps(vars(cue) | {"answer": as_text(cue.answer)}), encoding="utf-8")
        return sys.executable, "-P", str(Path(__file__).with_name("stand_in.py")), str(part)
