"""The handover that an agent gets when it takes over a task, or comes back to one."""

from collections.abc import Mapping
from typing import NamedTuple

from junction.agents.driver import TranscriptCopy
from junction.journal import events
from junction.journal.records import Stop
from junction.runner import handovers
from junction.runner.delivery import Delivery
from junction.runner.handovers.diff import changes_and_diff
from junction.runner.scope import Scope
from junction.templates import TemplateError
from junction.transcripts.knowledge import Knowledge
from junction.transcripts.parts import Circumstances, parts_of
from junction.transcripts.wording import inline

_LONGEST_REASON = 900
_MOST_PASSED_OVER = 5


class Handover(NamedTuple):
    text: str = ""
    copy: TranscriptCopy | None = None


class Handovers:
    """Of one task. Each is rendered and saved."""

    def __init__(self, scope: Scope, delivery: Delivery, knowledge: Knowledge, rounds: list[str]) -> None:
        """`rounds` has the keys of the task, and of the earlier rounds that it remembers."""
        self._scope = scope
        self._delivery = delivery
        self._knowledge = knowledge
        self._rounds = rounds

    async def for_a_successor(self, stop: Stop, mail: events.Messages, *, parked: bool = False) -> Handover:
        copy = self._knowledge.copy()
        names = await self._names(stop, mail, copy, after_turn=0) | {"parked": parked}
        template = self._scope.handover_template or handovers.built_in("takeover")
        try:
            text = self._scope.render(template, **names)
        except TemplateError as error:
            self._scope.warn(f"the built-in handover is used, because yours failed: {error}")
            text = self._scope.render(handovers.built_in("takeover"), **names)
        return Handover(self._save(text, stop), copy)

    async def for_a_return(self, agent: str, stop: Stop, mail: events.Messages) -> Handover:
        """It leaves out what the agent's own conversation holds."""
        is_its_own = stop.agent == agent
        after_turn = self._knowledge.digest.last_turn_at_work.get(agent, 0)
        copy = None
        if not is_its_own:
            copy = self._knowledge.copy()
        names = await self._names(stop, mail, copy, after_turn)
        text = self._scope.render(handovers.built_in("return"), is_its_own=is_its_own, **names)
        return Handover(self._save(text, stop), copy)

    async def _names(
        self, stop: Stop, mail: events.Messages, copy: TranscriptCopy | None, after_turn: int
    ) -> dict[str, object]:
        scope = self._scope
        digest = self._knowledge.digest
        record = scope.history.tasks[scope.key]
        notes = []
        for key in self._rounds:
            notes += scope.history.tasks[key].notes
        # After a kill, only the transcript has them.
        last_words = record.last_words or digest.last_words
        if record.attempts and record.attempts[-1].outcome == "interrupted":
            last_words = digest.last_words or last_words
        changes, diff = await changes_and_diff(self._delivery, digest, scope.redactor)
        # Redacted now, before a cut can leave half a secret.
        mail = scope.redactor.data(mail)
        circumstances = Circumstances(notes, last_words, changes, diff, mail)
        if after_turn and max(digest.last_turn_at_work.values()) == after_turn:
            circumstances = circumstances._replace(last_words="")
        head: Mapping[str, object] = {
            "agent": stop.agent,
            "kind": stop.kind,
            "reason": inline(stop.reason, _LONGEST_REASON),
            "passed_over": [inline(text, 300) for text in dict.fromkeys(record.passed_over)][-_MOST_PASSED_OVER:],
        }
        room = handovers.room_beside(*head.values(), copy and copy.path)
        parts = parts_of(digest, circumstances, room, after_turn)
        whole = {"notes": notes, "output": last_words, "changes": changes, "messages": mail}
        return {**head, **whole, **handovers.names_of(parts, copy)}

    def _save(self, text: str, stop: Stop) -> str:
        text = self._scope.redact(text).rstrip("\n") + "\n\n"
        path = handovers.save(self._scope, text)
        self._scope.record(events.Handover(stop.agent, str(path), text))
        return text
