"""Junction's own texts in a conversation, which must not be taken for the user's."""

import re
from typing import NamedTuple

END = "[end of junction's handover]"
_MARK = re.compile(r"^\[junction continue(?: (\w[\w-]*))?: after((?: \w+/[\w-]+:\d+\.\d+)+)\]\s*?$", re.MULTILINE)
_BRIEFING = re.compile(r"(?:Your task:\s+\S+ )?You are [\w-]+, (?:working )?unattended[:, ]")
"""How every prompt of a run's task starts. It stays in the CLI's store when the run is deleted."""


class Mark(NamedTuple):
    """The first line of a handover, and of the prompt that comes with one."""

    sources: dict[str, float]
    """By the name of each conversation that the handover was made of, the time of its last entry."""
    saved_as: str | None = None

    def line(self) -> str:
        saved_as = f" {self.saved_as}" if self.saved_as else ""
        sources = " ".join(f"{name}:{until:.6f}" for name, until in self.sources.items())
        return f"[junction continue{saved_as}: after {sources}]"


class Marked(NamedTuple):
    mark: Mark
    handover: str
    words: str
    """What the user has written around a handover that they pasted."""


def is_of_a_run(prompt: str) -> bool:
    return _BRIEFING.match(prompt.lstrip('"')) is not None


def is_a_notice(prompt: str) -> bool:
    """Of waiting mail or of a limit. Some CLIs can be woken only by a prompt."""
    return prompt.startswith("[junction] ")


def taken_apart(prompt: str) -> Marked | None:
    found = "[junction continue" in prompt and _MARK.search(prompt)
    if not found:
        return None
    sources = {}
    for source in found[2].split():
        name, _, until = source.rpartition(":")
        sources[name] = float(until)
    handover, _, after = prompt[found.end() :].partition(f"\n{END}")
    return Marked(Mark(sources, found[1]), handover, (prompt[: found.start()] + after).strip())
