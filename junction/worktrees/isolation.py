"""What keeps a command or an agent to the worktree in which it runs."""

from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from junction import files
from junction.worktrees.redirection import Redirection, redirecting


@dataclass(frozen=True)
class Isolation:
    root: Path
    """The root of the repository that the worktree was made from."""
    path: Path
    git_variables: Mapping[str, str | None]
    differing: Callable[[], Awaitable[Collection[str]]]
    """Gives the files in which the two may differ by now."""
    mend: Callable[[], Awaitable[None]]
    """Makes the worktree's repository again, if an agent has deleted it."""

    def counterpart(self, path: Path) -> Path:
        """The same place in the worktree. One that is not among the user's files is left as it is."""
        real = path.resolve()
        if real.is_relative_to(self.path.resolve()) or not real.is_relative_to(self.root):
            return path
        from_the_root = real.relative_to(self.root)
        if files.OWN_FOLDER in from_the_root.parts:
            return path
        return self.path / from_the_root

    def inside(self, outer: "Isolation | None") -> "Isolation":
        """For a worktree that was made from another. What is installed still leads to the user's own files."""
        if outer is None or outer.path.resolve() != self.root:
            return self

        async def differing() -> set[str]:
            return {*await outer.differing(), *await self.differing()}

        return replace(self, root=outer.root, differing=differing)

    @contextmanager
    def entered(self, env: Mapping[str, str], differing: Collection[str] = ()) -> Iterator[Redirection]:
        with redirecting(self.root, self.path, differing, env) as redirection:
            redirection.variables.update(self.git_variables)
            yield redirection
