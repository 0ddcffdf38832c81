"""The secrets in a user's own conversation. Junction did not start that, so it also looks for them in the text."""

import re
from collections.abc import Iterator

from junction.agents import events, records
from junction.agents.records import Record
from junction.redaction import Redactor

_ASSIGNMENT = re.compile(r"""([A-Z][A-Z\d_]{2,63})["']? ?[=:] ?["']?([^\s"'`$(<\[{][^\s"'`(),;]{11,500})(?![\w(])""")
_HINTS = ("KEY", "TOKEN", "SECRET", "PASS", "AUTH", "CREDENTIAL")
_PASSWORD_IN_A_URL = re.compile(r"://[^:/@\s]{0,100}:([^/@\s$<{]{10,200})@")
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY-----([^-]{32,20000})")
_MOST_LEARNT = 200


class Scrubber:
    def __init__(self, redactor: Redactor) -> None:
        self.redactor = redactor
        self._learnt: set[str] = set()

    def record(self, record: Record) -> Record:
        for text in _texts(record):
            self._learn_from(text)
        return records.redacted(record, self.redactor)

    def text(self, text: str) -> str:
        self._learn_from(text)
        return self.redactor.text(text)

    def _learn_from(self, text: str) -> None:
        if len(self._learnt) > _MOST_LEARNT:
            return
        if any(hint in text for hint in _HINTS):
            for name, value in _ASSIGNMENT.findall(text):
                if any(hint in name for hint in _HINTS):
                    self._learnt.add(value)
                    self.redactor.learn_variable(name, value, in_a_recipe=True)
        for key in _PRIVATE_KEY.findall(text):
            self._learnt.add(key)
            for line in re.findall(r"[A-Za-z\d+/=]{20,}", key):
                self.redactor.learn(line)
        if "://" in text:
            for password in _PASSWORD_IN_A_URL.findall(text):
                self._learnt.add(password)
                self.redactor.learn(password)


def _texts(record: Record) -> Iterator[str]:
    match record:
        case events.ToolCalled():
            yield from (value for value in record.arguments.values() if isinstance(value, str))
        case events.ToolReturned():
            yield record.output
        case events.Steered() | events.Said() | events.Thought() | events.Printed():
            yield record.text
