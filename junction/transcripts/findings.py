"""The sentences in which an agent says what it has learnt, told from those that only narrate. No model is asked."""

import re
from collections.abc import Iterator

from junction.transcripts.ranking import Line, Ranking, is_specific, shape_of
from junction.transcripts.wording import plain

_LONGEST_SENTENCE = 500
_PIECE = re.compile(rf".{{1,{_LONGEST_SENTENCE}}}(?: |$)|.{{{_LONGEST_SENTENCE}}}")
_END_OF_A_SENTENCE = re.compile(r"(?<=[.!?])(?<!\b\d\.)(?<!\be\.g\.)(?<!\bi\.e\.)\s+(?![a-z])|(?<=[。！？])")
_CONCLUDES = re.compile(
    r"\b(?:because|cause[sd]?|culprit|reason|due to|so that|therefore|which means|that means|explains?|turns? out"
    r"|found|finding|noticed?|discovered|confirm(?:s|ed)|verified|conclu(?:de|ded|sion)|ruled out|dead end|root"
    r"|bug|regression|race|leaks?|wrong|broken|breaks|missing|stale|off.by.one|mismatch|silently|unexpected(?:ly)?"
    r"|important|note|beware|careful|caveat|gotcha|remember|must|never|always|only|cannot|can't|won't|do not|don't"
    r"|does not|doesn't|is not|isn't|instead|rather than|actually|however|decided|decision|workaround|the fix"
    r"|the (?:problem|issue)|requires?|depends on|assumes?|expects?|ignores?|fails?|raises|returns)\b",
    re.IGNORECASE,
)
_ANNOUNCES = re.compile(
    r"\W*(?:(?:ok(?:ay)?|now|next|first|then|good|great|alright|right|so)\b\W*)*"
    r"(?:let me|let's|let us|i(?:'ll| will|'m going| am going|'d like| want| need| should)|time to|on to|moving on"
    r"|(?:i'm |i am )?(?:now |still |re-?)?(?:look|check|read|runn|open|search|try|continu|scann|inspect|review)ing)\b",
    re.IGNORECASE,
)
_INTENDS = re.compile(r"^[^,;:]{0,40}, (?:let me|i(?:'ll| will|'d like)|the \w* ?next step)\b", re.IGNORECASE)
_SAYS_NOTHING = re.compile(
    r"\b(?:nothing (?:\w+ )?(?:here|there|new|of note|relevant|interesting|unusual|notable|surprising|stands out)"
    r"|(?:looks?|seems?) (?:fine|good|ok|normal|unrelated|routine)|as expected|no surprises?)\b",
    re.IGNORECASE,
)
CLEAR = 0.0
"""A line that is worth more than this is most likely a finding."""
NARRATION = -1.0
"""A line that is worth no more than this tells a successor nothing."""


class Findings(Ranking):
    def __init__(self) -> None:
        super().__init__()
        self._sentences = 0

    def read(self, text: str, turn: int, *, bias: float = 0) -> None:
        for position, sentence in enumerate(_sentences(text)):
            self._sentences += 1
            # What is said over and over is a habit of speech, but a finding may well be said twice.
            habit = max(0, min(3, self.times_seen(sentence) - 2))
            worth = _worth(sentence) + bias - habit
            line = Line(sentence, "", worth, self._sentences, turn, shape_of(sentence), joins_on=position > 0)
            self.add(sentence, line)


def _sentences(text: str) -> Iterator[str]:
    for line in text.splitlines():
        for sentence in _END_OF_A_SENTENCE.split(" ".join(plain(line).split())):
            if len(sentence) > _LONGEST_SENTENCE:
                yield from map(str.strip, _PIECE.findall(sentence))
            elif any(character.isalnum() for character in sentence):
                yield sentence


def _worth(sentence: str) -> float:
    sentence = sentence.replace("’", "'")
    cues = {cue.lower() for cue in _CONCLUDES.findall(sentence)}
    worth = 0.0
    if cues:
        worth += 1.5 + 0.5 * min(len(cues), 3)
    if is_specific(sentence):
        worth += 2
    if _ANNOUNCES.match(sentence) or _INTENDS.search(sentence) or _SAYS_NOTHING.search(sentence):
        worth -= 3
    return worth
