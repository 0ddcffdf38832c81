"""What an agent says it has learnt, told from what only narrates. No model is asked.

Most of that is done in any language: by a text's length and structure here, and by how rare its wording is in the
ranking. The English cues only add to it.
"""

import math
import re

from junction.transcripts.blocks import LONGEST_PART, Block
from junction.transcripts.ranking import Heading, Line, Ranking, is_specific, pairs_of, words_of
from junction.transcripts.wording import inline, quoted

_CONCLUDES = re.compile(
    r"\b(?:because|cause[sd]?|culprit|reason|due to|so that|therefore|which means|that means|explains?|turns? out"
    r"|found|finding|noticed?|discovered|confirm(?:s|ed)|verified|conclu(?:de|ded|sion)|ruled out|dead end|root"
    r"|bug|regression|race|leaks?|wrong|broken|breaks|missing|stale|off.by.one|mismatch|silently|unexpected(?:ly)?"
    r"|important|note|beware|careful|caveat|gotcha|remember|must|never|always|cannot|can't|won't|do not|don't"
    r"|does not|doesn't|is not|isn't|instead|rather than|actually|however|decided|decision|workaround|the fix"
    r"|the (?:problem|issue)|requires?|depends on|assumes?|ignores?|fails?)\b"
)
_RETRACTS = re.compile(
    r"\b(?:(?:i|that|this) was (?:wrong|mistaken|incorrect)|my (?:mistake|bad)|i mis(?:read|understood|took)"
    r"|scratch that|take that back|on second thought|red herring|i retract|correction:"
    r"|my (?:earlier|previous|first) (?:claim|conclusion|diagnosis|guess|theory|assumption|hypothesis))"
)
_ANNOUNCEMENT = re.compile(
    r"(?:\W*+(?:(?:ok(?:ay)?|now|next|first|then|good|great|alright|right|so)\b\W*+)*+|[^,;:]{0,40}, )"
    r"(?:let me|let's|let us|i(?:'ll| will|'m going| am going|'d like| want| need| should)|time to|on to|moving on"
    r"|the \w* ?next step"
    r"|(?:i'm |i am )?(?:now |still |re-?)?(?:look|check|read|runn|open|search|try|continu|scann|inspect|review)ing)\b"
    r".*?(?=[,;:] |[—–]| - | (?:because|since|where|which|instead|rather than)\b|$)"
)
"""Up to the end of its clause. What follows that may well be a finding."""
_SAYS_NOTHING = re.compile(
    r"\b(?:nothing (?:\w+ )?(?:here|there|new|of note|relevant|interesting|unusual|notable|surprising|stands out)"
    r"|(?:looks?|seems?) (?:fine|good|ok|normal|unrelated|routine)|as expected|no surprises?)\b"
)
_WORDS_OF_A_REMARK = 6
_LONG_MESSAGE = 300
_FOR_A_LONG_MESSAGE = 0.5
_FOR_STRUCTURE = {"list": 1.0, "table": 1.0, "code": 0.0}
_OF_A_RETRACTION = 5.5
"""More than any claim is worth, so that none arrives without its retraction."""
_SENTENCES_OF_A_RETRACTION = 3
CLEAR = 0.0
"""A line that ranks above this is most likely a finding."""
NARRATION = -1.0
"""A line that ranks no higher than this tells a successor nothing."""


class Findings(Ranking):
    _FOR_EACH_DOUBLING = 0.4
    """So that no cue can save a frame that is used hundreds of times."""

    def __init__(self) -> None:
        super().__init__()
        self._order = 0

    def read(self, blocks: list[Block], turn: int, source: str, *, is_own: bool, bias: float = 0) -> None:
        """`source` is such as `claude wrote`. Only an agent's own sentences go without that, and without quoting."""
        if sum(len(part) for block in blocks for part in block.parts) > _LONG_MESSAGE:
            bias += _FOR_A_LONG_MESSAGE
        for block in blocks:
            is_prose = block.kind == "prose"
            heading = None
            if not (is_own and is_prose):
                heading = Heading(f"{inline(source)}:\n{quoted(block.lead)}".rstrip(), self._order)
            worths = _worths_of_sentences(block) if is_prose else _worths_of_parts(block)
            for position, (part, worth) in enumerate(zip(block.parts, worths, strict=True)):
                self._order += 1
                key = heading and heading.text, part
                # What is said over and over is a habit of speech, but a finding may well be said twice.
                habit = max(0, min(3, self.times_seen(key) - 2))
                line = Line(part, "", worth + bias - habit, self._order, turn, pairs_of(part, after=block.lead))
                line.joins_on = is_prose and position > 0
                line.heading = heading
                self.add(key, line)

    def _rank(self) -> None:
        """A sentence moves halfway up to a better one beside it, which may need it to be understood."""
        super()._rank()
        by_order = {line.order: (line, line.rank) for line in self._lines.values()}
        for order, (line, rank) in by_order.items():
            if line.joins_on and order - 1 in by_order:
                before, rank_before = by_order[order - 1]
                between = (rank + rank_before) / 2
                line.rank = max(line.rank, between)
                before.rank = max(before.rank, between)


def _worths_of_sentences(block: Block) -> list[float]:
    worths = []
    retraction_ends = 0
    for position, sentence in enumerate(block.parts):
        lowered = _lowered(sentence)
        if _RETRACTS.search(lowered):
            retraction_ends = position + _SENTENCES_OF_A_RETRACTION
        statement = lowered
        announcement = _ANNOUNCEMENT.match(lowered)
        if announcement:
            statement = lowered[announcement.end() :]
        worth = _for_cues(sentence) + _for_length(statement)
        if _SAYS_NOTHING.search(lowered):
            worth -= 2
        if position < retraction_ends and (statement or _RETRACTS.search(lowered)):
            worth = _OF_A_RETRACTION
        worths.append(worth)
    return worths


def _worths_of_parts(block: Block) -> list[float]:
    """Of a list, a table or code. A part may be short, since its lead says the rest. A long run of them is bulk."""
    worths = []
    length_so_far = 0
    for part in block.parts:
        length_so_far += len(part)
        worth = _FOR_STRUCTURE[block.kind] - math.log2(1 + length_so_far / LONGEST_PART) / 2
        if block.kind == "code":
            worth += _for_cues(block.lead) + max(0.5, _for_length(block.lead))
        else:
            worth += _for_cues(f"{block.lead} {part}") + max(0, _for_length(part))
        if _RETRACTS.search(_lowered(f"{block.lead} {part}")):
            worth = max(worth, _OF_A_RETRACTION - length_so_far / LONGEST_PART)
        worths.append(worth)
    return worths


def _for_cues(text: str) -> float:
    cues = set(_CONCLUDES.findall(_lowered(text)))
    worth = 0.0
    if cues:
        worth += 0.5 + 0.5 * min(len(cues), 2)
    if is_specific(text):
        worth += 0.75
    return worth


def _for_length(text: str) -> float:
    words = max(1, len(words_of(text)))
    return min(1.5, math.log2(words / _WORDS_OF_A_REMARK))


def _lowered(text: str) -> str:
    return text.lower().replace("’", "'")
