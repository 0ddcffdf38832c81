"""Room on the disk that a live run holds back, so that it can still record its work when the disk is full."""

import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

FILE_NAME = "reserve"
_HELD_BACK_BYTES = 8 * 2**20


class HeldBackSpace:
    def __init__(self, folder: Path, on_used: Callable[[], None]) -> None:
        self._path = folder / FILE_NAME
        self._on_used = on_used
        self._is_used = False
        with suppress(OSError), self._path.open("wb") as file:
            file.write(bytes(min(_HELD_BACK_BYTES, shutil.disk_usage(folder).free // 2)))

    def use(self) -> bool:
        """Whether there is more room now."""
        if self._is_used:
            return False
        self._is_used = True
        self.close()
        self._on_used()
        return True

    def close(self) -> None:
        with suppress(OSError):
            self._path.unlink()
