"""What git has done to a worktree's files. A task that worked from the committed text never saw the user's edits."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from junction.git import GitError, names
from junction.worktrees import own_repository

_NOTES = "junction-checkouts"
# `git restore` and `git checkout -- FILE` leave no other trace. Each note has two lists, of the files that then
# differed from the user's commit and from the tree's first. An empty entry ends a list.
_HOOK = """\
#!/bin/sh
for commit in {head} {first}; do
  GIT_OPTIONAL_LOCKS=0 git diff --name-only --no-renames -z $commit --; printf '\\0'
done 2>/dev/null >> "$(git rev-parse --git-dir)/{notes}"
exit 0
"""
_MOVE = re.compile(r"(\w+) (?:checkout: moving from|reset: moving to (?!HEAD$))")
_REWRITE = re.compile(r"\w+ (?:checkout|reset|merge|rebase|pull|revert|cherry-pick)")


@dataclass(frozen=True)
class Checkouts:
    were_made: bool
    """Git may have written files anew, which gives them the line ends of its settings."""
    started_over: Collection[str] = ()
    """The files that it last took from one of the user's commits."""
    are_known: bool = True
    """False if the agent has deleted its repository."""


def watch(tree: Path, head: str | None, first: str) -> None:
    """Have git note each checkout in the tree from now on. `head` is the user's commit, and `first` the tree's."""
    (tree / ".git" / _NOTES).touch()
    if head:
        hook = tree / ".git/hooks/post-checkout"
        hook.parent.mkdir(exist_ok=True)
        hook.write_bytes(_HOOK.format(head=head, first=first, notes=_NOTES).encode())
        hook.chmod(0o700)


async def read(tree: Path, first: str, paths: Collection[str]) -> Checkouts:
    """Find out what git has done to these files."""
    with suppress(GitError, OSError):
        notes = (tree / ".git" / _NOTES).read_bytes()
        reflog = await own_repository.ask(tree, "reflog", "show", "--no-show-signature", "--format=%H %gs", "HEAD")
        latest_first = reflog.decode(errors="replace").splitlines()
        moved_to = _last_commit_moved_to(latest_first)
        if moved_to and await own_repository.ask(tree, "rev-list", "-1", first, "--not", moved_to):
            return Checkouts(were_made=True, started_over=paths)
        if notes:
            return Checkouts(were_made=True, started_over=_last_as_committed(notes, frozenset(paths)))
        has_been_reset = (tree / ".git/ORIG_HEAD").exists()  # A stash leaves only this.
        return Checkouts(were_made=has_been_reset or any(map(_REWRITE.match, latest_first)))
    return Checkouts(were_made=True, are_known=False)


def _last_commit_moved_to(reflog: list[str]) -> str | None:
    for line in reflog:
        move = _MOVE.match(line)
        if move:
            return move[1]
    return None


def _last_as_committed(notes: bytes, paths: frozenset[str]) -> frozenset[str]:
    """The paths that a checkout gave their committed text, and that no later one gave back what the tree began with."""
    lists: list[set[str]] = [set()]
    for name in names(notes):
        if name:
            lists[-1].add(name)
        else:
            lists.append(set())
    taken: frozenset[str] = frozenset()
    for unlike_committed, unlike_given in zip(lists[::2], lists[1::2], strict=False):
        taken |= paths - unlike_committed
        taken &= unlike_given
    return taken
