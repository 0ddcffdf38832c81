"""One of the user's git repositories, which junction only reads."""

from collections.abc import Container
from contextlib import suppress
from pathlib import Path

from junction.git import GitError, git, line, places
from junction.values import frozen


@frozen
class Repository:
    root: Path
    git_folder: Path
    common_folder: Path
    """The git folder that holds the objects and the config. It is another one in a linked worktree."""
    object_format: str

    @classmethod
    async def at(cls, root: Path) -> "Repository":
        """Raises GitError if git does not take the folder for a checkout of the user's."""
        questions = ("--show-toplevel", "--git-dir", "--git-common-dir", "--show-object-format")
        output = await line(root, "rev-parse", *questions)
        answers = output.split("\n")
        if len(answers) != len(questions) or not root.samefile(answers[0]):
            raise GitError(f"git does not take {root} for a repository")
        _, git_folder, common_folder, object_format = answers
        return cls(root, root / git_folder, root / common_folder, object_format)

    @property
    def objects(self) -> Path:
        return self.common_folder / "objects"

    async def git(
        self,
        *arguments: str,
        files: Path | None = None,
        index: Path | None = None,
        stdin: bytes = b"",
        fine: Container[int] = (),
    ) -> bytes:
        """With `files` and `index`, git applies this repository's rules to another folder."""
        folder = files or self.root
        env = places(self.git_folder, folder, index)
        return await git(folder, *arguments, env=env, stdin=stdin, fine=fine)

    async def head(self) -> str | None:
        """The commit that is checked out. None before the first commit, and once the repository has been deleted."""
        with suppress(GitError):
            output = await self.git("rev-parse", "--verify", "-q", "HEAD")
            return output.decode().strip()
        return None
