"""A small file system in a mount namespace of its own, which can really be filled."""

import shutil
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.project import need


class SmallDisk:
    def __init__(self, folder, holder):
        self.folder = folder
        self.inside = [shutil.which("nsenter"), "--target", str(holder), "--user", "--mount", "--preserve-credentials"]
        self.seen_from_outside = Path(f"/proc/{holder}/root{folder}")

    def fill(self, spare=0):
        with (self.seen_from_outside / "filler").open("ab", buffering=0) as filler:
            with suppress(OSError):
                while True:
                    filler.write(bytes(2**16))
            filler.truncate(max(0, filler.tell() - spare))

    def make_room(self):
        (self.seen_from_outside / "filler").unlink()


@contextmanager
def small_disk(folder, megabytes):
    need(shutil.which("unshare") and shutil.which("nsenter"), "unshare and nsenter")
    folder.mkdir()
    script = f'mount -t tmpfs -o size={megabytes}m none "$0" && echo mounted && read line'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        need(holder.stdout.readline(), "the right to make a mount namespace")
        yield SmallDisk(folder, holder.pid)
