"""What git's index says of the tracked files, and for which of them that is true of their raw bytes."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from junction.git import as_input, names
from junction.git.repository import Repository
from junction.values import frozen

_SUBMODULE_MODE = "160000"
# An entry of `ls-files -v --stage` that is not a plain file which git watches.
_UNUSUAL_ENTRY = re.compile(r"\0(?!H 1[02]0)(.) (\d+) \w+ \d\t([^\0]+)")
_ALWAYS_COMPARED = 5000
"""Up to so many files, sizes are compared even if no conversion is set up, since one may have been in the past."""
_WITH_A_FILTER = ":(exclude,attr:!filter !working-tree-encoding)"
_WITH_ANY_CONVERSION = ":(exclude,attr:!filter !working-tree-encoding !text !eol !crlf !ident)"


@frozen
class Index:
    blobs: dict[str, str]
    submodules: dict[str, str]
    """The commit of each submodule, by its path."""
    unwatched: frozenset[str]
    """Git does not say whether these have changed: they are in conflict, or marked as unchanged or as skipped."""
    skipped: frozenset[str]
    """The files that a sparse checkout leaves out."""
    _listing: str

    @classmethod
    async def read(cls, repository: Repository, files: Path | None = None, index: Path | None = None) -> "Index":
        listing = os.fsdecode(await repository.git("ls-files", "-z", "-v", "--stage", files=files, index=index))
        # Each entry is `TAG MODE ID STAGE\tPATH`, and all but the path have a fixed width.
        path_at = listing.find("\t") + 1
        blob_at = slice(len("H 100644 "), path_at - len(" 0\t"))
        blobs = {entry[path_at:]: entry[blob_at] for entry in listing.split("\0")[:-1]}
        submodules = {}
        unwatched = set()
        skipped = set()
        for tag, mode, path in _UNUSUAL_ENTRY.findall("\0" + listing):
            unwatched.add(path)
            if tag in "Ss":
                skipped.add(path)
            if mode == _SUBMODULE_MODE and path in blobs:
                submodules[path] = blobs.pop(path)
        return cls(blobs, submodules, frozenset(unwatched), frozenset(skipped), listing)

    @property
    def checked_out(self) -> dict[str, str]:
        """The blobs of the files that are not skipped."""
        if not self.skipped:
            return self.blobs
        return {path: blob for path, blob in self.blobs.items() if path not in self.skipped}

    def entries(self, paths: frozenset[str]) -> bytes:
        """These paths as they are here, in the form that `update-index -z --index-info` reads."""
        chosen = []
        for entry in self._listing.split("\0"):
            facts, _, path = entry.partition("\t")
            if path in paths:
                mode_and_blob = facts[len("H ") : -len(" 0")]
                chosen.append(f"{mode_and_blob}\t{path}")
        return as_input(chosen)


@frozen
class Status:
    differing: frozenset[str]
    """Tracked files that may differ from the index."""
    untracked: list[str]
    """The path of a repository inside this one ends in `/`."""
    ignored: list[str]

    @classmethod
    async def read(cls, repository: Repository) -> "Status":
        exact = ("-c", "core.trustCtime=true", "-c", "core.checkStat=default", "-c", "core.untrackedCache=false")
        listing = ("--porcelain", "-z", "-uall", "--ignored=matching", "--no-renames", "--ignore-submodules=all")
        # The caller looks at every file meanwhile, and git's own threads would only compete with that.
        entries = names(await repository.git(*exact, "-c", "core.preloadIndex=false", "status", *listing))
        # Each entry is `XY PATH`, where Y compares the file with the index.
        return cls(
            differing=frozenset(entry[3:] for entry in entries if entry[1] not in " ?!"),
            untracked=[entry[3:] for entry in entries if entry[1] == "?"],
            ignored=[entry[3:].removesuffix("/") for entry in entries if entry[1] == "!"],
        )


@frozen
class Conversions:
    """Git calls a file unchanged if it is after conversion, so its bytes may still differ from those of the index."""

    filtered: frozenset[str]
    sizes: Mapping[str, int]
    """The size of each file as the index has it. A file whose line ends were converted has another size."""

    @classmethod
    async def read(cls, repository: Repository, index: Index) -> "Conversions":
        filtered: list[str] = []
        converted = await repository.git("ls-files", "-z", _WITH_ANY_CONVERSION)
        if converted:
            filtered = names(await repository.git("ls-files", "-z", _WITH_A_FILTER))
        elif len(index.blobs) > _ALWAYS_COMPARED and not await _converts_line_ends(repository):
            return cls(frozenset(), {})
        # A partial clone would fetch what a sparse checkout has left out.
        wanted = index.checked_out
        asked = "\n".join(wanted.values()).encode()
        answer = await repository.git("cat-file", "--buffer", "--batch-check=%(objectsize)", stdin=asked)
        if b"missing" in answer:
            answer = re.sub(rb"\w+ missing", b"-1", answer)
        sizes = dict(zip(wanted, map(int, answer.split()), strict=True))
        return cls(frozenset(filtered), sizes)


async def _converts_line_ends(repository: Repository) -> bool:
    setting = await repository.git("config", "core.autocrlf", fine=[1])
    return bool(setting) and setting.strip().lower() != b"false"
