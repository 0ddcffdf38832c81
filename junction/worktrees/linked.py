"""The worktrees in runs that junction 0.2.0 stored. They are git's linked worktrees, of the user's own repository."""

import os
from contextlib import suppress
from pathlib import Path

from junction import files, scratch
from junction.git.repository import Repository
from junction.snapshots.snapshot import File, Snapshot, mode_of
from junction.snapshots.store import Store


async def files_at_the_start(commit: str, users: Repository, store: Store) -> Snapshot:
    """The files that the worktree began with. They were checked out from this commit, through git's filters."""
    # Until now the linked worktree has kept the commit from `git gc`.
    own_objects = await store.git("rev-list", "--objects", f"{commit}^!")
    await store.git("pack-objects", "-q", str(store.objects / "pack/pack"), stdin=own_objects)
    snapshot = Snapshot()
    with scratch.folder(store.folder) as folder:
        tree = files.make_folder(folder / "files")
        index = folder / "index"
        await users.git("-c", "core.sparseCheckout=false", "read-tree", commit, files=tree, index=index)
        await users.git("checkout-index", "--all", files=tree, index=index)
        for path in tree.rglob("*"):
            if path.is_symlink() or path.is_file():
                mode = mode_of(path.lstat().st_mode)
                snapshot.set(path.relative_to(tree).as_posix(), File(mode, store.add_file(path, mode)))
    return snapshot


def unlink(tree: Path, workspace: Path) -> None:
    """Take the tree off the list of the repository that it is in now. After a copy, the original keeps its own."""
    with suppress(OSError):
        named = files.named_git_folder(tree)
        own = files.git_folder(files.repository_root(workspace) or workspace)
        # The workspace may itself be a linked worktree, and the task may have worked in another repository.
        places = []
        if own:
            places = [own / "worktrees" / named.name, own.parent / named.name]
        for entry in [*places, named]:
            if _is_entry_of(entry, tree, may_have_moved=entry in places):
                files.remove_folder(entry)
        (tree / ".git").unlink()


def _is_entry_of(entry: Path, tree: Path, *, may_have_moved: bool) -> bool:
    with suppress(OSError):
        listed = Path(os.fsdecode((entry / "gitdir").read_bytes()).strip()).parent
        # The last three parts are the run's id, `worktrees` and the tree's name.
        return listed == tree or (may_have_moved and listed.parts[-3:] == tree.parts[-3:])
    return False
