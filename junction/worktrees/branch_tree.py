"""A worktree that starts from a commit, and so holds nothing that the user has not committed."""

import asyncio
import os
import shutil
from contextlib import suppress
from pathlib import Path

from junction import files
from junction.errors import JunctionError
from junction.git import GitError, names
from junction.git.repository import Repository
from junction.snapshots.index import Index
from junction.snapshots.snapshot import Snapshot, parents, parents_of_all
from junction.worktrees import leftovers, own_repository
from junction.worktrees.leftovers import CannotLand
from junction.worktrees.prepared import Prepared
from junction.worktrees.reuse import commit_files, spares
from junction.worktrees.reuse.spares import Checkout, Spare

# Running the tests makes these, and not every project ignores them.
_CACHES = """
__pycache__/
*.py[co]
*.egg-info/
.*_cache/
.hypothesis/
.coverage
.tox/
.nox/
/.venv/
/node_modules/
.DS_Store
"""


class BranchTree:
    def __init__(self, path: Path, records: Path, users: Repository, base: str, branch: str) -> None:
        """`records` is a folder out of the agent's way."""
        self.path = path
        self.records = records
        self.users = users
        self.base = base
        self.branch = branch
        self.checkout: Checkout | None = None
        """None if the tree cannot be reused."""
        self._first: Index | None = None

    @property
    def root(self) -> Path:
        return self.users.root

    @property
    def variables(self) -> dict[str, str | None]:
        return own_repository.variables(self.path, self.records)

    @property
    def _first_index(self) -> Path:
        """The index as the checkout left it. Whatever an agent does to the tree's own, this one tells the truth."""
        return self.records / "index"

    async def create(self, used: list[Spare]) -> None:
        files.remove_folder(self.records)
        files.make_folder(self.records)
        # The repository comes first, since its settings say which trees are of this kind.
        await self.set_up_repository(self.records, self.records)
        kind = commit_files.kind_of(self.users, self.records)
        held = await spares.take(used, kind, self.path, commit_files.filtered)
        shutil.move(self.records / ".git", self.path / ".git")
        written = await commit_files.check_out(self.path, self.base, self.users, held)
        shutil.copy2(self.path / ".git/index", self._first_index)
        self._first = written.tracked
        if not commit_files.has_fetched(self.path):
            self.checkout = await asyncio.to_thread(spares.note, self.path, written, self._first_index)

    async def mend_repository(self) -> None:
        if own_repository.is_missing(self.path):
            await self.set_up_repository(self.path, self.records)
        # The workspace may have moved, or an agent may have run `git init` anew.
        own_repository.borrow_objects(self.path, self.users)

    async def set_up_repository(self, holder: Path, settings_folder: Path) -> None:
        """Make a `.git` in the holder that is on the branch, at its base."""
        await own_repository.set_up(holder, self.users, settings_folder)
        own = holder / ".git"
        (own / "info").mkdir(exist_ok=True)
        with (own / "info/exclude").open("a", encoding="utf-8") as exclude:
            exclude.write(_CACHES)
        ref = f"refs/heads/{self.branch}"
        (own / ref).parent.mkdir(parents=True, exist_ok=True)
        (own / ref).write_text(f"{self.base}\n")
        (own / "HEAD").write_bytes(os.fsencode(f"ref: {ref}\n"))
        if self._first_index.exists():
            shutil.copy2(self._first_index, own / "index")

    async def differing(self) -> set[str]:
        """The files in which it may differ from the user's checkout."""
        edited = await self.users.git("diff-index", "-z", "--name-only", "--no-renames", self.base, "--")
        untracked = await self.users.git("ls-files", "-z", "--others", "--exclude-standard")
        return {*names(edited), *names(untracked), *await self._changed_tracked_files()}

    async def work(self) -> list[str]:
        """The files that are to be committed, deleted ones among them. Raises CannotLand."""
        if self.path.is_symlink() or not self.path.is_dir():
            raise CannotLand(f"its worktree {self.path} has been deleted")
        prepared = Prepared.load(self.path, self.records)
        index = await self._tracked_at_first()
        excluded = [f"--exclude={pattern}" for pattern in _CACHES.split()]
        new = names(await self._ask("ls-files", "-z", "--others", "--exclude-standard", *excluded))
        repositories = [path.removesuffix("/") for path in new if path.endswith("/")]
        await leftovers.refuse_work_in_repositories(self.path, [*repositories, *index.submodules], index.submodules)
        removed_submodules = [path for path in index.submodules if not (self.path / path).is_dir()]
        changed = await self._changed_tracked_files()
        paths = dict.fromkeys([*changed, *removed_submodules, *new, *await self._added_by_hand(index)])
        return [path for path in paths if not prepared.stays_behind(path)]

    def has_file(self, path: str) -> bool:
        """As git sees it, which follows no link."""
        place = self.path / path
        is_beyond_a_link = any((self.path / folder).is_symlink() for folder in parents(path))
        return not is_beyond_a_link and (place.is_symlink() or place.is_file())

    async def holds_work(self) -> bool:
        if not self.path.is_dir():
            return False
        with suppress(JunctionError, OSError):
            if await self.work():
                return True
            return await leftovers.exist(self.path, self.records, self.base, await self._files_of(self._first_index))
        return True

    async def keep_leftovers(self, committed_index: Path, destination: Path) -> None:
        """After the commit: move what is not in it, and is not disposable, to this folder."""
        await leftovers.keep(self.path, self.records, self.base, await self._files_of(committed_index), destination)

    async def _tracked_at_first(self) -> Index:
        if self._first is None:
            self._first = await Index.read(self.users, self.path, self._first_index)
        return self._first

    async def _added_by_hand(self, first: Index) -> list[str]:
        """With `git add -f`, an agent says that a file which git ignores is part of its work."""
        with suppress(OSError):
            if (self.path / ".git/index").read_bytes() == self._first_index.read_bytes():
                return []
        with suppress(GitError):
            own = await Index.read(self.users, self.path, self.path / ".git/index")
            return sorted(filter(self.has_file, own.blobs.keys() - first.blobs.keys()))
        return []

    async def _files_of(self, index_file: Path) -> Snapshot:
        index = await Index.read(self.users, self.path, index_file)
        folders = dict.fromkeys(parents_of_all(index.blobs), 0)
        return Snapshot(index.blobs, folders=folders, left_out=dict.fromkeys(index.submodules, "repository"))

    async def _changed_tracked_files(self) -> list[str]:
        listing = ("diff", "-z", "--name-only", "--no-renames", "--no-relative", "--ignore-submodules", "--")
        return names(await self._ask(*listing))

    async def _ask(self, *arguments: str) -> bytes:
        return await self.users.git("-c", "core.splitIndex=false", *arguments, files=self.path, index=self._first_index)
