"""What an attempt's events add up to."""

from junction import process
from junction.agents import events
from junction.agents.driver import Conversation
from junction.agents.usage import Usage


class Report:
    def __init__(self, resumed: Conversation | None = None) -> None:
        self.usage = Usage()
        self.answer: str | None = None
        """None unless the last turn has ended well."""
        self.last_error = ""
        self.has_progressed = False
        self.open_calls: set[str] = set()
        self.output = process.Tail()
        """The end of a `run` agent's standard output."""
        self._error_output = process.Tail()
        self._words = ""
        self._conversation_id = ""
        self._totals = resumed.totals if resumed else Usage()

    @property
    def conversation(self) -> Conversation | None:
        """None until the model has done something that is worth going on from."""
        if self._conversation_id and self.has_progressed:
            return Conversation(self._conversation_id, self._totals)
        return None

    @property
    def last_words(self) -> str:
        return self._words or self.output.text.strip() or self._error_output.text

    def add(self, event: events.AgentEvent) -> None:
        if isinstance(event, events.Progress):
            self.has_progressed = True
        match event:
            case events.Printed(is_error_output=True):
                self._error_output(event.text.encode(errors="replace"))
            case events.Printed():
                self.output(event.text.encode(errors="replace"))
            case events.InConversation():
                self._conversation_id = event.id
            case events.ToolCalled():
                self.open_calls.add(event.id)
            case events.ToolReturned():
                self.open_calls.discard(event.id)
            case events.Saying() | events.Said():
                self._words = event.text
            case events.Retrying() | events.Erred():
                self.last_error = event.error
            case events.Spent():
                self.usage = event.usage
                self._totals = event.totals
            case events.Ended():
                self.answer = event.answer
                if event.answer is not None:
                    self._words = event.answer
