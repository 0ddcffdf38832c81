"""What has changed in a task's files, in short."""

import stat
from collections import Counter
from contextlib import suppress
from pathlib import Path

from junction.errors import JunctionError
from junction.git.changes import Changed
from junction.redaction import Redactor
from junction.runner.delivery import Delivery
from junction.transcripts.digest import Digest
from junction.transcripts.ranking import Line
from junction.transcripts.wording import inline, quoted

_MOST_FILES = 40
_LARGEST_FILE = 2**18
_SHORT_LINES = 4
_LONG_LINES = 30
_WIDTH = 160


async def changes_and_diff(delivery: Delivery, digest: Digest, redactor: Redactor) -> tuple[list[str], list[Line]]:
    """A line for each commit and file, and an excerpt for each file of text."""
    changed = Changed()
    if delivery.baseline:
        changed = await delivery.baseline.changes()
    now = _texts(delivery.folder, [path for path, how in changed.files.items() if how != "deleted"])
    before = {path: b"" for path in now if changed.files[path] == "added"}
    with suppress(JunctionError, OSError):  # A takeover must not fail for want of an excerpt.
        before |= await delivery.originals([path for path in now if path not in before])
    pairs = {path: (before[path].decode(errors="replace"), now[path]) for path in now if path in before}
    # Git has no copy of a file that it ignores, nor of any outside a repository or on another machine.
    for path, edit in digest.edits.items():
        if path and len(pairs) < _MOST_FILES:
            pairs.setdefault(path, (edit.old, edit.new))
    return changed.lines(), [_excerpt(path, old, new, redactor) for path, (old, new) in pairs.items()]


def _texts(folder: Path, paths: list[str]) -> dict[str, str]:
    texts = {}
    for path in paths[:_MOST_FILES]:
        with suppress(OSError):
            status = (folder / path).lstat()
            # A link could lead to a file that the next agent may not read.
            if stat.S_ISREG(status.st_mode) and status.st_size <= _LARGEST_FILE:
                content = (folder / path).read_bytes()
                if b"\0" not in content:
                    texts[path] = content.decode(errors="replace")
    return texts


def _excerpt(path: str, old: str, new: str, redactor: Redactor) -> Line:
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
