"""The handover of a user's own conversation: their words, and then the digest that a takeover gets."""

from pathlib import Path

from junction.agents import events
from junction.agents.records import Record
from junction.conversations import marks
from junction.conversations.secrets import Scrubber
from junction.conversations.story import Story
from junction.conversations.thinning import Thinning
from junction.redaction import Redactor
from junction.text import count
from junction.transcripts.copy import Copy
from junction.transcripts.digest import Digest
from junction.transcripts.handover import LONGEST, in_words, room_beside
from junction.transcripts.handover.excerpts import excerpt_of
from junction.transcripts.handover.words import Words
from junction.transcripts.parts import Circumstances, parts_of
from junction.transcripts.wording import inline

_MOST_FOR_TYPED_WORDS = 14_000
_LEAST_FOR_PASTES = 2000
_LONGEST_REASON = 400
_MOST_EXCERPTS = 40
_ROOM_FOR_A_REMARK = 100
_TAKING_OVER = "You are taking over the user's conversation with {agent}"
_COMING_BACK = "While you were away, the user carried on this conversation with {agent}"
_IN_PLACE = "What was done is still in place. Check that work, and carry on from it rather than starting again."
_WORDS = """\
## What the user said, oldest first

Only the lines that start with > are the user's own words. They still hold, and a later message goes before an \
earlier one. [...] marks a cut."""
_TASK = f"""\
# Your task

Carry on with what the user has asked for, and keep to what they have forbidden. If nothing is left to do, say so.
{marks.END}
"""


class Handover:
    def __init__(self, story: Story, folder: Path, redactor: Redactor, copy: Copy | None = None) -> None:
        """This reads the whole story."""
        self.story = story
        self._folder = folder
        self._scrubber = Scrubber(redactor)
        self._digest = Digest()
        self._words = Words()
        self._thinning = Thinning()
        for record in self._thinning.of(story.records()):
            record = self._scrubber.record(self._from_the_folder(record))
            self._digest.add(record)
            if isinstance(record, events.Steered):
                self._words.add(record.text, self._digest.turn)
            if copy:
                copy.add(record)

    def mark(self, saved_as: str | None) -> marks.Mark:
        return marks.Mark(self.story.sources, saved_as)

    def text(self, *, saved_as: str | None = None, after_turn: int = 0, copy: Path | None = None) -> str:
        """With `after_turn` it is for an agent that goes on in its own conversation, and knows the rest."""
        head = f"{self.mark(saved_as).line()}\n# Handover\n\n{self._opening(after_turn)}\n{_IN_PLACE}"
        tail = _TASK
        if copy:
            tail = f"More of the conversation, and of the user's words, is in {copy}\n\n{tail}"
        typed, all_words = self._words.room_wanted(after_turn)
        for_words = min(all_words, min(typed, _MOST_FOR_TYPED_WORDS) + _LEAST_FOR_PASTES)
        record = self._record(room_beside(head, _WORDS, tail) - for_words, after_turn)
        room = LONGEST - _ROOM_FOR_A_REMARK - len("\n\n".join([head, _WORDS, "", record, tail]))
        words = self._words.within(room, after_turn)
        paragraphs = [head, words and _WORDS, words, record, tail]
        # A secret that was named only late may stand in an earlier record.
        return self._scrubber.redactor.text("\n\n".join(filter(None, paragraphs)))

    def _opening(self, after_turn: int) -> str:
        chosen = self.story.chosen
        others = [part for part in self.story.parts if part.last_turn > after_turn]
        if not others:
            return "You were stopped, and no other agent has worked on this since. A person may have changed files."
        agents = " and ".join(dict.fromkeys(part.stored.store.TITLE for part in others))
        opening = _TAKING_OVER.format(agent=agents)
        if after_turn:
            opening = _COMING_BACK.format(agent=agents)
        if chosen.error is None or chosen not in others:
            return f"{opening}."
        reason = inline(self._scrubber.text(chosen.error[1]), _LONGEST_REASON)
        return f"{opening}. {chosen.stored.store.TITLE} stopped with: {reason}"

    def _record(self, room: int, after_turn: int) -> str:
        digest = self._digest
        edits = {path: edit for path, edit in digest.edits.items() if path and edit.turn > after_turn}
        latest = list(edits.items())[-_MOST_EXCERPTS:]
        diff = [excerpt_of(path, edit.old, edit.new, self._scrubber.redactor) for path, edit in latest]
        circumstances = Circumstances(changes=[f"edited {path}" for path in edits], diff=diff)
        if max(digest.last_turn_at_work.values(), default=0) > after_turn:
            circumstances = circumstances._replace(last_words=digest.last_words)
        parts = parts_of(digest, circumstances, room, after_turn)
        if self._thinning.calls_left_out and not after_turn:
            parts.left_out.append(f"{count(self._thinning.calls_left_out, 'call')} from the middle")
        return in_words(parts, None)

    def _from_the_folder(self, record: Record) -> Record:
        if isinstance(record, events.ToolCalled) and record.action in ("read", "edit"):
            return record._replace(subject=record.subject.removeprefix(f"{self._folder}/"))
        return record
