"""Where the bytes of snapshots are kept: a git repository of junction's own, which converts nothing.

It borrows the objects of the user's repository, so a file that is as git has it costs no room. None of the user's refs
leads here, so no push can publish what it holds.
"""

import asyncio
import hashlib
import io
import os
import stat
import threading
import zlib
from collections.abc import Container, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from junction import files, scratch
from junction.git import as_input, git, places
from junction.git.repository import Repository
from junction.snapshots.snapshot import Changes, File

_CHUNK_BYTES = 2**20
_CONFIG = """\
[core]
repositoryformatversion = {version}
autocrlf = false
attributesFile =
hooksPath = {nowhere}
ignoreCase = false
ignoreStat = false
protectNTFS = {is_windows}
sparseCheckout = false
splitIndex = false
symlinks = true
[checkout]
workers = 0
"""
_NO_CONVERSION = "* -text -eol -filter -ident -working-tree-encoding\n"


class Store:
    def __init__(self, folder: Path, object_format: str, lender: Path | None) -> None:
        """`lender` is the folder of the user's objects."""
        self.folder = folder
        self._object_format = object_format
        self._lender = lender
        self.objects = folder / "objects"
        self._kept = folder / "kept"
        self._stop_pinning = threading.Event()
        self._pinning: list[threading.Thread] = []
        self._pinned: set[str] = set()
        self._set_up()

    @classmethod
    def borrowing(cls, folder: Path, repository: Repository) -> "Store":
        return cls(folder, repository.object_format, repository.objects)

    async def git(
        self,
        *arguments: str,
        files: Path | None = None,
        index: Path | None = None,
        stdin: bytes = b"",
        fine: Container[int] = (),
    ) -> bytes:
        folder = files or self.folder
        env = places(self.folder, folder, index)
        return await git(folder, *arguments, env=env, stdin=stdin, fine=fine)

    def add_file(self, path: Path, mode: int, borrowable: str | None = None) -> str:
        """The id of the file's bytes. `borrowable` is an id that the user's repository is known to have."""
        if stat.S_ISLNK(mode):
            return self.add_bytes(os.fsencode(path.readlink()))
        with path.open("rb") as file:
            return self._add(file, borrowable)

    def add_bytes(self, content: bytes) -> str:
        return self._add(io.BytesIO(content), None)

    async def read(self, blob: str) -> bytes:
        try:  # Most are loose, and a process for each would take a hundred times as long.
            loose_object = zlib.decompress(self._path(blob).read_bytes())
        except (OSError, zlib.error):
            return await self.git("cat-file", "blob", blob)
        _header, _, content = loose_object.partition(b"\0")
        return content

    async def read_all(self, wanted: Mapping[str, File | None]) -> dict[str, bytes]:
        """The bytes of several files, with one process. A file that does not exist has none."""
        contents = dict.fromkeys(wanted, b"")
        existing = {path: file for path, file in wanted.items() if file}
        if not existing:
            return contents
        blobs = "".join(f"{file.blob}\n" for file in existing.values())
        output = io.BytesIO(await self.git("cat-file", "--batch", stdin=blobs.encode()))
        for path in existing:
            size = output.readline().split()[-1]
            if size == b"missing":
                del contents[path]
            else:
                contents[path] = output.read(int(size) + 1)[:-1]
        return contents

    async def check_out(self, wanted: Mapping[str, File], folder: Path, index: Path) -> None:
        """Write the files into an empty folder, with their modes, and make an index that knows them as unchanged."""
        await self._fill_index(wanted, index)
        await self.git("checkout-index", "--all", "--index", files=folder, index=index)
        await asyncio.to_thread(_set_modes, wanted, folder)

    async def catch_up(self, changes: Changes, missing: Mapping[str, File], folder: Path, index: Path) -> None:
        """Like `check_out`, for a folder and an index that have most of the files already."""
        if changes:
            # Those that go come first, since a file may take the place of a folder.
            gone = [f"0 {before.blob}\t{path}" for path, (before, after) in changes.items() if before and not after]
            come = [f"{after.git_mode} {after.blob}\t{path}" for path, (_, after) in changes.items() if after]
            await self.git("update-index", "-z", "--index-info", index=index, stdin=as_input([*gone, *come]))
        if missing:
            writing = ("checkout-index", "--index", "-z", "--stdin")
            await self.git(*writing, files=folder, index=index, stdin=as_input(missing))
            await asyncio.to_thread(_set_modes, missing, folder)

    async def tree_of(self, wanted: Mapping[str, File]) -> str:
        with scratch.folder() as folder:
            await self._fill_index(wanted, folder / "index")
            tree = await self.git("write-tree", index=folder / "index")
            return tree.decode().strip()

    def pin(self, blobs: Iterable[str]) -> None:
        """Keep what is borrowed safe from `git gc`, by hard links. Where there can be none, it stays only borrowed."""
        if self._lender is None:
            return
        for pack in self._lender.glob("pack/*.pack"):
            for path in (pack, pack.with_suffix(".idx")):
                with suppress(OSError):
                    os.link(path, self.objects / "pack" / path.name)
        new = set(blobs) - self._pinned
        if not new:
            return
        self._pinned |= new
        # Git packs loose objects once there are some thousands. Where that is turned off, they hold up no run.
        thread = threading.Thread(target=self._pin_loose, args=(self._lender, new), daemon=True)
        self._pinning.append(thread)
        thread.start()

    async def keep(self, blobs: Iterable[str]) -> None:
        """Copy these to where `prune` leaves them."""
        listed = "".join(f"{blob}\n" for blob in blobs)
        if listed:
            pack = str(self._kept / "pack/pack")
            await self.git("pack-objects", "-q", "--window=0", pack, stdin=listed.encode())

    def prune(self) -> None:
        """Give back the room of all but what is kept, and let the user's `git gc` free its own."""
        self.close()
        files.remove_folder(self.objects)
        self._set_up()

    def close(self) -> None:
        self._stop_pinning.set()
        while self._pinning:
            self._pinning.pop().join()
        self._stop_pinning.clear()
        self._pinned.clear()

    def _set_up(self) -> None:
        files.make_folder(self.folder)
        for name in ("objects/info", "objects/pack", "kept/pack", "refs", "info"):
            (self.folder / name).mkdir(parents=True, exist_ok=True)
        # The workspace may have moved since the store was last open.
        lenders = [self._kept]
        if self._lender:
            lenders.append(self._lender)
        texts = {
            "config": _config_for(self._object_format),
            "HEAD": "ref: refs/heads/none\n",
            "info/attributes": _NO_CONVERSION,
            "objects/info/alternates": "".join(f"{lender}\n" for lender in lenders),
        }
        for name, text in texts.items():
            files.write_if_different(self.folder / name, os.fsencode(text))

    async def _fill_index(self, wanted: Mapping[str, File], index: Path) -> None:
        entries = (f"{file.git_mode} {file.blob}\t{path}" for path, file in sorted(wanted.items()))
        await self.git("update-index", "-z", "--index-info", index=index, stdin=as_input(entries))

    def _add(self, content: BinaryIO, borrowable: str | None) -> str:
        blob = self._digest(content, None)
        if blob == borrowable or self._path(blob).exists():
            return blob
        draft = self.objects / f"draft-{os.urandom(8).hex()}"
        try:
            with draft.open("wb") as output:
                # The file may have changed since it was read, so the id is that of what is written.
                blob = self._digest(content, output)
            self._path(blob).parent.mkdir(exist_ok=True)
            draft.replace(self._path(blob))
        finally:
            draft.unlink(missing_ok=True)
        return blob

    def _digest(self, content: BinaryIO, output: BinaryIO | None) -> str:
        """Git's id for the bytes. An `output` gets them as one of git's loose objects."""
        while True:
            left = content.seek(0, os.SEEK_END)
            content.seek(0)
            digest = hashlib.new(self._object_format)
            compressor = None
            if output:
                compressor = zlib.compressobj(zlib.Z_BEST_SPEED)
            chunk = b"blob %d\0" % left
            while chunk:
                digest.update(chunk)
                if output and compressor:
                    output.write(compressor.compress(chunk))
                chunk = content.read(min(left, _CHUNK_BYTES))
                left -= len(chunk)
            if output and compressor:
                output.write(compressor.flush())
            if left == 0:
                return digest.hexdigest()
            if output:  # The file was cut short meanwhile.
                output.seek(0)
                output.truncate()

    def _path(self, blob: str) -> Path:
        return self.objects / blob[:2] / blob[2:]

    def _pin_loose(self, lender: Path, wanted: Container[str]) -> None:
        with suppress(OSError):
            for folder in lender.glob("??"):
                for path in folder.iterdir():
                    if self._stop_pinning.is_set():
                        return
                    if folder.name + path.name in wanted:
                        (self.objects / folder.name).mkdir(exist_ok=True)
                        with suppress(FileExistsError, FileNotFoundError):
                            os.link(path, self.objects / folder.name / path.name)


def _config_for(object_format: str) -> str:
    is_windows = os.name == "nt"
    if object_format == "sha1":
        return _CONFIG.format(version=0, nowhere=os.devnull, is_windows=is_windows)
    core = _CONFIG.format(version=1, nowhere=os.devnull, is_windows=is_windows)
    return f"{core}[extensions]\nobjectFormat = {object_format}\n"


def _set_modes(wanted: Mapping[str, File], folder: Path) -> None:
    """Git knows of no permission but "executable"."""
    for path, file in wanted.items():
        place = f"{folder}/{path}"
        if not file.is_link and os.lstat(place).st_mode != file.mode:
            os.chmod(place, stat.S_IMODE(file.mode))  # noqa: PTH101 - a `Path` for each file would triple the time
