"""Junction's skills, as copies in a CLI's folder."""

import hashlib
from collections.abc import Iterator
from pathlib import Path

from junction import files
from junction.interactive.installing.changes import Change, own_file

_EARLIER_DIGESTS = ("e7fb14903b345ed84a0b3174f645eb8a9afe554c214cbc547b321fc1edbd3af9",)
"""Of the skills that earlier releases installed. A copy with one of these is not the user's work."""


def skill_changes(folder: Path, *, wanted: bool) -> Iterator[Change]:
    for source in sorted(files.shipped("skills").glob("*/SKILL.md")):
        copy = folder / source.parent.name / source.name
        content = source.read_bytes()
        text = content.decode() if wanted else None
        yield own_file(copy, text, is_junctions=_is_a_release_of(content, copy))


def _is_a_release_of(skill: bytes, copy: Path) -> bool:
    if not copy.exists():
        return False
    content = copy.read_bytes()
    return content == skill or hashlib.sha256(content).hexdigest() in _EARLIER_DIGESTS
