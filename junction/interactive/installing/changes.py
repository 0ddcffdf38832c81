"""Changing a file of the user's so that the change can be taken back to the byte.

Taking junction's parts out of a file restores most files. Where it would not, as with an empty table that was there
before, a receipt in the state folder holds the difference.
"""

import hashlib
import json
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from junction import files
from junction.errors import UsageError
from junction.jsonc import JsonText

Edit = Callable[[str, str | None], str]
"""From a file's text and the hub's URL, the text with junction's parts. Without a URL, the text without them."""

_BYTE_ORDER_MARK = "\ufeff"


class _Receipt(NamedTuple):
    digest: str
    """Of the text that is left without junction's parts."""
    start: int
    end: int
    original: str
    """What the user had in place of that text's characters from `start` to `end`."""


@dataclass
class Change:
    path: Path
    before: str | None
    """None if there is no such file."""
    after: str | None
    outcome: str = ""
    """A few words on what becomes of the file, if that is worth telling."""
    receipt: _Receipt | None = None

    def make(self) -> None:
        if self.after == self.before:
            return
        _receipt_file(self.path).unlink(missing_ok=True)
        if self.receipt:
            _keep_receipt(self.path, self.receipt)
        if self.after is None:
            self.path.unlink()
            _remove_emptied_folders(self.path)
        else:
            _make_folders(self.path)
            files.replace(self.path, self.after.encode(errors="surrogateescape"), private=False)


def read(path: Path) -> str | None:
    if not path.exists():
        return None
    return path.read_bytes().decode(errors="surrogateescape")


def edited(path: Path, edit: Edit, url: str | None) -> Change:
    before = read(path)
    try:
        original = _original(path, before, edit)
        if not url:
            return Change(path, before, original)
        after = _keeping_the_mark(edit, before or "", url)
        return Change(path, before, after, receipt=_receipt(_keeping_the_mark(edit, after, None), original))
    except (ValueError, TypeError, AttributeError, KeyError) as error:
        raise UsageError(f"{path} is left as it is, because it cannot be understood: {error}") from error


def without_member(document: JsonText, path: tuple[str | int, ...]) -> JsonText:
    """The objects and lists that this leaves empty go too, unless they hold a comment."""
    document = document.without_member(path)
    outer = path[:-1]
    if outer and document.is_empty_at(outer):
        return without_member(document, outer)
    return document


def unless_empty(document: JsonText) -> str:
    """Its text, or none if nothing is left in it, not even a comment."""
    if "".join(document.text.split()) == "{}":
        return ""
    return document.text


def _keeping_the_mark(edit: Edit, text: str, url: str | None) -> str:
    text.encode()  # Raises ValueError if the file was not UTF-8.
    result = edit(text.removeprefix(_BYTE_ORDER_MARK), url)
    if result and text.startswith(_BYTE_ORDER_MARK):
        return _BYTE_ORDER_MARK + result
    return result


def _original(path: Path, text: str | None, edit: Edit) -> str | None:
    """The file as it would be had junction never changed it."""
    if text is None:
        return None
    rest = _keeping_the_mark(edit, text, None)
    if rest == text:
        return text
    with suppress(OSError, ValueError, TypeError):
        receipt = _Receipt(*json.loads(_receipt_file(path).read_bytes()))
        if receipt.digest == _digest(rest):
            return rest[: receipt.start] + receipt.original + rest[receipt.end :]
    if rest:
        return rest
    if not path.is_symlink():
        return None
    return "" if path.suffix == ".toml" else "{}"


def _receipt(rest: str, original: str | None) -> _Receipt | None:
    """It holds no more than the difference, since the rest of a config may hold keys."""
    if original is None or (rest and rest == original):
        return None
    start = _alike_from_the_start(rest, original)
    tail = _alike_from_the_start(rest[start:][::-1], original[start:][::-1])
    return _Receipt(_digest(rest), start, len(rest) - tail, original[start : len(original) - tail])


def _alike_from_the_start(one: str, other: str) -> int:
    return len(os.path.commonprefix([one, other]))  # noqa: RUF071 - these are no paths


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()


def _receipt_file(path: Path) -> Path:
    return files.user_state_folder() / "setup" / _digest(str(path.resolve()))


def _keep_receipt(path: Path, content: Any) -> None:
    files.make_folder(_receipt_file(path).parent)
    files.replace(_receipt_file(path), json.dumps(content))


def _make_folders(path: Path) -> None:
    nearest = next(folder for folder in path.parents if folder.exists())
    if not any(nearest.iterdir()):
        _keep_receipt(nearest, "This folder was there, and empty.")
    path.parent.mkdir(parents=True, exist_ok=True)


def _remove_emptied_folders(path: Path) -> None:
    with suppress(OSError):
        for folder in path.parents:
            if any(folder.iterdir()) or folder in (Path.cwd(), Path.home()):
                return
            if _receipt_file(folder).exists():
                _receipt_file(folder).unlink()
                return
            folder.rmdir()


def own_file(path: Path, wanted: str | None, *, is_junctions: bool) -> Change:
    """Write or delete a file that is all junction's, unless the user has made it theirs."""
    before = read(path)
    if before == wanted:
        return Change(path, before, before)
    if before is None:
        return Change(path, before, wanted, "added")
    if not is_junctions:
        return Change(path, before, before, "differs from junction's, so it is left as it is")
    return Change(path, before, wanted, "updated" if wanted else "removed")
