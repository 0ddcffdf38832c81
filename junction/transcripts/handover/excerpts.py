"""A change to a file, in short."""

from collections import Counter

from junction.redaction import Redactor
from junction.transcripts.ranking import Line
from junction.transcripts.wording import inline, quoted

_SHORT_LINES = 4
_LONG_LINES = 30
_WIDTH = 160


def excerpt_of(path: str, old: str, new: str, redactor: Redactor) -> Line:
    """Lines are compared without their order, which takes no time however a file was changed."""
    old_lines = Counter(line.strip() for line in old.splitlines() if line.strip())
    new_lines = Counter(line.strip() for line in new.splitlines() if line.strip())
    removed = old_lines - new_lines
    added = new_lines - old_lines
    if not removed and not added:
        return Line(f"{inline(path)}: edited")

    def showing(most: int) -> str:
        lines = [f"- {line}" for line in list(removed)[: most // 2]]
        lines += [f"+ {line}" for line in list(added)[: most - len(lines)]]
        lines = [inline(redactor.text(line), _WIDTH) for line in lines]
        if len(lines) < len(removed) + len(added):
            lines.append("...")
        excerpt = quoted("\n".join(lines))
        return f"{inline(path)}: +{added.total()} -{removed.total()}\n{excerpt}"

    return Line(showing(_SHORT_LINES), showing(_LONG_LINES))
