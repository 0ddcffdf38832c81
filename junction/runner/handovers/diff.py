"""What has changed in a task's files, in short."""

import stat
from contextlib import suppress
from pathlib import Path

from junction.errors import JunctionError
from junction.git.changes import Changed
from junction.redaction import Redactor
from junction.runner.delivery import Delivery
from junction.transcripts.digest import Digest
from junction.transcripts.handover.excerpts import excerpt_of
from junction.transcripts.ranking import Line

_MOST_FILES = 40
_LARGEST_FILE = 2**18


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
    return changed.lines(), [excerpt_of(path, old, new, redactor) for path, (old, new) in pairs.items()]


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
