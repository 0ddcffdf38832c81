"""What can be told of a shell command from its text."""

import re
import shlex
from functools import lru_cache
from itertools import zip_longest
from typing import NamedTuple

_LONGEST_READ = 2000
_READERS = ("cat", "head", "tail", "nl", "sed", "less", "bat")
_SEARCHES = re.compile(r"(?:[ef]?grep|rg|ag|git grep)(?: |$)")
_LOOKS = re.compile(
    rf"(?:{'|'.join(_READERS)}|ls|find|fd|wc|pwd|tree|echo|sort|uniq|cut|true|cd"
    r"|git (?:status|log|diff|show|blame|ls-files))(?: |$)"
)
_WRITES = re.compile(r" >|^sed(?: \S+)*? -i")
_HERE_DOCUMENT = re.compile(r"""<<-? ?['"]?(\w++)['"]?([^\n]*+).*?(?:\n\t*+\1$|\Z)""", re.DOTALL | re.MULTILINE)
_NO_WORD = re.compile(r"\d?>&\d|2> ?/dev/null|\\\n")
_OPERATOR_SIGNS = "|&;\n"
_PIPES = ("|", "|&")
_GO_ON_AFTER_A_FAILURE = (";", "||", "&")
_ONLY_FOR_SHOW = re.compile(r" ?(?:2>&1|\| ?(?:tail|head)\b[^|;&]*|\|\| ?true)")
_CHOOSES_NOTHING = re.compile(r"-[qvxs]+|--(?:quiet|verbose|no-header|tb=\w+)")
_NARROWS = re.compile(r"^-|[/.]|::")


class Step(NamedTuple):
    words: list[str]
    operator: str = ""
    """The one that follows it, such as `&&`."""

    @property
    def searches(self) -> bool:
        return _SEARCHES.match(" ".join(self.words)) is not None

    @property
    def only_looks(self) -> bool:
        text = " ".join(self.words)
        return bool(self.searches or _LOOKS.match(text)) and not _WRITES.search(text)


class Command:
    def __init__(self, text: str) -> None:
        self.key = hash(_ONLY_FOR_SHOW.sub("", " ".join(text.split())))
        """The same for each run of it, however much of the output is shown."""
        self._steps = _steps_of(text)
        self._folder: list[str] = []
        while len(self._steps) > 1 and self._steps[0].words[0] == "cd":
            self._folder += self._steps.pop(0).words[1:]
        self._work = [step.words for step in self._steps if not step.only_looks]

    @property
    def only_looks(self) -> bool:
        return not self._work

    @property
    def exits_as_a_search(self) -> bool:
        """Whether its exit code is surely that of a search, for which 1 means no match."""
        if not self._steps or not self._steps[-1].searches:
            return False
        before = self._steps[:-1]
        return all(step.only_looks for step in before) or before[-1].operator in _PIPES

    @property
    def hides_its_exit_code(self) -> bool:
        has_worked = False
        for step in self._steps:
            if not step.only_looks:
                has_worked = True
                if step.operator in _PIPES:
                    return True
            if has_worked and step.operator in _GO_ON_AFTER_A_FAILURE:
                return True
        return False

    @property
    def files_read(self) -> list[str]:
        """Of a plain `cat`, `sed -n` or the like. Codex has no other way to read."""
        paths = []
        for step in self._steps:
            program, *words = step.words
            if program in _READERS and step.only_looks and not re.search(r"[<>$]", "".join(words)):
                operands = [word for word in words if not word.startswith("-") and not word.lstrip("+").isdigit()]
                if program == "sed":
                    del operands[:1]
                paths += operands
        return paths

    def covers(self, other: "Command") -> bool:
        """Whether it is the other with a wider choice of files or tests, as `pytest` is for `pytest a.py -x`."""
        if len(self._work) != 1 or len(other._work) != 1 or self._work[0][0] != other._work[0][0]:
            return False
        if self._folder and self._folder != other._folder:
            return False
        for wide, narrow in zip_longest(self._choice(), other._choice(), fillvalue=""):
            if not wide:
                return _NARROWS.search(narrow) is not None
            if narrow != wide and not narrow.startswith((f"{wide.rstrip('/')}/", f"{wide}::")):
                return False
        return True

    def _choice(self) -> list[str]:
        return [word for word in self._work[0] if not _CHOOSES_NOTHING.fullmatch(word)]


parse = lru_cache(maxsize=1)(Command)
"""Both the log and the digest ask about each command, one after the other."""


def _steps_of(text: str) -> list[Step]:
    text = _NO_WORD.sub(" ", _HERE_DOCUMENT.sub(r"\2", text)).strip()
    if len(text) > _LONGEST_READ:
        # What is not read may hide the exit code.
        text = text[:_LONGEST_READ] + " ; ..."
    lexer = shlex.shlex(text, posix=True, punctuation_chars=_OPERATOR_SIGNS)
    lexer.whitespace = " \t\r"
    lexer.whitespace_split = True
    lexer.commenters = ""
    try:
        tokens = list(lexer)
    except ValueError:
        tokens = text.split()
    steps = []
    words: list[str] = []
    for token in tokens:
        if not token or token.strip(_OPERATOR_SIGNS):
            words.append(token)
        elif words:
            steps.append(Step(words, token.strip("\n") or ";"))
            words = []
    if words:
        steps.append(Step(words))
    return steps
