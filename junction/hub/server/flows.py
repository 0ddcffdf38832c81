"""Who has sent how many messages to whom, since the hub started."""

from collections import OrderedDict

from junction.hub.store import Event

MOST_PAIRS = 2000
"""Beyond these, the pair that has been silent the longest is forgotten."""


class Flows:
    def __init__(self) -> None:
        self._messages: OrderedDict[tuple[str, str], int] = OrderedDict()

    def note(self, event: Event) -> None:
        if event["type"] != "message_sent":
            return
        pair = (event["fromAlias"], event["toAlias"])
        self._messages[pair] = self._messages.pop(pair, 0) + 1
        if len(self._messages) > MOST_PAIRS:
            self._messages.popitem(last=False)

    def rows(self) -> list[tuple[str, str, int]]:
        """The latest last."""
        return [(sender, target, messages) for (sender, target), messages in self._messages.items()]
